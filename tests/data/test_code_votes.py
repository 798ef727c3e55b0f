"""Labellers on codes: columns, files, keywords and patterns."""

import json
from pathlib import Path

import numpy as np
import pytest

import bench
from bench import Document, InputError, Poll, Schema, Segment
from bench.methods.label_models import DawidSkene
from support import write, write_csv

TURNS = [
    ("client", "Shall we set a zqxgoal?", "question;plan", "question"),
    ("helper", "Is that a zqxgoal?", "", ""),
    ("client", "I see.", "none", "none"),
    ("client", "Next time, then.", "plan", ""),
]
LABELLERS = """
gpt = { column = "gpt", on = "codes" }
asks = { pattern = '\\?|zqxpattern', code = "Question" }
plans = { keywords = ["zqxgoal", "next time"], code = "plan" }
"""


def task(labellers=LABELLERS, votes=(), turns=TURNS, header=("document", "segment", "codes"), extra=""):
    rows = [[f"d{i}", ("low", "high")[i % 2], *turn, ("low", "high")[i % 2]] for i in range(20) for turn in turns]
    write_csv("t.csv", [["document", "label", "role", "text", "codes", "gpt", "guess"], *rows])
    write_csv("llm.csv", [header, *votes])
    declared = 'labels = ["low", "high"]\ncodes = ["question", "plan"]\ncoded_role = "client"'
    return write("task.toml", f'name = "own"\nfile = "t.csv"\n{declared}\n{extra}\n[labellers]\n{labellers}')


def test_only_the_coded_roles_segments_get_votes_and_the_label_may_have_its_own():
    more = 'llm = { file = "llm.csv" }\nguess = { column = "guess" }'
    found = bench.load_corpus(task(LABELLERS + more, [["d0", 2, "plan"], ["d0", 3, ""]])).documents[0]
    assert found.votes == {"guess": "low"}
    assert [segment.votes for segment in found.segments] == [
        {"gpt": {"question"}, "asks": "question", "plans": "plan"},
        {},
        {"gpt": set(), "llm": {"plan"}},
        {"plans": "plan"},
    ]


def test_a_file_votes_on_the_label_without_a_codes_column_and_may_hold_several_labellers():
    own = task(
        'llm = { file = "llm.csv", values = { "" = "" } }',
        [["d0", "a", "high"], ["d0", "b", "low"]],
        header=("document", "labeller", "vote"),
    )
    assert bench.load_corpus(own).documents[0].votes == {"llm/a": "high", "llm/b": "low"}
    (run,) = bench.run("alone", own, seeds=1)["runs"]
    assert (list(run["labellers"]), run["trained"]) == (["llm"], ["label"])


