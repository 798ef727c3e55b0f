"""Tables as annotation tools, transcribers and data frames give them."""

import json
from datetime import time, timedelta
from pathlib import Path

import pytest

import bench
from bench import InputError, Schema
from bench.data.tables.dialects import Dialect
from support import write, write_csv

LABELS = 'labels = ["low", "high"]\n'
CODES = 'codes = ["a", "b"]\n'


def corpus(rows, declared, file="t.csv"):
    """Each of the rows, given as objects, ten times over."""
    rows = [{"document": f"d{i}", "text": "words", **row} for i, row in enumerate(rows * 10)]
    if file.endswith(".csv"):
        write_csv(file, [list(rows[0]), *(row.values() for row in rows)])
    else:
        write(file, json.dumps(rows))
    return bench.load_corpus(write("task.toml", f'name = "own"\nfile = "{file}"\n{declared}'))


def test_several_columns_make_one_text():
    rows = [{"aspect": "food", "review": "cold", "label": "low"}, {"aspect": "", "review": "fine", "label": "high"}]
    first, second, *_ = corpus(rows, LABELS + '[columns]\ntext = ["Aspect", "review"]').documents
    assert (first.segments[0].text.split(), second.segments[0].text) == (["food", "cold"], "fine")
    with pytest.raises(InputError, match="no column 'aspects'"):
        corpus(rows, LABELS + '[columns]\ntext = ["aspects", "review"]')


def test_the_experts_strict_majority_is_the_label_and_each_answer_stays_apart(capsys):
    answers = [("low", "high", "low"), ("low", "high", ""), ("", "high", ""), ("", "", "")]
    found = corpus(
        [dict(zip("xyz", own, strict=True)) for own in answers], LABELS + '[columns]\nlabel = ["x", "y", "z"]'
    )
    assert [document.label for document in found.documents[:4]] == ["low", None, "high", None]
    assert "no strict majority on 10 documents (first: t.csv, row 3)" in capsys.readouterr().err
    assert [document.label for document in found.experts["y"][:4]] == ["high", "high", "high", None]
    assert found.fingerprint == corpus([{"label": label} for label in ("low", "", "high", "")], LABELS).fingerprint


def test_each_code_has_its_own_majority(capsys):
    answers = [("a;b", "a", "b"), ("a", "none", ""), ("a", "none", "none")]
    found = corpus(
        [dict(zip("xyz", own, strict=True)) for own in answers], CODES + '[columns]\ncodes = ["x", "y", "z"]'
    )
    assert [document.segments[0].codes for document in found.documents[:3]] == [{"a", "b"}, None, set()]
    assert [document.segments[0].codes for document in found.experts["z"][:3]] == [{"b"}, None, set()]
    assert "no strict majority on 10 segments" in capsys.readouterr().err


def test_yes_or_no_values_are_gold():
    found = corpus([{"label": cell} for cell in ("TRUE", "0.0", "Y")], 'labels = ["no", "yes"]')
    assert [document.label for document in found.documents[:3]] == ["yes", "no", "yes"]
    found = corpus([{"a": "Checked", "b": "Unchecked"}, {"a": "N", "b": "x"}], CODES + "code_columns = true")
    assert [document.segments[0].codes for document in found.documents[:2]] == [{"a"}, {"b"}]


def test_empty_lists_are_refused_unless_the_file_has_gaps_too(capsys):
    with pytest.raises(InputError, match=r"row 2: the codes are an empty list \(10 rows in all\)"):
        corpus([{"codes": ["a"]}, {"codes": []}], CODES, "t.json")
    corpus([{"codes": ["a"]}, {"codes": []}, {"codes": None}], CODES, "t.json")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("cells", [{"codes": "n/a"}, {"codes": "-"}, {"a": "NA", "b": "NA"}])
