"""A task's [scores]: arithmetic on each document's counts of codes. A formula is parsed, and never run as Python."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
from lark import Lark, Token, Tree, UnexpectedInput
from numpy.typing import NDArray

from bench.data.heads import CODES, Head
from bench.data.tables.dialects import caseless
from bench.exceptions import InputError, unknown

Columns = dict[str, NDArray[np.float64]]
"""A name → its value in each document, which is NaN where there is none."""
GOLD_PREFIX = "gold_"
_RESERVED = ("document", "group", "label", "random", "segments", "trained_on")
_GRAMMAR = r"""
?start: sum
?sum: product | sum "+" product -> add | sum "-" product -> subtract
?product: term | product "*" term -> multiply | product "/" term -> divide
?term: WORD | "(" sum ")"
WORD: /(?:\w+\.)?(?:"[^"]+"|'[^']+')|[\w.]+/
%ignore /\s+/
"""
_MOST_CHARACTERS = 500


class Operation(NamedTuple):
    operator: str
    left: "Formula"
    right: "Formula"


Formula = Operation | str | float
"""A string is the name of a count."""


def count_names(head: Head) -> list[str]:
    """What the count of each of a head's classes is called: HEAD.CLASS, or a code's own name where that is free."""
    plain = [head.name == CODES and caseless(name) not in _RESERVED for name in head.classes]
    return [name if is_plain else f"{head.name}.{name}" for name, is_plain in zip(head.classes, plain, strict=True)]


def size_name(head: Head) -> str:
    """What the number of a head's segments is called: `segments`, or HEAD.segments."""
    return head.full_name("segments")


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def _meanings(heads: Sequence[Head]) -> dict[str, set[str]]:
    """Each spelling → the counts that it may mean."""
    meanings: dict[str, set[str]] = {}
    for head in heads:
        for name, count in {
            "segments": size_name(head),
            **dict(zip(head.classes, count_names(head), strict=True)),
        }.items():
            for spelled in (name, f"{head.name}.{name}"):
                meanings.setdefault(caseless(spelled), set()).add(count)
    return meanings


def parse_formula(text: str, heads: Sequence[Head]) -> Formula:
    """It names a class of the `heads` alone where that is unique, and otherwise as HEAD.CLASS."""
    meanings = _meanings(heads)

    def build(tree: Tree[Token] | Token) -> Formula:
        if isinstance(tree, Tree):
            return Operation(str(tree.data), *map(build, tree.children))
        name = re.sub(r"""(["'])(.+)\1""", r"\2", tree)
        meant = meanings.get(caseless(name), set())
        if re.fullmatch(r"\d*\.?\d+", tree):
            if meant:
                raise InputError(f"{tree} is a number and a code. Write '{tree}' for the code, or {tree}.00.")
            return float(tree)
        if not meant:
            raise InputError(unknown("code", name, meanings))
        if len(meant) > 1:
            raise InputError(f"several heads have '{name}'. Write HEAD.{name}.")
        return min(meant)

    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"it is longer than {_MOST_CHARACTERS} characters.")
    try:
        return build(_parser().parse(text))
    except UnexpectedInput:
        raise InputError(
            'it is no formula. Use codes, numbers, + - * / and brackets, as in "complex / (simple + complex)". Put '
            "single quotes around a code with a space or a hyphen."
        ) from None


def parse_scores(scores: Mapping[str, str], heads: Sequence[Head]) -> dict[str, Formula]:
    """`heads` are those on segments."""
    if scores and not heads:
        raise InputError("[scores] are made from counts of codes, and this task has none. Declare some, or remove it.")
    formulas, taken = {}, {*_RESERVED, *(caseless(name) for head in heads for name in head.full_names)}
    for name, text in scores.items():
        if not re.fullmatch(r"[^\W\d]\w*", name) or caseless(name) in taken or caseless(name).startswith(GOLD_PREFIX):
            raise InputError(
                f"[scores]: '{name}' cannot name a score. Use letters, digits and _, no code's or other score's name, "
                f"none of {', '.join(_RESERVED)}, and no {GOLD_PREFIX} at the start."
            )
        try:
            formulas[name] = parse_formula(text, heads)
        except InputError as error:
            raise InputError(f"[scores] {name}: {error}") from None
        if not counts_in(formulas[name]):
            raise InputError(f"[scores] {name}: it names no code.")
        taken.add(caseless(name))
    return formulas


def fitting(scores: Mapping[str, str], heads: Sequence[Head]) -> dict[str, str]:
    """Those of another task's scores whose codes these heads have."""
    kept: dict[str, str] = {}
    for name, text in scores.items():
        with suppress(InputError):
            kept |= dict.fromkeys(parse_scores({name: text}, heads), text)
    return kept


def counts_in(formula: Formula) -> set[str]:
    """The names of the counts that a formula reads."""
    if isinstance(formula, Operation):
        return counts_in(formula.left) | counts_in(formula.right)
    return {formula} if isinstance(formula, str) else set()


def _value(formula: Formula, counts: Columns) -> NDArray[np.float64]:
    if not isinstance(formula, Operation):
        return counts[formula] if isinstance(formula, str) else np.array(formula)
    with np.errstate(all="ignore"):
        value = getattr(np, formula.operator)(_value(formula.left, counts), _value(formula.right, counts))
    return np.where(np.isfinite(value), value, np.nan)


def counted(head: Head, table: NDArray[np.float64], owners: NDArray[np.int64], documents: int) -> Columns:
    """Each document's counts, from a table [units, classes] of ones and zeros. One NaN leaves its document no count."""
    columns = {size_name(head): np.ones(len(table))} if head.unit == "segment" else {}
    columns |= zip(count_names(head), table.T, strict=True)
    return {name: np.bincount(owners, column, documents).astype(np.float64) for name, column in columns.items()}


def scored(formulas: Mapping[str, Formula], counts: Columns) -> Columns:
    """The scores whose counts are all at hand. A denominator of zero gives NaN."""
    return {name: _value(formula, counts) for name, formula in formulas.items() if counts_in(formula) <= counts.keys()}
