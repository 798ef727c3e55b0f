"""The mean of several paired differences, of which some share their test documents."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from bench.scoring.intervals import Interval, Resampled, combined, detectable, student


class Mean(NamedTuple):
    interval: Interval
    detectable: float | None
    """The smallest true mean that these runs together find four times in five."""


def _within(alike: Sequence[Resampled]) -> Resampled:
    """Averaged for each left-out group and each seed, so that what the differences share does not average away."""
    parts = (np.mean([getattr(one, part) for one in alike], 0) for part in ("without_group", "replicates"))
    without_group, replicates = parts
    unseen = max(one.unseen_variance for one in alike)
    return Resampled(fmean(one.value for one in alike), without_group, replicates, unseen)


def mean_over(strata: Sequence[Sequence[Resampled]]) -> Mean:
    """Each stratum weighs the same. Its differences are on the same test groups and seeds, and others' are not.

    The strata are fixed: the interval says nothing of any other. The degrees of freedom are Satterthwaite's.
    """
    means = [_within(alike) for alike in strata]
    value, parts = fmean(one.value for one in means), (one.error_and_df for one in means)
    error, df = combined([((error / len(means)) ** 2, df) for error, df in parts])
    if not error or not all(one.conclusive for one in means):
        return Mean(Interval(value, why_not="Nothing shows how these differences vary."), None)
    margin = float(student(df)) * error
    return Mean(Interval(value, value - margin, value + margin), detectable(error, df))
