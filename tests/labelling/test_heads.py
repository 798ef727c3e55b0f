"""Votes, `bench label`, `bench next` and samples, on a task with a head for each speaker and one for both."""

import json
import tempfile
from pathlib import Path

import openpyxl
import pytest
from llm_server import completion, prompt_of, serving

import bench
from bench import InputError
from support import read_csv, write, write_csv

TURNS = [
    ("helper", "Do you drink?", "question", "drink"),
    ("client", "I will stop.", "change", "none"),
    ("helper", "I see.", "other", "none"),
    ("client", "On Monday.", "other", "none"),
    ("helper", "Go on.", "other", "none"),
]
ANSWERS = {text: {"act": act, "talk": act, "topic": topic} for _, text, act, topic in TURNS}
HEADS = """
[heads.act]
role = "helper"
one_of = ["question", "input", "other"]
column = "code"
[heads.talk]
role = "client"
one_of = ["other", "change"]
column = "code"
[heads.topic]
any_of = ["drink", "smoke"]
[codebook]
question = "It asks."
"talk.other" = "It is neutral."
"""
GOLD = {
    "act": {"question": 1, "input": 0, "other": 2},
    "talk": {"other": 1, "change": 1},
    "topic": {"drink": 1, "smoke": 0},
}


def task(coded=20, keys="", labellers=""):
    """Twenty equal conversations. The column `second` is right but for "I see.", and `guess` is empty for clients."""
    rows = [
        [
            f"c{i}",
            f"p{i}",
            role,
            text,
            *([act, topic] if i < coded else ["", ""]),
            "question" if text == "I see." else act,
            act if role == "helper" else "",
        ]
        for i in range(20)
        for role, text, act, topic in TURNS
    ]
    write_csv("t.csv", [["document", "group", "role", "text", "code", "topic", "second", "guess"], *rows])
    keys += '\nconfirmed = ["accurate_votes"]'
    return write("task.toml", f'name = "own"\nfile = "t.csv"\n{keys}\n{HEADS}\n[labellers]\n{labellers}')


def times(count):
    return {head: {name: count * each for name, each in classes.items()} for head, classes in GOLD.items()}


def right_answer(request):
    (head,) = request["response_format"]["json_schema"]["schema"]["properties"]
    answer = ANSWERS[prompt_of(request).rpartition(": ")[2]][head]
    return completion(json.dumps({head: answer if head != "topic" else [answer] * (answer != "none")}))


