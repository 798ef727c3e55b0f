"""The two ways in which a command fails without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad usage or input. The message names the cause and the mend; the command exits with status 2."""


class RunError(Exception):
    """A run failed after it had started, and left no record; the command exits with status 1."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Words the refusal of a mistyped name, with the nearest real one."""
    names = sorted(known)
    nearest = get_close_matches(name.casefold(), names, n=1, cutoff=0.6)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names) or '(there are none)'}."
    return f"Unknown {kind} '{name}'. {hint}"