def test_not_applicable_is_empty_for_the_role_that_is_not_coded(capsys, cells):
    coded = {"codes": "a"} if "codes" in cells else {"a": 1, "b": 0}
    declared = f'{CODES}coded_role = "client"\ncode_columns = {json.dumps("a" in cells)}'
    found = corpus([{"role": "client", **coded}, {"role": "helper", **cells}], declared)
    assert ([d.segments[0].codes for d in found.documents[:2]], capsys.readouterr().err) == ([{"a"}, None], "")


def test_nested_fields_and_lists_of_equal_answers():
    rows = [
        {"data": {"body": "hello"}, "notes": [{"a.b": own}] if own else []} for own in (["low"], ["high"] * 2, None)
    ]
    with pytest.raises(InputError, match=r"no column 'body'.* named with dots"):
        corpus(rows, LABELS + '[columns]\ntext = "body"', "t.json")
    declared = LABELS + '[columns]\ntext = "data.body"\nlabel = "notes.0.a.b"'
    found = corpus(rows, declared, "t.json").documents
    assert [(d.segments[0].text, d.label) for d in found[:3]] == [("hello", "low"), ("hello", "high"), ("hello", None)]
    as_json = [{name: json.dumps(value) for name, value in row.items()} for row in rows]
    assert corpus(as_json, declared).documents == found
    with pytest.raises(InputError, match="holds a list"):
        corpus([{"label": ["low", "high"]}], LABELS, "t.json")


@pytest.mark.parametrize(
    ("times", "in_file"),
    [
        (["0:05", "11:40", "24:10", "59:58.5", "1:00:04", "75:00"], [4, 2, 0, 5, 3, 1]),
        (["[00:05]", "[13:00]", "[1:02:00]"], [2, 1, 0]),
        (["0:05", "11:40", "1:00:04"], [0, 1, 2]),
        (["9:30", "9:30:15", "9:31"], [2, 0, 1]),
        (["9:30:15", "10:00"], [1, 0]),
        (["0:05", "12:30", "23:50", "1:00:04", "1:02:30"], [3, 0, 4, 2, 1]),
        (["0:05", "23:50", "24:10:00", "41:15:00", "1:00:04"], [3, 0, 4, 2, 1]),
        (["0:04:59", "0:05:00", "0:05:10", "1:00:00"], [1, 3, 0, 2]),
        (["23:50", "23:59", "0:01"], [0, 1, 2]),
    ],
)
def test_times_of_a_recording_order_its_turns(capsys, times, in_file):
    write_csv("t.csv", [["document", "order", "text", "codes"], *(["d", times[i], i, "a"] for i in in_file)])
    (document,) = bench.read_documents([Path("t.csv")], Schema(codes=("a",)))
    assert [int(segment.text) for segment in document.segments] == sorted(in_file)
    assert capsys.readouterr().err == ""


def turns(file, **options):
    (document,) = bench.read_documents([Path(file)], Schema(codes=("a",)), needs_gold=False, **options)
    return [int(segment.text) for segment in document.segments]


@pytest.mark.parametrize("times", [["23:59", "0:01", "23:50"], ["1:30", "1:00:04", "0:50"]])
def test_times_that_can_be_put_in_two_orders_are_refused(times):
    write_csv("t.csv", [["document", "order", "text"], *(["d", time, i] for i, time in enumerate(times))])
    with pytest.raises(InputError, match=r"row 2: .* two orders"):
        turns("t.csv")


