import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

import bench
from bench import InputError
from support import TASK_FILE, chat_rows, own_task, write, write_csv

HEADER, *ROWS = chat_rows()


@pytest.fixture
def clean():
    return bench.load_corpus(own_task()).fingerprint


def fingerprint(file="chats.csv", extra=""):
    return bench.load_corpus(
        write("task.toml", TASK_FILE.format(extra).replace('"chats.csv"', json.dumps(file)))
    ).fingerprint


def test_the_clean_table_is_read_as_written():
    documents = bench.load_corpus(own_task()).documents
    assert [(d.id, d.label, d.segments[0].text) for d in documents[:2]] == [
        ("000", "higher", "None"),
        ("001", "lower", "NA"),
    ]
    assert [s.codes for s in documents[0].segments] == [{"ideation", "plan"}, None, {"ideation"}]
    assert (documents[1].segments[0].codes, documents[14].segments[0].codes) == (frozenset(), None)


SAVINGS = {
    "byte-order mark": ([HEADER, *ROWS], {"encoding": "utf-8-sig"}),
    "bare line feeds": ([HEADER, *ROWS], {"lineterminator": "\n"}),
    "semicolons": ([HEADER, *ROWS], {"delimiter": ";"}),
    "tabs": ([HEADER, *ROWS], {"delimiter": "\t"}),
    "other case": (
        [[name.title() for name in HEADER], *([d, r.upper(), t, c.upper(), k.title(), o] for d, r, t, c, k, o in ROWS)],
        {},
    ),
    "stray spaces": ([[f" {cell} " for cell in row] for row in (HEADER, *ROWS)], {}),
    "empty rows": ([[], HEADER, *ROWS[:4], [""] * 6, [], *ROWS[4:], []], {}),
    "extra and reordered columns": ([[*row[::-1], "note"] for row in (HEADER, *ROWS)], {}),
    "CRLF in a text": ([[cell.replace("\n", "\r\n") for cell in row] for row in (HEADER, *ROWS)], {}),
    "rows out of order": ([HEADER, *(row for i in range(0, 45, 3) for row in ROWS[i : i + 3][::-1])], {}),
    "joined exports": ([HEADER, *ROWS[:6], HEADER, *ROWS[6:]], {}),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_table_as_people_save_it_gives_the_clean_fingerprint(clean, saving):
    rows, dialect = SAVINGS[saving]
    write_csv("chats.csv", rows, **dialect)
    assert fingerprint() == clean


def test_all_five_formats_give_one_fingerprint(clean):
    objects = [dict(zip(HEADER, row, strict=True)) | {"order": int(row[-1])} for row in ROWS]
    write_csv("chats.tsv", [HEADER, *ROWS], delimiter="\t")
    write("chats.jsonl", "".join(json.dumps({k: v for k, v in o.items() if v != ""}) + "\n" for o in objects))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects), "chats.parquet")
    book = openpyxl.Workbook()
    for row in (HEADER, *(list(o.values()) for o in objects)):
        book.active.append(row)
    book.save("chats.xlsx")
    assert {fingerprint(f"chats.{suffix}") for suffix in ("tsv", "jsonl", "parquet", "xlsx")} == {clean}


def test_separate_exports_and_code_columns_give_the_same(clean):
    def ticks(codes):
        return [int(code in codes) if codes else "" for code in ("ideation", "plan")]

    write_csv("coded.csv", [["id", "role", "text", "ideation", "plan"], *([*r[:3], *ticks(r[3])] for r in ROWS[:36])])
    write_csv("uncoded.csv", [["id", "role", "text"], *(row[:3] for row in ROWS[36:])])
    write_csv("labels.csv", [["id", "label"], *([row[0], row[4]] for row in ROWS[::3])])
    extra = 'labels_file = "labels.csv"\ncode_columns = true\n[columns]\ndocument = "id"'
    assert fingerprint(["coded.csv", "uncoded.csv"], extra) == clean


