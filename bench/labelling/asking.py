"""Asks several questions at once, and keeps each answer as it comes."""

import queue
import threading
from collections.abc import Callable, Mapping

from bench.display.console import progress
from bench.labelling.journal import Journal
from bench.labelling.prompts import Outcome


def ask_all(ask: Callable[[str], Outcome], prompts: Mapping[str, str], journal: Journal, at_once: int) -> None:
    """`prompts` are by their keys. After a failure, it waits for the requests in flight; after Ctrl-C, it does not."""
    waiting, taking, stop = iter(prompts.items()), threading.Lock(), threading.Event()
    events: queue.SimpleQueue[Exception | bool] = queue.SimpleQueue()

    def work() -> None:
        try:
            while not stop.is_set():
                with taking:
                    item = next(waiting, None)
                if item is None:
                    break
                journal.add(item[0], ask(item[1]))
                events.put(True)
        except Exception as error:
            stop.set()
            events.put(error)
        events.put(False)

    with progress("Labelling", len(prompts)) as advance:
        if at_once == 1:
            for key, prompt in prompts.items():
                journal.add(key, ask(prompt))
                advance(1)
            return
        failures, working = [], min(at_once, len(prompts))
        try:
            for _ in range(working):
                threading.Thread(target=work, daemon=True).start()
            while working:
                event = events.get()
                if isinstance(event, Exception):
                    failures.append(event)
                elif event:
                    advance(1)
                else:
                    working -= 1
        finally:
            stop.set()
    if failures:
        raise failures[0]
