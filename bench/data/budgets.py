"""Budgets of gold labels: `--labels` and `--gold`. Both are stratified, and a smaller one lies within a larger."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.data.splits import Split, take, without_gold
from bench.exceptions import InputError
from bench.storage import derive_seed

Choose = Callable[[Sequence[Document], int], Sequence[Document]]
"""Which of the gold training documents a budget buys. Without one, they are a stratified sample."""
MIN_GOLD = 4
TWO_BUDGETS = "--gold and --labels are two ways to set one budget. Give one of them, once."


def parse_budget(budget: str | int) -> str | None:
    """The one spelling of a label budget: `40`, `25%`, or None for all the labels."""
    if budget == "all":
        return None
    match = re.fullmatch(r"(\d+)|(\d+(?:\.\d+)?) ?%", str(budget).strip())
    if match and match[1] and int(match[1]) > 0:
        return str(int(match[1]))
    if match and match[2] and 0 < float(match[2]) <= 100:
        return f"{float(match[2]):g}%" if float(match[2]) < 100 else None
    raise InputError(f"--labels {budget}: give a number of documents, such as 40, or a share up to 100%, such as 25%.")


class OverBudget(InputError):
    """A budget of more gold documents than a split has."""

    def __init__(self, message: str, largest: int) -> None:
        super().__init__(message)
        self.largest = largest


def parse_gold(gold: str | int) -> int | None:
    """None for all the labels."""
    spelled = str(gold).strip().casefold()
    if spelled != "all" and not (re.fullmatch(r"[0-9]{1,9}", spelled) and int(spelled) >= MIN_GOLD):
        raise InputError(f"--gold {gold}: give a number of documents from {MIN_GOLD}, such as 100, or all.")
    return None if spelled == "all" else int(spelled)


def _cut(split: Split, train: int, validation: int, seed: int, schema: Schema, choose: Choose | None = None) -> Split:
    """A training document that is cut stays without its gold. A validation document that is cut is dropped."""
    gold = list(filter(schema.is_gold, split.validation))
    if choose is None:
        kept, validating = take(split.train, train, "budget", seed), take(gold, validation, "budget", seed)
    else:
        chosen = {document.id for document in choose(split.train, train)}
        kept = tuple(document for document in split.train if document.id in chosen)
        validating = tuple(sorted(gold, key=lambda document: derive_seed("random", seed, document.id))[:validation])
    names = {document.id for document in (*kept, *validating)}
    rest = [document for document in split.train if document.id not in names]
    return replace(
        split,
        train=kept,
        uncoded=(*split.uncoded, *(without_gold(document, schema) for document in rest)),
        validation=tuple(d for d in split.validation if d.id in names or not schema.is_gold(d)),
        hidden=(*split.hidden, *rest),
    )


def cut_to_labels(split: Split, budget: str, seed: int, schema: Schema) -> Split:
    """`budget` counts the gold training documents. Those of validation are cut by the same share."""
    size = len(split.train)
    count = max(1, round(size * float(budget[:-1]) / 100)) if budget.endswith("%") else int(budget)
    if count > size:
        raise OverBudget(
            f"--labels {budget}: seed {seed} has only {size} gold training documents. Ask for fewer.", size
        )
    return _cut(split, count, math.ceil(sum(map(schema.is_gold, split.validation)) * count / size), seed, schema)


def cut_to_gold(split: Split, gold: int, seed: int, schema: Schema, choose: Choose | None = None) -> Split:
    """`gold` counts every gold document that the run may see: three quarters train, and a quarter validates."""
    train, validation = len(split.train), sum(map(schema.is_gold, split.validation))
    largest = min(train + train // 3, 4 * validation + 3)
    if gold > largest:
        fix = f"The largest that fits is --gold {largest}" if largest >= MIN_GOLD else "Use --gold all"
        raise OverBudget(
            f"--gold {gold} needs {gold - gold // 4} gold documents to train and {gold // 4} to validate, and seed "
            f"{seed} has {train} and {validation}. {fix}.",
            largest,
        )
    return _cut(split, gold - gold // 4, gold // 4, seed, schema, choose)


@dataclass(frozen=True)
class Budget:
    """The gold that a run may see. With neither field, that is all of it."""

    labels: str | None = None
    """`--labels`: a number or a share of the gold training documents."""
    gold: int | None = None
    """`--gold`: a number of gold documents, for training and validation together."""

    @classmethod
    def parse(cls, labels: str | int | None = None, gold: str | int | None = None) -> "Budget | None":
        """None where neither flag is given."""
        if labels is not None and gold is not None:
            raise InputError(TWO_BUDGETS)
        if labels is not None:
            return cls(labels=parse_budget(labels))
        return None if gold is None else cls(gold=parse_gold(gold))

    @property
    def flags(self) -> dict[str, str | int]:
        return {name: value for name, value in vars(self).items() if value}

    def cut(self, split: Split, seed: int, schema: Schema, choose: Choose | None = None) -> Split:
        if self.labels:
            return cut_to_labels(split, self.labels, seed, schema)
        return cut_to_gold(split, self.gold, seed, schema, choose) if self.gold else split
