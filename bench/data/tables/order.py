"""The order of a document's rows."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import pairwise

from bench.data.tables.join import Joined
from bench.data.tables.rows import Row
from bench.display.console import plural, warn
from bench.grouping import grouped

_STOPWATCH = re.compile(r"[\[(]?(?:(\d{1,4}):(?=[0-5]\d:))?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)[\])]?")
_BEGIN = re.compile(
    r"((begin|start)([ _.]?time)?|onset|tmin)([ _(\[-]+(s|ms|m?secs?|seconds|ss\.msec|hh:mm:ss\S*)[)\]]?)?"
)
_LONG_TEXT = 40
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


def _by_cells(rows: Sequence[Row], cells: Sequence[str], column: str) -> list[int]:
    kinds, values = list[str](), list[float]()
    for row, cell in zip(rows, cells, strict=True):
        if (moment := moment_of(cell)) is None:
            raise row.error(
                f"'{column}' must be a number (1, 2.5), mm:ss or an ISO time (2024-01-31T09:30) on every row."
            )
        kinds.append(moment[0])
        values.append(moment[1])
        if moment[0] != kinds[0]:
            raise row.error(f"'{column}' is {moment[0]} here, and {kinds[0]} in {rows[0].place}. Use one kind.")
    orders = _readings(cells, values) if kinds[0] == "a time of day" else [_sorting(values)]
    if sorted(orders[0]) in orders:
        return sorted(orders[0])  # the file's own order says which reading is meant
    if any(order != orders[0] for order in orders):
        raise rows[0].error(
            f"this document's times in '{column}' can be put in two orders. If they may pass midnight, add the dates. "
            "If 11:40 is minutes and seconds, write it as 0:11:40. Or put its rows in order."
        )
    return orders[0]


def _ordering(rows: Sequence[Row]) -> Sequence[int]:
    """The places of the rows, first to last."""
    if any(row["order"] for row in rows):
        return _by_cells(rows, [row["order"] for row in rows], "order")
    if len(rows) > 1 and "order" not in rows[0] and "order" not in rows[0].dialect.unread:
        for column in _begin_columns(tuple(rows[0].header)):
            timed = [row for row in rows if moment_of(row.under(column))]
            if timed and _by_cells(timed, [row.under(column) for row in timed], column) != list(range(len(timed))):
                return _by_cells(rows, [row.under(column) for row in rows], column)
    return range(len(rows))


def in_order(rows: Sequence[Row]) -> list[Row]:
    """One document's rows: by `order`, else by their begin times, else as in the file."""
    return [rows[i] for i in _ordering(rows)]


def _when(row: Row) -> str:
    return row["order"] or next(map(row.under, _begin_columns(tuple(row.header))), "")


def check_repeats(documents: Iterable[Sequence[Joined]], has_codes: bool) -> None:
    """Refuses rows that make two segments of one, as an export with a row for each annotator does.

    People also repeat themselves, so a lone repeat with no `order` draws a warning. So does any repeat on a task
    without codes, where segments are neither scored nor counted.
    """
    repeats = []
    for rows in documents:
        firsts = (alike[0] for alike in grouped(rows, lambda one: one.position).values())
        same = grouped(firsts, lambda one: (_when(one.row), one.segment.role, one.segment.text))
        all_twice = min(map(len, same.values())) > 1
        for (when, _, text), (first, *later) in same.items():
            signs = bool(when) + all_twice + (len(text) > _LONG_TEXT) + (all_twice and len(same) > 1)
            if text and later and signs > 1 and has_codes:
                raise later[0].row.error(
                    f"it repeats row {first.row.number} of its document. If they are one segment, keep one row, with a "
                    "column for each annotator's codes. If it was said twice, give each row its own `order`."
                )
            repeats += [(first.row, one.row) for one in later if text and signs]
    if repeats:
        warn(
            f"{repeats[0][1].place} repeats row {repeats[0][0].number} of its document "
            f"({plural(len(repeats), 'repeated row')} in all). Each is read as another segment."
        )
