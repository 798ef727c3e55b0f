"""What a failed run tells its user."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from bench.exceptions import InputError, RunError, causes, explain_os_error, is_disk_full
from bench.interrupts import stop_if_interrupted


@contextmanager
def failures_explained(lead: str = "") -> Iterator[None]:
    """Turns what a run can die of into a message, after `lead`, that says what to change."""
    try:
        yield
    except Exception as error:
        stop_if_interrupted(error)
        if isinstance(error, InputError):
            raise
        if isinstance(error, RunError):
            raise RunError(f"{lead}{error}") from None
        raise RunError(f"{lead}{_explain(error)}") from error


def _explain(error: Exception) -> str:
    words = " ".join(map(str, causes(error))).lower()
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or re.search("(allocate|out of) memory", words):
        return "Memory ran out. Lower --jobs, or token_budget with --set (try 1024), which changes no experiment."
    for cause in causes(error):
        if isinstance(cause, OSError) and cause.strerror and (cause is error or is_disk_full(cause)):
            return explain_os_error(cause)
    # An exception's own words may quote a user's text, so only its place is given.
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((f for f in reversed(frames) if "site-packages" not in f.filename), frames[-1])
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return f"{type(error).__name__} in {place}. BENCH_DEBUG=1 shows it in full."
