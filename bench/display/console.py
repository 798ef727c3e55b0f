"""Progress and warnings. All of it goes to standard error, and none of it is read as markup."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

DEBUG = "BENCH_DEBUG"
"""The environment variable that shows tracebacks. They may quote a user's text."""


def is_main_process() -> bool:
    """False on all ranks but the first of a distributed launch."""
    return os.environ.get("RANK", "0") == "0"


@cache
def _console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """One line with no control characters, which could steer a terminal or reorder a page."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def say(message: str, style: str = "", every_process: bool = False) -> None:
    if every_process or is_main_process():
        _console().print("\n".join(map(printable, message.split("\n"))), style=style)


_heard: ContextVar[tuple[list[str], ...]] = ContextVar("heard", default=())


@contextmanager
def listening() -> Iterator[list[str]]:
    """Yields the warnings that are given meanwhile."""
    heard: list[str] = []
    before = _heard.set((*_heard.get(), heard))
    try:
        yield heard
    finally:
        _heard.reset(before)


def warn(message: str) -> None:
    for heard in _heard.get():
        if message not in heard:
            heard.append(message)
    say(f"Warning: {message}", style="yellow")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances a bar. Off a terminal, and in a sweep's workers, nothing is drawn."""
    from multiprocessing import parent_process

    if not (_console().is_terminal and is_main_process() and parent_process() is None):
        yield lambda _: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_console(), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
