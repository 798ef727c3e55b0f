"""Scores and paired differences with intervals that cover both chance in the test documents and chance in training.

The interval is d ± t(0.975, df) · √(V_doc + V_run): a jackknife over test groups, plus the variance of the mean over
seeds, with Satterthwaite's degrees of freedom.

Seeds that repeat a fold are averaged first. Where folds rotate the interval is cautious, since V_run also holds the
differences between the folds' documents. Three cases widen it. With under five hits or errors, a score's interval takes
in Wilson's. In a macro average of K classes, a class that is found in under five test groups adds (2 / (n + 2) / K)² to
V_doc, where n test groups have it. With the same difference in all G groups, the interval is that of a share of 0 in G,
to either side.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from bench.scoring.metrics import Counts, Numbers

LEVEL = 0.05
POWER = 0.8
FEW = 5
"""Under this many hits, errors or groups of a class, the normal approximation fails."""
ONE_GROUP = (
    "All test documents are in one group, so nothing shows how scores vary between people: there is no interval, and "
    "no verdict. Put more groups in the test split."
)

Metric = Callable[[Numbers], Numbers]
"""Summed counts [..., width] → values [...]."""


@dataclass(frozen=True)
class Interval:
    """A value with its 95% interval. What the data cannot support is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    why_not: str | None = None
    """The reason, where something is None."""

    def minus(self, other: "Interval", opposed: float = 0.0) -> "Interval":
        """The difference, by Newcombe's square-and-add. `opposed` is minus the correlation of the two's errors."""
        if self.value is None or other.value is None:
            return Interval(why_not=self.why_not or other.why_not)
        gap = self.value - other.value
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return Interval(gap)
        down, up = (
            math.sqrt(first**2 + second**2 + 2 * opposed * first * second)
            for first, second in (
                (self.value - self.low, other.high - other.value),
                (self.high - self.value, other.value - other.low),
            )
        )
        return Interval(gap, gap - down, gap + up)


def student(df: Any) -> Any:
    """The standard errors that a 95% interval reaches to either side."""
    return stdtrit(np.maximum(df, 1), 1 - LEVEL / 2)


