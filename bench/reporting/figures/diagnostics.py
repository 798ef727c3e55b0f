"""How the models of one table learn, err and are calibrated."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from bench.data.heads import Head
from bench.display.blocks import Figure
from bench.display.console import printable
from bench.reporting.figures.style import GREY, INK, WIDTH, leading, legend, look
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.scoring.reliability import BINS
from bench.scoring.summary import main_metrics

_MOST_NUMBERED_LABELS = 10
_FEWEST_IN_A_BIN = 5


def _trained(table: Table, head: Head) -> list[MethodRow]:
    return [row for row in table.rows if row.has(main_metrics(table.schema)[head])]


def reliability(table: Table, head: Head) -> Iterator[Figure]:
    rows, rest = leading(
        [row for row in _trained(table, head) if all(head.name in r.reliability for r in row.records)], 4
    )
    what = "a class" if not head.exclusive else "the likeliest class" if head.classes[2:] else head.classes[-1]

    def draw(figure: Any) -> None:
        above, below = figure.subplots(2, sharex=True, height_ratios=(4, 1))
        above.plot((0, 1), (0, 1), color=GREY, linestyle="--", linewidth=0.8)
        lines, width = [], 0.8 / BINS / len(rows)
        for i, row in enumerate(rows):
            count, probability, true, _ = row.summary.bins(head.name)
            full = count >= _FEWEST_IN_A_BIN
            lines += above.plot(probability[full] / count[full], true[full] / count[full], clip_on=False, **look(i))
            starts = (np.arange(BINS) + 0.1) / BINS + i * width
            below.bar(starts, count / count.sum(), width, align="edge", color=look(i)["color"])
        above.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share that is true")
        below.set(xlabel=printable(f"Predicted probability of {what}"), ylabel="Share of\npredictions")
        legend(figure, lines, [row.name for row in rows])

    if rows:
        caption = (
            f"Reliability diagram of '{head.name}' on the test data. A calibrated model follows the diagonal. A bin "
            f"with under {_FEWEST_IN_A_BIN} predictions has no point.{rest}"
        )
        yield Figure(caption, (0.8 * WIDTH, 3.8), draw)


def _mean_curve(row: MethodRow) -> list[float]:
    """As far as every seed trained."""
    curves = [[epoch.get("validation", np.nan) for epoch in record.curve] for record in row.records]
    return [fmean(values) for values in zip(*curves, strict=False)]


def learning_curves(table: Table) -> Iterator[Figure]:
    metric = table.schema.metric
    rows, rest = leading([row for row in table.rows if metric in row.first.validation and row.first.curve])

    def draw(figure: Any) -> None:
        axes, curves = figure.subplots(), enumerate(map(_mean_curve, rows))
        lines = [axes.plot(range(1, len(curve) + 1), curve, **look(i))[0] for i, curve in curves]
        axes.set(xlabel="Epoch", ylabel=printable(f"Validation {metric}"))
        axes.locator_params(axis="x", integer=True)
        legend(figure, lines, [row.name for row in rows])

    if rows:
        yield Figure(f"Learning curves, averaged over seeds.{rest}", (WIDTH, 3), draw)


def confusions(table: Table, head: Head) -> Iterator[Figure]:
    labels = [printable(name) for name in head.classes]
    numbered = len(labels) <= _MOST_NUMBERED_LABELS
    rows, rest = leading(_trained(table, head), 3 if numbered else 2)
    side = 1.5 + (0.25 if numbered else 0.14) * len(labels)

    def draw(figure: Any) -> None:
        for axes, row in zip(figure.subplots(1, len(rows), squeeze=False)[0], rows, strict=True):
            matrix = np.array(row.summary.matrix(head.name))
            shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
            axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, rasterized=not numbered)
            for (i, j), value in np.ndenumerate(matrix) if numbered else ():
                colour = "white" if shares[i, j] > 0.6 else INK
                axes.text(j + 0.5, i + 0.5, value, ha="center", va="center", color=colour, fontsize=7.5)
            axes.set_xticks(np.arange(len(labels)) + 0.5, labels, rotation=35, ha="right")
            axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
            axes.set_title(printable(row.name))
            axes.invert_yaxis()
            axes.label_outer()

    if rows and head.exclusive:
        caption = f"Confusion matrices of '{head.name}', summed over seeds: gold in rows, predictions in columns."
        yield Figure(caption + rest, (side * len(rows), side), draw)
