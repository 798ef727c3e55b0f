"""Metrics of probabilities, not of decisions: AUROC, the Brier score and the calibration error.

They are of the codes where there are any. With two labels, they are those of the higher one. With more, `auroc` is the
mean of each label against the rest, `brier` sums over the labels, and `calibration_error` is that of the likeliest
label. Seeds pool the calibration error's bins, and `auroc` is the mean over seeds.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.scoring.metrics import Numbers
from bench.scoring.predictions import Probabilities, chances_of

BINS = 10


@dataclass(frozen=True)
class Bins:
    """Sums over the predictions in each tenth of probability, which add over seeds.

    A prediction is that a code is on; that the label is the higher of two; or that it is the likeliest of several.
    """

    count: tuple[int, ...]
    probability: tuple[float, ...]
    true: tuple[int, ...]
    squared_error: tuple[float, ...]
    """With several labels, summed over them all."""

    @classmethod
    def of(cls, chances: Numbers, gold: Numbers) -> "Bins":
        """The arrays are [..., answers], and the gold is NaN where it is unknown. The likeliest answer is binned."""
        known = ~np.isnan(gold[..., 0])
        chances, gold = chances[known].astype(np.float64), gold[known]
        highest, is_true = chances.max(1), gold[np.arange(len(gold)), chances.argmax(1)] > 0
        place = np.minimum(highest * BINS, BINS - 1).astype(int)
        sums = (np.bincount(place, weights, BINS).round(6) for weights in (highest, ((chances - gold) ** 2).sum(1)))
        probability, squared_error = (tuple(values.tolist()) for values in sums)
        count, hits = (tuple(np.bincount(places, minlength=BINS).tolist()) for places in (place, place[is_true]))
        return cls(count, probability, hits, squared_error)


def summed(bins: Sequence[Bins], weights: Numbers) -> Numbers:
    """[4, BINS], in the order of the fields."""
    return np.tensordot(weights, np.array(list(map(astuple, bins))), 1)


def of_bins(sums: Numbers) -> dict[str, float]:
    count, probability, true, squared_error = sums
    return {
        "brier": float(squared_error.sum() / count.sum()),
        "calibration_error": float(np.abs(probability - true).sum() / count.sum()),
    }


def calibration_error(chances: Numbers, true: NDArray[np.bool_]) -> float:
    """The calibration error of one yes-or-no question."""
    return of_bins(np.array(astuple(Bins.of(chances[:, None], true[:, None].astype(np.float64)))))["calibration_error"]


def _auroc(chances: Numbers, true: Numbers) -> float | None:
    """The mean over the columns that have both positives and negatives. A tie counts half, and NaN not at all."""
    areas = []
    for column, gold in zip(chances.T, true.T, strict=True):
        positives, negatives = column[gold == 1], np.sort(column[gold == 0])
        if len(positives) and len(negatives):
            below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
            areas.append(below.mean() / (2 * len(negatives)))
    return float(np.mean(areas)) if areas else None


def of_code(code: str) -> str:
    """The name of one code's bins."""
    return f"codes/{code}"


def assess(
    schema: Schema, documents: Sequence[Document], probabilities: Sequence[Probabilities]
) -> tuple[dict[str, float], dict[str, Bins]]:
    """The metrics, and the bins of each head and of each class on segments."""
    metrics, bins = dict[str, float](), {}
    for head in schema.heads:
        table, gold = chances_of(schema, head, documents, probabilities), head.gold_table(documents)
        if np.isnan(gold).all():
            continue
        chances, true = head.by_question(table), head.by_question(gold)
        if chances.shape[2] == 2:  # the second answer tells of both
            chances, true = chances[..., 1:], true[..., 1:]
        bins[head.name] = Bins.of(chances, true)
        for i, name in enumerate(head.full_names if head in schema.segment_heads else ()):
            if not np.isnan(gold[:, i]).all():
                bins[of_code(name)] = Bins.of(table[:, [i]], gold[:, [i]])
        area = _auroc(chances.reshape(len(gold), -1), true.reshape(len(gold), -1))
        scores = {"auroc": area, **of_bins(np.array(astuple(bins[head.name])))}
        metrics |= {schema.prefix(head) + name: value for name, value in scores.items() if value is not None}
    return metrics, bins
