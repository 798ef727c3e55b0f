"""A record's test documents, in both formats."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_serializer, model_validator

from bench.data.schema import Schema
from bench.scoring.metrics import Outcomes, Scorer


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False)


MOST_LABELS_WITH_COUNTS = 10
"""A row of `counts` holds a whole confusion matrix, so past this many labels JSON output has the stored columns."""

_Count = Annotated[int, Field(ge=0, lt=2**31)]


def _short_width(schema: Schema) -> int:
    return Scorer(schema).code_width - len(schema.outputs)


class TestDocuments(Stored):
    """Columns with an entry for each test document. Format 2 stores these, and format 1 stored `counts`."""

    position: list[_Count]
    """In the corpus."""
    group: list[_Count]
    gold: list[_Count | None]
    """The label's index; None where the document has none."""
    predicted: list[_Count | None]
    code_counts: list[list[_Count]]
    """The first `Scorer.code_width` counts. Empty for a document with no codes, and as a whole for a task with none.

    A row leaves out its counts of unasked segments where those are all 0.
    """
    task_schema: Schema = Field(exclude=True)
    shows_counts: bool = Field(exclude=True)

    @classmethod
    def of(cls, schema: Schema, position: list[int], group: list[int], outcomes: Outcomes) -> "TestDocuments":
        gold, predicted = (
            [None if i < 0 else i for i in side.tolist()] for side in (outcomes.gold, outcomes.predicted)
        )
        short, rows = _short_width(schema), outcomes.codes.tolist() if schema.codes else []
        codes: list[list[int]] = [row if any(row[short:]) else row[:short] if any(row) else [] for row in rows]
        columns = {"position": position, "group": group, "gold": gold, "predicted": predicted, "code_counts": codes}
        return cls.read(columns, schema, 2)

    @classmethod
    def read(cls, columns: Mapping[str, Any], schema: Schema, format: int) -> "TestDocuments":
        """From either form."""
        size = len(schema.labels)
        if "counts" in columns:
            rows = TypeAdapter(list[list[_Count]]).validate_python(columns["counts"])
            width = size**2 + _short_width(schema)
            if any(len(row) != width or sum(row[: size**2]) > 1 for row in rows):
                raise ValueError("its counts do not fit its labels and codes")
            pairs = [divmod(row.index(1), size) if any(row[: size**2]) else (None, None) for row in rows]
            columns = {
                **columns,
                "gold": [gold for gold, _ in pairs],
                "predicted": [predicted for _, predicted in pairs],
                "code_counts": [row[size**2 :] if any(row[size**2 :]) else [] for row in rows if schema.codes],
            }
        shows_counts = format == 1 or size <= MOST_LABELS_WITH_COUNTS
        return cls.model_validate({**columns, "task_schema": schema, "shows_counts": shows_counts})

    @model_validator(mode="after")
    def _consistent(self) -> "TestDocuments":
        size, schema = len(self.position), self.task_schema
        lengths = {len(self.group), len(self.gold), len(self.predicted), len(set(self.position))}
        if not size or lengths != {size} or len(self.code_counts) != (size if schema.codes else 0):
            raise ValueError("its lists of test documents differ in length")
        pairs = set(zip(self.gold, self.predicted, strict=True)) - {(None, None)}
        labels = {label for pair in pairs for label in pair}
        widths = {0, _short_width(schema), Scorer(schema).code_width}
        if labels - set(range(len(schema.labels))) or set(map(len, self.code_counts)) - widths:
            raise ValueError("its counts do not fit its labels and codes")
        return self

    @property
    def outcomes(self) -> Outcomes:
        gold, predicted = (np.array([-1 if i is None else i for i in side]) for side in (self.gold, self.predicted))
        codes = np.zeros((len(gold), Scorer(self.task_schema).code_width), np.int64)
        for row, counts in zip(codes, self.code_counts, strict=False):
            row[: len(counts)] = counts
        return Outcomes(gold, predicted, codes)

    @property
    def counts(self) -> list[list[int]]:
        """A row for each document: the confusion matrix of its label (gold × predicted), then its code counts."""
        outcomes, size = self.outcomes, len(self.task_schema.labels)
        matrices = (outcomes.gold * size + outcomes.predicted)[:, None] == np.arange(size**2)
        rows: list[list[int]] = np.hstack([matrices, outcomes.codes[:, : _short_width(self.task_schema)]]).tolist()
        return rows

    @property
    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, field in TestDocuments.model_fields.items() if not field.exclude}

    @model_serializer
    def _as_json(self) -> dict[str, Any]:
        if self.shows_counts:
            return {"position": self.position, "group": self.group, "counts": self.counts}
        return self.columns
