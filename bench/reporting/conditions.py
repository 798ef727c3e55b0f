"""What two records must share to stand in one table."""

from dataclasses import dataclass

from bench.data.budgets import Budget
from bench.display.console import plural
from bench.records.record import Record
from bench.storage import digest


@dataclass(frozen=True)
class Conditions:
    """What the rows of one table share."""

    task: str
    sample: bool
    task_version: int
    fingerprint: str
    schema: str
    protocol: int
    profile: str
    encoder: str
    revision: str
    trials: int
    budget: Budget

    @classmethod
    def of(cls, record: Record) -> "Conditions":
        data = (
            record.task,
            record.sample,
            record.task_version,
            record.fingerprint,
            digest(record.task_schema.declared()),
        )
        model = record.protocol, record.profile, record.encoder.name, record.encoder.revision or ""
        return cls(*data, *model, record.tuning.trials if record.tuning else 0, record.budget)

    @property
    def task_title(self) -> str:
        return f"{self.task} (synthetic sample)" if self.sample else self.task

    @property
    def study(self) -> str:
        parts = [f"tuned with {plural(self.trials, 'trial')}"] if self.trials else []
        if self.budget.labels:
            parts.append(f"{self.budget.labels} of the gold labels")
        if self.budget.gold:
            parts.append(f"{self.budget.gold} gold documents")
        return ", ".join(parts)
