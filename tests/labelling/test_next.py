"""`bench next`, `gold_files`, and the whole loop."""

import json
import random
from itertools import cycle
from pathlib import Path

import openpyxl
import pytest
from llm_server import completion, prompt_of, serving

import bench
from bench import InputError
from bench.data.splits import TRAINS_ONLY
from support import read_csv, write, write_csv

SAID = {"Is it so?": "question", "I will walk.": "plan", "I see.": "none", "Shall I walk?": "question;plan"}


def chats():
    """Two for each of 60 people, with no gold."""
    draw, rows = random.Random(0), []
    for i in range(120):
        for turn in range(3):
            rows += [[f"c{i}", f"p{i // 2}", "helper", f"Turn {turn} of {i}."]]
            rows += [[f"c{i}", f"p{i // 2}", "client", draw.choice(list(SAID))]]
    write_csv("t.csv", [["document", "group", "role", "text"], *rows])
    return "t.csv"


def code_task(*sheets):
    chats()
    keys = (
        f'name = "own"\nfile = "t.csv"\ncodes = ["question", "plan"]\ncoded_role = "client"\ngold_files = {[*sheets]}'
    )
    return write("task.toml", keys)


def label_task(*sheets, gold=0, split=False):
    rows = [[f"d{i}", f"=SUM({i}) _x0041_", "ab"[i % 2] if i < gold else ""] for i in range(100)]
    parts = ["split", *["validation"] * 5, *["test"] * 5, *["train"] * 90]
    table = [["id", "post", "risk"], *rows]
    write_csv("t.csv", [[*row, part] for row, part in zip(table, parts, strict=True)] if split else table)
    keys = f'name = "own"\nfile = "t.csv"\nlabels = ["a", "b"]\ngold_files = {[*sheets]}\n'
    return write("task.toml", keys + '[columns]\ndocument = "id"\ntext = "post"\nlabel = "risk"\n[codebook]\na = "Ay."')


def fill(path, answer, rows=None):
    """`answer` gets a row's cells."""
    book = openpyxl.load_workbook(path)
    for row in list(book.active.iter_rows(min_row=2))[:rows]:
        row[-2].value = answer([cell.value for cell in row])
    book.save(path)


def coding(cells):
    return SAID.get(cells[3])


def gold_folds(task):
    corpus = bench.load_corpus(task)
    return {d.id: fold for d, fold in zip(corpus.documents, corpus.folds, strict=True) if corpus.task.schema.is_gold(d)}


def test_two_rounds_from_no_gold(encoder):
    def answer(request):
        said = SAID[prompt_of(request).rpartition("client: ")[2]]
        return completion(json.dumps({"codes": [code for code in said.split(";") if code != "none"]}))

    bench.new("task", "own", from_file=chats(), codes="question,plan")
    draft = Path("task.toml").read_text().replace('# coded_role = "..."', 'coded_role = "client"')
    assert bench.check_data(write("task.toml", draft))["coded_documents"] == 0
    draft = f'confirmed = ["accurate_votes"]\n{draft}[labellers]\nllm = {{ file = "llm.csv" }}\n'
    task, sheets, folds, chosen = write("task.toml", draft), [], {}, set()
    for round_ in range(2):
        with serving(answer) as server:
            assert bench.label(task, "m", server=server.url, out="llm.csv")["answered"] == 360
        sheets.append(f"batch{round_}.xlsx")
        batch = bench.next_documents(task, 12, sheets[-1], encoder=encoder)["documents"]
        by = [one["chosen_by"] for one in batch]
        assert (by.count("random"), set(by)) == ((3, {"random", "uncertain"}) if round_ else (5, {"random", "cover"}))
        fill(sheets[-1], coding)
        write(task, draft.replace("gold_files = []", f"gold_files = {sheets}"))
        chosen |= {one["document"] for one in batch if one["chosen_by"] != "random"}
        folds |= {one["document"]: TRAINS_ONLY if one["fold"] == "train" else one["fold"] for one in batch}
        assert gold_folds(task) == folds
        assert len(folds) == 12 * len(sheets)
        corpus, tested = bench.load_corpus(task), set()
        for split in map(corpus.split, range(5)):
            tested |= {document.id for document in split.test if document.coded}
            held = {document.group for document in split.test if document.coded}
            assert held.isdisjoint(d.group for d in (*split.train, *split.uncoded, *split.validation))
            assert chosen <= {document.id for document in split.train}
        assert tested == folds.keys() - chosen
    runs = bench.run("relabel+linear", task, encoder=encoder, settings={"calibration_folds": 0})["runs"]
    assert len(runs) == 5
    assert min(run["metrics"]["micro_f1"] for run in runs) > 0.9


