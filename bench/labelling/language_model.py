"""Asks a language model, and keeps its answers in a journal: hashes and classes, and no prompt or raw answer."""

import json
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from bench.data.heads import Head
from bench.display.console import plural, progress
from bench.exceptions import RunError
from bench.labelling.prompts import Abstention, Outcome, is_failure
from bench.labelling.server import Server
from bench.records.upgrades.answers import earlier_lines
from bench.storage import cache_folder, digest, lock

_FORMAT = 2


def _outcomes(lines: Iterable[str]) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    for line in lines:
        with suppress(ValueError, TypeError):  # a kill may have cut a line short
            key, vote, cause = json.loads(line)
            outcomes[key] = Abstention(cause) if cause else vote if isinstance(vote, str) else frozenset(vote)
    return outcomes


def _ask_all(ask: Callable[[str], None], keys: Sequence[str], jobs: int) -> None:
    """Calls `ask` on each key, `jobs` at once. After a `RunError`, only the calls in flight are finished."""
    errors: list[RunError] = []

    def guarded(key: str) -> None:
        try:
            if not errors:
                ask(key)
        except RunError as error:
            errors.append(error)

    # After Ctrl-C, an executor would wait for its threads.
    with ThreadPool(jobs) as pool, progress("Labelling", len(keys)) as advance:
        for _ in pool.imap_unordered(guarded, keys) if jobs > 1 else map(guarded, keys):
            advance(1)
    if errors:
        raise errors[0]


@dataclass(frozen=True)
class LanguageModel:
    name: str
    server: str | None
    answers_as: str | None
    max_tokens: int
    timeout: float
    jobs: int

    def answers(self, head: Head, prompts: Sequence[str], force: bool) -> tuple[list[Outcome], int]:
        """Each prompt's outcome, and how many were asked and not kept. `force` asks again after an abstention."""
        keys, asker = list(map(digest, prompts)), (self.name, self.server is None, head.name, head.classes)
        name = digest(_FORMAT, *asker, self.answers_as if self.server else self._weights())
        with lock("answers", name), (cache_folder("answers") / f"{name}.jsonl").open("a+", errors="replace") as journal:
            journal.seek(0)
            outcomes = _outcomes([*(earlier_lines(*asker) if self.server else ()), *journal])
            known = {key for key, outcome in outcomes.items() if not (force and isinstance(outcome, Abstention))}
            new = {key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in known}
            writing = threading.Lock()

            def ask_and_keep(ask: Callable[[str], Outcome], key: str) -> None:
                """A thread keeps its answer before it asks again, so a kill loses only the requests in flight."""
                outcome = outcomes[key] = ask(new[key])
                if not is_failure(outcome):
                    entry = [key, None, outcome] if isinstance(outcome, Abstention) else [key, outcome, None]
                    with writing:
                        journal.write(f"\n{json.dumps(entry, default=sorted)}")  # the last line may be unfinished
                        journal.flush()

            try:
                if new:
                    _ask_all(partial(ask_and_keep, self._asker(head)), list(new), self.jobs if self.server else 1)
            except RunError as error:
                kept = plural(sum(key in outcomes and not is_failure(outcomes[key]) for key in keys), "answer")
                raise RunError(f"{error} The {kept} so far are kept, and the same command goes on.") from None
        return [outcomes[key] for key in keys], len(new)

    def _weights(self) -> list[tuple[str, int, int]]:
        """The state of a model's folder, so that other weights under the same name are asked afresh."""
        files = (file for suffix in ("safetensors", "bin", "jinja") for file in Path(self.name).glob(f"*.{suffix}"))
        return sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)

    def _asker(self, head: Head) -> Callable[[str], Outcome]:
        if self.server is not None:
            return Server(self.server, self.name, self.answers_as or self.name, head, self.max_tokens, self.timeout).ask
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from bench.labelling.in_process import InProcess

        return InProcess(self.name, head).ask
