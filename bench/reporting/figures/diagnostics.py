"""How the models of one table learn, err and are calibrated."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from bench.display.blocks import Figure
from bench.display.console import printable
from bench.reporting.figures.style import GREY, INK, WIDTH, leading, legend, look
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.scoring.reliability import BINS

_MOST_NUMBERED_LABELS = 10
_FEWEST_IN_A_BIN = 5


def reliability(table: Table) -> Iterator[Figure]:
    head = table.schema.head_of(table.schema.metric).name
    rows, rest = leading([row for row in table.scored if all(head in r.reliability for r in row.records)], 4)
    several = head == "label" and len(table.schema.labels) > 2
    what = "a code" if head == "codes" else "the likeliest label" if several else table.schema.labels[-1]

    def draw(figure: Any) -> None:
        above, below = figure.subplots(2, sharex=True, height_ratios=(4, 1))
        above.plot((0, 1), (0, 1), color=GREY, linestyle="--", linewidth=0.8)
        lines, width = [], 0.8 / BINS / len(rows)
        for i, row in enumerate(rows):
            count, probability, true, _ = row.summary.bins(head)
            full = count >= _FEWEST_IN_A_BIN
            lines += above.plot(probability[full] / count[full], true[full] / count[full], clip_on=False, **look(i))
            starts = (np.arange(BINS) + 0.1) / BINS + i * width
            below.bar(starts, count / count.sum(), width, align="edge", color=look(i)["color"])
        above.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share that is true")
        below.set(xlabel=printable(f"Predicted probability of {what}"), ylabel="Share of\npredictions")
        legend(figure, lines, [row.name for row in rows])

    if rows:
        caption = (
            "Reliability diagram of the test predictions. A calibrated model follows the diagonal. A bin with under "
            f"{_FEWEST_IN_A_BIN} predictions has no point.{rest}"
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


def confusions(table: Table) -> Iterator[Figure]:
    labels = [printable(label) for label in table.schema.labels]
    numbered = len(labels) <= _MOST_NUMBERED_LABELS
    labelling = [row for row in table.rows if row.has("document_f1" if table.schema.codes else "macro_f1")]
    rows, rest = leading(labelling, 3 if numbered else 2)
    side = 1.5 + (0.25 if numbered else 0.14) * len(labels)

    def draw(figure: Any) -> None:
        for axes, row in zip(figure.subplots(1, len(rows), squeeze=False)[0], rows, strict=True):
            confusion = row.summary.confusion
            matrix = np.array(confusion if isinstance(confusion, list) else confusion["label"])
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

    if rows:
        caption = "Confusion matrices of the labels, summed over seeds: gold in rows, predictions in columns."
        yield Figure(caption + rest, (side * len(rows), side), draw)
