"""The comparison of two rows: its test, its verdict, and what its gain is worth.

Tables, findings, claims and figures all read this, so that one comparison has one p-value and one wording.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from bench.reporting.cells import SIGNED, marked, probability, signed, span
from bench.reporting.rows import MethodRow
from bench.scoring.intervals import LEVEL, Interval, Resampled, holm

BETTER, WORSE, NEITHER = 1, -1, 0
VERDICTS = {BETTER: "significantly better", WORSE: "significantly worse", NEITHER: "not significantly different"}
OFF_THE_CURVE = "beyond the curve"
DIFFERENCE_HEADER = "Difference", "95% interval", "p (Holm)"

Curve = Sequence[tuple[float, float]]
"""Points of (gold documents, score), the fewest documents first."""


@dataclass(frozen=True)
class Comparison:
    """The paired difference `row` − `against`, on the seeds that both have."""

    row: MethodRow
    against: MethodRow
    difference: Resampled
    p_holm: float | None
    """Corrected over its family, which may be itself alone. None where it is not tested."""

    @property
    def gain(self) -> float:
        return self.difference.value

    @property
    def interval(self) -> Interval:
        return self.difference.interval

    @property
    def direction(self) -> int:
        if self.p_holm is None or self.p_holm >= LEVEL:
            return NEITHER
        return BETTER if self.gain > 0 else WORSE

    def verdict(self, other: str = "the baseline") -> str:
        """The verdict as it follows "is": "significantly better than the baseline"."""
        return f"{VERDICTS[self.direction]} {'than' if self.direction else 'from'} {other}"

    def reversed(self) -> "Comparison":
        return Comparison(self.against, self.row, -self.difference, self.p_holm)

    def worth(self, curve: Curve, less: float = 0) -> tuple[float | None, str]:
        """The gold documents with which `against` would score as much, minus `less`: as a number, and in words.

        `curve` is that of `against`, from this budget on.
        """
        if self.p_holm is None:
            return 0.0, "no verdict"
        if self.direction != BETTER:
            return 0.0, VERDICTS[WORSE] if self.direction else "no significant gain"
        if len(curve) < 2:
            return None, OFF_THE_CURVE
        gains = self.gain, self.interval.low or 0.0, self.interval.high or 0.0
        sizes = [labels_to_reach(curve[0][1] + gain, curve) for gain in gains]
        words, low, high = (f"over {curve[-1][0] - less:.0f}" if n is None else f"{n - less:.0f}" for n in sizes)
        return sizes[0] and sizes[0] - less, words if low == high else f"{words} ({low} to {high})"


def compare(row: MethodRow | None, against: MethodRow | None, metric: str = "") -> Comparison | None:
    """One comparison, tested by itself, by default in the task's metric. None where there is nothing to compare."""
    if row is None or against is None:
        return None
    metric = metric or row.first.task_schema.metric
    if not (row.has(metric) and against.has(metric) and (difference := row.summary.minus(against.summary, metric))):
        return None
    return Comparison(row, against, difference, difference.p_value if difference.conclusive else None)


def corrected(comparisons: Iterable[Comparison | None], awaited: int = 0) -> dict[MethodRow, Comparison]:
    """A family of comparisons, by their rows, with Holm's correction over them all and `awaited` more.

    One whose verdict those could change gets none yet. So a verdict that is given stays when they have run.
    """
    family = list(filter(None, comparisons))
    known = {i: one.difference.p_value for i, one in enumerate(family) if one.difference.conclusive}
    at_best, at_worst = holm(known), holm(known | dict.fromkeys(range(-awaited, 0), 1.0))
    settled = {i: at_worst[i] for i in known if (at_best[i] < LEVEL) == (at_worst[i] < LEVEL)}
    return {one.row: replace(one, p_holm=settled.get(i)) for i, one in enumerate(family)}


def labels_to_reach(score: float, curve: Curve) -> float | None:
    """The size at which a curve, taken as never falling, first reaches a score. None is beyond its end.

    Between two points the score is taken to rise with the logarithm of the size, as learning curves do.
    """
    sizes, best = [size for size, _ in curve], list(accumulate((value for _, value in curve), max))
    for i, reached in enumerate(best):
        if reached >= score:
            share = (reached - score) / (reached - best[i - 1]) if i else 0.0
            return float(sizes[i] * (sizes[i - 1] / sizes[i]) ** share)
    return None


def difference_cells(comparison: Comparison | None) -> list[str]:
    """The cells under `DIFFERENCE_HEADER`."""
    if comparison is None:
        return ["", "", ""]
    return [
        marked(signed(comparison.gain), bool(comparison.direction)),
        span(comparison.interval.low, comparison.interval.high, SIGNED),
        probability(comparison.p_holm),
    ]
