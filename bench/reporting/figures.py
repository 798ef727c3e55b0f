"""Figures, in colours that the colour-blind can tell apart. Each is drawn only when a format asks for it."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from bench.data.heads import Head
from bench.display.blocks import Figure
from bench.display.console import printable
from bench.reporting.budgets import Curves, Point
from bench.reporting.cells import signed
from bench.reporting.comparison import BETTER, NEITHER, WORSE
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.scoring.intervals import Interval
from bench.scoring.reliability import BINS
from bench.scoring.summary import main_metrics

_WIDTH = 6.3
"""In inches: 16 cm."""
_INK, _GREY, _BLUE, _ORANGE = "#1c2430", "#8a94a0", "#0072b2", "#d55e00"
_SERIES = [
    {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1.2}
    for colour, marker in zip((_INK, _BLUE, _ORANGE, "#009e73", "#cc79a7", "#e69f00"), "os^DvP", strict=True)
]
_COLOURS = {NEITHER: _GREY, BETTER: _BLUE, WORSE: _ORANGE}
_KEY = "Blue is significantly better and orange significantly worse, after Holm's correction"
_MOST_ROWS, _MOST_PANELS, _MOST_DIAGRAMS, _MOST_TICKS, _FEWEST_IN_A_BIN = 50, 4, 4, 12, 5


def _bar(interval: Interval | None) -> list[float]:
    """The value and the ends of its bar, which has no length where there is no interval."""
    assert interval is not None and interval.value is not None
    return [interval.value if end is None else end for end in (interval.value, interval.low, interval.high)]


def _only(most: int, total: int) -> str:
    return f" Only {most} of {total:,} rows are drawn, the best among them." if total > most else ""


def _legend(figure: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    figure.legend(handles, [printable(name) for name in names], loc="outside right upper", fontsize=8)


def _row_names(axes: Any, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [printable(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="x")


def _panel(axes: Any, table: Table, places: Mapping[MethodRow, int]) -> None:
    """Draws each row's gain, or else its score. The methods set the scale: a far reference is an arrow at its edge."""
    gains = table.comparisons
    bars = {row: _bar(gains[row].interval if gains else row.interval) for row in places}
    ends = [end for row in [row for row in bars if row.ranked] or bars for end in bars[row]] + [0.0] * bool(gains)
    width = max(max(ends) - min(ends), 0.02)
    ends += [end for bar in bars.values() if min(ends) - width <= bar[0] <= max(ends) + width for end in bar]
    left, right = min(ends) - 0.05 * width, max(ends) + 0.05 * width
    for row, (value, low, high) in bars.items():
        colour, place = _COLOURS[gains[row].direction if gains else NEITHER], places[row]
        look = {"color": colour, "mfc": colour if row.ranked else "white", "ms": 4.5, "clip_on": False}
        if left <= value <= right:
            axes.plot((low, high), (place, place), color=colour)
            axes.plot(value, place, "o", **look)
        else:
            edge, arrow, offset, side = (left, "<", 7, "left") if value < left else (right, ">", -7, "right")
            axes.plot(edge, place, arrow, **look)
            where = {"textcoords": "offset points", "va": "center", "ha": side, "fontsize": 7.5, "color": colour}
            axes.annotate(signed(value) if gains else f"{value:.3f}", (edge, place), (offset, 0), **where)
    axes.set_xlim(left, right)
    axes.set_xlabel(printable("Difference in " * bool(gains) + table.schema.metric), wrap=True)
    axes.axvline(0, color=_INK, linewidth=0.8)


