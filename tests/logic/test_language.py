import itertools

import numpy as np
import pytest

from bench import InputError, Schema
from bench.logic.crisp import holds, require_consistent


def rule(text, codes=("a", "b", "c")):
    return Schema(("low", "high"), codes, rules={"mine": (text,)}).parsed_rules[-1]


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("not a and b or c", lambda a, b, c: (not a and b) or c),
        ("a -> b -> c", lambda a, b, c: not a or not b or c),
        ("a or b <-> c", lambda a, b, c: (a or b) == c),
        ("A AND Not(b->c)", lambda a, b, c: a and b and not c),
        ("label.high -> a", lambda a, b, c: a),
    ],
)
def test_operators_bind_as_in_logic(text, meaning):
    states = list(itertools.product([False, True], repeat=3))
    assert holds(rule(text).formula, np.array(states), label=1).tolist() == [meaning(*state) for state in states]


def test_any_ranges_over_the_document():
    codes = np.array([[1, 0, 0], [0, 1, 0]], bool)
    assert holds(rule("a -> any(b)").formula, codes, 0).tolist() == [True, True]
    assert holds(rule("a -> any(c)").formula, codes, 0).tolist() == [False, True]


def test_names_may_hold_hyphens_keywords_and_quoted_spaces():
    formula = rule('agree-now->"self harm" or notice', ("agree-now", "self harm", "notice")).formula
    assert holds(formula, np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1]], bool), 0).tolist() == [False, True, True]


@pytest.mark.parametrize(("text", "column"), [("a -> -> b", 5), ("a -> bb", 5), ("a and", 5), ("a & b", 2)])
def test_a_fault_is_marked_at_its_place(text, column):
    with pytest.raises(InputError) as error:
        rule(text)
    *_, shown, marks = str(error.value).splitlines()
    assert marks.index("^") - shown.index(text) == column


@pytest.mark.parametrize(("text", "limit"), [("not " * 40 + "a", "32 deep"), ("a or " * 1000 + "a", "4,000")])
def test_a_rule_past_a_limit_is_refused(text, limit):
    with pytest.raises(InputError, match=limit):
        rule(text)


def consistent(*texts):
    schema = Schema(labels=("low", "high"), codes=("a", "b", "c"), rules={"mine": texts})
    require_consistent(schema.parsed_rules, schema.blank, 2)


def test_rules_that_cannot_all_hold_are_refused_and_the_clash_named():
    consistent("any(a)", "any(not a)", "a -> b")
    with pytest.raises(InputError, match="cannot all hold") as error:
        consistent("a", "c -> b", "a -> b", "not b")
    assert [line.strip() for line in str(error.value).splitlines()[1:]] == ["a", "a -> b", "not b"]