@pytest.mark.parametrize(
    ("rows", "encoding", "line"),
    [([HEADER, *ROWS], "cp1252", 'encoding = "cp1252"'), ([["Export"], [], HEADER, *ROWS], "utf-8", "header_row = 3")],
)
def test_an_ambiguous_file_names_the_line_that_mends_it(clean, rows, encoding, line):
    write_csv("chats.csv", rows, encoding)
    with pytest.raises(InputError, match=line):
        fingerprint()
    assert fingerprint(extra=line) == clean


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("label", "lower", "row 3: this document has another label in .*row 2"),
        ("label", "hihger", "row 3: unknown label 'hihger'. Did you mean 'higher'"),
        ("codes", "plans", "row 3: unknown code 'plans'"),
        ("codes", "plan", "row 3: 'codes' has an answer, but only the role 'client'"),
        ("codes", "ideation|plan", "row 3: codes are separated by ';'"),
        ("order", "01/02/2024", "row 3: 'order' must be a number"),
        ("document", "", "row 3: 'document' is empty"),
        ("text", "x" * 1_000_001, "row 3: the text is longer than 1,000,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_cell_is_refused_with_its_row(column, value, message):
    rows = chat_rows()
    rows[2][HEADER.index(column)] = value
    with pytest.raises(InputError, match=message):
        bench.load_corpus(own_task(rows))


@pytest.mark.parametrize(
    ("split_of", "message"),
    [
        (lambda i: "test" if i == 1 else "train", "row 3: this document has another split"),
        (lambda i: "test" if i < 9 else "train", "the validation split is empty"),
        (lambda i: "" if i < 3 else "train", "row 2: this document has no split"),
    ],
)
def test_bad_splits_are_refused(split_of, message):
    with pytest.raises(InputError, match=message):
        bench.load_corpus(own_task([[*HEADER, "split"], *([*row, split_of(i)] for i, row in enumerate(ROWS))]))


@pytest.mark.parametrize(("end", "message"), [("015,client", "truncated"), ('015,client,"cut', "never closed")])
def test_a_truncated_file_is_refused(end, message):
    task = own_task()
    with Path("chats.csv").open("a") as file:
        file.write(end)
    with pytest.raises(InputError, match=f"row 47: .*{message}"):
        bench.load_corpus(task)


def test_too_long_a_document_is_refused_at_once():
    with pytest.raises(InputError, match="over 10,000 segments"):
        bench.load_corpus(own_task([HEADER, *[ROWS[0]] * 10_001]))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ('lables = ["a"]', "Unknown key 'lables'. Did you mean 'labels'"),
        ('[columns]\ntext = "body"', "no column 'body'"),
        ('[levels]\nlow = "lowest"', "Unknown label 'lowest'"),
        ('encoding = "klingon"', "Unknown encoding"),
        ("format = 2", "`format`"),
    ],
)
def test_a_bad_task_file_names_its_fault(extra, message):
    with pytest.raises(InputError, match=message):
        bench.load_corpus(own_task(extra=extra))


def test_a_task_file_can_extend_a_built_in_task():
    bench.write_sample("safeut", "sample")
    corpus = bench.load_corpus(
        write("task.toml", 'name = "ours"\nextends = "safeut"\nfile = "sample/safeut/utterances.csv"')
    )
    built_in = bench.load_corpus("safeut", sample=True)
    assert (corpus.task.schema, corpus.fingerprint) == (built_in.task.schema, built_in.fingerprint)


def test_a_corpus_becomes_a_dataset_without_a_file():
    dataset = bench.load_corpus(own_task()).to_dataset()
    assert (dataset.num_rows, dataset[0]["document"], dataset[0]["text"], dataset.cache_files) == (
        45,
        "000",
        "None",
        [],
    )


