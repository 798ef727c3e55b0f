"""Columns of gold codes, and their cells that may mean either "no code" or "not coded"."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal

from bench.data.schema import Schema
from bench.data.tables.answer_reader import NO_CODES
from bench.data.tables.codes import parse_codes
from bench.data.tables.dialects import caseless
from bench.data.tables.rows import Row
from bench.data.tables.wrapping import items_of
from bench.display.console import plural
from bench.grouping import grouped

EmptyCodes = Literal["none", "uncoded"] | None
"""What the task file's `empty_codes` says of those cells."""
Turns = Sequence[Sequence[Row]]
"""For each document, the rows of its segments that can have codes, in order."""
_BLANK, _LIST, _PYTHON, _NONE, _CODES = "an empty cell", "an empty list", "None", "none", "codes"


def _kind(row: Row, column: str) -> str:
    cell = row.written(column)
    items = items_of(cell)
    if items is not None and not items:
        return _LIST
    if cell in ("", _PYTHON):
        return cell or _BLANK
    return _NONE if caseless(cell if items is None else items[0]) in NO_CODES else _CODES


def _doubtful(kinds: Sequence[Sequence[str]], file_has_none: bool) -> dict[str, str]:
    """The kinds of cell that can be read in two ways in one file's column, each with the reason."""
    present, doubts = set(chain(*kinds)), {}
    if _PYTHON in present and file_has_none:
        doubts[_PYTHON] = "The file also has 'none', and Python writes None for a missing value."
    if _LIST in present and (_BLANK not in present or _NONE in present):
        doubts[_LIST] = "Annotation tools also write that for a row that nobody has looked at."
    runs = [list(chain(*kinds))] if all(len(run) <= 1 for run in kinds) else kinds
    skipped = any(_BLANK in run and _CODES in run[run.index(_BLANK) :] for run in runs)
    if skipped and present <= {_BLANK, _CODES}:
        doubts[_BLANK] = "Later turns have codes, and no cell says 'none'."
    return doubts


def read_codes(
    turns: Turns, columns: Sequence[str], schema: Schema, empty: EmptyCodes, has_key: bool = True
) -> dict[str, dict[str, frozenset[str] | None]]:
    """Column → each row's place → its codes. Without `has_key`, no task file can set `empty_codes` for these rows."""
    codes: dict[str, dict[str, frozenset[str] | None]] = {column: {} for column in columns}
    for documents in grouped(filter(None, turns), lambda rows: rows[0].file).values():
        kinds = {column: [[_kind(row, column) for row in rows] for rows in documents] for column in columns}
        has_none = any(_NONE in run for runs in kinds.values() for run in runs)
        for column, runs in kinds.items():
            doubts = _doubtful(runs, has_none)
            if doubts and empty is None:
                kind, reason = next(iter(doubts.items()))
                unclear = [row for row, its in zip(chain(*documents), chain(*runs), strict=True) if its == kind]
                key = ', or put `empty_codes = "none"` or `empty_codes = "uncoded"` in the task file' * has_key
                raise unclear[0].error(
                    f"the codes are {kind} ({plural(len(unclear), 'row')} in all), which may mean that there is no "
                    f"code or that the turn was not coded. {reason} Write none where there is no code, and leave "
                    f"only uncoded turns empty{key}."
                )
            for rows, run in zip(documents, runs, strict=True):
                begun = len(run) == 1 or any(kind != _BLANK for kind in run)
                for row, kind in zip(rows, run, strict=True):
                    if (kind in doubts and begun) or (kind, empty) == (_LIST, "uncoded"):
                        codes[column][row.place] = frozenset() if empty == "none" else None
                    else:
                        codes[column][row.place] = parse_codes(row, schema, column)
    return codes


def refuse_two_nones(cells: Iterable[tuple[Row, str]]) -> None:
    """For a task with the label `none`, which Python's None for a missing value would pass for."""
    for own in grouped(cells, lambda pair: pair[0].file).values():
        spellings = {cell: row for row, cell in reversed(own)}
        if spellings.keys() >= {_PYTHON, _NONE}:
            raise spellings[_PYTHON].error(
                f"the label is None here, as Python writes a missing value, and none in row {spellings[_NONE].number}. "
                "Leave a missing label empty, and spell the label in one way."
            )
