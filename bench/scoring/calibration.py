"""Calibration and decision thresholds, fitted on held-out predictions.

Temperature scaling (Guo et al. 2017, arXiv 1706.04599) with an offset, each under a prior that favours doing nothing.
The threshold is then the one with the best F1 *expected* under the calibrated probabilities (Lipton et al. 2014, arXiv
1402.1892), which varies far less than the one that happens to score best on a few dozen documents.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, logit, softmax

from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.schema import Schema
from bench.scoring.metrics import Counts, Numbers, Scorer
from bench.scoring.predictions import Probabilities, chances_of

_PRIOR_SD = {"temperature": 0.7, "shared": 0.5, "by class": 0.3}
_MANY_DOCUMENTS = 200
"""From this many held-out units, each label may have an offset of its own."""
_CODE_DOUBT = 1
"""A threshold on n positives goes n / (n + this) of the way: the shared one from 0.5, and a code's from that."""
_DOUBT = 5
"""A label's threshold that rests on n units goes n / (n + this) of the way from doing nothing."""


@dataclass(frozen=True)
class Scaling:
    """For one head: the calibrated logits are `scale` × the logits + `bias`, and decisions add `offsets` to those."""

    scale: float = 1.0
    bias: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()

    def apply(self, logits: Numbers) -> Numbers:
        return self.scale * logits + (self.bias or 0.0)


UNINFORMED = Scaling(0.0)
"""For a head that was never trained: its random weights must not steer a decoder."""


Calibration = Mapping[str, Scaling | None]
"""By the name of a head. One that has none is left as it is."""


def _scaled(heads: Sequence[Head], calibration: Calibration, table: NDArray[Any]) -> tuple[NDArray[Any], Any]:
    """The calibrated probabilities of the heads on one kind of unit, and their offsets if any has some."""
    table, offsets = table.astype(np.float32), np.zeros(table.shape[1], np.float32)
    for head in heads:
        if scaling := calibration.get(head.name):
            rows = table[:, head.columns].any(1) if head.among else slice(None)
            table[rows, head.columns] = head.chances(scaling.apply(head.logits(table[rows, head.columns])))
            offsets[head.columns] = scaling.offsets or 0
    return table, offsets if offsets.any() else None


def calibrated(schema: Schema, calibration: Calibration, probabilities: Sequence[Probabilities]) -> list[Probabilities]:
    """The probabilities under a calibration, with the thresholds at which they are decided."""
    if not probabilities:
        return []
    labels, label_offsets = _scaled([schema.label], calibration, np.array([item.labels for item in probabilities]))
    codes, code_offsets = _scaled(schema.segment_heads, calibration, np.concatenate([p.codes for p in probabilities]))
    parts = np.split(codes, np.cumsum([len(item.codes) for item in probabilities])[:-1])
    one_of = schema.one_of_columns
    return [Probabilities(*pair, label_offsets, code_offsets, one_of) for pair in zip(labels, parts, strict=True)]


def _fitted(
    logits: Numbers,
    centre: Numbers,
    directions: Numbers,
    sds: Sequence[float],
    cost: Callable[[Numbers], tuple[float, Numbers]],
) -> tuple[float, Numbers]:
    """The likeliest scale, about `centre`, and bias, along `directions` [n, outputs] with these prior deviations.

    `cost` gives the negative log-likelihood of some logits, and its gradient.
    """
    from scipy.optimize import minimize

    centred, precision = logits - centre, 1 / np.array([_PRIOR_SD["temperature"], *sds]) ** 2

    def objective(values: Numbers) -> tuple[float, Numbers]:
        scaled = np.exp(values[0]) * centred
        total, slope = cost(scaled + centre + values[1:] @ directions)
        gradient = np.array([(slope * scaled).sum(), *(directions @ slope.sum(0))])
        return total + precision @ values**2 / 2, gradient + precision * values

    best = minimize(
        objective, np.zeros(len(precision)), jac=True, method="L-BFGS-B", bounds=[(-8, 8)] * len(precision)
    ).x
    return float(np.exp(best[0])), (1 - np.exp(best[0])) * centre + best[1:] @ directions


def _label_offsets(schema: Schema, head: Head, chances: Numbers, rarity: Numbers) -> Numbers:
    """How far to favour rare classes: from not at all, which is best for accuracy, to a little past equal priors."""
    metric = schema.metric.removeprefix(schema.prefix(head))
    if schema.head_of(schema.metric) != head or metric.rpartition("_")[2].partition("/")[0] not in ("f1", "kappa"):
        metric = "macro_f1"
    scorer = Scorer(replace(schema, labels=head.classes, codes=(), named_heads=(), rules={}))
    steps, identity = np.linspace(0, 1.2, 7), np.eye(len(rarity))
    expected = np.array([chances.T @ identity[(chances * np.exp(step * rarity)).argmax(1)] for step in steps])
    best = steps[scorer.metrics(scorer.summed(expected))[metric].round(9).argmax()]
    offsets: Numbers = best * len(chances) / (len(chances) + _DOUBT) * rarity
    return offsets


