"""The language model that `bench label` asks, on a server or in this process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.data.heads import Head
from bench.display.console import plural
from bench.exceptions import RunError
from bench.labelling.asking import ask_all
from bench.labelling.journal import earlier_answers, journal_of
from bench.labelling.prompts import Abstention, Outcome, is_failure
from bench.labelling.server import Server
from bench.storage import digest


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
        with journal_of(*asker, self.answers_as if self.server else self._weights()) as journal:
            outcomes = journal.outcomes
            earlier = {key: outcome for key, outcome in earlier_answers(*asker).items() if key not in outcomes}
            if earlier.keys() & keys and (self.server or self._is_plainly_framed()):
                outcomes.update(earlier)
            known = {key for key, outcome in outcomes.items() if not (force and isinstance(outcome, Abstention))}
            new = {key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in known}
            try:
                if new:
                    ask_all(self._asker(head), new, journal, self.jobs if self.server else 1)
            except RunError as error:
                kept = plural(sum(key in outcomes and not is_failure(outcomes[key]) for key in keys), "answer")
                raise RunError(f"{error} The {kept} so far are kept, and the same command goes on.") from None
            return [outcomes[key] for key in keys], len(new)

    def _weights(self) -> list[tuple[str, int, int]]:
        """The state of a model's folder, so that other weights under the same name are asked afresh."""
        files = (file for suffix in ("safetensors", "bin", "jinja") for file in Path(self.name).glob(f"*.{suffix}"))
        return sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)

    def _is_plainly_framed(self) -> bool:
        from bench.labelling.in_process import Framing

        return Framing(self.name).is_plain()

    def _asker(self, head: Head) -> Callable[[str], Outcome]:
        if self.server is not None:
            return Server(self.server, self.name, self.answers_as or self.name, head, self.max_tokens, self.timeout).ask
        from bench.labelling.in_process import InProcess

        return InProcess(self.name, head).ask
