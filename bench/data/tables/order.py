"""The order of a document's rows."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from bench.data.documents import Segment
from bench.data.tables.rows import Row
from bench.display.console import plural, warn

_STOPWATCH = re.compile(r"(?:(\d{1,4}):(?=[0-5]\d:))?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")


def _elapsed(rows: Sequence[Row]) -> list[float] | None:
    """The seconds of cells that are all mm:ss or h:mm:ss, as in a recording's transcript."""
    times = [_STOPWATCH.fullmatch(row["order"].strip("[]()")) for row in rows]
    found = [3600 * int(t[1] or 0) + 60 * int(t[2]) + float(t[3].replace(",", ".")) for t in times if t]
    return found if len(found) == len(rows) else None


def _is_no_time_of_day(row: Row) -> bool:
    cell = row["order"]
    return _elapsed([row]) is not None and (not cell[0].isdigit() or int(cell.partition(":")[0]) > 23)


def _may_pass_the_hour(rows: Sequence[Row]) -> bool:
    """Whether mm:ss may give way to 1:00:00 here. Such cells are also times of day."""
    hours = [int(row["order"].partition(":")[0].strip("[(")) for row in rows if row["order"].count(":") == 2]
    return 0 < len(hours) < len(rows) and min(hours) <= 1


def _sorting(keys: Sequence[Any]) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__)


def _moment(row: Row) -> tuple[str, float]:
    """The kind and the value of an `order` cell."""
    try:
        if math.isfinite(number := float(row["order"])):
            return "a number", number
    except ValueError:
        pass
    clock = re.fullmatch(r"(\d\d?)(:\d\d.*)", row["order"])
    try:
        time = datetime.fromisoformat(f"2000-01-01T{clock[1]:0>2}{clock[2]}" if clock else row["order"])
    except ValueError:
        raise row.error(
            "'order' must be a number (1, 2.5), mm:ss or an ISO time (2024-01-31T09:30) on every row."
        ) from None
    if time.tzinfo:
        return "a time with a zone", time.timestamp()
    return "a time of day" if clock else "a time without a zone", (time - datetime.min).total_seconds()


def in_order(pairs: Sequence[tuple[Row, Segment]]) -> tuple[Segment, ...]:
    """One document's segments, by their `order` cells."""
    return tuple(pairs[i][1] for i in ordering([row for row, _ in pairs]))


def ordering(rows: Sequence[Row]) -> Sequence[int]:
    """The places of one document's rows, first to last."""
    if not any(row["order"] for row in rows):
        return range(len(rows))
    elapsed = _elapsed(rows)
    if elapsed and (any(map(_is_no_time_of_day, rows)) or (_may_pass_the_hour(rows) and elapsed == sorted(elapsed))):
        return _sorting(elapsed)
    moments = [_moment(row) for row in rows]
    for row, (kind, _) in zip(rows, moments, strict=True):
        if kind != moments[0][0]:
            raise row.error(f"'order' is {kind} here, and {moments[0][0]} in {rows[0].place}. Use one kind.")
    return _sorting(moments)


def warn_of_times(documents: Iterable[Sequence[tuple[Row, Segment]]]) -> None:
    """Of those with no date, where they can be read in two ways."""
    timed = [[row for row, _ in pairs if ":" in row["order"]] for pairs in documents]
    recordings = any(_is_no_time_of_day(row) for rows in timed for row in rows)
    for rows in filter(None, timed):
        elapsed = _elapsed(rows)
        if elapsed and _may_pass_the_hour(rows) and list(ordering(rows)) != _sorting(elapsed):
            warn(
                f"{rows[0].place}: this document's times mix the forms 11:40 and 1:00:04, and the first is read as "
                "hours and minutes. If it is minutes and seconds, write it as 0:11:40."
            )
            return
        if recordings or list(ordering(rows)) != _sorting(list(map(_moment, rows))):
            continue
        moments = sorted(map(_moment, rows))
        if any(kind == "a time of day" and b - a > 12 * 3600 for (kind, a), (_, b) in pairwise(moments)):
            warn(
                f"{rows[0].place}: this document's times have no date, and are read as one day's. "
                "If they pass midnight, its end now comes first: add the dates."
            )
            return


def warn_of_repeats(documents: Iterable[Sequence[tuple[Row, Segment]]]) -> None:
    """An export with a row for each annotator makes two segments of one."""
    repeats = []
    for pairs in documents:
        seen: dict[tuple[str, str | None, str], tuple[Row, Segment]] = {}
        texts = Counter(segment.text for _, segment in pairs)
        all_twice = min(texts.values(), default=0) > 1
        for row, segment in pairs:
            first, earlier = seen.setdefault((row["order"], segment.role, segment.text), (row, segment))
            recoded = earlier.codes != segment.codes and row.number == first.number + 1
            if first is not row and segment.text and (row["order"] or recoded or all_twice or len(segment.text) > 40):
                repeats.append((first, row))
    if repeats:
        warn(
            f"{repeats[0][1].place} repeats row {repeats[0][0].number} of its document "
            f"({plural(len(repeats), 'repeated row')} in all). Each is read as another segment: "
            "if they are several annotators' codings, keep one row for each."
        )
