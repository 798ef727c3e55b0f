"""The interval of a share, where one group's units are more alike than others."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bench.scoring.intervals import LEVEL, Interval, jackknife, student, wilson
from bench.scoring.metrics import Numbers

Groups = NDArray[np.int64]
"""[N]: each unit's group, as a number from 0."""
_DRAWS, _MOST_AS_FAR = 3999, 3
"""With the sample itself, 4 of 4,000: a p-value of 0.001."""


def totals(groups: Groups, values: Any = None) -> Numbers:
    """[G]: each group's sum of `values`, or its size."""
    return np.bincount(groups, values).astype(np.float64)


def effective_count(sizes: Numbers) -> float:
    """Kish's: how many groups of one size would tell as much."""
    return float(sizes.sum() ** 2 / (sizes**2).sum()) if sizes.any() else 0.0


def jackknifed(parts: Numbers, wholes: Numbers) -> Numbers:
    """[G], from each group's sums: how much Σ parts / Σ wholes rests on it. Their squares add up to its variance."""
    ratio, rest = float(parts.sum() / wholes.sum()), (wholes.sum() - wholes).clip(1e-9)
    return jackknife((parts.sum() - parts) / rest, ratio, int(np.count_nonzero(wholes)))


def share_of(parts: Numbers, wholes: Numbers) -> Interval:
    """A share, from each group's counts, with Wilson's interval at the effective size (Korn and Graubard 1998)."""
    total, groups = float(wholes.sum()), np.count_nonzero(wholes)
    if not total:
        return Interval()
    share, size = float(parts.sum()) / total, total
    if wholes.max() > 1 + 1e-9:
        if groups < 2:
            return Interval(share)
        # Where all units agree, nothing tells how alike a group's are, so each group counts as one.
        least, variance = effective_count(wholes), float((jackknifed(parts, wholes) ** 2).sum())
        if 1e-9 < share < 1 - 1e-9:
            # The variance of a rare answer rests on the few groups that give it.
            seen = min(np.count_nonzero(parts > 1e-9), np.count_nonzero(wholes - parts > 1e-9))
            doubt = float(ndtri(1 - LEVEL / 2) / student(min(least - 1, seen + 1))) ** 2
            size = max(least, min(total, share * (1 - share) / max(variance, 1e-18)) * doubt)
        else:
            size = least
    return Interval(share, *wilson(share * size, size))


def opposition(*parts: tuple[Groups, Numbers]) -> float:
    """How far two means move against each other, from 0 to 1, through the groups that have units in both.

    Each part is its units' groups and values. Means that move together get 0, so that no interval is narrowed.
    """
    size = 1 + max(int(groups.max()) for groups, _ in parts)
    first, second = (np.bincount(groups, values - values.mean(), size) for groups, values in parts)
    return max(0.0, -float(first @ second) / max(math.sqrt((first @ first) * (second @ second)), 1e-12))


def unrandom_column(sampled: NDArray[np.bool_], features: Numbers, nestings: Sequence[Groups]) -> int | None:
    """The column of `features` [N, columns] in which the sample is further from the whole than chance allows.

    It is a permutation test over all the columns at once, which rejects 1 random sample in 1,000. It draws the largest
    things that the sample has whole: the first of the `nestings`, such as people and then documents, or else units.
    """
    for nesting in (*nestings, np.arange(len(sampled))):
        clusters = np.unique(nesting, return_inverse=True)[1]
        taken = totals(clusters, sampled) / totals(clusters)
        if np.isin(taken, (0, 1)).all():
            break
    sums = np.column_stack([totals(clusters, column - column.mean()) for column in features.T])
    count, size = len(sums), int(taken.sum())
    sums /= (sums.std(0) * math.sqrt(size * (1 - size / count))).clip(1e-6)
    distances = np.abs(taken @ sums)
    draw = np.random.default_rng(0)
    by_chance = (np.abs(sums[draw.choice(count, size, replace=False)].sum(0)).max() for _ in range(_DRAWS))
    as_far = (distance for distance in by_chance if distance > distances.max() - 1e-6)
    return int(distances.argmax()) if len(list(islice(as_far, _MOST_AS_FAR + 1))) <= _MOST_AS_FAR else None
