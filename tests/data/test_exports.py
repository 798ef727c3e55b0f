"""Faults of ordinary exports: each gives the right result, or a message that names its cause."""

import json
import unicodedata
from pathlib import Path

import pytest

import bench
from bench import InputError, Settings
from bench.data.text import split_sentences
from support import write, write_csv

LABELS = 'labels = ["low", "high"]'


def rows(size=30, **columns):
    """Each keyword maps a row's number to its cell."""
    plain = {"document": "d{}".format, "text": "text {}".format, "label": lambda i: ("low", "high")[i % 2]}
    columns = {**plain, **columns}
    names = [name for name in columns if columns[name]]
    return [names, *([columns[name](i) for name in names] for i in range(size))]


def task(table=None, declared=LABELS, file="t.csv"):
    if table:
        write_csv(file, table)
    return write("task.toml", f'name = "own"\nfile = "{file}"\n{declared}')


def test_merged_cells_are_one_group():
    import openpyxl

    book = openpyxl.Workbook()
    for row in rows(group=lambda i: f"p{i}" if i % 3 == 0 else None):
        book.active.append(row)
    for first in range(2, 32, 3):
        book.active.merge_cells(f"D{first}:D{first + 2}")
    book.save("t.xlsx")
    assert bench.check_data(task(file="t.xlsx"))["groups"] == 10


