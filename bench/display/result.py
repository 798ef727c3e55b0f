"""What every job returns."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

from bench.display import formats
from bench.display.blocks import Block, Text
from bench.display.console import listening
from bench.exceptions import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

_P = ParamSpec("_P")


class Result(dict[str, Any]):
    """The value that the command prints with `--json`. Printed, or in a notebook, it shows the command's tables."""

    def __init__(self, values: Mapping[str, Any], blocks: Iterable[Block] = (), verbatim: str | None = None) -> None:
        super().__init__(values)
        self._blocks, self._verbatim = list(blocks), verbatim

    def __str__(self) -> str:
        shown = for_stdout(self)
        return shown if isinstance(shown, str) else formats.encodable(shown.decode(), _encoding())

    def _repr_html_(self) -> str:
        return formats.html_fragment(self._blocks)

    def to_frame(self, key: str | None = None) -> "pd.DataFrame":
        """The rows under a key, as a DataFrame.

        By default they are the predictions, the summary or the first list of rows. A result with none is one row.
        """
        import pandas as pd

        tables = [
            name for name, rows in self.items() if isinstance(rows, list) and all(isinstance(r, dict) for r in rows)
        ]
        if key is not None and key not in tables:
            raise InputError(unknown("table", str(key), tables))
        preferred = (name for name in ("predictions", "summary", *tables) if name in tables and self[name])
        return pd.DataFrame(self[key]) if (key := key or next(preferred, None)) else pd.json_normalize(dict(self))


def keeps_warnings(command: Callable[_P, Result]) -> Callable[_P, Result]:
    """Its result has them under `warnings`, and ends with those that it does not show already."""

    @wraps(command)
    def kept(*arguments: _P.args, **keywords: _P.kwargs) -> Result:
        with listening() as heard:
            result = command(*arguments, **keywords)
        result["warnings"] = list(dict.fromkeys([*result.get("warnings", ()), *heard]))
        result._blocks += [block for block in warning_blocks(heard) if block not in result._blocks]
        return result

    return kept


def warning_blocks(messages: Iterable[str]) -> list[Text]:
    return [Text(f"Warning: {message}", "Warning:") for message in messages]


def for_stdout(result: Result, **terminal: Any) -> str | bytes:
    """A file format is UTF-8 wherever it is sent. Tables for reading take the encoding of standard output."""
    if result._verbatim is not None:
        return result._verbatim.encode()
    return formats.terminal(result._blocks, encoding=_encoding(), **terminal)


def _encoding() -> str:
    return getattr(sys.stdout, "encoding", None) or "utf-8"


def joined(results: Sequence[Result]) -> Result:
    """One after the other. Their lists are joined, their differing texts listed, and a flag holds if any has it."""

    def merged(values: list[Any]) -> Any:
        if isinstance(values[0], list):
            return [item for value in values for item in value]
        return any(values) if isinstance(values[0], bool) else ",".join(dict.fromkeys(values))

    values = {key: merged([result[key] for result in results]) for key in results[0]}
    return Result(values, [block for result in results for block in result._blocks])
