"""A record's test documents."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from bench.scoring.metrics import Outcomes, Scorer


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False)


class TestDocuments(Stored):
    """Columns with an entry for each test document."""

    position: list[int]
    """In the corpus."""
    group: list[int]
    gold: list[int | None]
    """The label's index; None where the document has none."""
    predicted: list[int | None]
    code_counts: list[list[int]]
    """The rows of `Outcomes.codes`, which may leave out their last zeros. Empty for a task with no head on segments."""

    @classmethod
    def of(cls, places: Iterable[tuple[int, int]], outcomes: Outcomes) -> Self:
        position, group = map(list, zip(*places, strict=True))
        gold, predicted = (
            [None if i < 0 else i for i in side.tolist()] for side in (outcomes.gold, outcomes.predicted)
        )
        rows: list[list[int]] = outcomes.codes.tolist() if outcomes.codes.size else []
        code_counts = [row if any(row) else [] for row in rows]
        return cls(position=position, group=group, gold=gold, predicted=predicted, code_counts=code_counts)

    @model_validator(mode="after")
    def _of_one_length(self) -> Self:
        if not self.position or {len(self.group), len(self.gold), len(self.predicted)} != {len(self.position)}:
            raise ValueError("its lists of test documents differ in length")
        return self

    def outcomes(self, scorer: Scorer) -> Outcomes:
        gold, predicted = (np.array([-1 if i is None else i for i in side]) for side in (self.gold, self.predicted))
        codes = np.zeros((len(gold), scorer.code_width), np.int64)
        for row, counts in zip(codes, self.code_counts, strict=False):
            row[: len(counts)] = counts
        return Outcomes(gold, predicted, codes)