def test_data_check_scores_each_labeller_on_each_code():
    found = bench.check_data(task())["labellers"]
    # gpt votes on two of three segments. It gives question rightly, and misses the plan beside it.
    assert [found["gpt"][key] for key in ("coverage", "overlap", "conflict")] == pytest.approx([2 / 3, 1 / 3, 1 / 3])
    assert [found["gpt"][key] for key in ("precision", "recall", "f1")] == pytest.approx([1, 1 / 2, 2 / 3])
    assert found["gpt"]["codes"]["plan"] == {"present": 0, "precision": None, "recall": 0, "f1": 0}
    assert found["plans"]["codes"] == {"plan": {"present": 40, "precision": 1, "recall": 1, "f1": 1}}
    assert found["gpt"]["low"] is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"votes": [["d0", 0, "plam"]]}, r"llm.csv, row 2: .*plan"),
        ({"votes": [["d0", 4, "plan"]]}, "llm.csv, row 2: this document's segments are 0 to 3"),
        ({"votes": [["d0", -1, "plan"]]}, "llm.csv, row 2: this document's segments are 0 to 3"),
        ({"votes": [["d0", 1, "none"]]}, "llm.csv, row 2: this segment's role is not 'client'"),
        ({"votes": [["d0", 0, "plan"], ["d0", 0, "none"]]}, "row 3: this labeller has voted on this segment in row 2"),
        ({"votes": [["d0", "plan"]], "header": ("document", "codes")}, "no column 'segment'"),
        ({"turns": [*TURNS, ("helper", "So.", "", "plan")]}, "t.csv, row 6: 'gpt' has an answer, but only the role"),
        ({"turns": [*TURNS, ("client", "So.", "", "plam")]}, r"t.csv, row 6: .*plan"),
        ({"labellers": 'x = { pattern = "a", code = "plam" }'}, "Unknown code 'plam'. Did you mean 'plan'"),
        ({"labellers": 'x = { pattern = "a", code = "plan", label = "low" }'}, "the `label` or the `code`"),
        ({"labellers": 'x = { column = "gpt", on = "segments" }'}, '`on` is "label" or "codes"'),
        ({"labellers": 'x = { descriptions = { low = "a", high = "b" }, on = "codes" }'}, "on a document's label"),
        ({"labellers": 'x = { column = "gpt" }'}, 'on = "codes"'),
    ],
)
def test_a_bad_vote_is_refused_with_its_place(change, message):
    with pytest.raises(InputError, match=message):
        bench.load_corpus(task(**{"labellers": LABELLERS + 'llm = { file = "llm.csv" }', **change}))


def polled(*votes):
    schema = Schema(codes=("a", "b"))
    poll = Poll.of(schema.heads[0], [Document("d", tuple(Segment("", votes=own) for own in votes))])
    return [row if covered else None for row, covered in zip(poll.shares.tolist(), poll.covered, strict=True)]


def test_a_segment_has_a_target_where_a_column_votes_or_where_there_are_only_rules():
    assert polled({"rule": "a"}, {}) == [[1, 0], [0, 0]]
    assert polled({"rule": "a"}, {}, {"rule": "a", "llm": frozenset("b")}) == [None, None, [0.5, 1]]


def test_votes_on_codes_leave_the_other_rows_alone_and_stay_out_of_records(encoder):
    options = {"seeds": 0, "encoder": encoder, "gold": 4, "settings": {"epochs": 1, "min_epoch_steps": 2}}
    before = bench.run("baseline,vote", task(), **options)["runs"]
    after = bench.run("baseline,vote", task(LABELLERS.replace("next time", "see")), **options)["runs"]
    assert [a["finished"] == b["finished"] for a, b in zip(before, after, strict=True)] == [True, False]
    assert "zqx" not in json.dumps(after) + "".join(path.read_text() for path in Path("results").rglob("*.json"))
    assert "Labellers on codes" in str(bench.report())


def test_the_setting_labellers_keeps_only_those_and_may_stand_in_the_task_file():
    def recall(own, **settings):
        (run,) = bench.run("alone", own, seeds=0, settings=settings)["runs"]
        return [run["metrics"][f"recall/{code}"] for code in ("question", "plan")]

    assert [recall(task(), labellers=names) for names in ("asks", "plans", "asks+plans")] == [[1, 0], [0, 1], [1, 1]]
    assert recall(task(extra='[settings]\nlabellers = "plans"')) == [0, 1]
    with pytest.raises(InputError, match=r"Unknown labeller 'ask'\. Did you mean 'asks'"):
        recall(task(), labellers="ask+gpt")