def test_a_sheet_has_the_tasks_columns_a_list_of_labels_and_a_codebook_and_no_formula(encoder):
    bench.next_documents(label_task(), 8, "b.xlsx", encoder=encoder)
    sheet, codebook = openpyxl.load_workbook("b.xlsx").worksheets
    assert [cell.value for cell in sheet[1]] == ["id", "post", "risk", "fold"]
    assert [list(row[:2]) for row in codebook.values][1:] == [["a", "Ay."], ["b", None]]
    assert sheet.data_validations.dataValidation[0].formula1 == "Codebook!$A$2:$A$3"
    assert (sheet["B2"].data_type, sheet["B2"].alignment.wrap_text, sheet["C2"].value) == ("s", True, None)
    for row in bench.read_table(Path("b.xlsx"), ("id", "post")):
        assert row["post"] == f"=SUM({row['id'][1:]}) _x0041_"


def test_a_csv_sheet_reads_back(encoder):
    bench.next_documents(label_task(), 8, "b.csv", encoder=encoder)
    Path("b.csv").write_text(Path("b.csv").read_text().replace(",,", ",B,"))
    assert read_csv("b.csv")[0]["post"].startswith("'=")
    assert bench.check_data(label_task("b.csv"))["labels"] == {"a": 0, "b": 8}


def test_a_sheet_is_never_replaced_and_a_half_filled_one_adds_its_filled_documents(encoder, capsys):
    bench.next_documents(code_task(), 10, "b.xlsx", encoder=encoder)
    fill("b.xlsx", coding, rows=6 * 3 + 2)
    before = Path("b.xlsx").read_bytes()
    with pytest.raises(InputError, match="begun to fill"):
        bench.next_documents(code_task(), 10, "b.xlsx", encoder=encoder)
    assert Path("b.xlsx").read_bytes() == before
    assert bench.check_data(code_task("b.xlsx"))["coded_documents"] == 3
    assert "1 conversation coded only in part" in " ".join(capsys.readouterr().err.split())


def test_the_main_tables_gold_keeps_its_folds(encoder):
    before = gold_folds(label_task(gold=30))
    batch = bench.next_documents(label_task(gold=30), 20, "b.xlsx", encoder=encoder)["documents"]
    assert [one["chosen_by"] for one in batch].count("random") == 5
    fill("b.xlsx", lambda _: "a")
    after = gold_folds(label_task("b.xlsx", gold=30))
    assert (len(after), {name: after[name] for name in before}) == (50, before)


