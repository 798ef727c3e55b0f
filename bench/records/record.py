"""A run's record: one small JSON file with no text, no document id, no user name and no local path."""

import math
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import Field, model_validator

from bench.data.budgets import Budget
from bench.data.schema import Schema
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


class Record(Stored):
    """One run. `model_validate` takes a file's JSON, of any release.

    What ran: `task`, `method`, `seed`, `fold`, `profile`, `sample`, `study`, `labels`, `gold` and `kind`.

    Scores: `metrics`, `validation`, `violations`, `rule_violations`, and `confusion`, which has the gold in rows.
    `reliability` has ten bins for each head, and for each code as `codes/NAME`: `count`, and the sums of `probability`,
    `true` and `squared_error`. `documents` has each test document's `position`, `group` index, `gold` and `predicted`
    label, and `code_counts`. Intervals come from these. `warnings` has what a reader of the scores must be told, and
    `corrected_test_gold` counts the tested gold that corrections changed.

    Training: `curve`, `best_epoch`, `trained`, `notes`, `tuning` and `calibration`. `gold_documents` counts the gold in
    training, and `gold_total` adds validation's. `refit` says whether the tested model learnt from it all, and
    `unread_share` is the share of tokens that were cut. `labellers` has counts of each one's `votes`, `overlaps` and
    `conflicts`, and of those `judged` against gold and `right`; on codes, also for each of its `codes`.

    Settings: `settings` has all, `overridden` those that were changed, and `ignored` those that the method does not
    read. `schema` has the labels, codes and rules.

    What it rests on: `key`, `fingerprint`, `code_votes`, `pools`, `own_pools`, `encoder`, `task_version`,
    `declaration`, `method_source`, `protocol` and `predictions_checksum`.

    Where and when: `seconds`, `resumed_from_epoch`, `finished`, `versions`, `precision` and `hardware`.
    """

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
    """On one CPU thread, this is processor time: so other work on the machine does not count."""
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

    def has_its_scores(self) -> bool:
        """Whether its scores are those of its test documents."""
        scorer, outcomes = Scorer(self.task_schema), self.outcomes
        return (
            all(abs(self.metrics.get(name, math.inf) - value) < 1e-6 for name, value in scorer.scores(outcomes).items())
            and self.confusion == scorer.confusion(outcomes)
            and self.violations == scorer.violations(outcomes.codes.sum(0))
        )

    def write(self, path: Path) -> None:
        """Writes a line for each key, so that the file's changes can be read."""
        lines = (f'"{key}": {compact_json(value)}' for key, value in packed(self.model_dump(mode="json")).items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_record(path: Path, tasks: Collection[str] = ()) -> Record | None:
    """The record in a file. Where `tasks` are named and it is of another, it is not checked, and None is returned."""
    try:
        content = read_stored(path, "record", FORMAT)
        if tasks and content["task"] not in tasks:
            return None
        if (record := Record.model_validate(content)).has_its_scores():
            return record
    except NewerFormat:
        raise
    except (OSError, ValueError, LookupError, zlib.error, InputError):
        pass
    raise InputError(f"{path} is damaged, or its scores are not those of its test documents. Delete it, or rerun it.")
