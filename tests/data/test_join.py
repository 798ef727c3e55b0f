"""Answers stay on the text that they were given on: in votes, sheets, corrections and scored files alike."""

import random
import shutil
from pathlib import Path

import openpyxl
import pytest

import bench
from bench import InputError
from bench.data.tables.vote_files import vote_rows
from support import ROOT, read_csv, write, write_csv

TEXTS = ["How was the week?", "I will walk daily.", "We spoke of rent.", "Rain fell all night."]
CODES = ["question", "plan", "none", "none"]
TASK = 'name = "own"\nfile = "t.csv"\ncodes = ["question", "plan"]\n'


def turns():
    return [[f"{i:03}", f"{text} ({i})", codes] for i in range(6) for text, codes in zip(TEXTS, CODES, strict=True)]


def table(rows):
    write_csv("t.csv", [["document", "text", "codes"], *rows])


def answers_file(with_text=True):
    rows = [[name, i % 4, text * with_text, codes] for i, (name, text, codes) in enumerate(turns())]
    write_csv("a.csv", [["document", "segment", "text", "codes"], *rows])


def labelled_by_us(codebook=None):
    corpus = bench.load_corpus(write("plain.toml", TASK))
    (head,) = corpus.task.schema.heads
    votes = [(segment.codes, "") for segment in head.units(corpus.documents)]
    write_csv("a.csv", vote_rows(head, corpus.documents, codebook or {}, votes))


def load(keys):
    return bench.load_corpus(write("task.toml", TASK + keys))


