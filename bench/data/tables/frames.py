"""Tables in memory: a pandas DataFrame or a `datasets.Dataset`. Neither library is imported, or asked to write."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from bench.data.tables.cells import as_cell
from bench.exceptions import InputError
from bench.storage import digest


class InMemory(Protocol):
    """A pandas DataFrame or a `datasets.Dataset`."""

    @property
    def shape(self) -> tuple[int, ...]: ...


@dataclass(frozen=True, repr=False)
class Frame:
    """The cells of such a table. Its rows are numbered from 1."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    origins: Sequence[str] = ()
    """Where the rows were read from transcripts, each one's file and place."""

    def __str__(self) -> str:
        return self.name

    @cached_property
    def _digest(self) -> str:
        return digest(self.header, self.rows)

    def __repr__(self) -> str:
        """It tells tables apart, and shows none of their text."""
        return f"Frame({self._digest})"


Table = Path | Frame
TableLike = str | Path | Frame | InMemory


def _is(value: object, library: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _of_pandas(frame: Any, name: str) -> Frame:
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return Frame(name, list(map(str, frame.columns)), [list(map(as_cell, row)) for row in rows])


def _class_names(value: Any, feature: Any) -> object:
    """A ClassLabel is stored as a number, which is -1 for no label."""
    if isinstance(value, list) and hasattr(feature, "feature"):
        return [_class_names(item, feature.feature) for item in value]
    if isinstance(value, dict) and isinstance(feature, dict):
        return {key: _class_names(inner, feature[key]) for key, inner in value.items()}
    if value is not None and _is(feature, "datasets", "ClassLabel"):
        return feature.int2str(value) if value >= 0 else None
    return value


def _of_dataset(dataset: Any, name: str) -> Frame:
    columns = dataset.to_dict()
    cells = [[as_cell(_class_names(value, dataset.features[key])) for value in columns[key]] for key in columns]
    return Frame(name, list(columns), list(zip(*cells, strict=True)))


def as_table(given: TableLike, which: str = "") -> Table:
    """`which` tells it from other tables in memory, as in " of votes"."""
    if isinstance(given, str | os.PathLike):
        return Path(given).expanduser()
    if isinstance(given, Frame):
        return given
    if _is(given, "pandas", "DataFrame"):
        return _of_pandas(given, f"the DataFrame{which}")
    if _is(given, "datasets", "Dataset"):
        return _of_dataset(given, f"the Dataset{which}")
    raise InputError(f"A table is a path, a pandas DataFrame or one datasets.Dataset, not a {type(given).__name__}.")


def as_tables(given: TableLike | Sequence[TableLike]) -> list[Table]:
    if isinstance(given, str) or not isinstance(given, Sequence):
        return [as_table(given)]
    return [as_table(one, f" no. {number}") for number, one in enumerate(given, 1)]