def combined(parts: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The standard error of a sum, and Satterthwaite's degrees of freedom, from each part's variance and its own."""
    if (variance := sum(part for part, _ in parts)) < 1e-24:  # rounding alone
        return 0.0, 1.0
    return math.sqrt(variance), variance**2 / sum(part**2 / freedom for part, freedom in parts if part)


def detectable(error: float, df: float) -> float:
    """The smallest true difference that a test with this standard error finds four times in five."""
    return float(student(df) + stdtrit(df, POWER)) * error


def jackknife(without_group: Numbers, centre: float | None = None, groups: int | None = None) -> Numbers:
    """[G]: how much a value rests on each group, from the value without it. The squares add up to its variance.

    By default the deviations are from their mean, and every group counts.
    """
    deviations = (without_group.mean() if centre is None else centre) - without_group
    return np.asarray(deviations * math.sqrt(1 - 1 / (groups or len(without_group))))


@dataclass(frozen=True)
class CountedRun:
    """One run's test documents: each one's group [N] and its row of counts [N, width]."""

    fold: int | None
    groups: Counts
    counts: Counts


@dataclass(frozen=True)
class Resampled:
    """A score, and the same without each test group, and for each replicate. Two of the same runs subtract."""

    value: float
    without_group: Numbers
    replicates: Numbers
    """Seeds, or folds where they rotate. With one, the interval covers the test documents alone."""
    unseen_variance: float = 0.0
    """What the jackknife cannot see, since a class has too few test groups to show how its score varies."""
    limit: float = math.inf
    """The largest difference that two such scores can have."""

    def __neg__(self) -> "Resampled":
        return Resampled(-self.value, -self.without_group, -self.replicates, self.unseen_variance, self.limit)

    def __sub__(self, other: "Resampled") -> "Resampled":
        parts = self.value - other.value, self.without_group - other.without_group, self.replicates - other.replicates
        return Resampled(*parts, max(self.unseen_variance, other.unseen_variance), self.limit)

    @property
    def groups(self) -> int:
        return len(self.without_group)

    @property
    def conclusive(self) -> bool:
        return len(self.replicates) > 1 and self.groups != 1

    @cached_property
    def error_and_df(self) -> tuple[float, float]:
        groups, runs = self.groups, len(self.replicates)
        of_documents = float((jackknife(self.without_group) ** 2).sum()) + self.unseen_variance if groups > 1 else 0.0
        of_runs = float(self.replicates.var(ddof=1) / runs) if runs > 1 else 0.0
        return combined([(of_documents, groups - 1), (of_runs, runs - 1)])

    @property
    def interval(self) -> Interval:
        """The interval of a difference. Where nothing varies, it allows for a kind of group that was not drawn."""
        if self.groups == 1:
            return Interval(self.value, why_not=ONE_GROUP)
        error, df = self.error_and_df
        if not error and not self.groups:
            return Interval(self.value, why_not="All seeds give the same value.")
        margin = float(student(df)) * error or wilson(0, self.groups)[1]
        return Interval(self.value, max(self.value - margin, -self.limit), min(self.value + margin, self.limit))

    def score_interval(self, most_units: float = math.inf, least: float = 0.0) -> Interval:
        """The interval of a score from `least` to 1.

        With few errors or few hits, Student's is too narrow on one side, so it takes in Wilson's at the effective size.
        Where nothing varies, that size is the number of groups, and at most `most_units`.
        """
        student_t, error, share = self.interval, self.error_and_df[0], min(max(self.value, 0.0), 1.0)
        if student_t.low is None or student_t.high is None:
            return student_t
        low, high = (student_t.low, student_t.high) if error else (self.value, self.value)
        size = share * (1 - share) / error**2 if error else min(self.groups, most_units)
        if self.groups and size and (not error or size * min(share, 1 - share) < FEW):
            wilson_low, wilson_high = wilson(share * size, size)
            low, high = min(low, wilson_low), max(high, wilson_high)
        return Interval(self.value, max(low, least), min(high, 1.0))

    @property
    def p_value(self) -> float:
        """The two-sided p-value against zero. Where nothing varies, it is the sign test's."""
        error, df = self.error_and_df
        if not error:
            return min(1.0, 2 * 0.5 ** (self.groups or len(self.replicates))) if self.value else 1.0
        return float(2 * stdtr(df, -abs(self.value) / error))

    @property
    def detectable(self) -> float | None:
        """None where this test can detect no difference that the scores can have."""
        smallest = detectable(*self.error_and_df)
        return smallest if self.conclusive and 0 < smallest <= self.limit else None


def fold_weights(folds: Sequence[int | None]) -> Numbers:
    """Weights under which each test document counts once, however many seeds tested it."""
    repeats = Counter(folds)
    return np.array([1 / repeats[fold] for fold in folds])


def resample(runs: Sequence[CountedRun], metric: Metric) -> Resampled:
    """The score is the mean over seeds on a fixed split, and the metric of the pooled counts where folds rotate."""
    groups = np.unique(np.concatenate([run.groups for run in runs]))

    def by_group(parts: Sequence[CountedRun], weights: Numbers) -> Numbers:
        summed = np.zeros((len(groups), runs[0].counts.shape[1]))
        for run, weight in zip(parts, weights, strict=True):
            np.add.at(summed, np.searchsorted(groups, run.groups), weight * run.counts)
        return summed

    each = metric(np.array([run.counts.sum(0) for run in runs], np.float64))
    if runs[0].fold is None:
        tables = (by_group([run], np.ones(1)) for run in runs)
        return Resampled(float(each.mean()), np.mean([metric(t.sum(0) - t) for t in tables], 0), each)
    folds = defaultdict(list)
    for run, value in zip(runs, each, strict=True):
        folds[run.fold].append(value)
    pooled = by_group(runs, fold_weights([run.fold for run in runs]))
    total = pooled.sum(0)
    return Resampled(float(metric(total)), metric(total - pooled), np.array([np.mean(v) for v in folds.values()]))


def over_seeds(values: Sequence[float]) -> Resampled:
    """Student's t on the values alone. On paired differences, it is the test of Medina Grespan et al."""
    return Resampled(float(np.mean(values)), np.zeros(0), np.array(values))


def holm(p_values: Mapping[int, float]) -> dict[int, float]:
    """Holm's step-down correction."""
    corrected, floor = {}, 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        corrected[key] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[key]))
    return corrected


def wilson(count: float, total: float) -> tuple[float, float]:
    """The 95% interval of a share."""
    z = float(ndtri(1 - LEVEL / 2))
    centre = (count + z**2 / 2) / (total + z**2)
    margin = z * math.sqrt(count * (total - count) / total + z**2 / 4) / (total + z**2)
    return max(0.0, centre - margin), min(1.0, centre + margin)
