"""The order of a document's rows."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import pairwise

from bench.data.tables.rows import Row

_STOPWATCH = re.compile(r"[\[(]?(?:(\d{1,4}):(?=[0-5]\d:))?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)[\])]?")
_BEGIN = re.compile(
    r"((begin|start)([ _.]?time)?|onset|tmin)([ _(\[-]+(s|ms|m?secs?|seconds|ss\.msec|hh:mm:ss\S*)[)\]]?)?"
)
_LONGEST_RECORDING = 3
"""Hours. A spreadsheet saves 24:10 as 24:10:00, so a later time with no seconds may be minutes and seconds."""


def is_begin_time(name: str) -> bool:
    """Whether a column's name is one that ELAN, Praat or a transcriber gives to the time at which a turn begins."""
    return bool(_BEGIN.fullmatch(name))


@cache
def _begin_columns(header: tuple[str, ...]) -> list[str]:
    return list(filter(is_begin_time, header))


def _sorting(keys: Sequence[float]) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__)


def moment_of(cell: str) -> tuple[str, float] | None:
    """The kind and the value of a cell that can order rows. Two numbers around a colon are hours and minutes here."""
    if time := _STOPWATCH.fullmatch(cell):
        parts = [float(part.replace(",", ".")) for part in time.groups() if part]
        return "a time of day", sum(part * unit for part, unit in zip(parts, (3600, 60, 1), strict=False))
    with suppress(ValueError):
        return ("a number", number) if math.isfinite(number := float(cell)) else None
    with suppress(ValueError):
        moment = datetime.fromisoformat(re.sub(r"^(\d\d?):", lambda hour: f"2000-01-01T{hour[1]:0>2}:", cell))
        if moment.tzinfo:
            return "a time with a zone", moment.timestamp()
        return "a time without a zone", (moment - datetime.min).total_seconds()
    return None


def _readings(cells: Sequence[str], clock: Sequence[float]) -> list[list[int]]:
    """The orders that times with no date can mean: a recording's, one day's, and a night's that passes midnight."""
    hours = [int(seconds // 3600) for seconds in clock]
    short = [hour for cell, hour in zip(cells, hours, strict=True) if cell.count(":") == 1]
    in_minutes = [
        cell.count(":") == 1 or (cell.endswith(":00") and hour > _LONGEST_RECORDING)
        for cell, hour in zip(cells, hours, strict=True)
    ]
    long = [h for h, s, minutes in zip(hours, clock, in_minutes, strict=True) if not minutes and (short or s % 60)]
    recording = _sorting([s / 60 if minutes else s for s, minutes in zip(clock, in_minutes, strict=True)])
    passes_the_hour, is_bracketed = min(long, default=2) <= 1, not cells[0][0].isdigit()
    if is_bracketed or (short and (max(hours) > 23 or (passes_the_hour and max(short) > max(long) + 1))):
        return [recording]
    day = _sorting(clock)
    gaps = [i for i, (a, b) in enumerate(pairwise(sorted(clock)), 1) if b - a > 12 * 3600 and max(hours) < 24]
    return [day, *([recording] if passes_the_hour else []), *(day[i:] + day[:i] for i in gaps)]


def _by_cells(rows: Sequence[Row], cells: Sequence[str], column: str) -> list[Row]:
    kinds, values = zip(*(moment_of(cell) or ("", 0) for cell in cells), strict=True)
    for row in (row for row, kind in zip(rows, kinds, strict=True) if not kind or kind != kinds[0]):
        raise row.error(
            f"'{column}' must be a number (1, 2.5), mm:ss or an ISO time (2024-01-31T09:30), of one kind on all of a "
            "document's rows."
        )
    orders = _readings(cells, values) if kinds[0] == "a time of day" else [_sorting(values)]
    if sorted(orders[0]) in orders:
        return list(rows)  # the file's own order says which reading is meant
    if any(order != orders[0] for order in orders):
        raise rows[0].error(
            f"this document's times in '{column}' can be put in two orders. If they may pass midnight, add the dates. "
            "If 11:40 is minutes and seconds, write it as 0:11:40. Or put its rows in order."
        )
    return [rows[i] for i in orders[0]]


def in_order(rows: Sequence[Row]) -> list[Row]:
    """One document's rows: by `order`, else by their begin times, else as in the file."""
    if any(row["order"] for row in rows):
        return _by_cells(rows, [row["order"] for row in rows], "order")
    if len(rows) > 1 and "order" not in rows[0] and "order" not in rows[0].dialect.unread:
        for column in _begin_columns(tuple(rows[0].header)):
            timed = [row for row in rows if moment_of(row.under(column))]
            if timed and _by_cells(timed, [row.under(column) for row in timed], column) != timed:
                return _by_cells(rows, [row.under(column) for row in rows], column)
    return list(rows)


def time_of(row: Row) -> str:
    """The cell that orders a row, if it has one."""
    return row["order"] or next(map(row.under, _begin_columns(tuple(row.header))), "")
