"""A model's answers, kept as they come. It holds hashes and the labels or codes, and no prompt or raw answer."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from bench.labelling.prompts import Abstention, Outcome, is_failure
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


class Journal:
    """`outcomes` are by the prompts' keys. They include this run's failures, which the file does not."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._writing = file, threading.Lock()
        file.seek(0)
        lines = file.readlines()
        self.outcomes = _outcomes(lines)
        if lines and not lines[-1].endswith("\n"):
            file.write("\n")

    def add(self, key: str, outcome: Outcome) -> None:
        if isinstance(outcome, Abstention):
            entry: list[object] = [key, None, outcome.value]
        else:
            entry = [key, outcome if isinstance(outcome, str) else sorted(outcome), None]
        with self._writing:
            self.outcomes[key] = outcome
            if not is_failure(outcome):
                self._file.write(json.dumps(entry) + "\n")
                self._file.flush()


def earlier_answers(*asker: object) -> dict[str, Outcome]:
    """The answers that an earlier release kept under a name that says less of the model."""
    return _outcomes(earlier_lines(*asker))


@contextmanager
def journal_of(*asker: object) -> Iterator[Journal]:
    """`asker` is all but the prompt that an answer depends on. Another command with the same one is waited for."""
    name = digest(_FORMAT, *asker)
    with lock("answers", name), (cache_folder("answers") / f"{name}.jsonl").open("a+", errors="replace") as file:
        yield Journal(file)
