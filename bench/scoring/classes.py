"""Each label or code by itself: precision, recall and F1 with intervals, and whether it can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench.scoring.intervals import Interval
from bench.scoring.metrics import Numbers
from bench.scoring.shares import Groups, share_of, totals

LEAST_TRUSTED = 0.3


@dataclass(frozen=True)
class ClassScores:
    precision: Interval
    recall: Interval
    f1: Interval
    support: float
    """The tested units that have it. One that several seeds tested counts once."""
    calibration_error: float | None


def class_scores(
    hits: Numbers, alarms: Numbers, misses: Numbers, groups: Groups, calibration_error: float | None
) -> ClassScores:
    """The counts are [N]. The intervals cover the choice of test groups, and not chance in training."""
    hit, alarm, miss = (totals(groups, counts) for counts in (hits, alarms, misses))
    # F1 is no share, but rises with one: Jaccard's.
    jaccard = share_of(hit, hit + alarm + miss)
    f1, low, high = (None if j is None else 2 * j / (1 + j) for j in (jaccard.value, jaccard.low, jaccard.high))
    precision, recall, support = share_of(hit, hit + alarm), share_of(hit, hit + miss), float(hit.sum() + miss.sum())
    return ClassScores(precision, recall, Interval(f1, low, high), round(support, 3), calibration_error)


def untrusted(classes: Mapping[str, ClassScores]) -> list[str]:
    return [name for name, scores in classes.items() if (scores.f1.low or 0) < LEAST_TRUSTED]