def test_a_document_with_no_group_does_not_join_the_group_of_its_name():
    assert bench.check_data(task(rows(document=str, group=lambda i: 20 + i // 2 if i < 10 else "")))["groups"] == 25


def test_a_plain_table_decomposed_labels_and_json_in_every_shape_are_read():
    assert bench.check_data(task(rows(document=None)))["documents"] == 30
    decomposed = rows(label=lambda i: unicodedata.normalize("NFD", ("léger", "élevé")[i % 2]))
    assert bench.check_data(task(decomposed, 'labels = ["léger", "élevé"]'))["labels"] == {"léger": 15, "élevé": 15}
    items = [{"document": i, "text": "a", "label": [[], ["low"], ["high"]][i % 3]} for i in range(30)]
    for text in (json.dumps(items, indent=1), "\n".join(map(json.dumps, items))):
        write("t.json", text)
        assert bench.check_data(task(file="t.json"))["labels"] == {"low": 10, "high": 10}


def coded(cell, names='["plan", "ideation"]'):
    return rows(label=None, codes=lambda _: cell), f"codes = {names}"


@pytest.mark.parametrize(
    ("table", "declared", "message"),
    [
        *(
            (rows(group=lambda i, f=form: f.format(i // 2) if i % 2 else i // 2), LABELS, "only in spelling")
            for form in ("{}.0", "0{}")
        ),
        (rows(group=lambda i: f"{'pP'[i % 2]}{i // 2}"), LABELS, "only in spelling"),
        (rows(document=lambda i: f"{i // 2}{'.0' * (i % 2)}"), LABELS, "only in spelling"),
        (rows(document=lambda i: f"1.2940{i % 2}E+18"), LABELS, "a spreadsheet has rounded"),
        (rows(group=lambda i: f"1,2940{i % 7}E+18"), LABELS, "a spreadsheet has rounded"),
        *((rows(label=lambda _, c=cell: c), LABELS, "as unlabelled, leave its cell empty") for cell in ("-1", "NA")),
        (*coded("1;0;0", "[0, 1, 2]"), "multi-hot"),
        (*coded("[1, 0]"), "multi-hot"),
        (*coded('{"choices": ["plan", "ideation"]}'), "JSON or Python list"),
        (*coded("plan#ideation"), "not by '#'"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(table, declared, message):
    with pytest.raises(InputError, match=message):
        bench.check_data(task(table, declared))


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        (rows(group=lambda i: "NA" if i > 9 else i), "whose 'group' is 'NA'"),
        (
            rows(document=lambda i: i // 2, text=lambda _: "hi", label=lambda _: "low", order=lambda _: 1),
            "row 3 repeats row 2",
        ),
        (rows(text=lambda i: f"a text that is long enough not to repeat by mere chance {i // 2}"), "12 repeated texts"),
        (rows(group=lambda i: -99 if i > 9 else i), "whose 'group' is '-99'"),
        (rows(document=lambda i: i // 2, text=lambda i: f"hi {i // 2}", label=lambda _: "low"), "row 3 repeats row 2"),
        *(
            (rows(document=lambda i: i // 2, label=lambda _: "low", order=lambda i, t=times: t[i % 2]), "midnight")
            for times in (("23:59", "00:01"), ("00:01", "23:59"))
        ),
        (rows(label=lambda _: "low"), "no gold training document with the label high"),
    ],
)
def test_run_warns_of_what_threatens_its_scores(table, warning, capsys):
    bench.run("majority", task(table), seeds=0)
    assert warning in capsys.readouterr().err


def test_a_stray_quote_draws_a_warning_and_prose_over_several_lines_does_not(capsys):
    bench.check_data(task(rows(text=lambda _: "one, two, three\nfour, five, six")))
    bench.check_data(task(rows(text=lambda _: "so,then,we,left,and,ran\n\nbut,why,not,stay,here,now")))
    assert "Warning" not in capsys.readouterr().err
    for comma in (",", ", "):
        write("t.csv", "\n".join(map(comma.join, rows())).replace("text 3,", '"oh,').replace("text 6,", '6 ft 2",'))
        bench.check_data(task())
        assert "row 5: a quoted cell seems to hold the rows after it, as far as line 8" in capsys.readouterr().err


def test_a_draft_never_takes_names_for_labels():
    body = [
        [("Ann", "Bo")[i % 2], f"a note of some length {i}", ("low", "mid", "high", "NA")[i % 4]] for i in range(20)
    ]
    write("t.csv", "\n".join(map(",".join, [["name", "note", "band"], *body])))
    draft = Path(bench.new("task", "own", from_file="t.csv")["file"]).read_text()
    assert 'label = "band"' in draft
    assert 'add "NA"' in draft
    assert "Ann" not in draft


def test_a_surveys_further_headers_are_named_and_then_skipped():
    header, *body = rows()
    table = [header, ["Response ID", "How are you?", "Risk"], ['{"ImportId":"_recordId"}'] * 3, *body]
    with pytest.raises(InputError, match="`first_row = 4`"):
        bench.check_data(task(table))
    bench.run("majority", task(table, f"{LABELS}\nfirst_row = 4"), seeds=0, save="models")
    with pytest.raises(InputError, match="--first-row 4"):
        bench.predict("models/majority", "t.csv")
    assert len(bench.predict("models/majority", "t.csv", first_row=4)["predictions"]) == 30


def test_the_first_line_that_does_not_decode_is_named():
    Path("t.csv").write_bytes(b"document,text,label\n1,\x93a\x94,low\n2,\xe2\x80\x9d,high\n")
    with pytest.raises(InputError, match=r"not cp1252 \(line 3 .* several encodings"):
        bench.check_data(task(declared=f'{LABELS}\nencoding = "cp1252"'))


def test_score_reads_its_own_files_and_counts_an_abstention_as_a_miss():
    own = task(rows(label=lambda i: ("-ve", "+ve")[i % 2]), 'labels = ["-ve", "+ve"]')
    bench.run("majority", own, predictions="out")
    assert bench.score(own, sorted(Path("out").rglob("*.csv")))["coverage"] == 1
    write_csv("llm.csv", rows(label=lambda i: ("", "-1", "")[i] if i < 3 else ("-ve", "+ve")[i % 2]))
    found = bench.score(own, "llm.csv")
    assert (found["coverage"], found["metrics"]["micro_recall"], found["metrics"]["micro_precision"]) == (0.9, 0.9, 1)


def test_one_test_group_gives_no_interval_and_no_verdict():
    parts = ("train", "validation", "test")
    result = bench.run("tfidf,majority", task(rows(split=lambda i: parts[i // 10], group=lambda i: i // 10)))
    found = bench.compare("tfidf", "majority", "task.toml")
    assert (found["low"], found["p_value"], result["summary"][0]["low"]) == (None, None, None)
    assert all("in one group" in text for text in (found["verdict"], str(result)))


@pytest.mark.parametrize("texts", [("今天我很开心散步", "今天我很难过散步"), ("मैं खुश हूँ", "मैं दुखी हूँ")])
def test_one_word_of_another_script_can_decide_the_label(texts):
    own = task(rows(text=lambda i: texts[i % 2] + chr(0x4E00 + i) * (texts[0][0] == "今")))
    assert bench.run("tfidf", own, seeds=0, settings={"cleaning": "code"})["summary"][0]["score"] == 1
    assert split_sentences(f"{texts[1]}$", Settings(cleaning="code")) == [texts[1]]


def test_new_task_drafts_a_file_that_reads_the_table_and_marks_its_guesses(cli):
    levels = ("high", "low", "medium")
    table = rows(document=None, text=None, label=None, Author=lambda i: i // 2, Body="some words {}".format,
                 Risk=lambda i: levels[i % 3], gpt=lambda i: levels[i % 2])  # fmt: skip
    write_csv("mine.csv", table)
    assert cli("new", "task", "ward", "--from=mine.csv", "--out=here").status == 0
    assert '["low", "medium", "high"]  # CONFIRM' in Path("here/task.toml").read_text()
    found = bench.check_data("here/task.toml")
    assert (found["documents"], found["groups"], list(found["labellers"])) == (30, 15, ["gpt"])
    assert cli("new", "task", "ward", "--from=mine.csv", "--out=here").status == 2