def test_with_a_fixed_split_a_batch_only_trains(encoder):
    batch = bench.next_documents(label_task(gold=10, split=True), 20, "b.xlsx", encoder=encoder)["documents"]
    assert {(one["fold"], int(one["document"][1:]) >= 10) for one in batch} == {("train", True)}
    fill("b.xlsx", lambda cells: "ab"[int(cells[0][1:]) % 2])
    assert len(bench.load_corpus(label_task("b.xlsx", gold=10, split=True)).split(0).train) == 20


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["d0", "b", 0]], "row 2: this document already has another answer"),
        ([["d50", "a", 0], ["d50", "a", 1]], "row 3: its group has another fold"),
        ([["d50", "c", 0]], "row 2: .*label"),
        ([["d50", "a", 5]], "row 2: .*fold"),
        ([["x", "a", 0]], "row 2: the main table has no document"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_row(rows, message):
    write_csv("b.csv", [["id", "risk", "fold"], *rows])
    with pytest.raises(InputError, match=message):
        bench.load_corpus(label_task("b.csv", gold=30))


def test_a_task_with_no_gold_is_checked_and_cannot_run(capsys):
    assert bench.check_data(label_task())["unlabelled_documents"] == 100
    assert "cannot be run yet" in capsys.readouterr().err
    with pytest.raises(InputError, match="bench next"):
        bench.run("baseline", label_task())


def test_a_listed_sheet_is_not_drawn_from_again_though_it_is_unfilled(encoder):
    sheets, drawn = [], []
    for name in ("b1.xlsx", "b2.xlsx"):
        drawn += bench.next_documents(code_task(*sheets), 30, name, encoder=encoder)["documents"]
        sheets.append(name)
    for name in sheets:
        fill(name, coding)
    assert len(drawn) == len(gold_folds(code_task(*sheets))) == 60


def test_a_batch_says_when_no_group_is_left_to_test_on(encoder, capsys):
    write_csv("b.csv", [["document", "segment", "codes"], *([f"c{i}", 1, ""] for i in range(0, 118, 2))])
    bench.next_documents(code_task("b.csv"), 8, "b.xlsx", encoder=encoder)
    assert "1 document to test on, and not 5" in " ".join(capsys.readouterr().err.split())


def own_task(rows, keys='labels = ["a", "b"]', sheet="b.csv"):
    write_csv("t.csv", rows)
    return write("task.toml", f'name = "own"\nfile = "t.csv"\ngold_files = {[sheet] if sheet else []}\n{keys}')


def test_a_sheet_is_refused_once_rows_of_the_main_table_have_moved():
    write_csv("b.csv", [["document", "text", "label"], [2, "The first.", "a"], [3, "The second, edited.", "b"]])
    posts = [["The first."], ["The second."]]
    assert bench.check_data(own_task([["text"], *posts, ["A new one."]]))["labels"] == {"a": 1, "b": 1}
    with pytest.raises(InputError, match="row 2: the main table has this text in another place"):
        bench.check_data(own_task([["text"], ["A new one."], *posts]))
    write_csv("b.csv", [["document", "segment", "text", "codes"], ["c", 0, "One.", "a"], ["c", 1, "Two.", "none"]])
    with pytest.raises(InputError, match="row 2: the main table has this text in another place"):
        bench.check_data(own_task([["document", "text"], ["c", "Two."], ["c", "One."]], 'codes = ["a"]'))


def test_chosen_gold_that_is_copied_to_the_main_table_still_only_trains():
    write_csv("b.csv", [["id", "risk", "fold"], ["d0", "a", "train"], ["d1", "b", 2]])
    assert [fold == TRAINS_ONLY for fold in bench.load_corpus(label_task("b.csv", gold=30)).folds[:3]] == [1, 0, 0]


def test_the_advice_names_a_file_as_the_task_file_must(encoder):
    assert '"round/b.csv"' in str(bench.next_documents(label_task(), 5, "round/b.csv", encoder=encoder))
    with serving(lambda _: completion("a")) as server:
        assert '"round/v.csv"' in str(bench.label(label_task(), "m", server=server.url, out="round/v.csv", limit=1))


def test_a_first_run_says_that_equal_prompts_were_asked_once():
    task = own_task([["document", "text"], ["x", "Yes."], ["y", "Yes."]], sheet=None)
    with serving(lambda _: completion("a")) as server:
        said = str(bench.label(task, "m", server=server.url, out="v.csv"))
    assert "asked about 1, and 1 repeat a prompt" in " ".join(said.split())


def test_scoring_asks_for_no_prediction_of_a_document_that_only_trains(encoder):
    batch = bench.next_documents(label_task(), 20, "b.xlsx", encoder=encoder)["documents"]
    answers = cycle("ab")
    fill("b.xlsx", lambda _: next(answers))
    tested = ([one["document"], answer] for one, answer in zip(batch, cycle("ab")) if one["fold"] != "train")
    write_csv("p.csv", [["document", "label"], *tested])
    assert bench.score(label_task("b.xlsx"), "p.csv")["metrics"]["micro_f1"] == 1


def test_a_second_sheet_draws_a_warning_until_the_first_is_listed():
    assert not bench.next_documents(label_task(), 5, "1.csv", random_share=1)["warnings"]
    (warning,) = bench.next_documents(label_task(), 5, "2.csv", random_share=1)["warnings"]
    assert "does not list 1.csv" in warning
    Path("2.csv").unlink()
    assert not bench.next_documents(label_task("1.csv"), 5, "2.csv", random_share=1)["warnings"]


def test_a_workbook_shows_all_of_a_long_text_and_takes_any_character():
    texts = [" ".join(f"word{n}" for n in range(6000)), "a\nb\nc\nd", "長" * 200, "not\ufffe a\uffff letter", "short"]
    write_csv("t.csv", [["document", "text"], *([f"d{i}", text] for i, text in enumerate(texts))])
    keys = 'name = "own"\nfile = "t.csv"\ncodes = ["plan"]\ngold_files = '
    bench.next_documents(write("task.toml", keys + "[]"), 5, "b.xlsx", random_share=1)
    sheet = openpyxl.load_workbook("b.xlsx").active
    rows = [(row[0].value, row[3].value, sheet.row_dimensions[row[0].row].height) for row in list(sheet.rows)[1:]]
    assert " ".join(text for name, text, _ in rows if name == "d0") == texts[0]
    assert all(409 >= height >= 15 * len(text) * (1 + (name == "d2")) / 90 for name, text, height in rows)
    fill("b.xlsx", lambda cells: "plan" if cells[0] != "d0" or cells[3].startswith("word0 ") else None)
    assert bench.check_data(write("task.toml", keys + '["b.xlsx"]'))["annotated_segments"] == 5
