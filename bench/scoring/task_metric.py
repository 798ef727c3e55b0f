"""A task's scores behind the interface of `evaluate`.

`evaluate` casts its inputs in silence, and quotes them in its errors. So we read them first, and it sees only numbers.
"""

from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from typing import Any

import datasets
import evaluate
import numpy as np

from bench.data.documents import Document, Segment, Vote
from bench.data.heads import Head, Place
from bench.data.schema import Schema
from bench.data.tables.answer_reader import AnswerReader, NoAnswer, named
from bench.exceptions import InputError
from bench.logic.language import NO_CODE
from bench.scoring.metrics import Outcomes, Scorer
from bench.scoring.predictions import Prediction
from bench.storage import cache_folder

_NO_LABEL = (-1, -100)
"""As `datasets` and `transformers` write it."""
_FORMS = """
    Give one for each document or, for a head on segments, each segment of its role. A reference of None is left out.
    Where there is one class: its name, or its position from 0. A prediction of None abstains, and counts as a miss.
    Where there are any number: a list of their names, a text such as "a;b" or "none", or a 0 or 1 for each, perhaps
    followed by one for no_code. A prediction of None has no code. Broken rules are not counted.
    """


def _plain(value: Any) -> Any:
    """Python's own value for that of an array, a tensor or a data frame. A gap is None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if not isinstance(value, str) and repr(value) in ("nan", "<NA>") else value


def _label(value: object, labels: tuple[str, ...]) -> list[int]:
    """A 0 or 1 for each label, or nothing for a gap."""
    if isinstance(value, str | bool):
        answer = AnswerReader(labels).read(str(value))
        if answer is NoAnswer.UNREADABLE:
            raise InputError(f"it is not a label. Use one of: {', '.join(labels)}.")
        return [int(label == answer) for label in labels] if isinstance(answer, str) else []
    if not isinstance(value, int | float) or value % 1:
        raise InputError("give a label's name or position. Of probabilities or logits, take the argmax first.")
    position, name = int(value), named(str(value), labels)
    if name is not None and name.lstrip("+-").isdigit() and labels.index(name) != position:
        raise InputError(f"a number could be a label or a position among {', '.join(labels)}. Give labels as text.")
    if not (0 <= position < len(labels) or position in _NO_LABEL):
        raise InputError(f"positions go from 0 to {len(labels) - 1}, for {', '.join(labels)}.")
    return [int(i == position) for i in range(len(labels))] if position >= 0 else []


def _codes(value: object, codes: tuple[str, ...]) -> list[int]:
    """A 0 or 1 for each code and then no_code, or nothing for a gap."""
    if isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise InputError("give a segment's codes as a list of their names, or of a 0 or 1 for each.")
    items = [value] if isinstance(value, str) else list(map(_plain, value))
    if not all(isinstance(item, str) for item in items):
        if len(items) not in (len(codes), len(codes) + 1) or not all(item in (0, 1) for item in items):
            raise InputError(f"give a 0 or 1 for each of {', '.join(codes)}. Apply a threshold to probabilities first.")
        return [int(item) for item in (*items, not any(items))][: len(codes) + 1]
    answer = AnswerReader(codes, any_of=True).read(";".join(items) if items else NO_CODE)
    if answer is NoAnswer.UNREADABLE:
        raise InputError(f"it is not a list of codes. Use 'none', or any of: {', '.join(codes)}.")
    return [*(int(code in answer) for code in codes), int(not answer)] if isinstance(answer, frozenset) else []


def _each(values: Any, side: str, head: Head) -> list[list[int]]:
    # A set has no order, and a data frame would give its columns' names.
    if (
        isinstance(values, str | Mapping | Set)
        or hasattr(values, "columns")
        or not isinstance(_plain(values), Iterable)
    ):
        raise InputError(f"`{side}` must be a list, an array or a column.")
    answers, read = [], _label if head.exclusive else _codes
    for position, value in enumerate(map(_plain, _plain(values))):
        try:
            answers.append([] if value is None else read(value, head.classes))
        except InputError as error:
            raise InputError(f"{side}[{position}]: {error}") from None
    return answers


class TaskMetric(evaluate.Metric):  # type: ignore[misc]
    def __init__(self, schema: Schema, head: Head) -> None:
        self._schema, self._head = replace(schema, rules={}), head
        super().__init__(keep_in_memory=True, cache_dir=str(cache_folder("metrics")))  # it makes an empty folder there

    def _info(self) -> evaluate.MetricInfo:
        form = datasets.List(datasets.Value("int8"))
        return evaluate.MetricInfo(
            description=f"The scores of a task of weaksup-bench, which ranks methods by {self._schema.metric}.",
            citation="",
            features=datasets.Features({"predictions": form, "references": form}),
            inputs_description=_FORMS,
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **plural: Any) -> None:
        """Adds one prediction and its reference."""
        # `evaluate.combine` passes them under the plural names.
        prediction, reference = plural.pop("predictions", prediction), plural.pop("references", reference)
        self.add_batch(predictions=[prediction], references=[reference], **plural)

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Adds predictions and their references."""
        given, gold = _each(predictions, "predictions", self._head), _each(references, "references", self._head)
        if len(given) != len(gold):
            raise InputError(f"There are {len(given):,} predictions for {len(gold):,} references. Give one for each.")
        super().add_batch(predictions=given, references=gold)

    def compute(self, *, predictions: Any = None, references: Any = None) -> dict[str, float]:
        """Scores these predictions, with all that were added since the last call."""
        if predictions is None and references is None and self.writer is None:
            raise InputError("There is nothing to score. Give `predictions` and `references`, or add some first.")
        scores: dict[str, float] = super().compute(predictions=predictions, references=references)
        return scores

    def _compute(self, predictions: list[list[int]], references: list[list[int]]) -> dict[str, float]:
        schema, head, scorer = self._schema, self._head, Scorer(self._schema)
        pairs = [(gold, given) for gold, given in zip(references, predictions, strict=True) if gold]
        if not pairs:
            raise InputError("No reference has gold, so there is no score.")
        if head.unit == "document":
            labels = np.array([[on.index(1) if on else -1 for on in pair] for pair in pairs])
            outcomes = Outcomes(labels[:, 0], labels[:, 1], np.zeros((len(pairs), scorer.code_width), np.int64))
        else:  # counts add over segments, so all of them can stand in one document
            answers: dict[Place, Vote] = {("", i): head.answer_from(np.array(on)) for i, (on, _) in enumerate(pairs)}
            document = head.answered(Document("", (Segment("", head.role),) * len(pairs)), answers, {})
            decided = np.tile(schema.blank, (len(pairs), 1))
            decided[:, head.columns] = [given or schema.blank[head.columns] for _, given in pairs]
            outcomes = scorer.outcomes([document], [Prediction(None, decided)], rules=False)
        scores = scorer.scores(outcomes)
        return {name: value for name, value in scores.items() if not name.startswith("violation_rate/")}