@pytest.mark.parametrize(
    "ends",
    [
        [(timedelta(hours=24, minutes=10), "[h]:mm:ss"), (timedelta(hours=41, minutes=15), "[h]:mm:ss")],
        [(timedelta(hours=24, minutes=10), "h:mm"), (time(1, 2, 30), "h:mm:ss")],
        [(time(1, 0, 4), "h:mm:ss"), (time(1, 2, 30), "h:mm:ss")],
    ],
)
@pytest.mark.parametrize("in_file", [[0, 1, 2, 3, 4], [3, 0, 4, 2, 1]])
def test_minutes_and_seconds_that_excel_took_for_hours_and_minutes_keep_their_order(ends, in_file):
    import openpyxl

    times, book = [*((time(*typed), "h:mm") for typed in ((0, 5), (12, 30), (23, 50))), *ends], openpyxl.Workbook()
    book.active.append(["document", "order", "text"])
    for i in in_file:
        book.active.append(["d", times[i][0], i + 1])
        book.active.cell(book.active.max_row, 2).number_format = times[i][1]
    book.save("t.xlsx")
    assert turns("t.xlsx") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("column", "form"),
    [("Begin Time - hh:mm:ss.ms", "00:00:{:02}.250"), ("Begin Time - msec", "{}000"), ("start_time", "{}.5")],
)
def test_turns_that_are_listed_by_speaker_are_read_in_order_of_their_begin_times(column, form):
    body = [["s0.eaf", "ba"[i % 2], form.format(9 * i), i, "a"] for i in (1, 3, 5, 2, 4)]
    write_csv("t.txt", [["document", "role", column, "text", "codes"], *body], delimiter="\t")
    assert turns("t.txt") == [1, 2, 3, 4, 5]
    assert turns("t.txt", dialect=Dialect(columns={"order": []})) == [1, 3, 5, 2, 4]
    bench.new("task", "own", from_file="t.txt", columns={"text": "text"})
    assert f'order = "{column.lower()}"' in Path("task.toml").read_text(encoding="utf-8")


def test_a_tsv_with_no_quoting_keeps_its_quotes():
    texts = ['"Wait," she said.', '"Yes"', '"And then']
    write("t.tsv", "start\ttext\n" + "".join(f"0\t{text}\n" for text in texts))
    assert [row["text"] for row in bench.read_table(Path("t.tsv"), ["text"])] == texts


def test_a_data_frame_and_a_dataset_are_read_like_their_file_and_stay_in_memory():
    import datasets
    import numpy as np
    import pandas as pd

    columns = {"document": ["007", "8"], "text": ["NA", "b"], "label": [1, None], "codes": [["a", "b"], None]}
    write("t.csv", "document,text,label,codes\n007,NA,1,a;b\n8,b,,\n")
    schema = Schema(("0", "1"), ("a", "b"))
    expected = bench.read_documents([Path("t.csv")], schema)
    frame, dataset = pd.DataFrame(columns), datasets.Dataset.from_dict(columns)
    classes = datasets.Dataset.from_dict({**columns, "label": [0, -1]}).cast_column(
        "label", datasets.ClassLabel(names=["1", "0"])
    )
    arrays = frame.convert_dtypes().assign(codes=[np.array(["a", "b"]), None])
    for table in (frame, frame.set_index("document"), arrays, dataset, dataset.with_format("numpy"), classes):
        assert bench.read_documents(table, schema) == bench.read_documents([table], schema) == expected
    assert [document.id for document in bench.read_pool(dataset.select([1]))] == ["8"]
    assert bench.load_corpus("cssrs", sample=True, pools={"unlabelled": frame}).pool("unlabelled")[0].id == "007"
    with pytest.raises(InputError, match="the DataFrame: no column 'body'"):
        list(bench.read_table(frame, ["body"]))
    assert (dataset.cache_files, classes.cache_files) == ([], [])


def test_a_nested_class_label_is_read_as_its_name_and_bytes_matter_only_if_read():
    import datasets
    import pandas as pd

    features = datasets.Features({"gold": {"level": datasets.ClassLabel(names=["1", "0"])}})
    dataset = datasets.Dataset.from_dict({"gold": [{"level": 0}]}, features=features)
    assert [row["gold.level"] for row in bench.read_table(dataset, ["gold.level"])] == ["1"]
    frame = pd.DataFrame({"text": [b"a post"], "audio": [b"\xff"]})
    (row,) = bench.read_table(frame, ["text"], ["audio"])
    assert row["text"] == "a post"
    with pytest.raises(InputError, match="row 1: 'audio' holds bytes"):
        row["audio"]
