"""A model's answers, kept as they come. It holds hashes and the labels or codes, and no prompt or raw answer."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from bench.labelling.prompts import Abstention, Outcome
from bench.storage import cache_folder, digest, lock

_FORMAT = 1


class Journal:
    def __init__(self, file: IO[str]) -> None:
        self._file, self._writing = file, threading.Lock()
        self.outcomes: dict[str, Outcome] = {}
        file.seek(0)
        line = "\n"
        for line in file:
            with suppress(ValueError, TypeError):  # a kill may have cut the last line short
                key, vote, cause = json.loads(line)
                self.outcomes[key] = Abstention(cause) if cause else vote if isinstance(vote, str) else frozenset(vote)
        if not line.endswith("\n"):
            file.write("\n")

    def add(self, key: str, outcome: Outcome) -> None:
        if isinstance(outcome, Abstention):
            entry: list[object] = [key, None, outcome.value]
        else:
            entry = [key, outcome if isinstance(outcome, str) else sorted(outcome), None]
        with self._writing:
            self.outcomes[key] = outcome
            self._file.write(json.dumps(entry) + "\n")
            self._file.flush()


@contextmanager
def journal_of(*asker: object) -> Iterator[Journal]:
    """`asker` is all but the prompt that an answer depends on. Another command with the same one is waited for."""
    name = digest(_FORMAT, *asker)
    with lock("answers", name), (cache_folder("answers") / f"{name}.jsonl").open("a+", errors="replace") as file:
        yield Journal(file)
