"""The formulas of [scores]."""

import numpy as np
import pytest

from bench import Head, InputError, Schema
from bench.data.scores import counted, parse_scores, scored

ACT = Head("act", ("question", "other", "self-talk"), exclusive=True, role="coach")
HEADS = Schema(codes=("simple", "complex", "other", "2", "random"), named_heads=(ACT,)).segment_heads
CODES = [[1, 0, 1, 1, 1], [1, 1, 0, 0, 1], [0, 1, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 0, 1, 0]]
COUNTS = counted(HEADS[0], np.array(CODES) * 1.0, np.array([0, 0, 0, 0, 1]), 2)
COUNTS |= counted(HEADS[1], np.eye(3)[[0, 0, 2, 1]], np.array([0, 0, 0, 1]), 2)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("complex / (simple + complex)", [0.6, np.nan]),
        ("100 * Question/act.segments", [200 / 3, 0]),
        ("complex - simple - 1 + 0.5 * random", [1, -1]),
        ("complex-simple", [1, 0]),
        ("1 / (1 / simple)", [2, np.nan]),
        ("act.'self-talk' + codes.other + '2'", [3, 1]),
        ("+".join(["simple"] * 70), [140, 0]),
    ],
)
def test_a_formula_is_arithmetic_on_counts_and_a_zero_denominator_gives_nothing(formula, expected):
    assert scored(parse_scores({"score": formula}, HEADS), COUNTS)["score"] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("name", "formula", "message"),
    [
        ("score", "simple / complx", "score: .*Did you mean 'complex'"),
        ("score", "other", "several heads"),
        ("score", "simple / 2", "a number and a code"),
        ("score", "1 / 3", "names no code"),
        ("score", "simple /", "no formula"),
        ("score", "", "no formula"),
        ("score", "simple ** 3", "no formula"),
        ("score", "len('abc')", "no formula"),
        ("score", "(" * 600, "longer than"),
        ("Simple", "complex", "cannot name a score"),
        ("gold_ratio", "complex", "cannot name a score"),
        ("a b", "complex", "cannot name a score"),
    ],
)
def test_a_bad_score_is_refused_with_its_name(name, formula, message):
    with pytest.raises(InputError, match=message):
        parse_scores({name: formula}, HEADS)