def test_a_saved_model_reads_a_cohorts_columns_rules_and_files_numbered_before_any_filter():
    votes = [[f"d{i}", 3, "plan"] for i in range(20)]
    own = task('llm = { file = "llm.csv", values = { "" = "" } }\ngpt = { column = "gpt", on = "codes" }', votes)
    bench.run("alone", own, seeds=0, save="models")
    rows = [["c", "client", "So.", "", order, keep] for order, keep in ((3, "yes"), (1, "no"), (2, "yes"))]
    rows[2][3] = "question"
    write_csv("cohort.csv", [["document", "role", "text", "gpt", "order", "keep"], *rows])
    write_csv("new.csv", [["document", "segment", "codes"], ["c", 0, "question"], ["c", 2, "plan"]])
    for where, expected in (({}, ["question", "question", "plan"]), ({"keep": ["yes"]}, ["question", "plan"])):
        found = bench.predict("models/vote+alone", "cohort.csv", votes="new.csv", where=where)["predictions"]
        assert [row["codes"] for row in found] == expected
    with pytest.raises(InputError, match="reads the votes of llm from a file"):
        bench.predict("models/vote+alone", "cohort.csv")
    assert "llm.csv" not in Path("models/vote+alone/seed-0/model.json").read_text()


def test_a_users_task_file_keeps_the_name_deli():
    own = write("task.toml", task().read_text().replace('"own"', '"deli"'))
    assert bench.check_data(own)["documents"] == 20


@pytest.mark.parametrize(("suffix", "metric"), [("", "micro_f1"), (":f1", "f1/spam"), (":macro_f1", "macro_f1")])
def test_a_wrench_folders_metric_is_chosen_and_stated(capsys, suffix, metric):
    bench.write_sample("sms", "sample")
    Path("sample/wrench/sms").rename("own")
    (row,) = bench.run("alone", f"own{suffix}", seeds=0)["summary"]
    assert row["metric"] == metric and np.isclose(row["score"], row["metrics"][metric]["score"])
    assert f"own is scored by {metric if suffix else 'accuracy'}" in capsys.readouterr().err
    assert bench.report(f"own{suffix}")["summary"]


def test_a_pilot_that_never_finds_a_code_is_no_rule():
    def votes(i):
        return {"llm": frozenset("a" * (i % 10 == 0)), **({"x": frozenset(), "y": frozenset()} if i % 30 == 1 else {})}

    head = Schema(codes=("a",)).heads[0]
    (found,) = Poll.of(head, [Document("d", tuple(Segment("", votes=votes(i)) for i in range(900)))]).questions()
    model = DawidSkene(DawidSkene.Options())
    assert not found.rules.any()
    assert model.predict_votes(model.fit_votes(found), found).argmax(1).tolist() == [i % 10 == 0 for i in range(900)]


@pytest.mark.parametrize("method", ["vote", "dawid_skene", "metal"])
def test_a_saved_model_takes_a_code_that_nobody_found_in_training_and_counts_segments_without_a_vote(method, capsys):
    turns = [("client", "Why?", "question", "question"), ("client", "Next time.", "plan", "none")]
    bench.run(f"{method}+alone", task('gpt = { column = "gpt", on = "codes" }', turns=turns), seeds=0, save="models")
    write_csv("cohort.csv", [["document", "role", "text", "gpt"], *(["c", "client", "So.", v] for v in ("plan", ""))])
    found = bench.predict(f"models/{method}+alone", "cohort.csv", allow_unanswered=True)["predictions"]
    assert [row["codes"] for row in found] == ["plan", "none"]
    assert "1 of 2 segments have no vote" in " ".join(capsys.readouterr().err.split())


def test_votes_alone_are_not_scored_on_test_documents_that_were_never_asked_about():
    tested = {document.id for document in bench.load_corpus(task()).split(0).test}
    votes = [[f"d{i}", 3, "plan"] for i in range(20) if f"d{i}" not in tested]
    with pytest.raises(InputError, match="only 0 of the 4 test documents"):
        bench.run("alone", task('llm = { file = "llm.csv", values = { "" = "" } }', votes), seeds=0)


def test_a_list_of_methods_may_be_longer_than_a_path():
    assert len(bench.run(",".join(["alone"] * 60), task(LABELLERS.replace("gpt =", "# gpt =")), seeds=0)["runs"]) == 1
