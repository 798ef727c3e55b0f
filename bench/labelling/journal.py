"""A model's answers, kept as they come. It holds hashes and the labels or codes, and no prompt or raw answer."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from bench.labelling.prompts import Abstention, Outcome, is_failure
from bench.storage import cache_folder, digest, lock

_FORMAT = 2
"""Format 1 has the same lines. Its name says less of the model, and its abstentions include servers' failures."""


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


def answers_of_format_1(*asker: object) -> dict[str, Outcome]:
    """The answers kept in format 1, without the two abstentions under which it also kept failures."""
    path = cache_folder("answers") / f"{digest(1, *asker)}.jsonl"
    outcomes = _outcomes(path.read_text(errors="replace").splitlines() if path.exists() else ())
    return {
        key: one for key, one in outcomes.items() if one is not Abstention.UNREADABLE and one is not Abstention.EMPTY
    }


@contextmanager
def journal_of(*asker: object) -> Iterator[Journal]:
    """`asker` is all but the prompt that an answer depends on. Another command with the same one is waited for."""
    name = digest(_FORMAT, *asker)
    with lock("answers", name), (cache_folder("answers") / f"{name}.jsonl").open("a+", errors="replace") as file:
        yield Journal(file)
