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
        (rows(document=lambda i: f"{'pP'[i == 5]}{i // 2}", label=lambda _: "low"), LABELS, "`exact_ids = true`"),
        (rows(group=lambda i: "NA" if i > 9 else i), LABELS, "row 12: 'group' is 'NA'.* leave those cells empty"),
        (rows(group=lambda i: -99 if i > 9 else i), LABELS, "'group' is '-99'"),
        (rows(document=lambda i: "null" if i % 10 == 4 else i), LABELS, "'document' is 'null'.* its own id"),
        (rows(document=lambda i: f"1.2940{i % 2}E+18"), LABELS, "a spreadsheet has rounded"),
        (rows(group=lambda i: f"1,2940{i % 7}E+18"), LABELS, "a spreadsheet has rounded"),
        ([*rows(), ["Total", "", ""]], LABELS, "row 32: it seems to be a row of totals"),
        *((rows(label=lambda _, c=cell: c), LABELS, "as unlabelled, leave its cell empty") for cell in ("-1", "NA")),
        (*coded("1;0;0", "[0, 1, 2]"), "multi-hot"),
        (*coded("[1, 0]"), "multi-hot"),
        (*coded("plan;none"), "'none' stands beside a code"),
        (*coded('{"choices": ["plan", "ideation"]}'), "are plain names"),
        (*coded("plan#ideation"), "separated by ';'"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(table, declared, message):
    with pytest.raises(InputError, match=message):
        bench.check_data(task(table, declared))


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        (
            rows(document=lambda i: i // 2, text=lambda _: "hi", label=lambda _: "low", order=lambda _: 1),
            "row 3 repeats row 2",
        ),
        (
            rows(text=lambda i: f"{'a long text ' * 5}{i // 3}", split=lambda i: ("train", "dev", "test")[i % 3]),
            "repeated texts in several splits",
        ),
        (rows(document=lambda i: i // 2, text=lambda i: f"hi {i // 2}", label=lambda _: "low"), "row 3 repeats row 2"),
        (rows(label=lambda _: "low"), "no gold training document with the label high"),
    ],
)
def test_run_warns_of_what_threatens_its_scores(table, warning, capsys):
    bench.run("majority", task(table), seeds=0)
    assert warning in capsys.readouterr().err


def test_rows_that_a_stray_quote_swallows_are_refused_and_texts_of_several_lines_are_read():
    for text in ("one, two, three\nfour, five, six", "so,then,we\n\nbut,why,not", "1,000\n2,000", 'a,"b"\nc,d'):
        write_csv("t.csv", rows(text=lambda _, t=text: t))
        assert [row["text"] for row in bench.read_table("t.csv", ["text"])] == [text] * 30
    for comma in (",", ", ", ";"):
        write("t.csv", "\n".join(map(comma.join, rows())).replace("text 3", '"oh').replace("text 6", '6 ft 2"'))
        with pytest.raises(InputError, match=r"row 5: .* swallows the rows after it, as far as line 8"):
            bench.check_data(task())


def test_a_draft_never_takes_names_for_labels(capsys):
    body = [
        [("Ann", "Bo")[i % 2], f"a note of some length {i}", ("low", "mid", "high", "NA")[i % 4]] for i in range(20)
    ]
    write("t.csv", "\n".join(map(",".join, [["name", "note", "band"], *body])))
    draft = Path(bench.new("task", "own", from_file="t.csv")["file"]).read_text()
    assert 'label = "band"' in draft
    assert "row 5: 'NA' is no label" in capsys.readouterr().err
    assert "Ann" not in draft


def test_a_surveys_further_headers_are_named_and_then_skipped():
    header, *body = rows()
    table = [header, ["Response ID", "How are you?", "Risk"], ['{"ImportId":"_recordId"}'] * 3, *body]
    with pytest.raises(InputError, match="`first_row = 4`"):
        bench.check_data(task(table))
    bench.run("majority", task(table, f"{LABELS}\nfirst_row = 4"), seeds=0, save="models")
    assert len(bench.predict("models/majority", "t.csv")["predictions"]) == 30
    assert len(bench.predict("models/majority", "t.csv", first_row=4)["predictions"]) == 30


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_with_its_key_and_then_read(encoding):
    write_csv("t.csv", rows(text=("cafe {}" if encoding.endswith("le") else "café {}").format), encoding)
    with pytest.raises(InputError, match=r"its encoding is not utf-8\. .*`encoding = "):
        bench.check_data(task())
    assert bench.check_data(task(declared=f'{LABELS}\nencoding = "{encoding}"'))["documents"] == 30


@pytest.mark.parametrize(("line", "separator"), [("sep=;", ";"), ('"sep=,"', ","), ("SEP=|", "|"), ("sep=\t", "\t")])
def test_excels_first_line_names_the_separator(line, separator):
    clean = bench.load_corpus(task(rows())).fingerprint
    write("t.csv", "\ufeff" + "\r\n".join([line, *map(separator.join, rows())]))
    assert bench.load_corpus(task()).fingerprint == clean
    assert bench.load_corpus(bench.new("task", "own", from_file="t.csv", out="drafted")["file"]).fingerprint == clean


@pytest.mark.parametrize("error", ["#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#N/A", "#SPILL!", "#WERT!", "Err:509"])
@pytest.mark.parametrize("column", ["text", "document", "label", "group", "gpt"])
def test_a_spreadsheets_error_is_refused_with_its_rows_in_any_column_that_is_read(column, error):
    table = rows(group=str, gpt=lambda _: "low", note=lambda _: error)
    declared = LABELS + '\n[labellers]\ngpt = { column = "gpt", otherwise = "abstain" }'
    assert len(bench.load_corpus(task(table, declared)).documents) == 30
    for number in (5, 9):
        table[number - 1][table[0].index(column)] = error
    with pytest.raises(InputError, match=r"row 5: .* holds a spreadsheet error.* 2 rows: 5, 9\."):
        bench.load_corpus(task(table, declared))


def test_a_role_in_full_width_letters_is_refused():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "client")
    table = rows(label=None, role=lambda i: "client" if i else wide, codes=lambda _: "none")
    with pytest.raises(InputError, match=r"row 2: .* is nearly 'client'"):
        bench.check_data(task(table, 'codes = ["plan"]\ncoded_role = "client"'))


def test_a_hashtag_is_no_spreadsheets_error():
    texts = ("#WIN!", "#NAME? is what it showed", "#why?")
    write_csv("t.csv", rows(3, text=texts.__getitem__))
    assert tuple(row["text"] for row in bench.read_table("t.csv", ["text"])) == texts


@pytest.mark.parametrize("name", ["groups", "Group ID"])
def test_a_column_that_narrowly_misses_its_name_is_refused_until_a_key_takes_it_or_leaves_it(name):
    table = rows(**{name: lambda i: i // 2})
    with pytest.raises(InputError, match=f'`group = "{name.lower()}"`.*`group = ""`'):
        bench.check_data(task(table))
    for given, groups in ((name, 15), ("", 30)):
        assert bench.check_data(task(table, f'{LABELS}\n[columns]\ngroup = "{given}"'))["groups"] == groups


def test_ids_that_differ_by_case_are_two_where_no_id_repeats_or_a_key_says_so():
    assert bench.check_data(task(rows(document=lambda i: f"{'pP'[i % 2]}{i // 2}")))["documents"] == 30
    table = rows(document=lambda i: f"{'pP'[i // 2 % 2]}{i // 4}", label=lambda i: ("low", "high")[i // 2 % 2])
    assert bench.check_data(task(table, f"{LABELS}\nexact_ids = true"))["documents"] == 15


def test_a_row_for_each_annotator_is_refused_where_segments_are_scored():
    table = rows(document=lambda i: i // 6, text=lambda i: f"turn {i // 2}", label=None, codes=lambda _: "plan")
    with pytest.raises(InputError, match="row 3: it repeats row 2"):
        bench.check_data(task(table, 'codes = ["plan"]'))
    numbered = [[*table[0], "order"], *([*row, i] for i, row in enumerate(table[1:]))]
    assert bench.check_data(task(numbered, 'codes = ["plan"]'))["segments"] == 30


def test_a_text_that_lost_its_quotes_is_refused_among_rows_that_lack_their_last_field():
    lines = [",".join(row[: 2 if i % 4 == 1 else 3]) for i, row in enumerate(rows())]
    write("t.csv", "\n".join(lines))
    assert bench.check_data(task())["documents"] == 30
    write("t.csv", "\n".join(lines).replace("text 6,", "text 6\nand more,"))
    with pytest.raises(InputError, match=r"row 8: .* lacks its quotes"):
        bench.check_data(task())


@pytest.mark.parametrize("text", ['[\n{"text": "a"},\n]', '{"text": "a"}\n\n{"text": "b"'])
def test_broken_json_is_refused_with_its_line(text):
    with pytest.raises(InputError, match=r"line [23]: not valid JSON"):
        list(bench.read_table(write("t.json", text), ["text"]))


def test_copies_of_a_post_share_a_fold_and_short_ones_in_a_fixed_split_only_warn(capsys):
    def post(i):
        return ("Post {} @ann", "post {} @bo!", "POST  {} @cy")[i // 20].format(i % 20)

    corpus = bench.load_corpus(task(rows(60, text=post)))
    assert corpus.folds[:20] == corpus.folds[20:40] == corpus.folds[40:]
    assert bench.check_data("task.toml")["groups"] == 20
    bench.run("majority", task(rows(60, text=post, split=lambda i: ("train", "dev", "test")[i // 20])), seeds=0)
    assert "20 repeated texts in several splits" in capsys.readouterr().err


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