READERS = {
    "votes": lambda: load('[labellers]\nllm = { file = "a.csv" }'),
    "sheet": lambda: load('gold_files = ["a.csv"]'),
    "corrections": lambda: load('corrections_file = "a.csv"'),
    "scored": lambda: bench.score(write("task.toml", TASK), "a.csv"),
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@every_reader
def test_an_inserted_row_is_refused(read):
    answers_file()
    table([turns()[0], ["000", "Sorry, I missed that.", "none"], *turns()[1:]])
    with pytest.raises(InputError, match=r"a\.csv, row 3: the main table has this text in another place"):
        read()


@every_reader
def test_a_corrected_text_keeps_its_answer_and_a_replaced_one_does_not(read):
    answers_file()
    rows = turns()
    rows[1][1] = "I will WALK dayly (0)"
    table(rows)
    read()
    rows[1][1] = "Nobody came to the shop."
    table(rows)
    with pytest.raises(InputError, match="row 3: the main table has another text in this place"):
        read()


@every_reader
def test_7_is_007_only_where_the_text_shows_it(read):
    table(turns())
    for with_text in (True, False):
        answers_file(with_text)
        write("a.csv", Path("a.csv").read_text().replace("\n00", "\n"))
        if with_text:
            read()
    with pytest.raises(InputError, match="differs from a document's only in spelling"):
        read()


@pytest.mark.parametrize("seed", range(10))
def test_no_change_of_rows_moves_a_hashed_vote_to_another_text(seed):
    draw, rows = random.Random(seed), turns()
    table(rows)
    labelled_by_us()
    first, second = draw.sample(range(len(rows)), 2)
    if seed % 2:
        rows[first][1:], rows[second][1:] = rows[second][1:], rows[first][1:]
    else:
        del rows[first]
    table(rows)
    with pytest.raises(InputError, match=r"given on another text|segments are 0 to 2"):
        READERS["votes"]()


def test_a_column_named_text_may_hold_the_models_reply():
    table(turns())
    write_csv("a.csv", [["document", "segment", "text", "codes"], ["000", 0, "My answer follows.", "question"]])
    assert READERS["votes"]().documents[0].segments[0].votes == {"llm": {"question"}}


def test_votes_with_no_known_id_and_files_of_a_later_format_are_refused():
    table(turns())
    write_csv("a.csv", [["document", "segment", "codes"], ["chat-0", 0, "plan"]])
    with pytest.raises(InputError, match="no row has the id"):
        READERS["votes"]()
    write_csv("a.csv", [["document", "segment", "codes", "bench_format"], ["000", 0, "plan", 3]])
    with pytest.raises(InputError, match="later release"):
        READERS["votes"]()


def test_votes_by_an_earlier_codebook_draw_a_warning(capsys):
    table(turns())
    labelled_by_us({"plan": "Says what will be done."})
    for meaning, is_stale in (("Says what will be done.", False), ("Names a method.", True)):
        load(f'[labellers]\nllm = {{ file = "a.csv" }}\n[codebook]\nplan = "{meaning}"')
        assert ("24 votes from before the codebook was edited" in capsys.readouterr().err) == is_stale


def test_the_runs_that_read_such_votes_keep_the_warning():
    table(turns())
    labelled_by_us({"plan": "Says what will be done."})
    keys = 'confirmed = ["accurate_votes"]\nlabellers.llm.file = "a.csv"\ncodebook.plan = "Names a method."'
    own = write("task.toml", TASK + keys)
    runs = bench.run("vote+alone,majority", own, seeds=0)["runs"]
    assert ["codebook was edited" in str(run["warnings"]) for run in runs] == [True, False]
    assert "24 votes from before the codebook" in bench.compare("vote+alone", "majority", own)["warnings"][-1]


def test_corrections_typed_over_the_gold_so_far_are_refused_with_their_rows():
    write_csv("t.csv", [["document", "text", "label"], *([f"d{i}", f"post {i}", "ab"[i % 2]] for i in range(10))])
    task = write("task.toml", 'name = "own"\nfile = "t.csv"\nlabels = ["a", "b"]\ncorrections_file = "a.csv"')
    rows = [["document", "text", "gold so far", "label"], *([f"d{i}", f"post {i}", "b", ""] for i in range(4))]
    write_csv("a.csv", rows)
    with pytest.raises(InputError, match=r"not the task's gold in 2 rows \(2, 4\)"):
        bench.load_corpus(task)
    rows[1][3] = rows[3][3] = "b"
    write_csv("a.csv", rows)
    assert [document.label for document in bench.load_corpus(task).documents[:5]] == [*"bbbba"]


@pytest.fixture
def released():
    shutil.copytree(ROOT / "tests/records/released/3/sheets", ".", dirs_exist_ok=True)


def test_sheets_and_votes_of_format_1_open_as_their_release_read_them(released):
    corpus = bench.load_corpus("task.toml")
    assert (corpus.fingerprint, corpus.code_votes) == ("113d8c0ede224686", "6064b9d6ad948b03")
    assert corpus.folds == [4, 1, 2, 3, 1, 0, 4, 3, 0, 0, 1, 2]


def test_votes_of_format_1_are_refused_once_a_document_has_gained_a_row(released):
    rows = [list(row.values()) for row in read_csv("chats.csv")]
    added = [["000", "helper", "Go on."], ["000", "client", "Sorry, I missed that."]]
    write_csv("t.csv", [["document", "role", "text"], *added, *rows])
    task = write("t.toml", TASK + 'coded_role = "client"\ngold_files = []\n[labellers]\nllm = { file = "llm.csv" }')
    with pytest.raises(InputError, match="has gained segments since these votes were written"):
        bench.check_data(task)


def test_a_workbook_of_format_1_says_nothing_of_a_code_that_was_added_later(released):
    assert [row[0].value for row in openpyxl.load_workbook("first.xlsx")["Codebook"].rows][1:3] == ["question", "plan"]
    write("task.toml", Path("task.toml").read_text().replace('"plan"]', '"plan", "advice"]'))
    assert bench.check_data("task.toml")["segments_not_asked_about_advice"] == 15


def test_votes_with_no_text_are_refused_where_begin_times_have_moved_the_rows():
    write_csv("t.csv", [["document", "text", "codes", "begin"], *([*row, 99 - i] for i, row in enumerate(turns()))])
    write_csv("a.csv", [["document", "segment", "codes"], ["000", 0, "question"]])
    keys = '[labellers]\nllm = { file = "a.csv" }\n'
    with pytest.raises(InputError, match="may count segments by their begin times"):
        load(keys)
    first = load(keys + '[columns]\norder = ""').documents[0].segments[0]
    assert (first.codes, first.votes) == ({"question"}, {"llm": {"question"}})


def test_a_runs_predictions_are_not_scored_on_a_table_that_was_sorted_since():
    table(rows := turns())
    bench.run("majority", write("task.toml", TASK), predictions="out", results="results")
    files = sorted(Path("out").rglob("*.csv"))
    assert bench.score("task.toml", files)["coverage"] == 1
    table(sorted(rows))
    with pytest.raises(InputError, match="given on another text"):
        bench.score("task.toml", files)
