"""Agreement beyond chance between raters who put units into classes, or who give documents a score."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import fdtri

from bench.scoring.intervals import LEVEL, Interval, jackknife, student
from bench.scoring.metrics import Counts, Numbers
from bench.scoring.shares import Groups, effective_count

_DRAWS, _PRIOR_UNITS, _FEWEST_GROUPS = 2000, 2, 5
_UNSEEN_GAPS = 0.03
"""Added to the variance of an ICC's z, at any size. It was chosen by simulation."""
_UNDEFINED = "they give no unit in common, or all give one answer"

_Measure = Callable[[Numbers], Numbers]
"""Of tables [..., C, C]."""


def _beyond_chance(disagreement: Numbers, by_chance: Numbers) -> Numbers:
    return np.asarray(1 - np.divide(disagreement, by_chance, out=np.ones(np.shape(by_chance)), where=by_chance > 1e-9))


def _kappa(tables: Numbers) -> Numbers:
    total = tables.sum((-2, -1))
    by_chance = total**2 - (tables.sum(-1) * tables.sum(-2)).sum(-1)
    return _beyond_chance(total * (total - np.trace(tables, 0, -2, -1)), by_chance)


def _alpha(tables: Numbers) -> Numbers:
    """Krippendorff's alpha of coincidence matrices."""
    total = tables.sum((-2, -1))
    return _beyond_chance((total - 1) * (total - np.trace(tables, 0, -2, -1)), total**2 - (tables.sum(-1) ** 2).sum(-1))


def _estimate(measure: _Measure, by_group: Numbers, units: int) -> Interval:
    """The wider of a jackknife over groups, and a Dirichlet interval that allows for cells that are unseen so far."""
    by_group, total = by_group[by_group.any((1, 2))], by_group.sum(0)
    if np.count_nonzero(total.sum(0) + total.sum(1)) < 2:
        return Interval(why_not=_UNDEFINED)
    value, groups = float(measure(total)), len(by_group)
    # Both the value and its variance rest on the groups that have an answer other than the commonest.
    commonest = (total.sum(0) + total.sum(1)).argmax()
    rarer = [np.delete(by_group.sum(side), commonest, 1).sum(1) for side in (1, 2)]
    if min(map(np.count_nonzero, rarer)) < _FEWEST_GROUPS:
        return Interval(value)
    telling, error = min(map(effective_count, rarer)), np.linalg.norm(jackknife(measure(total - by_group)))
    margin = float(student(telling - 1) * error)
    scale = total.sum() / units * np.sqrt(groups / max(telling, 1))
    drawn = np.random.default_rng(0).gamma(total / scale + _PRIOR_UNITS / total.size, scale, (_DRAWS, *total.shape))
    low, high = np.quantile(measure(drawn), [LEVEL / 2, 1 - LEVEL / 2]).tolist()
    return Interval(value, max(min(low, value - margin), -1.0), min(max(high, value + margin), 1.0))


def cohens_kappa(first: Counts, second: Counts, classes: int, groups: Groups) -> Interval:
    """Unweighted. An answer is a class's number, or −1."""
    both = (first >= 0) & (second >= 0)
    names, places = np.unique(groups[both], return_inverse=True)
    tables = np.zeros((len(names), classes, classes))
    np.add.at(tables, (places, first[both], second[both]), 1)
    return _estimate(_kappa, tables, int(both.sum()))


def krippendorffs_alpha(answers: Sequence[Counts], classes: int, groups: Groups) -> Interval:
    """Nominal, on the units that at least two raters answer."""
    counts = np.zeros((len(groups), classes))
    for numbers in answers:
        counts[numbers >= 0, numbers[numbers >= 0]] += 1
    shared = counts.sum(1) > 1
    counts, (names, places) = counts[shared], np.unique(groups[shared], return_inverse=True)
    tables = np.zeros((len(names), classes, classes))
    for i in range(classes):
        np.add.at(tables[:, i], places, counts[:, [i]] * (counts - np.eye(classes)[i]) / (counts.sum(1)[:, None] - 1))
    return _estimate(_alpha, tables, len(counts))


def intraclass_correlation(first: Numbers, second: Numbers) -> Interval:
    """ICC(2,1) of Shrout and Fleiss (1979): one rater's absolute agreement with another. NaN is no score.

    The interval is theirs too. It takes the documents as independent, and their scores as normal.
    """
    both = ~np.isnan(first + second)
    sums, gaps, size = (first + second)[both], (first - second)[both], int(both.sum())
    if size < _FEWEST_GROUPS or np.ptp(sums) < 1e-12:
        return Interval(why_not=f"it needs {_FEWEST_GROUPS} documents, whose scores are not all the same")
    # The mean squares of a two-way analysis of variance, for two raters.
    of_documents, of_raters, error = sums.var(ddof=1) / 2, size * gaps.mean() ** 2 / 2, gaps.var(ddof=1) / 2
    disagreement = 2 * of_raters / size + (1 - 2 / size) * error

    def at(ratio: float) -> float:
        return float((of_documents * ratio - error) / (of_documents * ratio + disagreement))

    value = at(1)
    parts = 2 * value * of_raters, (size * (1 + value) - 2 * value) * error
    if not sum(parts):  # they never differ, so nothing shows how much they might
        return Interval(value)
    df = sum(parts) ** 2 / (parts[0] ** 2 + parts[1] ** 2 / (size - 1))
    low, high = (at(ratio) for ratio in fdtri(df, size - 1, [LEVEL / 2, 1 - LEVEL / 2]))
    return Interval(value, low, high) if low <= value <= high else Interval(value)


def robust_icc(icc: float | None, first: Numbers, second: Numbers, groups: Groups) -> Interval:
    """An interval around the `icc` of these scores that allows for groups, and for the long tail of counts.

    Fisher's z is about half the difference of two logs: of the variance of the raters' sums, and of their mean squared
    gap. A small sample misses their tails, in two ways. It may lack the long documents that raise the ICC, so the upper
    margin adds the two logs' standard errors. It may lack the rare large gaps that lower it, so the lower margin adds
    to the delta method's variance that of normal scores, and `_UNSEEN_GAPS`.
    """
    both = ~np.isnan(first + second)
    sums, gaps, places = (first + second)[both], (first - second)[both], np.unique(groups[both], return_inverse=True)[1]
    if icc is None or abs(icc) >= 1 or not gaps.any():
        return Interval(icc)
    scores, counts = np.unique(sums, return_counts=True)
    if len(np.unique(places[sums != scores[counts.argmax()]])) < _FEWEST_GROUPS:
        return Interval(icc)
    squares, size = ((sums - sums.mean()) ** 2, gaps**2), int(places.max()) + 1
    pulls = np.array([np.bincount(places, one / one.sum() - 1 / len(one)) for one in squares]) / 2
    pulls *= np.sqrt(size / (size - 3))
    down = np.sqrt(((pulls[0] - pulls[1]) ** 2).sum() + 1 / (size - 3) + _UNSEEN_GAPS)
    margins = student(size - 1) * np.array([-down, np.linalg.norm(pulls, axis=1).sum()])
    return Interval(icc, *np.tanh(np.arctanh(icc) + margins).tolist())
