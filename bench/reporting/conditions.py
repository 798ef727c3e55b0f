"""What two records must share to stand in one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.data.budgets import Budget
from bench.display.console import plural
from bench.records.record import Record
from bench.settings import SHARED, STRATIFIED
from bench.storage import digest

_DETAILS = {
    "encoder": "encoder {}",
    "task_version": "task version {}",
    "fingerprint": "data version {:.8}",
    "protocol": "protocol {}",
    "schema": "labels and rules {:.8}",
    "revision": "encoder revision {:.8}",
}


def selector_of(record: Record) -> str:
    """The engine's setting `select`. A plug-in may have another of that name."""
    return str(record.settings.get(f"{SHARED}.select", record.settings.get("select", STRATIFIED)))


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
    selected: bool
    """Whether a selector chose the gold. Such runs are compared only with each other."""

    @classmethod
    def of(cls, record: Record) -> "Conditions":
        schema = digest(record.task_schema.declared())
        data = record.task, record.sample, record.task_version, record.fingerprint, schema
        model = record.protocol, record.profile, record.encoder.name, record.encoder.revision or ""
        trials = record.tuning.trials if record.tuning else 0
        return cls(*data, *model, trials, record.budget, selector_of(record) != STRATIFIED)

    @property
    def task_title(self) -> str:
        return f"{self.task} (synthetic sample)" if self.sample else self.task

    @property
    def study(self) -> str:
        parts = [f"tuned with {plural(self.trials, 'trial')}"] if self.trials else []
        if self.budget.labels:
            parts.append(f"{self.budget.labels} of the gold labels")
        if self.budget.gold:
            parts.append(f"{self.budget.gold} gold documents" + " from a selector" * self.selected)
        return ", ".join(parts)

    @property
    def title(self) -> str:
        return f"{self.task_title}: profile {self.profile}, encoder {self.encoder}, {self.study}".removesuffix(", ")

    def apart_from(self, others: Sequence["Conditions"]) -> Iterator[str]:
        """The fewest details that tell these conditions from others of the same title."""
        for field, words in _DETAILS.items():
            value = getattr(self, field)
            if any(getattr(other, field) != value for other in others):
                yield words.format(value)
            others = [other for other in others if getattr(other, field) == value]