def _for_one_of(schema: Schema, head: Head, logits: Numbers, gold: Counts, trained_on: Counts, full: bool) -> Scaling:
    size = len(head.classes)
    identity = np.eye(size)

    def cost(values: Numbers) -> tuple[float, Numbers]:
        logs = log_softmax(values, axis=1)
        return -logs[np.arange(len(gold)), gold].sum(), np.exp(logs) - identity[gold]

    if not full:
        return Scaling(_fitted(logits, np.zeros(size), identity[:0], [], cost)[0])
    prior = np.log(np.bincount([*gold, *trained_on], minlength=size) + 1)
    prior -= prior.mean()
    by_class = identity if len(gold) >= _MANY_DOCUMENTS else identity[:0]
    sds = [_PRIOR_SD["shared"], *[_PRIOR_SD["by class"]] * len(by_class)]
    scale, bias = _fitted(logits, logits.mean(0), np.vstack([prior, by_class]), sds, cost)
    offsets = _label_offsets(schema, head, softmax(scale * logits + bias, axis=1), -prior)
    return Scaling(scale, tuple(bias.tolist()), tuple(offsets.tolist()))


def _code_offset(chances: Numbers) -> float:
    """The F1 of calibrated probabilities is highest at a threshold of half that F1."""
    descending = np.sort(chances, axis=None)[::-1]
    best = (2 * descending.cumsum() / (np.arange(len(descending)) + 1 + descending.sum())).max()
    return float(-logit(max(best / 2, 0.01)))


def _counting_offset(logits: Numbers, gold: NDArray[np.bool_], offset: float) -> float:
    """The offset that gives as many codes as the gold has, and up to half as many again where F1 at `offset` is low.

    It needs no calibrated probabilities, which a loss on documents may have pushed toward 0 and 1.
    """
    given = logits + offset > 0
    f1 = 2 * (given & gold).sum() / max(given.sum() + gold.sum(), 1)
    count = int(gold.sum() * (1.5 - f1 / 2))
    return -float(np.sort(logits)[::-1][max(count - 1, 0) : count + 1].mean()) if count < len(logits) else offset


def _for_any_of(
    schema: Schema, logits: Numbers, gold: NDArray[np.bool_], asked: NDArray[np.bool_], full: bool
) -> Scaling:
    """All codes share one scale and bias, which keeps their order, and no_code mirrors them: rules hold as before."""
    size = gold.shape[1]

    def cost(values: Numbers) -> tuple[float, Numbers]:
        return np.logaddexp(0, np.where(gold, -values, values))[asked].sum(), (expit(values) - gold) * asked

    if not full:
        return Scaling(_fitted(logits, np.zeros(size), np.zeros((0, size)), [], cost)[0])
    scale, bias = _fitted(logits, np.full(size, logits.mean()), np.ones((1, size)), [_PRIOR_SD["shared"]], cost)
    scaled, positives = scale * logits + bias, gold.sum(0).tolist()
    expected, apart = _code_offset(expit(scaled)), "micro" not in schema.metric
    shared = (expected + _counting_offset(scaled[asked], gold[asked], expected)) / 2
    shared *= sum(positives) / (sum(positives) + _CODE_DOUBT)
    offsets = [
        shared + apart * n / (n + _CODE_DOUBT) * (_code_offset(expit(scaled[:, i])) - shared)
        for i, n in enumerate(positives)
    ]
    return Scaling(scale, (*bias.tolist(), -float(bias[0])), (*offsets, -shared))


def calibrate(
    schema: Schema,
    documents: Sequence[Document],
    probabilities: Sequence[Probabilities],
    trained_on: Sequence[Document],
    full: bool,
) -> dict[str, Scaling]:
    """From a model's held-out probabilities of these documents. `trained_on` tells how common each label is.

    Unless `full`, it is a temperature alone, and changes no decision. A head with no gold here is left as it is.
    """
    calibration = {}
    for head in schema.heads:
        if (gold := head.targets(documents)).known.any():
            size, earlier = len(head.classes), map(head.answer, head.units(trained_on))
            logits = head.logits(chances_of(schema, head, documents, probabilities))[gold.known, :size]
            on, asked = gold.values[gold.known, :size] > 0, gold.asked[gold.known, :size]
            if head.exclusive:
                seen = np.array([head.classes.index(answer) for answer in earlier if answer], np.int64)
                calibration[head.name] = _for_one_of(schema, head, logits, on.argmax(1), seen, full)
            else:
                calibration[head.name] = _for_any_of(schema, logits, on, asked, full)
    return calibration
