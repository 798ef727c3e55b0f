import json
from pathlib import Path

import pytest

import bench
from bench import InputError
from support import read_csv, write, write_csv

TEXTS = ["I have a PLAN.", "a planet", "I tried it years ago", "work", "我有计划了"]
LABELLERS = """
[labellers]
gpt = { column = "GPT label" }
plan = { keywords = ["a plan", "计划", "zqxkeyword"], label = "2" }
past = { pattern = "tried .{0,40} ago|zqxpattern", label = 2 }
"""


def task(labellers=LABELLERS, votes=None, cells=("2.0", "1", "", "-1", "1"), labels=True):
    rows = [[f"d{i}", TEXTS[i % 5], (2, 1, 2, 1, 2)[i % 5] if labels else "", cells[i % 5]] for i in range(25)]
    write_csv("t.csv", [["document", "text", "label", "gpt label"], *rows])
    write_csv("votes.csv", [["document", "labeller", "label"], *(votes or [])])
    crowd = 'votes_file = "votes.csv"' if votes else ""
    return write("task.toml", f'name = "own"\nfile = "t.csv"\nlabels = [1, 2]\n{crowd}\n{labellers}')


def test_columns_keywords_patterns_and_a_crowd_vote():
    documents = bench.load_corpus(task(votes=[["d3", "ann", "1"], ["d3", "bo", "-1"]])).documents
    expected = [{"gpt": "2", "plan": "2"}, {"gpt": "1"}, {"past": "2"}, {"ann": "1"}, {"gpt": "1", "plan": "2"}]
    assert [document.votes for document in documents[:5]] == expected


@pytest.mark.parametrize(
    ("rule", "hits", "misses"),
    [
        ("keywords = ['दिल', 'डर']", ["मेरा दिल भारी है", "मुझे डर।"], ["दिल्ली दूर है", "वह डरा", "संगदिल", "निडर"]),
        ("keywords = ['மன', 'خوف']", ["மன வலி", "لا خوف"], ["மனிதன்", "خوفًا"]),
        (r"pattern = '\bह\b'", ["ह"], ["है"]),
        ("keywords = ['worr*', 'afraid']", ["Worried", "no worries", "worr", "❤️afraid"], ["unworried", "afraidness"]),
        ("keywords = ['*sleep', 'hurt* myself']", ["asleep", "hurting myself"], ["sleepy", "hurt by myself"]),
        (r"keywords = ['k*ll', 'f***', '\*sigh\*']", ["k*ll", "kill", "f*** it", "*sigh*"], ["fine", "insight"]),
    ],
)
def test_keywords_match_whole_words_in_any_script_and_a_star_is_any_letters(rule, hits, misses):
    write_csv("t.csv", [["text", "label"], *([text, 1] for text in (*hits, *misses, *"vwxyz"))])
    own = write("task.toml", f'name = "own"\nfile = "t.csv"\nlabels = [1, 2]\nlabellers.k = {{ {rule}, label = 2 }}')
    assert [d.segments[0].text for d in bench.load_corpus(own).documents if d.votes] == hits


def test_data_check_gives_each_labellers_coverage_overlap_conflict_and_accuracy():
    found = bench.check_data(task())["labellers"]["gpt"]
    assert [found[name] for name in ("coverage", "overlap", "conflict", "accuracy")] == pytest.approx(
        [0.6, 0.4, 0.2, 2 / 3]
    )
    assert found["low"] < 2 / 3 < found["high"]


def test_declarations_and_votes_join_the_fingerprint():
    changes = [
        {},
        {"labellers": ""},
        {"labellers": LABELLERS.replace("zqx", "z")},
        {"cells": "11111"},
        {"votes": [["d0", "a", 1]]},
    ]
    assert len({bench.load_corpus(task(**change)).fingerprint for change in changes}) == len(changes)


def one(declaration):
    return {"labellers": f"[labellers]\nmine = {{ {declaration} }}"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cells": "12121".replace("2", "7", 1)}, "t.csv, row 3: unknown vote"),
        (one('column = "absent"'), "no column 'absent', which holds the votes of the labeller 'mine'"),
        (one('pattern = "zqx(", label = 2'), "'mine': its pattern is no regular expression: look near character 4"),
        (one('pattern = "\\bzqx", label = 2'), "single quotes"),
        (one('pattern = "a{99999999999}", label = 2'), "repeats or nests too much"),
        (one('keywords = ["zqx", "*"], label = 2'), "would match every text"),
        (one('keywords = ["zqx"]'), "need the `label`"),
        (one('keywords = ["zqx"], label = 9'), "Unknown label '9'"),
        (one('keyword = "zqx"'), "Did you mean 'keywords'"),
        ({"votes": [["d0", "zqx", 1], ["d0", "zqx", 1]]}, "votes.csv, row 3: .* has voted on this document in row 2"),
        ({"votes": [["d0", "zqx", 5]]}, "votes.csv, row 2: unknown vote"),
        ({"labels": False}, "Votes alone are not enough"),
    ],
)
def test_bad_votes_are_refused_with_their_place_and_nothing_confidential(change, message):
    with pytest.raises(InputError, match=message) as error:
        bench.run("vote", task(**change))
    assert "zqx" not in str(error.value)


