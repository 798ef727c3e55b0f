"""One system's scores over its seeds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bench.data.heads import Head
from bench.data.schema import Schema
from bench.scoring.classes import ClassScores, class_scores
from bench.scoring.intervals import FEW, CountedRun, Interval, Resampled, fold_weights, resample
from bench.scoring.metrics import Confusion, Counts, Numbers, Outcomes, Scorer
from bench.scoring.reliability import Bins, of_bins, of_code, summed

CODE_VIOLATIONS = "violation_rate"
"""Not a record's metric: the summed violation rates of the groups that read no label."""


def main_metrics(schema: Schema) -> dict[Head, str]:
    """The metric that stands for each head, starting with the task's own."""
    ranking = schema.head_of(schema.metric)
    usual = {head: head.usual_metric if head in schema.gold_heads else "f1" for head in schema.heads if head != ranking}
    return {ranking: schema.metric} | {head: schema.prefix(head) + name for head, name in usual.items()}


@dataclass(frozen=True)
class Spread:
    score: float
    """The mean on a fixed split; pooled where folds rotate."""
    mean: float
    sd: float | None

    @classmethod
    def of(cls, values: Numbers, score: float | None) -> "Spread":
        mean = float(values.mean())
        return cls(mean if score is None else score, mean, float(values.std(ddof=1)) if len(values) > 1 else None)


