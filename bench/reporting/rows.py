"""A table's row: one method at one set of settings, over its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

import numpy as np

from bench.data.labellers import CROWD
from bench.display.console import warn
from bench.records.record import Record
from bench.scoring.intervals import Interval
from bench.scoring.summary import Summary, TestedRun
from bench.settings import distinctive
from bench.storage import digest

_LEAST_CHANGED = 0.05


@dataclass(frozen=True, eq=False)
class MethodRow:
    records: Sequence[Record]

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def name(self) -> str:
        record = self.first
        changes = [f"{name}={value}" for name, value in record.overridden.items()]
        return " ".join([record.method, *changes, *(f"{pool}#{record.pools[pool][:4]}" for pool in record.own_pools)])

    @property
    def ranked(self) -> bool:
        """The baseline and the methods compete. References and controls explain."""
        return self.first.kind in ("baseline", "method") and not self.idle

    @property
    def idle(self) -> bool:
        """Whether it is a view that changes almost nothing here. It is then the baseline again, and no result."""
        changed = self.notes.get(f"segments changed by {self.first.method}", 1)
        return self.first.kind == "method" and changed < _LEAST_CHANGED

    @property
    def section(self) -> int:
        """A table shows the models that read only text (0), those that read test votes (1), and then the rest (2)."""
        return 2 if self.first.kind == "control" or self.idle else int(self.first.reads_test_votes)

    @property
    def standing(self) -> str:
        """Why it is not ranked, if it is not."""
        if self.idle:
            return "changes almost nothing"
        return "reads test votes" if self.section == 1 else "" if self.ranked else self.first.kind

    @property
    def name_and_standing(self) -> str:
        return f"{self.name} ({self.standing})" if self.standing else self.name

    @property
    def sole_labeller(self) -> str | None:
        """The labeller's name, where the row is its votes and nothing else."""
        record = self.first
        chosen = str(record.settings.get("labellers", "")) or "+".join(record.labellers)
        return chosen if record.method == "vote+alone" and chosen in record.labellers and chosen != CROWD else None

    @cached_property
    def summary(self) -> Summary:
        runs = [
            TestedRun(
                r.seed, r.fold, np.array(r.documents.group), r.outcomes, r.rule_violations, r.metrics, r.reliability
            )
            for r in self.records
        ]
        return Summary(self.first.task_schema, runs)

    def trained_for(self, metric: str) -> bool:
        """Whether training reached the head that the metric reads."""
        return self.first.task_schema.head_of(metric).name in self.first.trained

    def has(self, metric: str) -> bool:
        return self.trained_for(metric) and any(name.startswith(metric) for name in self.summary.metrics)

    @cached_property
    def interval(self) -> Interval | None:
        """The score with its interval. None where the data has no test labels."""
        metric = self.first.task_schema.metric
        return self.summary.interval(metric) if metric in self.summary.metrics else None

    @property
    def score(self) -> float:
        return self.summary.metrics[self.first.task_schema.metric].score

    @cached_property
    def notes(self) -> dict[str, float]:
        names = dict.fromkeys(name for record in self.records for name in record.notes)
        return {name: fmean(record.notes.get(name, 0) for record in self.records) for name in names}

    @property
    def seconds(self) -> float:
        return median(record.seconds for record in self.records)

    @property
    def gold_documents(self) -> float:
        return fmean(record.gold_documents for record in self.records)

    def mean_of(self, key: str) -> float | None:
        """The mean of a key over the records. None where they are older than the key."""
        values = [getattr(record, key) for record in self.records]
        return None if None in values else fmean(values)


def make_row(records: Sequence[Record]) -> MethodRow:
    """Seeds that an older version of the method ran are left out."""

    def version(record: Record) -> str:
        searched = record.tuning.chosen if record.tuning else {}
        settings = {name: value for name, value in distinctive(record.settings).items() if name not in searched}
        return digest(record.method_source, record.code_votes, record.declaration, settings)

    by_age = sorted(records, key=lambda record: record.finished)
    current = {record.seed: record for record in by_age if version(record) == version(by_age[-1])}
    if stale := sorted({record.seed for record in records} - current.keys()):
        which, seeds = f"{records[0].method} on {records[0].task}", ", ".join(map(str, stale))
        warn(f"{which} has changed since it ran with seeds {seeds}. They are left out: rerun them.")
    return MethodRow([current[seed] for seed in sorted(current)])
