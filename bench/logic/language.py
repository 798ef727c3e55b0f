"""Parses rules. A rule is a formula that must hold on every segment that its heads are about."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput

from bench.exceptions import InputError, unknown

NO_CODE = "no_code"
MAX_DEPTH = 32
MAX_LENGTH = 4000

Operator = Literal["not", "and", "or", "implies", "iff", "any", "some"]


class Names(NamedTuple):
    """A head on segments, as far as rules know it."""

    head: str
    classes: tuple[str, ...]
    outputs: tuple[str, ...]
    role: str | None


@dataclass(frozen=True)
class Atom:
    """A column of the outputs on segments, or a label."""

    kind: Literal["code", "label"]
    index: int


@dataclass(frozen=True)
class Node:
    """`any` ranges over a document's coded segments. `some` is the no_code rule's `or`, relaxed by a maximum."""

    operator: Operator
    operands: tuple["Formula", ...]


Formula = Atom | Node


@dataclass(frozen=True)
class Rule:
    group: str
    text: str
    formula: Formula
    scope: int | None = None
    """Where heads are of different roles: it holds on the segments to which this column applies."""

    @property
    def joint(self) -> bool:
        """Whether it speaks of the document's label."""
        return any(isinstance(part, Atom) and part.kind == "label" for part in walk(self.formula))

    @property
    def on_segments(self) -> bool:
        """Whether it speaks of a segment's own codes, and not just of the label and of any(...)."""
        return bool(_columns(self.formula))


def _columns(formula: Formula) -> list[int]:
    """The outputs that it reads outside any(...)."""
    if isinstance(formula, Atom):
        return [formula.index] if formula.kind == "code" else []
    return [] if formula.operator == "any" else [column for operand in formula.operands for column in _columns(operand)]


def walk(formula: Formula) -> Iterator[Formula]:
    """Every part of a formula, operands before their node."""
    if isinstance(formula, Node):
        for operand in formula.operands:
            yield from walk(operand)
    yield formula


_GRAMMAR = r"""
?start: iff
?iff: implies ("<->" implies)?
?implies: or ("->" implies)?
?or: and ("or"i and)*
?and: unary ("and"i unary)*
?unary: "not"i unary -> not
      | "any"i "(" iff ")" -> any
      | "(" iff ")"
      | NAME
      | QUOTED
NAME: /\w(?:[\w.]|-(?!>))*/
QUOTED.2: /(?:\w+\.)?(?:"[^"]+"|'[^']+')/i
%ignore /\s+/
"""


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _marked(group: str, text: str, position: int, length: int, cause: str) -> InputError:
    return InputError(f"In a rule of the group '{group}': {cause}\n  {text}\n  {' ' * position}{'^' * length}")


def _atoms(heads: tuple[Names, ...], labels: tuple[str, ...]) -> dict[str, list[Atom]]:
    """Each name → what it may mean: a class alone, or as HEAD.CLASS."""
    atoms = {f"label.{name.casefold()}": [Atom("label", i)] for i, name in enumerate(labels)}
    columns = (
        (names.head, name) for names in heads for name, _ in zip((*names.classes, NO_CODE), names.outputs, strict=False)
    )
    for i, (head, name) in enumerate(columns):
        for spelled in (name, f"{head}.{name}"):
            atoms.setdefault(spelled.casefold(), []).append(Atom("code", i))
    return atoms


def _scoped(group: str, text: str, formula: Formula, heads: tuple[Names, ...]) -> Rule:
    roles = [names.role for names in heads for _ in names.outputs]
    named = {roles[column]: column for column in _columns(formula) if roles[column] and len(set(roles)) > 1}
    if len(named) > 1:
        cause = "no segment has both of these roles. To speak of another turn of the document, use any(...)."
        raise _marked(group, text, 0, len(text), cause)
    return Rule(group, text, formula, next(iter(named.values()), None))


@cache  # every record carries its rules
def parse_rule(group: str, text: str, heads: tuple[Names, ...], labels: tuple[str, ...]) -> Rule:
    text = " ".join(text.split())
    if len(text) > MAX_LENGTH:
        raise InputError(f"A rule of the group '{group}' is longer than {MAX_LENGTH:,} characters. Split it.")
    atoms = _atoms(heads, labels)

    def build(tree: Tree[Token] | Token, depth: int) -> Formula:
        if depth > MAX_DEPTH:
            raise InputError(f"A rule of the group '{group}' is nested more than {MAX_DEPTH} deep. Split it.")
        if isinstance(tree, Tree):
            return Node(str(tree.data), tuple(build(child, depth + 1) for child in tree.children))  # type: ignore[arg-type]
        name = re.sub(r"""(["'])(.+)\1""", r"\2", tree)
        if name.casefold() not in atoms:
            raise _marked(group, text, tree.start_pos or 0, len(tree), unknown("name", name, atoms))
        if len(atoms[name.casefold()]) > 1:
            raise _marked(group, text, tree.start_pos or 0, len(tree), f"several heads have it. Write HEAD.{name}.")
        return atoms[name.casefold()][0]

    try:
        return _scoped(group, text, build(_parser().parse(text), 0), heads)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        cause = "it ends too soon." if ended else "syntax error."
        fix = "Use names, not, and, or, ->, <->, any(...) and brackets; put quotes around a name with spaces."
        raise _marked(group, text, len(text) if ended else error.pos_in_stream or 0, 1, f"{cause} {fix}") from None


def parse_rules(
    groups: Mapping[str, Sequence[str]], heads: tuple[Names, ...], labels: Sequence[str]
) -> tuple[Rule, ...]:
    """A task's rules, led by those that define no_code."""
    rules, start = [], 0
    for names in heads:
        if len(names.outputs) > len(names.classes):
            *codes, no_code = (Atom("code", start + i) for i in range(len(names.outputs)))
            formula = Node("iff", (no_code, Node("not", (Node("some", tuple(codes)),))))
            rules.append(_scoped(NO_CODE, f"{names.outputs[-1]} <-> not (some code)", formula, heads))
        start += len(names.outputs)
    rules += [
        parse_rule(group, text, heads, tuple(labels)) for group, texts in groups.items() for text in texts if heads
    ]
    return tuple(dict.fromkeys(rules))
