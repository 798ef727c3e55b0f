"""An answer that was never asked for is missing, and not absent. A cell that may be either is refused."""

import pickle
import random

import numpy as np
import pytest

import bench
from bench import Document, InputError, Schema, Segment
from bench.data.answers import merged
from bench.data.documents import codes_of
from bench.data.tables.vote_files import vote_rows
from support import fitted, read_csv, write, write_csv

SAID = {"You should rest": "advice", "How is it going?": "question", "We spoke of food": "", "It rained again": ""}


def task(codes, keys=""):
    return write("task.toml", f'name = "own"\nfile = "t.csv"\ncodes = {codes}\n{keys}')


def fill(path, known):
    rows = read_csv(path)
    for row in rows:
        code = SAID[row["text"].rpartition(" ")[0]]
        row["codes"] = code if code in known else "none"
    write_csv(path, [rows[0], *map(dict.values, rows)])


@pytest.fixture
def late_code():
    """A quarter of all turns are advice, which the first of two sheets did not ask about."""
    write_csv("t.csv", [["document", "text"], *([f"c{i}", f"{text} {i}"] for i in range(30) for text in SAID)])
    bench.next_documents(task(["question"], "gold_files = []"), 10, "1.csv", random_share=1)
    fill("1.csv", ["question"])
    bench.next_documents(task(["question", "advice"], 'gold_files = ["1.csv"]'), 10, "2.csv", random_share=1)
    fill("2.csv", ["question", "advice"])
    keyword = '[labellers]\nshould = { keywords = ["should"], code = "advice" }'
    return task(["question", "advice"], f'gold_files = ["1.csv", "2.csv"]\n{keyword}')


def test_a_code_that_was_added_later_is_not_absent_from_the_earlier_sheet(late_code):
    corpus = bench.load_corpus(late_code)
    gold = corpus.task.schema.heads[0].targets(corpus.documents)
    assert gold.asked.sum(0).tolist() == [80, 40, 40]
    assert gold.values[gold.asked[:, 1], 1].mean() == 0.25
    assert bench.check_data(late_code)["labellers"]["should"]["precision"] == 1
    (pair,) = bench.agree(late_code)["pairs"]
    assert (pair["output"], pair["units"], pair["kappa"]) == ("advice", 40, 1)


def test_a_late_code_is_scored_only_where_it_was_asked_about(late_code):
    report = bench.run("tfidf", late_code, seeds="0-4", results="results")
    assert report["summary"][0]["metrics"]["f1/advice"]["score"] == 1
    assert np.sum([run["confusion"]["advice"] for run in report["runs"]], 0).tolist() == [[30, 0], [0, 10]]


@pytest.mark.parametrize("method", ["baseline", "linear", "tfidf", "relabel+alone"])
def test_no_learner_takes_an_unasked_code_for_absent(late_code, method, encoder):
    """Half of the advice is in the first sheet: taken for absent, it would get a probability near one half."""
    model, split = fitted(method, late_code, encoder=encoder, settings={"calibration": "none"})
    assert np.mean([one.codes[0, 1] for one in model.predict(split.test)]) > 0.75


def test_votes_say_nothing_of_a_late_code_either(late_code):
    documents = bench.load_corpus(late_code).documents
    (earlier,) = Schema(codes=("question",)).heads
    write_csv("llm.csv", vote_rows(earlier, documents, {}, [(frozenset(), "")] * 120))
    keys = 'gold_files = ["2.csv"]\n[labellers]\nllm = { file = "llm.csv" }'
    corpus = bench.load_corpus(task(["question", "advice"], keys))
    poll = bench.Poll.of(corpus.task.schema.heads[0], corpus.documents)
    assert poll.counts.sum(0).tolist() == [120, 0, 0, 0]
    assert poll.unasked.mean(0).tolist() == [0, 1, 1]


def test_a_code_that_no_sheet_asked_about_and_a_sheet_that_does_not_tell_are_refused(late_code):
    with pytest.raises(InputError, match="no sheet has asked about the code 'advice'"):
        bench.load_corpus(task(["question", "advice"], 'gold_files = ["1.csv"]'))
    rows = read_csv("1.csv")
    write_csv("1.csv", [[*list(row)[:4], *list(row)[6:]] for row in [rows[0], *map(dict.values, rows)]])
    with pytest.raises(InputError, match=r"1\.csv never has the code 'advice'.*column `asked`"):
        bench.load_corpus(task(["question", "advice"], 'gold_files = ["1.csv", "2.csv"]'))


def test_answers_to_different_questions_merge_unless_they_contradict_each_other():
    draw, every = random.Random(0), set("abcd")
    for _ in range(200):
        truth, left, right = (set(draw.sample(sorted(every), draw.randint(0, 4))) for _ in range(3))
        first, second = (codes_of(truth & asked, every - asked) for asked in (left, right))
        assert merged(first, second) == codes_of(truth & (left | right), every - left - right)
        assert (merged(first, codes_of(right - truth, every - right)) is None) == bool(left & right)
        assert pickle.loads(pickle.dumps(first)) == first
        assert (first != frozenset(first)) == (left != every)


def test_a_soft_target_leaves_out_an_output_that_is_nan():
    document = Document(
        "d", (Segment("", target=(0.5, np.nan, np.nan)), Segment("", codes=frozenset("a")), Segment(""))
    )
    targets = Schema(codes=("a", "b")).heads[0].targets([document])
    assert [(rows.tolist(), columns) for rows, columns in targets.blocks()] == [
        ([True, True, False], [0]),
        ([False, True, False], [1, 2]),
    ]


