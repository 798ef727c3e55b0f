"""Rules on hard decisions: violation counts, the check against gold labels, and whether rules can hold at all."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations
from operator import and_, eq, le, or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.exceptions import InputError
from bench.logic.language import Atom, Formula, Node, Rule, walk

Truth = NDArray[np.bool_]
_CONNECTIVES = {"and": and_, "or": or_, "some": or_, "implies": le, "iff": eq}


def holds(formula: Formula, codes: Truth, label: int, witnessed: Callable[[Node], bool] | None = None) -> Truth:
    """The truth [S] of a formula on each row of `codes` [S, outputs], in one document with this label.

    `witnessed` dictates the value of each `any`, for rows that are possible segments and not a document's.
    """
    if isinstance(formula, Atom):
        return codes[:, formula.index] if formula.kind == "code" else np.full(len(codes), label == formula.index)
    if formula.operator == "any" and witnessed is not None:
        return np.full(len(codes), witnessed(formula))
    values = [holds(operand, codes, label, witnessed) for operand in formula.operands]
    if formula.operator == "not":
        return ~values[0]
    if formula.operator == "any":
        return np.full(len(codes), values[0].any())
    return reduce(_CONNECTIVES[formula.operator], values)


def broken(rules: Sequence[Rule], codes: Truth, label: int, applies: Truth | None = None) -> Truth:
    """[rules, S]: which segments of one document break which rules. See `Schema.applies`."""
    faults = np.array([~holds(rule.formula, codes, label) for rule in rules], bool).reshape(len(rules), len(codes))
    for row, rule in zip(faults, rules, strict=True):
        if applies is not None and rule.scope is not None:
            row &= applies[:, rule.scope]
    return faults


def ruled_out(rules: Sequence[Rule], blank: Truth, label: int) -> list[int]:
    """The columns that, given alone, break a joint rule which a segment with no class, the row `blank`, keeps."""
    joint, alone = [rule for rule in rules if rule.joint], np.eye(len(blank), dtype=bool)
    kept = ~broken(joint, blank[None], label)
    return [i for i in range(len(blank)) if not blank[i] and (broken(joint, alone[[i]], label) & kept).any()]


def needed(rules: Sequence[Rule], blank: Truth, label: int) -> list[int]:
    """The columns that some segment must have: a document with only the other allowed ones breaks a joint rule."""
    joint, alone = [rule for rule in rules if rule.joint], np.eye(len(blank), dtype=bool)
    allowed = sorted(set(np.flatnonzero(~blank).tolist()).difference(ruled_out(rules, blank, label)))

    def faults(columns: Sequence[int]) -> Truth:
        return np.asarray(broken(joint, np.vstack([blank, alone[list(columns)]]), label).any(1))

    kept = ~faults(allowed)
    return [i for i in allowed if (faults([other for other in allowed if other != i]) & kept).any()]


def existentials(rules: Sequence[Rule]) -> list[Node]:
    """The distinct `any(...)` parts of the rules."""
    parts = (part for rule in rules for part in walk(rule.formula))
    return list(dict.fromkeys(part for part in parts if isinstance(part, Node) and part.operator == "any"))


def _satisfiable(rules: Sequence[Rule], labels: int) -> bool:
    """Asks a SAT solver for a document. One witness for each `any` is as many segments as it can need."""
    import sympy

    segments = range(max(1, len(existentials(rules))))
    chosen = [sympy.Symbol(f"label{i}") for i in range(labels)]
    clauses = [sympy.Or(*chosen), *(~a | ~b for a, b in combinations(chosen, 2))] if labels else []
    operators = {"not": sympy.Not, "and": sympy.And, "implies": sympy.Implies, "iff": sympy.Equivalent}
    names: dict[tuple[Formula, int], Any] = {}

    def name(formula: Formula, segment: int) -> Any:
        """A variable for each part (Tseitin's encoding) keeps the clauses linear in the rules' size."""
        if isinstance(formula, Atom):
            return chosen[formula.index] if formula.kind == "label" else sympy.Symbol(f"code{formula.index}.{segment}")
        if (formula, segment) not in names:
            where = segments if formula.operator == "any" else [segment]
            parts = [name(operand, other) for operand in formula.operands for other in where]
            names[formula, segment] = variable = sympy.Symbol(f"part{len(names)}")
            clauses.append(sympy.Equivalent(variable, operators.get(formula.operator, sympy.Or)(*parts)))
        return names[formula, segment]

    clauses += [name(rule.formula, segment) for rule in rules for segment in segments]
    return sympy.satisfiable(sympy.And(*clauses), algorithm="dpll2") is not False


def require_consistent(rules: Sequence[Rule], blank: Truth, labels: int) -> None:
    """Refuses rules that no document can satisfy, naming a smallest set of them that clashes."""
    if any(not broken(rules, blank[None], label).any() for label in range(labels or 1)) or _satisfiable(rules, labels):
        return
    clash = list(rules)
    for rule in rules:
        rest = [other for other in clash if other is not rule]
        if not _satisfiable(rest, labels):
            clash = rest
    raise InputError("These rules cannot all hold. Remove or fix one:" + "".join(f"\n  {r.text}" for r in clash))
