"""Methods side by side, on one task or several."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from bench.display.blocks import Figure
from bench.display.console import printable
from bench.reporting.cells import signed
from bench.reporting.comparison import Comparison
from bench.reporting.figures.style import BLUE, GREY, INK, ORANGE, WIDTH, ends, only
from bench.reporting.matrix import Matrix
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table

_MOST_ROWS, _MOST_PANELS = 50, 4
_COLOURS = (GREY, BLUE, ORANGE)
"""By a difference's direction."""
_MARKERS = "o><"
_CARETS = 4, 5
"""Matplotlib's left and right arrowheads, for an interval that runs past the axis."""
_KEY = "Blue is significantly better and orange significantly worse, after Holm's correction"


def _row_names(axes: Any, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [printable(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="x")


class _Point(NamedTuple):
    row: MethodRow
    value: float
    low: float
    high: float
    direction: int


def _point(row: MethodRow, comparison: Comparison | None = None) -> _Point:
    """A row's gain or, with no comparison, its score."""
    if comparison is None:
        return _Point(row, row.score, *ends(row.score, row.interval), 0)
    return _Point(row, comparison.gain, *ends(comparison.gain, comparison.interval), comparison.direction)


def _points(axes: Any, points: Mapping[int, _Point], zero: bool) -> None:
    """Draws each point on its line. The methods set the scale: a far reference is an arrow at its edge."""
    scaling = [point for point in points.values() if point.row.ranked] or points.values()
    limits = [end for point in scaling for end in (point.low, point.high)] + [0.0] * zero
    span = max(max(limits) - min(limits), 0.02)
    near = [p for p in points.values() if min(limits) - span <= p.value <= max(limits) + span]
    limits += [end for p in near for end in (max(p.low, p.value - span / 2), min(p.high, p.value + span / 2))]
    low, high = min(limits) - 0.05 * span, max(limits) + 0.05 * span
    for place, point in points.items():
        colour = _COLOURS[point.direction]
        face = colour if point.row.ranked else "white"
        if low <= point.value <= high:
            shown = max(point.low, low), min(point.high, high)
            axes.plot(shown, (place, place), color=colour)
            axes.plot(point.value, place, "o", ms=4.5, color=colour, mfc=face)
            for end, edge, caret in zip(shown, (low, high), _CARETS, strict=True):
                if end == edge:
                    axes.plot(edge, place, marker=caret, ms=4.5, color=colour, clip_on=False)
            continue
        edge, side = (low, 1) if point.value < low else (high, -1)
        axes.plot(edge, place, _MARKERS[-side], color=colour, mfc=face, clip_on=False)
        words = signed(point.value) if zero else f"{point.value:.3f}"
        where = {"textcoords": "offset points", "va": "center", "ha": "left" if side > 0 else "right"}
        axes.annotate(words, (edge, place), (7 * side, 0), color=colour, fontsize=7.5, **where)
    axes.set_xlim(low, high)
    if zero:
        axes.axvline(0, color=INK, linewidth=0.8)


def differences(*tables: Table) -> Iterator[Figure]:
    """A panel of gains for each table. A lone table with no baseline gets its scores instead."""
    compared = [table for table in tables if table.comparisons]
    panels = {table: [_point(*pair) for pair in table.comparisons.items()] for table in compared}
    if not compared and len(tables) == 1:
        panels = {tables[0]: list(map(_point, tables[0].scored))}
    rows = sorted((p.row for points in panels.values() for p in points), key=lambda row: (not row.ranked, row.section))
    every = {row.name: row.name_among_models for row in rows}
    names = list(every)[:_MOST_ROWS]

    def draw(figure: Any) -> None:
        for axes, table in zip(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels, strict=True):
            if points := {names.index(p.row.name): p for p in panels[table] if p.row.name in names}:
                _points(axes, points, zero=bool(compared))
            _row_names(axes, [every[name] for name in names])
            axes.locator_params(axis="x", nbins=8 // len(panels) + 1)
            axes.set_title(printable(table.title if len(panels) == 1 else table.conditions.task_title), wrap=True)
            axes.set_xlabel(printable("Difference in " * bool(compared) + table.schema.metric), wrap=True)

    if names:
        gains = f"Differences from the baseline, with 95% intervals. {_KEY}."
        caption = f"{gains if compared else 'Test scores, with 95% intervals.'} Rows that do not compete are hollow."
        yield Figure(caption + only(_MOST_ROWS, len(every), "the best"), (WIDTH, 1.0 + 0.19 * len(names)), draw)


def overview(matrix: Matrix) -> Iterator[Figure]:
    """A few tasks get a panel each. Many get a line each, with a mark for every method."""
    if len(matrix.tables) <= _MOST_PANELS:
        yield from differences(*matrix.tables)
        return
    lines = [table for table in matrix.tables if any(row.ranked for row in table.comparisons)]

    def draw(figure: Any) -> None:
        axes, names = figure.subplots(), []
        axes.axvline(0, color=INK, linewidth=0.8)
        for place, table in enumerate(lines):
            for side in (0, 1, -1):
                values = [one.gain for one in table.significant(side)]
                axes.scatter(values, [place] * len(values), 22, _COLOURS[side], marker=_MARKERS[side], alpha=0.75, lw=0)
            best = max(table.significant(1), key=lambda one: one.gain, default=None)
            words = "no significant gain" if best is None else printable(f"{best.row.name} {signed(best.gain)}")
            beside = {"xycoords": ("axes fraction", "data"), "va": "center", "color": BLUE if best else GREY}
            axes.annotate(words, (1.02, place), **beside)
            baseline = table.baseline() or next(iter(table.comparisons.values())).against
            names.append(f"{table.conditions.task_title} ({baseline.score:.3f})")
        _row_names(axes, names)
        axes.set_xlabel("Difference from the baseline, in each task's own metric")

    if lines:
        caption = (
            f"Each task's methods against its baseline. {_KEY}. The baseline's score is in brackets, and the largest "
            "significant gain is on the right."
        )
        yield Figure(caption, (WIDTH, 0.7 + 0.25 * len(lines)), draw)
