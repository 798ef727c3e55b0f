"""Methods side by side, on one task or several."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bench.display.blocks import Figure
from bench.display.console import printable
from bench.reporting.cells import signed
from bench.reporting.figures.style import BETTER, GREY, INK, WIDTH, WORSE, leading, only
from bench.reporting.matrix import Matrix
from bench.reporting.rows import Difference, MethodRow
from bench.reporting.tables import Table
from bench.scoring.intervals import Estimate

_MOST_ROWS, _MOST_PANELS = 50, 4
_COLOURS = (GREY, BETTER, WORSE)
"""By a difference's direction."""
_MARKERS = "o><"
_CARETS = 4, 5
"""Matplotlib's left and right arrowheads, for an interval that runs past the axis."""
_KEY = "Blue is significantly better and orange significantly worse, after Holm's correction"


def _row_names(axes: Any, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [printable(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="x")


def _points(axes: Any, points: Mapping[int, tuple[MethodRow, Estimate, int]], zero: bool) -> None:
    """Each place's row, estimate and direction. The methods set the scale: a far reference is an arrow at its edge."""
    scaling = [e for row, e, _ in points.values() if row.ranked] or [e for _, e, _ in points.values()]
    ends = [end for e in scaling for end in (e.low, e.high)] + [0.0] * zero
    span = max(max(ends) - min(ends), 0.02)
    near = [e for _, e, _ in points.values() if min(ends) - span <= e.value <= max(ends) + span]
    ends += [end for e in near for end in (e.value - min(e.margin, span / 2), e.value + min(e.margin, span / 2))]
    low, high = min(ends) - 0.05 * span, max(ends) + 0.05 * span
    for place, (row, estimate, direction) in points.items():
        colour = _COLOURS[direction]
        face = colour if row.ranked else "white"
        if low <= estimate.value <= high:
            shown = max(estimate.low, low), min(estimate.high, high)
            axes.plot(shown, (place, place), color=colour)
            axes.plot(estimate.value, place, "o", ms=4.5, color=colour, mfc=face)
            for end, edge, caret in zip(shown, (low, high), _CARETS, strict=True):
                if end == edge:
                    axes.plot(edge, place, marker=caret, ms=4.5, color=colour, clip_on=False)
            continue
        edge, side = (low, 1) if estimate.value < low else (high, -1)
        axes.plot(edge, place, _MARKERS[-side], color=colour, mfc=face, clip_on=False)
        words = signed(estimate.value) if zero else f"{estimate.value:.3f}"
        where = {"textcoords": "offset points", "va": "center", "ha": "left" if side > 0 else "right"}
        axes.annotate(words, (edge, place), (7 * side, 0), color=colour, fontsize=7.5, **where)
    axes.set_xlim(low, high)
    if zero:
        axes.axvline(0, color=INK, linewidth=0.8)


def differences(*tables: Table) -> Iterator[Figure]:
    """A panel for each table."""
    shown = [table for table in tables if table.differences]
    rows = sorted((row for table in shown for row in table.differences), key=lambda r: (not r.ranked, r.section))
    every = {row.name: row.name_among_models for row in rows}
    names = list(every)[:_MOST_ROWS]

    def draw(figure: Any) -> None:
        panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
        for axes, table in zip(panels, shown, strict=True):
            found = table.differences.items()
            if own := {names.index(r.name): (r, d.estimate, d.direction) for r, d in found if r.name in names}:
                _points(axes, own, zero=True)
            _row_names(axes, [every[name] for name in names])
            axes.locator_params(axis="x", nbins=8 // len(shown) + 1)
            axes.set_title(printable(table.title if len(shown) == 1 else table.conditions.task_title), wrap=True)
            axes.set_xlabel(printable(f"Difference in {table.schema.metric}"), wrap=True)

    if shown:
        caption = f"Differences from the baseline, with 95% intervals. {_KEY}. Rows that do not compete are hollow."
        yield Figure(caption + only(_MOST_ROWS, len(every), "the best"), (WIDTH, 1.0 + 0.19 * len(names)), draw)


def scores(table: Table) -> Iterator[Figure]:
    """For a table with no baseline to take differences from."""
    rows = table.scored[:_MOST_ROWS]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        _points(axes, {i: (row, row.estimate, 0) for i, row in enumerate(rows) if row.estimate}, zero=False)
        _row_names(axes, [row.name for row in rows])
        axes.set(title=printable(table.title), xlabel=printable(table.schema.metric))

    if rows:
        caption = "Test scores, with 95% intervals." + only(_MOST_ROWS, len(table.scored), "the best")
        yield Figure(caption, (WIDTH, 1.0 + 0.19 * len(rows)), draw)


def overview(matrix: Matrix) -> Iterator[Figure]:
    """A few tasks get a panel each. Many get a line each, with a mark for every method."""
    if len(matrix.tables) <= _MOST_PANELS:
        yield from differences(*matrix.tables)
        return
    lines: dict[Table, dict[MethodRow, Difference]] = {
        table: own for table in matrix.tables if (own := {r: d for r, d in table.differences.items() if r.ranked})
    }

    def draw(figure: Any) -> None:
        axes, names = figure.subplots(), []
        axes.axvline(0, color=INK, linewidth=0.8)
        for place, (table, found) in enumerate(lines.items()):
            for side in (0, 1, -1):
                values = [d.estimate.value for d in found.values() if d.direction == side]
                axes.scatter(values, [place] * len(values), 22, _COLOURS[side], marker=_MARKERS[side], alpha=0.75, lw=0)
            gains = {row: d.estimate.value for row, d in found.items() if d.direction > 0}
            best = max(gains, key=gains.__getitem__, default=None)
            words = "no significant gain" if best is None else printable(f"{best.name} {signed(gains[best])}")
            beside = {"xycoords": ("axes fraction", "data"), "va": "center", "color": BETTER if gains else GREY}
            axes.annotate(words, (1.02, place), **beside)
            baseline = table.baseline() or next(iter(found.values())).against
            names.append(f"{table.conditions.task_title} ({baseline.score:.3f})")
        _row_names(axes, names)
        axes.set_xlabel("Difference from the baseline, in each task's own metric")

    if lines:
        caption = (
            f"Each task's methods against its baseline. {_KEY}. The baseline's score is in brackets, and the largest "
            "significant gain is on the right."
        )
        yield Figure(caption, (WIDTH, 0.7 + 0.25 * len(lines)), draw)


def violations(table: Table) -> Iterator[Figure]:
    rows, rest = leading([row for row in table.scored if row.ranked], _MOST_ROWS)

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        _points(left, {i: (row, row.estimate, 0) for i, row in enumerate(rows) if row.estimate}, zero=False)
        bars = right.barh(range(len(rows)), [sum(row.summary.violations.values()) for row in rows], 0.6, color=GREY)
        right.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=7.5)
        for axes, label in ((left, table.schema.metric), (right, "Violations")):
            _row_names(axes, [row.name for row in rows])
            axes.set_xlabel(printable(label))

    if rows and table.schema.codes:
        caption = f"Test scores, with 95% intervals, beside the violations of rules.{rest}"
        yield Figure(caption, (WIDTH, 0.8 + 0.19 * len(rows)), draw)
