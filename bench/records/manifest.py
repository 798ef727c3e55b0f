"""A saved model's model.json."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Final, Literal

from pydantic import BaseModel, Field

from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.tables.remembered import Export
from bench.exceptions import InputError
from bench.model.sentence_models import Reading
from bench.model.tokens import ExtraTokens
from bench.records.upgrades.models import upgraded_manifest, with_checksum
from bench.records.versions import read_stored
from bench.scoring.calibration import Calibration
from bench.settings import Value
from bench.storage import digest, write_text

FORMAT: Final = 4
CORRECTED = "gold answers that corrections changed"
LEAKED = "scored documents that share a passage with another fold or split"
"""Two of a manifest's `counts`, which it has only where they are not 0."""
MANIFEST = "model.json"
REPAIR = "Copy the model again, or repeat the `bench run --save` that made it."


class Manifest(BaseModel):
    format: Literal[4] = FORMAT
    key: str
    finished: str = ""
    """When its run ended. After `--force`, this tells it from an earlier model with the same key."""
    task: str
    origins: tuple[str, ...] = ()
    """The task's."""
    method: str
    seed: int
    sample: bool
    trained: list[str]
    task_schema: Schema = Field(alias="schema")
    scores: dict[str, str] = {}
    """The task's formulas."""
    classes: list[Value] = []
    """Of a `Classifier`: the values that the labels stand for, such as numbers."""
    vector_width: int = 0
    """Of a `Classifier` of ready-made vectors, which has no encoder."""
    settings: dict[str, Value]
    extra_tokens: ExtraTokens
    precision: Literal["fp32", "bf16", "int8"]
    """The precision of its training."""
    calibration: Calibration = {}
    fitter: str | None
    """The learner whose model this is, where that is not the network."""
    decoder: str | None
    label_model: str | None = None
    """The method that the fitter follows."""
    labellers: dict[str, Labeller] = {}
    """Only where the fitter reads a cohort's votes."""
    readings: dict[str, Reading] = {}
    """For those with `descriptions`. One that is absent takes the mean of the tokens."""
    crowd: bool = False
    crowd_file: Labeller = Labeller()
    """How the crowd's file was read."""
    columns: dict[str, list[str]] = {}
    """Our name → those in the task's table, for the columns that a cohort has too."""
    header_row: int = 1
    export: Export = Export()
    """The other reading keys of the task's table."""
    roles: list[str] | None = None
    """The task's roles, with "" for none, where they change a prediction. None also where they are not known."""
    has_people: bool | None = None
    """Whether some group of the task had several different documents. None where that is not known."""
    unanswered: dict[str, float] = {}
    """Head → the share of the task's units on which none of the `labellers` voted."""
    counts: dict[str, int] = {}
    """Of the task's data, for the model card."""
    plug_ins: list[str] = []
    """Those of these methods that are not built in."""
    sources: dict[str, str]
    """A digest of each plug-in's own code."""
    old_plug_ins: bool = False
    """Whether those were written for 0.3.0 or before, whose digests also cover the built-in methods they extend."""
    experiment: str
    """Equal for models that differ in their seed alone."""
    checksums: dict[str, str]
    """Path → SHA-256, of every file that a prediction reads."""
    lists_every_file: bool = Field(True, exclude=True)
    """False where `checksums` has the weights alone."""

    @property
    def known_roles(self) -> list[str] | None:
        """The roles that a cohort may have. None where they do not matter, or the model does not say."""
        speakers = self.extra_tokens.speakers
        return [*speakers, ""] if speakers and self.roles is None else self.roles

    @property
    def nested(self) -> list[str]:
        """Those of the columns `document` and `group` that joined several rows or documents in the task's table."""
        segments, documents, groups = (self.counts.get(n, 0) for n in ("segments", "documents in the task", "groups"))
        has_people = documents > groups if self.has_people is None else self.has_people
        return ["document"] * (segments > documents) + ["group"] * has_people

    def write(self, folder: Path) -> None:
        """Writes model.json. Its settings change predictions too, so it ends with a checksum of itself."""
        content = self.model_dump(mode="json", by_alias=True)
        write_text(folder / MANIFEST, json.dumps({**content, "checksum": digest(content)}, indent=1))


def read_manifest(folder: Path) -> Manifest:
    with suppress(OSError, ValueError, LookupError, TypeError):
        content = dict(with_checksum(read_stored(folder / MANIFEST, "model", FORMAT)))
        if content.pop("checksum") == digest(content):
            return Manifest.model_validate(upgraded_manifest(content))
    raise InputError(f"{folder / MANIFEST} is missing or damaged. {REPAIR}")
