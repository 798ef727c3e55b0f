"""The interval of a share, where one group's units are more alike than others."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from bench.scoring.intervals import LEVEL, wilson
from bench.scoring.metrics import Numbers

Groups = NDArray[np.int64]
"""[N]: each unit's group, as a number from 0."""


def totals(groups: Groups, values: Any = None) -> Numbers:
    """[G]: each group's sum of `values`, or its size."""
    return np.bincount(groups, values).astype(np.float64)


@dataclass(frozen=True)
class Share:
    value: float | None = None
    low: float | None = None
    high: float | None = None
    why_not: str | None = None
    """Where the data cannot support a number."""

    def __sub__(self, other: "Share") -> "Share":
        """Newcombe's square-and-add. Errors that the two have in common make it wider than it need be."""
        if self.value is None or other.value is None:
            return Share(why_not=self.why_not or other.why_not)
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return Share(self.value - other.value)
        down = math.hypot(self.value - self.low, other.high - other.value)
        up = math.hypot(self.high - self.value, other.value - other.low)
        return Share(gap := self.value - other.value, gap - down, gap + up)


def student(df: Any) -> Any:
    return stdtrit(np.maximum(df, 1), 1 - LEVEL / 2)


def effective_count(sizes: Numbers) -> float:
    """Kish's: how many groups of one size would tell as much."""
    return float(sizes.sum() ** 2 / (sizes**2).sum()) if sizes.any() else 0.0


def jackknifed(parts: Numbers, wholes: Numbers) -> Numbers:
    """[G], from each group's sums: how much Σ parts / Σ wholes rests on it. Their squares add up to its variance."""
    ratio, present = parts.sum() / wholes.sum(), np.count_nonzero(wholes)
    rest = (wholes.sum() - wholes).clip(1e-9)
    return np.asarray((parts - ratio * wholes) / rest * math.sqrt(1 - 1 / present))


def share_of(parts: Numbers, wholes: Numbers) -> Share:
    """From each group's counts: Wilson's interval at the effective size (Korn and Graubard 1998)."""
    total, groups = float(wholes.sum()), np.count_nonzero(wholes)
    if not total:
        return Share()
    share, size = float(parts.sum()) / total, total
    if wholes.max() > 1 + 1e-9:
        if groups < 2:
            return Share(share)
        # Where all units agree, nothing tells how alike a group's are, so each group counts as one.
        least, variance = effective_count(wholes), float((jackknifed(parts, wholes) ** 2).sum())
        if 1e-9 < share < 1 - 1e-9:
            # The variance of a rare answer rests on the few groups that give it.
            seen = min(np.count_nonzero(parts > 1e-9), np.count_nonzero(wholes - parts > 1e-9))
            doubt = float(ndtri(1 - LEVEL / 2) / student(min(least - 1, seen + 1))) ** 2
            size = max(least, min(total, share * (1 - share) / max(variance, 1e-18)) * doubt)
        else:
            size = least
    return Share(share, *wilson(share * size, size))