def test_label_asks_each_head_about_its_own_roles_segments_and_the_votes_read_back(monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    own = task(labellers='llm = { file = "llm.csv" }')
    with serving(right_answer) as server:
        assert bench.label(own, "m", server=server.url, out="llm.csv", jobs=1)["answered"] == 20 * (3 + 2 + 5)
        assert bench.label(own, "m", server=server.url, out="talk.csv", on="talk")["asked"] == 0
    prompts = list(map(prompt_of, server.requests))
    assert [prompt.splitlines()[-1][:6] for prompt in prompts[:5]] == ["helper"] * 3 + ["client"] * 2
    assert ["exactly one" in prompt for prompt in prompts] == [True] * 5 + [False] * 5
    assert "- question: It asks.\n- input\n- other\n" in prompts[0]
    assert "- other: It is neutral.\n- change\n" in prompts[3]
    assert [(row["segment"], row["talk"]) for row in read_csv("talk.csv")[:2]] == [("1", "change"), ("3", "other")]
    checked = bench.check_data(own)
    assert [checked["labellers"]["llm"][key] for key in ("coverage", "f1")] == [1, 1]
    assert not checked["abstentions"]
    assert not [warning for warning in checked["warnings"] if "codebook" in warning]


def test_a_model_that_finds_a_code_on_every_turn_is_read_beside_its_other_heads(monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    own = task(labellers='llm = { file = "llm.csv" }')
    with serving(lambda request: completion("smoke" if "smoke" in prompt_of(request) else "other")) as server:
        bench.label(own, "m", server=server.url, out="llm.csv")
    assert bench.check_data(own)["labellers"]["llm"]["codes"]["topic.smoke"]["present"] == 100


@pytest.mark.parametrize(("options", "message"), [({"on": "acts"}, "only act and talk and topic"), ({}, "--on")])
def test_label_refuses_an_unknown_head_and_one_wording_for_all(options, message):
    with pytest.raises(InputError, match=message):
        bench.label(task(), "m", dry_run=True, prompt=write("p.txt", "Is it a question? {text}"), **options)


def test_a_workbook_offers_each_cell_its_heads_classes_and_reads_back(encoder):
    bench.next_documents(task(coded=10), 6, "b.xlsx", encoder=encoder)
    book = openpyxl.load_workbook("b.xlsx")
    assert [cell.value for cell in book.active[1]] == ["document", "segment", "role", "text", *GOLD, "fold"]
    for head, choices in zip(GOLD, book.active.data_validations.dataValidation, strict=True):
        offered = [cell.value for (cell,) in book["Codebook"][choices.formula1.partition("!")[2].replace("$", "")]]
        assert offered == [*GOLD[head], *["none"] * (head == "topic")]
        for row, column in (cell for cells in choices.sqref for cell in cells.cells):
            book.active.cell(row, column).value = ANSWERS[book.active.cell(row, 4).value][head]
    book.save("b.xlsx")
    assert bench.check_data(task(10, 'gold_files = ["b.xlsx"]'))["heads"] == times(16)


def test_a_csv_sheet_reads_back():
    bench.next_documents(task(coded=0), 5, "b.csv", random_share=1)
    rows = read_csv("b.csv")
    for row in rows:
        row |= {head: ANSWERS[row["text"]][head] for head in ("topic", "act" if row["role"] == "helper" else "talk")}
    write_csv("b.csv", [rows[0], *(row.values() for row in rows)])
    assert bench.check_data(task(0, 'gold_files = ["b.csv"]'))["heads"] == times(5)


def test_a_workbook_is_written_with_no_temporary_file(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(Path("no such folder").resolve()))
    bench.next_documents(task(coded=0), 5, "b.xlsx", random_share=1)
    assert openpyxl.load_workbook("b.xlsx").active["D2"].value == "Do you drink?"


def test_cover_looks_at_every_heads_segments(encoder):
    own, rows = task(coded=0, keys="gold_files = []"), [["document", "split", "role", "text"]]
    for i in range(20):
        said = "I feel very lonely" if i == 13 else "the bus was late again"
        rows += [[i, "train", "helper", "I am here to listen"], [i, "train", "client", said]]
    write_csv("t.csv", rows)
    write(own, own.read_text().replace("[heads.topic]", '[heads.topic]\nrole = "helper"'))
    assert "13" in {one["document"] for one in bench.next_documents(own, 2, "b.csv", encoder=encoder)["documents"]}


def test_labellers_are_scored_on_each_class_of_the_heads_that_they_vote_on():
    labellers = """second = { column = "second" }
guess = { column = "guess", on = "act" }
asks = { pattern = '\\?|stop', code = "question" }
"""
    scores = bench.check_data(task(labellers=labellers))["labellers"]
    assert [scores["second"][key] for key in ("coverage", "conflict", "accuracy", "low")] == [1, 0.2, 0.8, None]
    assert scores["second"]["codes"]["act.question"] == {"present": 40, "precision": 0.5, "recall": 1, "f1": 2 / 3}
    assert scores["second"]["codes"]["talk.other"]["f1"] == 1
    assert list(scores["guess"]["codes"]) == ["act.question", "act.input", "act.other"]
    assert scores["asks"]["codes"] == {"act.question": {"present": 20, "precision": 1, "recall": 1, "f1": 1}}


@pytest.mark.parametrize("method", ["vote", "dawid_skene", "metal"])
def test_a_label_model_is_fitted_and_saved_for_each_head(method):
    own = task(labellers='second = { column = "second" }')
    (run,) = bench.run(f"{method}+alone", own, seeds=0, save="models")["runs"]
    assert run["trained"] == ["act", "talk"]
    assert [run["metrics"][f"{head}.micro_f1"] for head in ("act", "talk")] == pytest.approx([2 / 3, 1])
    cohort = bench.predict(f"models/{method}+alone", "t.csv")["predictions"]
    assert [row["act"] or row["talk"] for row in cohort[:5]] == ["question", "change", "question", "other", "other"]


def test_a_tie_goes_to_the_commonest_vote_of_its_own_head():
    rules = [("Do", "question"), ("see|Go", "act.other"), ("stop", "change")]
    own = task(labellers="\n".join(f'r{i} = {{ pattern = "{p}", code = "{c}" }}' for i, (p, c) in enumerate(rules)))
    bench.run("alone", own, seeds=0, save="models")
    write_csv("cohort.csv", [["document", "role", "text"], ["c", "helper", "Hm."], ["c", "client", "Hm."]])
    cohort = bench.predict("models/vote+alone", "cohort.csv")["predictions"]
    assert [row["act"] or row["talk"] for row in cohort] == ["other", "change"]


def test_a_vote_on_one_head_does_not_stand_in_for_a_missing_one_on_another():
    own = task(labellers='guess = { column = "guess", on = "act" }\ntopics = { column = "topic", on = "topic" }')
    bench.run("alone", own, seeds=0, save="models")
    write_csv("cohort.csv", [["document", "role", "text", "guess", "topic"], ["c", "helper", "Hm.", "", "drink"]])
    with pytest.raises(InputError, match=r"1 of 1 segment.* no vote"):
        bench.predict("models/vote+alone", "cohort.csv")


def test_gold_that_breaks_a_rule_is_counted_on_the_rules_role_alone():
    checked = bench.check_data(task(coded=15, labellers='[rules]\ncodes = ["not question -> drink"]'))
    assert checked["gold_violations"]["not question -> drink"] == {"segments": 30, "documents": 15}


def test_the_sample_has_every_class_and_vote_and_keeps_the_rules():
    own = task(labellers='second = { column = "second" }\n[rules]\ncodes = ["question -> drink"]')
    checked = bench.check_data(own, sample=True)
    assert all(count for classes in checked["heads"].values() for count in classes.values())
    assert checked["annotated_segments"] == sum(sum(checked["heads"][head].values()) for head in ("act", "talk"))
    assert not checked["warnings"]
    assert {broken["segments"] for broken in checked["gold_violations"].values()} == {0}
    assert {name.partition(".")[0] for name in checked["labellers"]["second"]["codes"]} == {"act", "talk"}


def test_list_gives_each_heads_role_and_classes():
    (listed,) = bench.catalogue("baseline", task())["tasks"]
    assert listed["heads"]["talk"] == {"unit": "segment", "role": "client", "one_of": ["other", "change"]}
    assert listed["heads"]["topic"] == {"unit": "segment", "role": None, "any_of": ["drink", "smoke"]}


@pytest.mark.parametrize("method", ["dawid_skene", "relabel"])
def test_votes_teach_each_head_after_a_selector_has_spent_the_budget(method, encoder):
    own = task(labellers='second = { column = "code" }')
    options = {"seeds": 0, "gold": 6, "encoder": encoder, "settings": {"select": "uncertain", "calibration_folds": 0}}
    (run,) = bench.run(f"{method}+linear", own, **options)["runs"]
    assert [run["metrics"][f"{head}.macro_f1"] for head in GOLD] == [1, 1, 1]
