"""A record's test documents."""

from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from bench.scoring.metrics import Outcomes, Scorer


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False)


_Count = Annotated[int, Field(ge=0, lt=2**31)]


class TestDocuments(Stored):
    """Columns with an entry for each test document."""

    position: list[_Count]
    """In the corpus."""
    group: list[_Count]
    gold: list[_Count | None]
    """The label's index; None where the document has none."""
    predicted: list[_Count | None]
    code_counts: list[list[_Count]]
    """The rows of `Outcomes.codes`, which may leave out their last zeros. Empty for a task with no head on segments."""

    @classmethod
    def of(cls, position: list[int], group: list[int], outcomes: Outcomes) -> Self:
        gold, predicted = (
            [None if i < 0 else i for i in side.tolist()] for side in (outcomes.gold, outcomes.predicted)
        )
        rows: list[list[int]] = outcomes.codes.tolist() if outcomes.codes.size else []
        code_counts = [row if any(row) else [] for row in rows]
        return cls(position=position, group=group, gold=gold, predicted=predicted, code_counts=code_counts)

    @model_validator(mode="after")
    def _of_one_length(self) -> Self:
        columns = self.position, set(self.position), self.group, self.gold, self.predicted
        if set(map(len, columns)) != {len(self.code_counts or self.position)} or not self.position:
            raise ValueError("its lists of test documents differ in length")
        return self

    def fit(self, scorer: Scorer) -> bool:
        """Whether they can be the outcomes of this scorer's task."""
        pairs = set(zip(self.gold, self.predicted, strict=True)) - {(None, None)}
        labels = {label for pair in pairs for label in pair}
        widest = max(map(len, self.code_counts), default=0)
        return labels <= set(range(len(scorer.schema.labels))) and widest <= scorer.code_width

    def outcomes(self, scorer: Scorer) -> Outcomes:
        gold, predicted = (np.array([-1 if i is None else i for i in side]) for side in (self.gold, self.predicted))
        codes = np.zeros((len(gold), scorer.code_width), np.int64)
        for row, counts in zip(codes, self.code_counts, strict=False):
            row[: len(counts)] = counts
        return Outcomes(gold, predicted, codes)