def differences(*tables: Table) -> Iterator[Figure]:
    """A panel of gains for each table. A lone table with no baseline gets its scores instead."""
    compared = {table: list(table.comparisons) for table in tables if table.comparisons}
    panels = compared if compared or tables[1:] else {tables[0]: tables[0].scored}
    in_order = sorted((row for rows in panels.values() for row in rows), key=lambda row: (not row.ranked, row.section))
    every = list(dict.fromkeys(row.name_and_standing for row in in_order))
    names = every[:_MOST_ROWS]

    def draw(figure: Any) -> None:
        for axes, table in zip(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels, strict=True):
            if rows := [row for row in panels[table] if row.name_and_standing in names]:
                _panel(axes, table, {row: names.index(row.name_and_standing) for row in rows})
            _row_names(axes, names)
            axes.locator_params(axis="x", nbins=6 // len(panels) + 1)
            axes.set_title(printable(table.title if len(panels) == 1 else table.conditions.task_title), wrap=True)

    if names:
        gains = f"Differences from the baseline, with 95% intervals. {_KEY}."
        caption = f"{gains if compared else 'Test scores, with 95% intervals.'} Rows that do not compete are hollow."
        yield Figure("differences", caption + _only(_MOST_ROWS, len(every)), (_WIDTH, 1 + 0.19 * len(names)), draw)


def overview(tables: Sequence[Table]) -> Iterator[Figure]:
    """A few tasks get a panel each. Many get a line each, with a mark for every method."""
    lines = [table for table in tables if any(row.ranked for row in table.comparisons)]

    def draw(figure: Any) -> None:
        axes, names = figure.subplots(), []
        axes.axvline(0, color=_INK, linewidth=0.8)
        for place, table in enumerate(lines):
            for side, marker in ((NEITHER, "o"), (BETTER, ">"), (WORSE, "<")):
                gains = [one.gain for one in table.significant(side)]
                axes.scatter(gains, [place] * len(gains), 22, _COLOURS[side], marker=marker, alpha=0.75, lw=0)
            best = max(table.significant(BETTER), key=lambda one: one.gain, default=None)
            words = "no significant gain" if best is None else printable(f"{best.row.name} {signed(best.gain)}")
            beside = {"xycoords": ("axes fraction", "data"), "va": "center", "color": _BLUE if best else _GREY}
            axes.annotate(words, (1.02, place), **beside)
            baseline = table.baseline() or next(iter(table.comparisons.values())).against
            names.append(f"{table.conditions.task_title} ({baseline.score:.3f})")
        _row_names(axes, names)
        axes.set_xlabel("Difference from the baseline, in each task's own metric")

    if len(tables) <= _MOST_PANELS:
        yield from differences(*tables)
    elif lines:
        key = f"{_KEY}. The baseline's score is in brackets, and the largest significant gain is on the right."
        caption = f"Each task's methods against its baseline. {key}"
        yield Figure("overview", caption, (_WIDTH, 0.7 + 0.25 * len(lines)), draw)


def _lines(axes: Any, lines: Sequence[Sequence[Point]], looks: Sequence[Mapping[str, Any]]) -> list[Any]:
    """Draws scores over budgets, with their intervals, and returns the lines."""
    axes.set_xscale("log")
    handles = []
    for i, (line, look) in enumerate(zip(lines, looks, strict=False)):
        nudge = 1 + 0.03 * (i - (len(lines) - 1) / 2)  # so that the bars do not hide each other
        sizes, scores, *ends = np.transpose(sorted([point.size, *_bar(point.row.interval)] for point in line))
        handles.append(axes.errorbar(sizes * nudge, scores, np.abs(ends - scores), **look))
    budgets = sorted({round(point.size) for line in lines for point in line})
    ticks = budgets[:: 1 + len(budgets) // _MOST_TICKS]
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.set(ylabel=printable(lines[0][0].table.schema.metric), ylim=np.clip(axes.get_ylim(), 0, 1))
    return handles


def budget_panels(tasks: Sequence[Curves], methods: Sequence[str]) -> Iterator[Figure]:
    """A panel for each task on which one of the methods has a curve. A method looks the same in all of them."""
    looks = dict(zip(methods, _SERIES, strict=False))
    shown = [{name: curves.lines[name] for name in looks if name in curves.lines} for curves in tasks]
    panels = [lines for lines in shown if any(line[1:] for line in lines.values())]
    rows = -(-len(panels) // _MOST_PANELS)

    def draw(figure: Any) -> None:
        handles: dict[str, Any] = {}
        for place, lines in enumerate(panels, 1):
            axes = figure.add_subplot(rows, min(len(panels), _MOST_PANELS), place)
            handles |= zip(lines, _lines(axes, list(lines.values()), [looks[name] for name in lines]), strict=True)
            axes.set_title(printable(next(iter(lines.values()))[0].table.conditions.task))
            axes.grid(axis="y")
        names = [name for name in looks if name in handles]
        figure.legend([handles[name] for name in names], names, loc="outside upper center", ncols=len(names))
        figure.supxlabel("Gold documents, for training and validation together", fontsize=9)

    if panels:
        caption = "Test scores over the budget of gold. The bars are 95% intervals of the scores, not of the gains."
        yield Figure("curves", caption, (1.5 * _WIDTH, 0.6 + 2 * rows), draw)


def over_budgets(curves: Curves) -> Figure:
    """The curves of the baseline and the best others, in the order of their names so that they keep their colours."""

    def precedence(name: str) -> tuple[bool, bool, float]:
        rows = [point.row for point in curves.lines[name]]
        return rows[0].first.kind != "baseline", not rows[0].ranked, -fmean(row.score for row in rows)

    kept, table = sorted(curves.lines, key=precedence)[: len(_SERIES)], curves.tables[0]
    lines = {name: line for name, line in curves.lines.items() if name in kept}

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        handles = _lines(axes, list(lines.values()), _SERIES)
        axes.set_xlabel("Gold documents" if curves.of_gold else "Gold training documents")
        axes.set_title(printable(f"{table.conditions.task_title}, {table.conditions.profile}"))
        _legend(figure, handles, list(lines))

    caption = "Scores over label budgets, with 95% intervals." + _only(len(_SERIES), len(curves.lines))
    return Figure("budgets", caption, (_WIDTH, 3), draw)


def _leading(table: Table, rows: Sequence[MethodRow]) -> list[MethodRow]:
    return sorted(rows, key=lambda row: (row is not table.baseline(), not row.ranked))[:_MOST_DIAGRAMS]


def learning_curves(table: Table) -> Iterator[Figure]:
    """The validation scores of the rows that were validated as they trained. A solved model has none."""
    every = [row for row in table.rows if all(any("validation" in step for step in r.curve) for r in row.records)]
    rows = _leading(table, every)

    def draw(figure: Any) -> None:
        axes, lines = figure.subplots(), []
        for row, look in zip(rows, _SERIES, strict=False):
            epochs = zip(*(record.curve for record in row.records), strict=False)  # as far as every seed trained
            means = [fmean(step.get("validation", np.nan) for step in seeds) for seeds in epochs]
            lines += axes.plot(range(1, len(means) + 1), means, **look)
        axes.set(xlabel="Epoch", ylabel="Validation score")
        axes.locator_params(axis="x", integer=True)
        _legend(figure, lines, [row.name for row in rows])

    if rows:
        caption = "Learning curves, averaged over seeds." + _only(_MOST_DIAGRAMS, len(every))
        yield Figure("learning", caption, (_WIDTH, 3), draw)


def reliability(table: Table, head: Head) -> Iterator[Figure]:
    """The reliability diagram of the baseline and the best others."""
    metric = main_metrics(table.schema)[head]
    every = [row for row in table.rows if row.has(metric) and all(head.name in r.reliability for r in row.records)]
    rows = _leading(table, every)

    def draw(figure: Any) -> None:
        above, below = figure.subplots(2, sharex=True, height_ratios=(4, 1))
        above.plot((0, 1), (0, 1), color=_GREY, linestyle="--", linewidth=0.8)
        lines, width = [], 0.8 / BINS / len(rows)
        for i, row in enumerate(rows):
            count, probability, true, _ = row.summary.bins(head.name)
            full = count >= _FEWEST_IN_A_BIN
            lines += above.plot(probability[full] / count[full], true[full] / count[full], clip_on=False, **_SERIES[i])
            starts = (np.arange(BINS) + 0.1) / BINS + i * width
            below.bar(starts, count / count.sum(), width, align="edge", color=_SERIES[i]["color"])
        above.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share that is true")
        below.set(xlabel="Predicted probability", ylabel="Share of\npredictions")
        _legend(figure, lines, [row.name for row in rows])

    if rows:
        caption = (
            f"Reliability diagram of '{head.name}' on the test data. A calibrated model follows the diagonal. The "
            "probability is that of each code, of the second of two classes, or of the likeliest of more. A bin "
            f"with under {_FEWEST_IN_A_BIN} predictions has no point.{_only(_MOST_DIAGRAMS, len(every))}"
        )
        yield Figure("reliability", caption, (0.8 * _WIDTH, 3.8), draw)