@dataclass(frozen=True)
class TestedRun:
    seed: int
    fold: int | None
    groups: Counts
    outcomes: Outcomes
    broken: Mapping[str, int]
    """Rule → the segments that break it."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """As its record has them. Those of probabilities cannot be had from its outcomes."""
    bins: Mapping[str, Bins] = field(default_factory=dict)


@dataclass(frozen=True)
class Summary:
    schema: Schema
    runs: Sequence[TestedRun]
    """In the order of their seeds."""
    _resamples: dict[tuple[str, frozenset[int]], Resampled] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.schema)

    @cached_property
    def _totals(self) -> Numbers:
        return np.array([self._scorer.rows(run.outcomes).sum(0) for run in self.runs], np.float64)

    @cached_property
    def _weights(self) -> Numbers:
        return fold_weights([run.fold for run in self.runs])

    @cached_property
    def _pooled(self) -> Numbers:
        return self._weights @ self._totals

    @property
    def rotating(self) -> bool:
        return self.runs[0].fold is not None

    @cached_property
    def metrics(self) -> dict[str, Spread]:
        """The metrics for which some test document has gold labels."""
        return {**self.counted_metrics, **dict(self._of_probabilities())}

    def bins(self, head: str) -> Numbers:
        """The head's calibration bins, pooled over the seeds."""
        runs = [run for run in self.runs if head in run.bins]
        return summed([run.bins[head] for run in runs], fold_weights([run.fold for run in runs]))

    def _of_probabilities(self) -> Iterator[tuple[str, Spread]]:
        """Seeds pool their bins. AUROC does not pool, since each seed's probabilities have a scale of their own."""
        for head in self.schema.heads:
            if runs := [run for run in self.runs if head.name in run.bins]:
                scores = of_bins(self.bins(head.name))
                for name in ("auroc", *scores):
                    full = self.schema.prefix(head) + name
                    if values := [run.metrics[full] for run in runs if full in run.metrics]:
                        yield full, Spread.of(np.array(values), scores.get(name))

    @cached_property
    def counted_metrics(self) -> dict[str, Spread]:
        """The metrics of decisions. Only they have intervals."""
        scorer = self._scorer
        together = scorer.metrics(self._pooled)
        return {
            name: Spread.of(values, float(together[name]) if self.rotating else None)
            for name, values in scorer.metrics(self._totals).items()
            if scorer.bears_on(name, self._totals).any()
        }

    def _by_class(self, head: Head) -> Numbers:
        """[classes, 3, N]: the hits, false alarms and misses of every run's documents, times that run's weight."""
        rows = [self._scorer.rows(run.outcomes) * weight for run, weight in zip(self.runs, self._weights, strict=True)]
        return self._scorer.class_counts(head, np.concatenate(rows)).transpose(2, 0, 1)[: len(head.classes)]

    def classes(self, head: Head) -> dict[str, ClassScores]:
        """The scores of a head's classes, pooled over the seeds. Empty where the head has no test gold."""
        if main_metrics(self.schema)[head] not in self.counted_metrics:
            return {}
        groups, scores = np.concatenate([run.groups for run in self.runs]), {}
        for name, (hits, alarms, misses) in zip(head.classes, self._by_class(head), strict=True):
            key = of_code(head.full_name(name))
            binned = head in self.schema.segment_heads and any(key in run.bins for run in self.runs)
            error = of_bins(self.bins(key))["calibration_error"] if binned else None
            scores[name] = class_scores(hits, alarms, misses, groups, error)
        return scores

    @cached_property
    def by_code(self) -> dict[str, ClassScores]:
        """The scores of every class on segments, by its full name."""
        return {
            h.full_name(name): scores for h in self.schema.segment_heads for name, scores in self.classes(h).items()
        }

    @cached_property
    def confusion(self) -> Confusion:
        """The confusion matrices, summed over the runs."""
        return self._scorer.confusion(*(run.outcomes for run in self.runs))

    def matrix(self, name: str) -> list[list[int]]:
        """The confusion matrix of an exclusive head, or of one output of another head."""
        return self.confusion if isinstance(self.confusion, list) else self.confusion[name]

    @property
    def violations(self) -> dict[str, float]:
        """The segments that break each group of rules, in one pass over the test documents."""
        return {group: _plain(count) for group, count in self._scorer.violations(self._pooled).items()}

    @property
    def rule_violations(self) -> dict[str, float]:
        rules = self.runs[0].broken
        return {rule: _plain(np.dot(self._weights, [run.broken[rule] for run in self.runs])) for rule in rules}

    def by_seed(self, metric: str) -> dict[int, float]:
        return dict(zip((run.seed for run in self.runs), self._value(metric, self._totals).tolist(), strict=True))

    def _value(self, metric: str, counts: Numbers) -> Numbers:
        values = self._scorer.metrics(counts)
        if metric != CODE_VIOLATIONS:
            return values[metric].copy()  # a view would keep every other class's scores in memory
        joint = {rule.group for rule in self.schema.parsed_rules if rule.joint}
        return np.asarray(sum(values[f"violation_rate/{g}"] for g in self.schema.rule_groups if g not in joint))

    def _tested(self, run: TestedRun, metric: str) -> CountedRun:
        """Documents that the metric ignores, such as E's for a code metric, must not add degrees of freedom."""
        rows = self._scorer.rows(run.outcomes)
        bears = self._scorer.bears_on(metric, rows)
        return CountedRun(run.fold, run.groups[bears], rows[bears])

    def _resampled(self, metric: str, seeds: set[int]) -> Resampled:
        if (key := (metric, frozenset(seeds))) not in self._resamples:
            runs = [self._tested(run, metric) for run in self.runs if run.seed in seeds]
            classes = np.count_nonzero(list(self.groups_by_class(metric).values()))
            unseen = sum((2 / (groups + 2) / classes) ** 2 for groups in self.rare_classes(metric).values())
            resampled = resample(runs, lambda counts: self._value(metric, counts))
            limit = len(self.schema.rule_groups) if metric == CODE_VIOLATIONS else 2 if "kappa" in metric else 1
            self._resamples[key] = replace(resampled, unseen_variance=float(unseen), limit=limit)
        return self._resamples[key]

    @property
    def seeds(self) -> set[int]:
        return {run.seed for run in self.runs}

    @property
    def replicates(self) -> int:
        """The seeds, or the folds where they rotate."""
        return len({run.fold for run in self.runs} if self.rotating else self.runs)

    def interval(self, metric: str) -> Interval:
        sizes = [size for size in self.groups_by_class(metric).values() if size] or [0]
        units = sum(sizes) if "micro_" in metric else min(sizes)
        return self._resampled(metric, self.seeds).score_interval(units or math.inf, -1 if "kappa" in metric else 0)

    def minus(self, other: "Summary", metric: str) -> Resampled | None:
        """The paired difference, on the seeds that both have."""
        shared = self.seeds & other.seeds
        return self._resampled(metric, shared) - other._resampled(metric, shared) if shared else None

    @cached_property
    def _groups_with(self) -> dict[tuple[Head, str], tuple[int, int]]:
        """For each class, the test groups whose gold has it, and those in which some run finds it."""
        groups, sizes = np.concatenate([run.groups for run in self.runs]), {}
        for head in self.schema.heads:
            for name, (hits, _, misses) in zip(head.classes, self._by_class(head), strict=True):
                sizes[head, name] = len(np.unique(groups[hits + misses > 0])), len(np.unique(groups[hits > 0]))
        return sizes

    def groups_by_class(self, metric: str) -> dict[str, int]:
        """For each class that a metric averages or reads, the test groups whose gold has it."""
        head = self.schema.head_of(metric)
        sizes = {name: self._groups_with[head, name][0] for name in head.classes}
        kind, _, only = metric.removeprefix(self.schema.prefix(head)).partition("/")
        if kind in ("precision", "recall", "f1"):  # with no class named, it is the highest label's
            return {name: sizes[name] for name in sizes if name == (only or head.classes[-1])}
        return sizes if "macro_" in kind or "micro_" in kind else {}

    def rare_classes(self, metric: str) -> dict[str, int]:
        """The classes of `groups_by_class` that weigh as much as any, but have too few hits to show how they vary."""
        head, sizes = self.schema.head_of(metric), {} if "micro_" in metric else self.groups_by_class(metric)
        return {name: size for name, size in sizes.items() if size and self._groups_with[head, name][1] < FEW}


def _plain(count: float) -> float:
    """A whole count as an integer."""
    return round(count) if abs(count - round(count)) < 1e-9 else round(float(count), 3)