def test_a_silent_labeller_and_votes_for_unknown_documents_draw_warnings(capsys):
    bench.check_data(task(**one('keywords = "absent", label = 1'), votes=[["nobody", "a", 1], ["d0", "a", 1]]))
    said = capsys.readouterr().err
    assert ("no document has a vote of mine" in said, "1 vote for unknown documents (first: row 2)" in said) == (
        True,
        True,
    )


def test_too_many_labellers_are_refused(monkeypatch):
    monkeypatch.setattr("bench.data.corpus.MAX_LABELLERS", 3)
    with pytest.raises(InputError, match="4 labellers, and the limit is 3"):
        bench.check_data(task(votes=[["d0", "a", 1]]))


def test_only_alones_model_keeps_rules_no_file_keeps_a_crowds_names_and_a_cohort_is_voted_on(encoder):
    similar = f'similar = {{ descriptions = {{ 1 = "work", 2 = "a friend" }}, encoder = {json.dumps(str(encoder))} }}'
    own = task(LABELLERS + similar, [[f"d{i}", f"zqxworker{i % 3}", 1 + i % 2] for i in range(25)])
    options = {"seeds": 0, "encoder": encoder, "settings": {"epochs": 1}, "save": "models", "predictions": "own"}
    result = bench.run("vote,dawid_skene+alone", own, **options)
    assert list(result["runs"][0]["labellers"]) == ["gpt", "plan", "past", "similar", "(crowd)"]
    assert bench.check_data(own)["labellers"]["similar"]["coverage"] == 1
    assert ("(crowd)" in str(bench.report()), "zqx" in json.dumps(result)) == (True, False)
    holding = {path: path.read_bytes() for folder in ("results", "models") for path in Path(folder).rglob("*.*")}
    assert [path.as_posix() for path, content in holding.items() if b"zqx" in content] == [
        "models/dawid_skene+alone/seed-0/model.json"
    ]
    assert not any(b"zqxworker" in content or str(encoder).encode() in content for content in holding.values())
    with pytest.raises(InputError, match="--votes FILE"):
        bench.predict("models/dawid_skene+alone", "t.csv")
    found = {
        row["document"]: row
        for row in bench.predict("models/dawid_skene+alone", "t.csv", votes="votes.csv")["predictions"]
    }
    tested = read_csv("own/own/dawid_skene+alone/seed-0.csv")
    assert [found[row["document"]]["p(label.2)"] for row in tested] == [float(row["p(label.2)"]) for row in tested]


def test_a_wrench_folder_is_a_task_with_its_entities_before_the_text():
    write("mine/label.json", '{"0": "no", "1": "yes"}')
    row = {"label": 1, "data": {"text": "A made B.", "entity1": "A", "entity2": "B"}, "weak_labels": [-1, 1]}
    for part in ("train", "valid", "test"):
        write(f"mine/{part}.json", json.dumps({"7": row, "2": {**row, "label": 0, "weak_labels": [0, -1]}}))
    first = bench.load_corpus("mine").documents[0]
    assert (first.segments[0].text, first.label, first.votes) == ("A, B: A made B.", "yes", {"lf1": "yes"})
    bench.run("alone", "mine", seeds=0)
    assert bench.report("mine")["summary"][0]["score"] == 1
    write("mine/valid.json", json.dumps({"7": {**row, "weak_labels": [5, 1]}}))
    with pytest.raises(InputError, match=r"valid\.json, entry 1: a label or vote"):
        bench.load_corpus("mine")


def test_a_votes_file_has_column_names_of_its_own_and_its_gold_is_never_a_vote():
    own = task('[columns]\nlabel = "gpt label"\nlabeller = "WorkerId"', [["d0", "a", 1]], cells="12121")
    write_csv("votes.csv", [["document", "WorkerId", "label", "gpt label"], ["d0", "a", 2, 1]])
    assert bench.load_corpus(own).documents[0].votes == {"a": "2"}
