"""Metrics of probabilities, not of decisions: AUROC, the Brier score and the calibration error."""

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
    def of(cls, chances: Numbers, true: NDArray[np.bool_], squared_errors: Numbers) -> "Bins":
        place = np.minimum(chances * BINS, BINS - 1).astype(int)
        sums = (np.bincount(place, weights, BINS).round(6) for weights in (chances, squared_errors))
        probability, squared_error = (tuple(values.tolist()) for values in sums)
        count, hits = (tuple(np.bincount(places, minlength=BINS).tolist()) for places in (place, place[true]))
        return cls(count, probability, hits, squared_error)

    @property
    def whole(self) -> bool:
        columns = astuple(self)
        if set(map(len, columns)) != {BINS}:
            return False
        count, *sums = np.array(columns)
        return bool(count.any() and all(((part >= 0) & (part <= 2 * count)).all() for part in sums))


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
    """Of one yes-or-no question."""
    return of_bins(np.array(astuple(Bins.of(chances, true, (chances - true) ** 2))))["calibration_error"]


def auroc(chances: Numbers, true: NDArray[np.bool_]) -> float | None:
    """The mean over the columns that have both positives and negatives. A tie counts half, and NaN not at all."""
    areas = []
    for column, on in zip(chances.T, true.T, strict=True):
        column, on = column[~np.isnan(column)], on[~np.isnan(column)]
        if on.any() and not on.all():
            negatives = np.sort(column[~on])
            below = np.searchsorted(negatives, column[on], "left") + np.searchsorted(negatives, column[on], "right")
            areas.append(below.mean() / (2 * len(negatives)))
    return float(np.mean(areas)) if areas else None


def of_code(code: str) -> str:
    """The name of one code's bins."""
    return f"codes/{code}"


def assess(
    schema: Schema, documents: Sequence[Document], probabilities: Sequence[Probabilities]
) -> tuple[dict[str, float], dict[str, Bins]]:
    """The metrics, and the bins of each head and of each class on segments."""
    metrics: dict[str, float] = {}
    bins = {}
    for head in schema.heads:
        if not (gold := head.targets(documents)).known.any():
            continue
        size = len(head.classes)
        chances = chances_of(schema, head, documents, probabilities)[gold.known, :size].astype(np.float64)
        true, asked = gold.values[gold.known, :size] > 0, gold.asked[gold.known, :size]
        squared, kept = (chances - true) ** 2, slice(int(head.exclusive and size == 2), None)
        if head.exclusive:
            likeliest = np.arange(len(chances)), kept.start + chances[:, kept].argmax(1)
            bins[head.name] = Bins.of(chances[likeliest], true[likeliest], squared[:, kept].sum(1))
        else:
            bins[head.name] = Bins.of(chances[asked], true[asked], squared[asked])
        for i, name in enumerate(head.full_names if head.unit == "segment" else ()):
            if (rows := asked[:, i]).any():
                bins[of_code(name)] = Bins.of(chances[rows, i], true[rows, i], squared[rows, i])
        area = auroc(np.where(asked, chances, np.nan)[:, kept], true[:, kept])
        scores = {"auroc": area, **of_bins(np.array(astuple(bins[head.name])))}
        metrics |= {schema.prefix(head) + name: value for name, value in scores.items() if value is not None}
    return metrics, bins