def test_stray_quotes_in_a_tsv_cannot_swallow_rows():
    rows = [[cell.replace('"', "").replace("\n", " ") for cell in row] for row in chat_rows()]
    rows[1][2], rows[3][2] = '"I am fine', 'so I said"'
    write("chats.tsv", "".join("\t".join(row) + "\n" for row in rows))
    assert fingerprint("chats.tsv") == bench.load_corpus(own_task(rows)).fingerprint
    write("chats.tsv", Path("chats.tsv").read_text(encoding="utf-8") + '015\tclient\t"two\nlines"\t\t\t1\n')
    with pytest.raises(InputError, match=r"row 2: .* swallows the rows"):
        fingerprint("chats.tsv")


def test_exports_may_differ_in_their_title_and_in_a_columns_name(clean, capsys):
    write_csv("a.csv", [["Export"], HEADER, *ROWS[:36]])
    write_csv("b.csv", [[name.replace("label", "risk") for name in HEADER], *ROWS[36:]])
    assert fingerprint(["a.csv", "b.csv"], "header_row = 2") != clean
    assert "b.csv has no column 'label'" in capsys.readouterr().err
    assert fingerprint(["a.csv", "b.csv"], 'header_row = 2\n[columns]\nlabel = "risk"') == clean


def test_an_absent_column_of_codes_is_named():
    with pytest.raises(InputError, match=r"no column 'codes'.*code_columns"):
        bench.load_corpus(own_task([[*row[:3], *row[4:]] for row in chat_rows()]))


@pytest.mark.parametrize("text", ["=fine", "#NAME?", "fine"])
def test_a_workbook_is_read_as_it_shows_or_refused(text):
    book = openpyxl.Workbook()
    book.active.append([*HEADER, "unread"])
    for row in ROWS:
        book.active.append([int(row[0]), row[1], text, *row[3:], "=1+1"])
        book.active.cell(book.active.max_row, 1).number_format = "000"
    book.save("chats.xlsx")
    if text == "fine":
        write_csv("chats.csv", [HEADER, *([*row[:2], text, *row[3:]] for row in ROWS)])
        assert fingerprint("chats.xlsx") == fingerprint()
    else:
        with pytest.raises(InputError, match=r"row 2: 'text' holds a (spreadsheet error|formula)"):
            fingerprint("chats.xlsx")


def test_a_list_is_codes_and_never_a_text():
    write("chats.jsonl", json.dumps({"document": 1, "role": "client", "codes": ["plan"], "text": ["a", "b"]}))
    with pytest.raises(InputError, match="row 1: 'text' holds a list"):
        fingerprint("chats.jsonl")


def test_own_rules_join_those_of_the_extended_task():
    task = write(
        "task.toml", 'name = "x"\nextends = "safeut"\nfile = "x.csv"\n[rules]\nCodes = "D2b -> D2"\njoint = []'
    )
    assert {group: len(rules) for group, rules in bench.catalogue(task=task)["tasks"][0]["rules"].items()} == {
        "codes": 8
    }


@pytest.mark.parametrize(
    "extra", ['[pools]\nunlabeled = "x.csv"', "[settings]\nepochz = 3", '[levels]\nmeduim = "higher"']
)
def test_data_check_catches_a_mistyped_pool_setting_or_level(extra):
    with pytest.raises(InputError, match="Did you mean"):
        bench.check_data(own_task(extra=extra))


def test_ordered_labels_and_positive_sets_add_their_metrics():
    write_csv("t.csv", [["document", "text", "label"], *([i, f"w{i % 3}", i % 3] for i in range(30))])
    head = 'name = "own"\nfile = "t.csv"\nlabels = [0, 1, 2]\nordered = true\n'
    (run,) = bench.run("tfidf", write("task.toml", head + "positive_sets = { risk = [1, 2] }"), seeds=0)["runs"]
    assert (run["metrics"]["kappa"], run["metrics"]["risk_f1"]) == (1, 1)
    with pytest.raises(InputError, match="positive set 'risk': Unknown label '3'"):
        bench.check_data(write("task.toml", head + "[positive_sets]\nrisk = [3]"))