def coded_segments(cells, keys="", columns=("codes",)):
    """`cells` has a string for each conversation, with | between its turns."""
    rows = [
        [f"c{i}", f"turn {n} of {i}", *cell.split("/")]
        for i, c in enumerate(cells)
        for n, cell in enumerate(c.split("|"))
    ]
    write_csv("t.csv", [["document", "text", *columns], *rows])
    documents = bench.load_corpus(task(["a", "b"], keys)).documents
    return [segment.codes for document in documents for segment in document.segments if segment.codes is not None]


@pytest.mark.parametrize(
    ("cells", "as_none", "as_uncoded"),
    [
        (["|a||b"] * 5 + ["|||"] * 5, 20, 10),
        (["", "a"] * 5, 10, 5),
        (['["a"]|[]'] * 5 + ["[]|[]"] * 5, 20, 5),
        (["a|none"] * 5 + ["None|None"] * 5, 20, 10),
        (["a|none"] * 5 + ["|a"] * 5, 20, 15),
        (["|a|b|a"] * 5 + ["none||a|b"], 24, 18),
    ],
    ids=["blank turns", "blank posts", "empty lists", "None beside none", "two coders' habits", "a stray none"],
)
def test_cells_that_may_mean_no_code_or_not_coded_need_a_key(cells, as_none, as_uncoded):
    with pytest.raises(InputError, match=r"may mean that there is no code or that the turn was not coded.*empty_codes"):
        coded_segments(cells)
    assert len(coded_segments(cells, 'empty_codes = "none"')) == as_none
    assert len(coded_segments(cells, 'empty_codes = "uncoded"')) == as_uncoded


@pytest.mark.parametrize(
    ("cells", "coded"),
    [(["a|b"] * 5 + ["|"] * 5, 10), (["a||none"] * 5, 10), (["a|None"] * 5, 10), (["a|[]|"] * 5, 10)],
)
def test_a_table_that_tells_the_two_apart_needs_none(cells, coded):
    assert len(coded_segments(cells)) == coded


def test_the_key_settles_blanks_between_codes_even_beside_none():
    assert len(coded_segments(["none||a"] * 5 + ["||"], 'empty_codes = "none"')) == 15


def test_a_codes_column_with_ticks_and_blanks_needs_the_key_too():
    cells, keys = ["x/0|/|0/x"] * 5, "code_columns = true"
    with pytest.raises(InputError, match="Write 0 for no code"):
        coded_segments(cells, keys, "ab")
    assert coded_segments(cells, f'{keys}\nempty_codes = "none"', "ab") == [{"a"}, set(), {"b"}] * 5


def test_pythons_none_in_a_second_experts_column_is_no_answer():
    cells, keys = ["a/a|none/none"] * 5 + ["a/None|none/None"] * 5, '[columns]\ncodes = ["x", "y"]'
    with pytest.raises(InputError, match="the codes are None"):
        coded_segments(cells, keys, "xy")
    coded_segments(cells, f'empty_codes = "uncoded"\n{keys}', "xy")
    pairs = {(p["first"], p["second"], p["output"]): p for p in bench.agree("task.toml")["pairs"]}
    assert (pairs["x", "y", "a"]["units"], pairs["x", "y", "a"]["kappa"]) == (10, 1)


def test_a_sheet_with_blanks_for_no_code_is_refused_and_does_not_keep_only_its_fullest_conversations():
    write_csv("t.csv", [["document", "text"], *([f"c{i}", f"turn {n} of {i}"] for i in range(5) for n in range(2))])
    rows = ([f"c{i}", n, "a" * (n or not i), i] for i in range(5) for n in range(2))
    write_csv("s.csv", [["document", "segment", "codes", "fold"], *rows])
    with pytest.raises(InputError, match=r"s\.csv, row 4: the codes are an empty cell"):
        bench.load_corpus(task(["a"], 'gold_files = ["s.csv"]'))
    assert bench.check_data(task(["a"], 'gold_files = ["s.csv"]\nempty_codes = "none"'))["segments_with_no_code"] == 4


@pytest.mark.parametrize(
    ("votes", "values", "count"),
    [("a|none|None", '"None" = ""', 10), ("a|none|None", '"None" = "none"', 15), ("|a|", '"" = "none"', 15)],
)
def test_votes_that_may_be_no_code_or_no_vote_need_values(votes, values, count):
    cells = ["|".join(f"none/{vote}" for vote in votes.split("|"))] * 5
    with pytest.raises(InputError, match=r"the votes of the labeller 'llm' are .*values = "):
        coded_segments(cells, '[labellers]\nllm = { column = "llm" }', ("codes", "llm"))
    coded_segments(cells, f'[labellers]\nllm = {{ column = "llm", values = {{ {values} }} }}', ("codes", "llm"))
    assert bench.check_data("task.toml")["labellers"]["llm"]["votes"] == count


def test_pythons_none_beside_the_label_none_is_refused():
    write_csv("t.csv", [["text", "label"], ["one", "none"], ["two", "high"], ["three", "None"]])
    with pytest.raises(InputError, match="row 4: the label is None here"):
        bench.read_documents("t.csv", Schema(labels=("none", "high")))
