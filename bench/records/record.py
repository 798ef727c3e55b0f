"""A run's record: one small JSON file with no text, no document id, no user name and no local path."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import Field, model_validator

from bench.data.budgets import Budget
from bench.data.schema import Schema
from bench.data.splits import FOLDS
from bench.data.tallies import Tally
from bench.exceptions import InputError
from bench.records.compression import compact_json, packed, unpacked
from bench.records.outcomes import Stored, TestDocuments
from bench.records.upgrades.records import upgraded_record
from bench.records.versions import NewerFormat, read_stored
from bench.scoring.calibration import Calibration
from bench.scoring.metrics import Confusion, Outcomes, Scorer
from bench.scoring.reliability import Bins
from bench.settings import Value
from bench.storage import write_text
from bench.training.method import Kind

FORMAT: Final = 4


class EncoderUsed(Stored):
    name: str
    revision: str | None
    """A digest of its files. None for a method that uses no encoder."""
    commit: str | None = None


class Tuning(Stored):
    trials: int
    chosen: dict[str, Value]
    tried: list[dict[str, Value]]
    validation: list[float | None]


def trained_heads(schema: Schema, curve: Sequence[Mapping[str, float]]) -> list[str]:
    """The heads that had a supervised loss. A learner with no curve may answer for all of them."""
    return [head.name for head in schema.heads if not curve or any(head.loss in epoch for epoch in curve)]


class Record(Stored):
    """One run. docs/results.md describes the keys. `model_validate` takes a file's JSON, of any release."""

    format: Literal[4] = FORMAT
    key: str
    task: str
    method: str
    seed: int
    profile: str
    sample: bool
    study: str
    kind: Kind
    labels: str | None
    gold: int | None = None
    fold: int | None
    metrics: dict[str, float]
    confusion: Confusion
    reliability: dict[str, Bins] = {}
    violations: dict[str, int]
    rule_violations: dict[str, int]
    validation: dict[str, float]
    trained: list[str]
    notes: dict[str, float]
    warnings: list[str] = []
    corrected_test_gold: int = 0
    """The tested labels, or segments' codes, that a `corrections_file` has changed."""
    gold_documents: int
    gold_total: int | None = None
    refit: bool = False
    """Whether the tested model has also trained on the validation gold."""
    unread_share: float | None = None
    reads_test_votes: bool = False
    labellers: dict[str, Tally] = {}
    code_votes: str | None = None
    """A digest of the votes on codes, where the method reads any. `fingerprint` leaves them out."""
    calibration: Calibration = {}
    best_epoch: int
    curve: list[dict[str, float]]
    seconds: float
    resumed_from_epoch: int | None
    finished: str
    settings: dict[str, Value]
    overridden: dict[str, Value]
    ignored: list[str] = []
    """The engine's settings that its method does not read."""
    tuning: Tuning | None = None
    protocol: int
    task_schema: Schema = Field(alias="schema")
    task_version: int
    declaration: str | None = None
    """A digest of what else the task tells a method, such as its codebook. None where it is not known."""
    fingerprint: str
    pools: dict[str, str]
    own_pools: list[str]
    encoder: EncoderUsed
    method_source: str
    versions: dict[str, str]
    precision: Literal["fp32", "bf16", "int8"] | None = None
    hardware: dict[str, Value]
    predictions_checksum: str | None = None
    """Of the .npz file beside it."""
    documents: TestDocuments

    @model_validator(mode="before")
    @classmethod
    def _in_todays_form(cls, content: Any) -> Any:
        return upgraded_record(unpacked(content)) if isinstance(content, Mapping) else content

    @property
    def outcomes(self) -> Outcomes:
        return self.documents.outcomes(Scorer(self.task_schema))

    @property
    def budget(self) -> Budget:
        return Budget(self.labels, self.gold)

    def contradiction(self) -> str | None:
        """How its parts disagree, if they do. Its scores must be those of its test documents."""
        schema, scorer, tuning = self.task_schema, Scorer(self.task_schema), self.tuning
        if not self.documents.fit(scorer):
            return "its test documents do not fit its labels and codes"
        outcomes, trained = self.documents.outcomes(scorer), trained_heads(schema, self.curve)
        rows = scorer.rows(outcomes)
        scores = scorer.scores(outcomes)
        faults = {
            "its metric is unknown": schema.metric not in scorer.metrics(rows[0]),
            "its scores are not those of its test documents": (
                any(abs(self.metrics.get(name, math.inf) - value) > 1e-6 for name, value in scores.items())
                or self.confusion != scorer.confusion(outcomes)
                or self.violations != scorer.violations(rows.sum(0))
            ),
            "its violations are not of its rules": self.rule_violations.keys() != {r.text for r in schema.parsed_rules},
            "a rule is broken more often than its group": any(
                self.rule_violations.get(rule.text, 0) > self.violations.get(rule.group, 0)
                for rule in schema.parsed_rules
            ),
            "its trained heads are not those of its losses": not (
                self.trained == trained or (not self.curve and set() < set(self.trained) < set(trained))
            ),
            "it names a pool that it does not describe": not self.pools.keys() >= set(self.own_pools),
            "its calibration bins are not whole": not all(bins.whole for bins in self.reliability.values()),
            "a labeller's counts are impossible": not all(
                0 <= t.right <= t.judged <= t.votes <= t.documents > 0 for t in self.labellers.values()
            ),
            "it names no device": "device" not in self.hardware,
            "its fold is not that of its seed": self.fold not in (None, self.seed % FOLDS),
            "a count is negative": min(self.seed, self.gold_documents, *self.rule_violations.values()) < 0,
            "its trials and their scores differ": tuning is not None and len(tuning.tried) != len(tuning.validation),
        }
        return next(filter(faults.get, faults), None)

    def write(self, path: Path) -> None:
        """Writes a line for each key, so that the file's changes can be read."""
        lines = (f'"{key}": {compact_json(value)}' for key, value in packed(self.model_dump(mode="json")).items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_record(path: Path, tasks: Collection[str] = ()) -> Record | None:
    """The record in a file. Where `tasks` are named and it is of another, it is not checked, and None is returned."""
    advice = "Delete it, or run it again."
    try:
        content = read_stored(path, "record", FORMAT)
        if tasks and isinstance(content.get("task"), str) and content["task"] not in tasks:
            return None
        record = Record.model_validate(content)
        contradiction = record.contradiction()
    except NewerFormat:
        raise
    except (OSError, ValueError, InputError):
        raise InputError(f"{path} is not a whole record. {advice}") from None
    if contradiction:
        raise InputError(f"{path} is damaged: {contradiction}. {advice}")
    return record
