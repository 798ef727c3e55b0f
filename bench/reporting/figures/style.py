"""What the figures share: colours that the colour-blind can tell apart, and a limit on series."""

from collections.abc import Sequence
from typing import Any

from bench.display.console import printable
from bench.reporting.rows import MethodRow
from bench.scoring.intervals import Interval

WIDTH = 6.3
"""In inches: 16 cm."""
INK, GREY, BLUE, ORANGE = "#1c2430", "#8a94a0", "#0072b2", "#d55e00"
_LOOKS = tuple(zip((INK, BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00"), "os^DvP", strict=True))
MOST_SERIES = len(_LOOKS)


def look(number: int) -> dict[str, Any]:
    colour, marker = _LOOKS[number]
    return {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1.2}


def ends(value: float, interval: Interval | None) -> tuple[float, float]:
    """The ends of a bar. A value with no interval has a bar of no length."""
    if interval is None or interval.low is None or interval.high is None:
        return value, value
    return interval.low, interval.high


def legend(figure: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    figure.legend(handles, [printable(name) for name in names], loc="outside right upper", fontsize=8)


def leading(rows: Sequence[MethodRow], most: int = MOST_SERIES) -> tuple[list[MethodRow], str]:
    """Of rows that stand best first, the baseline and the best others; and a sentence for the caption."""
    baseline = [row for row in rows if row.first.kind == "baseline"][:1]
    others = sorted((row for row in rows if row not in baseline), key=lambda row: not row.ranked)
    return [*baseline, *others][:most], only(most, len(rows), "the baseline and the best" if baseline else "the best")


def only(most: int, total: int, which: str) -> str:
    return f" Only {most} of {total:,} are drawn: {which}." if total > most else ""
