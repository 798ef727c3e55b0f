"""The order of a document's rows."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise

from bench.data.documents import Segment
from bench.data.tables.rows import Row
from bench.display.console import plural, warn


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
        raise row.error("'order' must be a number (1, 2.5) or an ISO time (2024-01-31T09:30) on every row.") from None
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
    moments = [_moment(row) for row in rows]
    for row, (kind, _) in zip(rows, moments, strict=True):
        if kind != moments[0][0]:
            raise row.error(f"'order' is {kind} here, and {moments[0][0]} in {rows[0].place}. Use one kind.")
    return sorted(range(len(rows)), key=moments.__getitem__)


def warn_of_midnight(documents: Iterable[Sequence[tuple[Row, Segment]]]) -> None:
    for pairs in documents:
        moments = sorted(_moment(row) for row, _ in pairs if ":" in row["order"])
        if any(kind == "a time of day" and b - a > 12 * 3600 for (kind, a), (_, b) in pairwise(moments)):
            warn(
                f"{pairs[0][0].place}: this document's times have no date, and are read as one day's. "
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
