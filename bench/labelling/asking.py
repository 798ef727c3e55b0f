"""Asks several questions at once, and keeps each answer as it comes."""

from collections import deque
from collections.abc import Callable, Mapping
from threading import Thread

from bench.display.console import progress
from bench.labelling.journal import Journal
from bench.labelling.prompts import Outcome


def ask_all(ask: Callable[[str], Outcome], prompts: Mapping[str, str], journal: Journal, at_once: int) -> None:
    """`prompts` are by their keys. After a failure, it waits for the requests in flight; after Ctrl-C, it does not."""
    waiting, failures = deque([*prompts.items(), *[None] * at_once]), list[BaseException]()

    def work() -> None:
        try:
            while not failures and (item := waiting.popleft()):
                journal.add(item[0], ask(item[1]))
                advance(1)
        except BaseException as error:
            failures.append(error)

    # An executor would wait for its threads at exit.
    others = [Thread(target=work, daemon=True) for _ in range(min(at_once, len(prompts)) - 1)]
    with progress("Labelling", len(prompts)) as advance:
        for thread in others:
            thread.start()
        work()
        for thread in others if all(isinstance(error, Exception) for error in failures) else ():
            thread.join()
    if failures:
        raise failures[0]
