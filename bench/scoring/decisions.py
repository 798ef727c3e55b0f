"""Decisions that allow for a model's errors: whom to flag for a given recall, and a cohort's share of positives.

A unit is a document or a segment. All intervals take groups as independent, and their units as alike.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bench.scoring.intervals import Interval, student
from bench.scoring.metrics import Numbers
from bench.scoring.shares import Groups, effective_count, jackknifed, totals

_SHARES = np.linspace(0, 1, 2001)
_GAPS = np.linspace(-1, 1, 4001)
_FEWEST_GROUPS = 3
_ANY_SHARE = "every share from 0% to 100% fits"

Scored = tuple[Sequence[Numbers], Groups, Groups]
"""A cohort's units: each seed's scores, their groups and their documents."""


@dataclass(frozen=True)
class _Side:
    """The scores of the held-out positives, or of the negatives."""

    mean: float
    variance: float
    """Of one unit."""
    size: float
    groups: float
    """Their effective number."""
    leverage: Numbers
    """[G]: see `jackknifed`."""


@dataclass(frozen=True)
class HeldOut:
    """Every seed's test units, end to end, on one yes-or-no question."""

    seeds: NDArray[np.int64]
    """The place of each one's model among the seeds."""
    scores: Numbers
    gold: NDArray[np.bool_]
    weights: Numbers
    """1 / the number of seeds that held the unit out, so that it counts once."""
    groups: Groups

    @property
    def positives(self) -> float:
        return round(float(self.weights[self.gold].sum()), 6)

    def groups_with(self, side: bool) -> int:
        return len(np.unique(self.groups[self.gold == side]))

    @cached_property
    def _sides(self) -> tuple[_Side, _Side]:
        def side(chosen: NDArray[np.bool_]) -> _Side:
            sizes, sums = (totals(self.groups, self.weights * chosen * x) for x in (1, self.scores))
            size, mean = float(sizes.sum()), float(sums.sum() / sizes.sum())
            variance = float((self.weights * chosen) @ (self.scores - mean) ** 2 / (size - 1))
            return _Side(mean, variance, size, effective_count(sizes), jackknifed(sums, sizes))

        return side(self.gold), side(~self.gold)

    @cached_property
    def _likeness(self) -> float:
        """The correlation of the model's errors on two units of one group."""
        high, low = self._sides
        errors = self.scores - np.where(self.gold, high.mean, low.mean)
        sizes, sums, squares = (totals(self.groups, self.weights * x) for x in (1, errors, errors**2))
        pairs = (sizes * (sizes - 1)).sum()
        if pairs < 1 or not squares.any():
            return 0.0
        return float(np.clip((sums**2 - squares).sum() / pairs / (squares.sum() / sizes.sum()), 0, 1))

    def flags(self, scores: Sequence[Numbers], recall: float) -> NDArray[np.bool_]:
        """Cross-conformal (Vovk 2015): `scores` has each seed's, and each is ranked among that seed's positives."""
        below = np.zeros(len(scores[0]))
        for seed, of_seed in enumerate(scores):
            kept = np.flatnonzero(self.gold & (self.seeds == seed))
            kept = kept[np.argsort(self.scores[kept])]
            below += np.append(0, self.weights[kept].cumsum())[np.searchsorted(self.scores[kept], of_seed, "right")]
        return (below + 1) / (self.positives + 1) > 1 - recall + 1e-9

    def precision(self, recall: float, share: float) -> float:
        """The precision of those flags, in a cohort with this true share."""
        flagged = self.flags([self.scores] * (self.seeds.max() + 1), recall)
        false_alarms = self.weights[flagged & ~self.gold].sum() / max(self.weights[~self.gold].sum(), 1e-9)
        return float(share * recall / max(share * recall + (1 - share) * false_alarms, 1e-9))

    def _error_of_means(self, of_high: Numbers, of_low: Numbers, caution: float = 1) -> tuple[Numbers, Numbers]:
        """The variance and degrees of freedom of `of_high` × the positives' mean + `of_low` × the negatives'.

        `caution` is the weight of the errors that the held-out groups may have missed.
        """
        high, low = self._sides
        # A perfect record on few groups does not show that the model never errs.
        unseen = [caution * ((high.mean - low.mean) / (side.groups + 2)) ** 2 for side in (high, low)]
        parts = [
            factor**2 * (max(side.variance / side.size, float(side.leverage @ side.leverage)) + floor)
            for factor, side, floor in zip((of_high, of_low), (high, low), unseen, strict=True)
        ]
        together = np.maximum(2 * of_high * of_low * (high.leverage @ low.leverage), 0)
        doubt = parts[0] ** 2 / max(high.groups - 1, 1) + parts[1] ** 2 / max(low.groups - 1, 1)
        return parts[0] + parts[1] + together, (parts[0] + parts[1]) ** 2 / np.maximum(doubt, 1e-300)

    def _error_of_cohort(self, scores: Numbers, groups: Groups, documents: Groups) -> tuple[Numbers, Numbers]:
        """The variance of the cohort's mean score and its degrees of freedom, for each share."""
        high, low = self._sides
        size, errors = len(scores), _SHARES * high.variance + (1 - _SHARES) * low.variance
        personal = errors * self._likeness * (1 / effective_count(totals(groups)) - 1 / size)
        expected = (errors + _SHARES * (1 - _SHARES) * (high.mean - low.mean) ** 2) / size + personal
        # The share of a single group is that group's own: what varies is its documents, and the model's error on it.
        alone = (groups == groups[0]).all()
        sizes, sums = (totals(documents if alone else groups, x) for x in (np.ones(size), scores))
        seen = (jackknifed(sums, sizes) ** 2).sum() + alone * personal
        df = np.where(seen > expected, effective_count(sizes) - 1, np.inf)
        return np.maximum(seen, expected), np.minimum(df, np.where(personal > expected / 2, low.groups - 1, np.inf))

    def _mixed(self, scores: Sequence[Numbers]) -> Numbers:
        """The seeds' scores, each weighted by its part of the held-out units."""
        return np.asarray(np.average(scores, 0, np.bincount(self.seeds, self.weights, len(scores))))

    def adjusted_share(self, scores: Sequence[Numbers], groups: Groups, documents: Groups) -> Interval:
        """The share of positives at which the held-out mean scores mix to the cohort's, with Fieller's interval."""
        for side, name in ((True, "positives"), (False, "negatives")):
            if self.groups_with(side) < _FEWEST_GROUPS:
                return Interval(why_not=f"fewer than {_FEWEST_GROUPS} held-out groups have {name}")
        high, low = (side.mean for side in self._sides)
        if high <= low or _may_be_chance(np.array([high - low]), self._error_of_means(np.ones(1), -np.ones(1))):
            return Interval(why_not="the held-out scores do not separate positives from negatives")
        mixed = self._mixed(scores)
        errors = self._error_of_means(_SHARES, 1 - _SHARES), self._error_of_cohort(mixed, groups, documents)
        fitting = _SHARES[_may_be_chance(low + _SHARES * (high - low) - mixed.mean(), *errors)]
        if not len(fitting):
            return Interval(why_not="the cohort's scores are unlike those of the held-out positives and negatives")
        return _clipped((float(mixed.mean()) - low) / (high - low), float(fitting[0]), float(fitting[-1]))

    def adjusted_difference(self, first: Scored, second: Scored, opposed: float = 0.0) -> Interval:
        """The difference of two adjusted shares, with Fieller's interval. `opposed` is as in `Interval.minus`.

        It is the gap of the cohorts' mean scores over that of the held-out positives' and negatives'. The negatives'
        mean, which both shares subtract, cancels, and its error with it.
        """
        shares = [self.adjusted_share(*cohort) for cohort in (first, second)]
        if why_not := next((share.why_not for share in shares if share.why_not not in (None, _ANY_SHARE)), None):
            return Interval(why_not=why_not)
        (high, low), means, errors = (side.mean for side in self._sides), [], []
        for (scores, groups, documents), share in zip((first, second), shares, strict=True):
            mixed = self._mixed(scores)
            variance, df = self._error_of_cohort(mixed, groups, documents)
            # A small cohort's units may be alike by chance: take the largest variance at any share that fits.
            at = np.argmax(variance * ((share.low or 0) <= _SHARES) * ((share.high or 1) >= _SHARES))
            people = effective_count(totals(groups if np.ptp(groups) else documents))
            errors.append((variance[at] * (1 + opposed), np.minimum(df[at], people - 1)))
            means.append(float(mixed.mean()))
        # The slope rests on both sides, and it is enough to allow for one unseen error, shared between them.
        of_slope = self._error_of_means(_GAPS, -_GAPS, caution=0.25)
        gap = float(np.subtract(*np.clip((np.array(means) - low) / (high - low), 0, 1)))
        misfits = _GAPS * (high - low) - (means[0] - means[1])
        fitting = [gap, *_GAPS[_may_be_chance(misfits, of_slope, *errors)].tolist()]
        return Interval(gap, min(fitting), max(fitting))


def _may_be_chance(gaps: Numbers, *errors: tuple[Numbers, Numbers]) -> NDArray[np.bool_]:
    """Which gaps lie within the margin of independent variances and their degrees of freedom, after Satterthwaite."""
    total = sum(variance for variance, _ in errors)
    doubt = sum(variance**2 / np.maximum(df, 1) for variance, df in errors)
    sizes, error, df = np.broadcast_arrays(np.abs(gaps), np.sqrt(total), total**2 / doubt)
    # Student's quantile is slow, and its extremes settle all but a few of the gaps.
    within, beyond = sizes <= student(df.max()) * error, sizes > student(df.min()) * error
    near = ~(within | beyond)
    within[near] = sizes[near] <= student(df[near]) * error[near]
    return np.asarray(within)


def _clipped(share: float, low: float, high: float) -> Interval:
    share = min(max(share, 0.0), 1.0)
    low, high = max(min(low, share), 0.0), min(max(high, share), 1.0)
    return Interval(why_not=_ANY_SHARE) if high - low >= 1 else Interval(share, low, high)


def positives_needed(recall: float) -> int:
    """The fewest held-out positives for this recall. With fewer, only flagging everyone could promise it."""
    return math.ceil(recall / (1 - recall) - 1e-9)
