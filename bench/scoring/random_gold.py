"""A cohort's share from an expert's gold on a random sample of it, and how large that sample must be."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bench.scoring.intervals import LEVEL, Interval, student, wilson
from bench.scoring.metrics import Numbers
from bench.scoring.shares import Groups, effective_count, jackknifed, share_of, totals

FEWEST_DOCUMENTS = 5
"""That can show how documents vary, and that are worth asking for."""
_ORDERS = 51
_NORMAL = float(ndtri(1 - LEVEL / 2))


class Coded(NamedTuple):
    """Some units with gold: their gold, the model's scores, and their documents."""

    gold: Numbers
    scores: Numbers
    documents: Groups


def _variance(values: Numbers, groups: Groups) -> float:
    """The variance of the values' mean, by a jackknife over groups."""
    return float((jackknifed(totals(groups, values), totals(groups)) ** 2).sum())


def _slope(gold: Numbers, scores: Numbers, spread: float) -> float:
    """PPI++'s λ, from the variance `spread`: how far the scores are to be trusted, from 0 to 1."""
    return float(np.clip(np.mean((gold - gold.mean()) * scores) / max(spread, 1e-12), 0, 1))


class _Variances(NamedTuple):
    clustered: float
    """Of the corrected share, over groups."""
    independent: float
    """The same, if all units were independent."""
    by_hand: float
    """Of the share in the gold alone."""


def _ends(share: float, variances: _Variances, units: float, groups: float, worst: Numbers) -> tuple[float, float]:
    """The interval of a share, from a sample of so many `units`, and of so many `groups` in effect.

    It is Wilson's at the effective size, as that of the gold alone is. But a small sample may hold none of the errors
    that go one way. So each end also allows for one more unit with the `worst` error that way, as in Fay and Feuer's
    interval for a rate (1997). In groups of m, it counts √m. That allowance stops at the precision of the gold alone.
    """
    within, doubt = min(max(share, 0.0), 1.0), (_NORMAL / float(student(groups - 1))) ** 2

    def wilson_at(variance: float) -> tuple[float, float]:
        size = max(groups, within * (1 - within) / max(variance, 1e-18) * doubt)
        return wilson(within * size, size)

    shifts = worst / (math.sqrt(units * groups) + 1)
    unseen = share + shifts + np.array([-_NORMAL, _NORMAL]) * np.sqrt(variances.independent + shifts**2)
    low, high = wilson_at(max(variances.clustered, variances.independent))
    lowest, highest = np.clip(unseen, *wilson_at(max(variances.by_hand, within * (1 - within) / units))).tolist()
    return min(low, lowest), max(high, highest)


def hand_count(gold: Numbers, groups: Groups) -> Interval:
    """The share in the sample alone. `gold` is NaN outside it."""
    return share_of(totals(groups, np.nan_to_num(gold)), totals(groups, ~np.isnan(gold)))


def ppi_share(gold: Numbers, scores: Numbers, groups: Groups) -> Interval:
    """PPI++'s estimate (Angelopoulos et al. 2023, arXiv 2311.01453). `gold` is NaN outside a random sample."""
    known = ~np.isnan(gold)
    sizes, others = totals(groups, known), totals(groups, ~known)
    if np.count_nonzero(sizes) < 2:
        return Interval(why_not="all its gold is from one group")
    if known.all() or not (slope := _slope(gold[known], scores[known], scores.var(ddof=1) / (~known).mean())):
        return hand_count(gold, groups)
    said = slope * scores
    errors = (gold - said)[known]
    leverage = jackknifed(totals(groups, np.nan_to_num(gold - said)), sizes)
    leverage += jackknifed(totals(groups, said * ~known), others)
    share = float(said[~known].mean() + errors.mean())
    independent = float(errors.var(ddof=1) / len(errors) + said.var() / others.sum())
    worst = np.array([-said.max(), 1 - said.min()]) - errors.mean()
    variances = _Variances(float(leverage @ leverage), independent, _variance(gold[known], groups[known]))
    return Interval(min(max(share, 0.0), 1.0), *_ends(share, variances, len(errors), effective_count(sizes), worst))


def documents_needed(width: float, pilot: Coded, scores: Numbers, documents: Groups, groups: Groups) -> int | None:
    """How many of a cohort's documents must be coded for `ppi_share` to have this width. None where all are too few.

    The `pilot` shows how documents and the model's errors on them vary. With n of N documents coded, the variance is
    that of the cohort coded whole, plus (1/n − 1/N) times that of a document's errors (Särndal et al. 1992, chapter 9).
    """
    sizes = np.unique(documents, return_counts=True)[1] * 1.0
    total, seen = len(sizes), len(np.unique(pilot.documents))
    said = pilot.scores * _slope(pilot.gold, pilot.scores, float(pilot.scores.var()))
    errors, share = pilot.gold - said, float(pilot.gold.mean())
    of_gold, of_errors = (seen * _variance(values, pilot.documents) for values in (pilot.gold, errors))
    # The scores show how much more alike one person's documents are.
    likeness = max(1.0, _variance(scores, groups) / max(_variance(scores, documents), 1e-18))
    people, draw = effective_count(totals(groups)), np.random.default_rng(0)
    orders = [draw.permutation(sizes) for _ in range(_ORDERS)]
    # For each size of the sample: 1 / the effective number of its documents.
    uneven = np.median([(order**2).cumsum() / order.cumsum() ** 2 for order in orders], 0)

    def is_enough(count: int) -> bool:
        rest, units = total / count - 1, len(scores) * count / total
        clustered = (of_gold * likeness + rest * of_errors) / total
        independent = float(pilot.gold.var() + rest * errors.var()) / len(scores)
        trusted = said * (1 - count / total)
        worst = np.array([-trusted.max(), 1 - trusted.min()]) - (share - trusted.mean())
        effective = 1 / (1 / people + uneven[count - 1] - uneven[-1])
        variances = _Variances(clustered, independent, of_gold * (likeness + rest) / total)
        low, high = _ends(share, variances, units, effective, worst)
        return high - low <= width

    needed = bisect_left(range(total + 1), True, min(FEWEST_DOCUMENTS, total), key=is_enough)
    return needed if needed <= total else None
