import json
import random

import pytest

from bench.data.tables.answer_reader import AnswerReader, NoAnswer

ABSTAINS, UNREADABLE = NoAnswer
LEVELS, CODES = AnswerReader(["low", "high"]), AnswerReader(["plan", "self harm"], any_of=True)
WRAPPERS = [
    *(form.format for form in ("**{}**", "`{}`", "<b>{}</b>", "```text\n{}\n```", " {}\n", "“{}”", "\\boxed{{{}}}")),
    lambda text: json.dumps({"label": text}),
    lambda text: repr({"risk": text}),
]
OUTERMOST = ["{}", "{}.", "Label: {}", "**Answer:** {}", "Sure. Output: {}.", "<think>Low? Label: no.</think>\n{}"]


def test_any_wrapping_leaves_an_answer_what_it_was():
    draw = random.Random(0)
    bare = [
        *((LEVELS, text, "high") for text in ("high", "HIGH")),
        *((LEVELS, text, ABSTAINS) for text in ("NA", "null", "nan", "-1", "[]")),
        *((LEVELS, text, UNREADABLE) for text in ("not high", "high or low", "It is high", "high?", "highest")),
        *((CODES, text, {"plan", "self harm"}) for text in ("plan;Self harm", "plan, self harm")),
        (CODES, "None", frozenset()),
        *((CODES, text, UNREADABLE) for text in ("no plan", "plan;none", "plan, I think")),
    ]
    for _ in range(1000):
        reader, text, expected = draw.choice(bare)
        for wrap in draw.sample(WRAPPERS, draw.randrange(3)):
            text = wrap(text)
        text = draw.choice(OUTERMOST).format(text)
        assert reader.read(text) == expected, text


@pytest.mark.parametrize(
    "text",
    [
        "Wrong answer: high",
        "Label: low. Label: high",
        "<think>It is bad. Answer: high",
        "<think>high</think>",
        '{"label": "high", "other": "low"}',
        '{"label": "high", "label": "low"}',
        '["high", "low"]',
        "~~high~~",
        "high...",
        "None",
        "[" * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_no_label_is_guessed(text):
    assert LEVELS.read(text) is UNREADABLE


@pytest.mark.parametrize(
    ("labels", "values", "answers"),
    [
        (["no", "yes"], {}, {"TRUE": "yes", "1.0": "yes", "N": "no", "Unchecked": "no", "2": UNREADABLE}),
        (["0", "1"], {}, {"Yes.": "1", '{"risk": false}': "0", "-1": ABSTAINS}),
        (["0", "1", "2"], {}, {"yes": UNREADABLE, "2,0": "2"}),
        (["NA", "-1", "etc."], {}, {"na": "NA", "-1.0": "-1", "**etc.**": "etc.", "null": ABSTAINS}),
        (["0", "1"], {"-1": "0", "0": ""}, {"-1.0": "0", "**0**": ABSTAINS, "+1": "1"}),
    ],
)
def test_labels_come_before_gaps_and_values_before_both(labels, values, answers):
    assert {text: AnswerReader(labels, values=values).read(text) for text in answers} == answers


def test_codes_come_as_lists_and_through_values():
    reader = AnswerReader(["a", "b"], True, {"both": "a;b", "first": "a", "skip": ""})
    answers = {'{"codes": ["A", "b"]}': {"a", "b"}, "- a\n- b": {"a", "b"}, "[]": set(), "Both": {"a", "b"}}
    answers |= {"first; b": {"a", "b"}, "skip": ABSTAINS, "": ABSTAINS, "a;c": UNREADABLE}
    assert {text: reader.read(text) for text in answers} == answers
    assert AnswerReader(["0", "1", "2"], True).read("[1, 1, 1]") is UNREADABLE


@pytest.mark.parametrize("text", ["> high", "~~~\nhigh\n~~~", '<b class="x">high</b>', "high<|im_end|>", "High.</s>"])
def test_more_markup_comes_off(text):
    assert LEVELS.read(text) == "high"


def test_what_is_struck_out_or_a_bound_is_no_answer():
    assert {LEVELS.read("<s>high</s>"), AnswerReader(["1", "2"]).read("> 1")} == {UNREADABLE}


@pytest.mark.parametrize("text", ["['1' '2']", "['1'\n '2']", "('1', '2')", "{'1', '2'}"])
def test_codes_as_python_and_numpy_print_them(text):
    assert AnswerReader(["1", "2", "12"], any_of=True).read(text) == {"1", "2"}
