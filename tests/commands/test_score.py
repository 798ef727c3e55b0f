from pathlib import Path

import pytest

import bench
from bench import InputError
from support import chat_rows, own_task, write_csv


@pytest.mark.parametrize(("method", "task"), [("baseline", "clpsych_a"), ("rules", "annomi"), ("multitask", "p4g")])
def test_scoring_a_runs_own_predictions_gives_its_scores(quick, method, task):
    ran = bench.run(method, task, predictions="out", **quick)
    (row,), folder = ran["summary"], Path("out", task, method)
    assert f"Test predictions are in {folder}." in str(ran)
    scored = bench.score(task, sorted(folder.glob("*.csv")), sample=True)
    assert scored["metrics"] == pytest.approx(
        {name: spread["score"] for name, spread in row["metrics"].items()}, abs=1e-3
    )
    assert (scored["low"], scored["high"]) == pytest.approx((row["low"], row["high"]))
    assert (scored["confusion"], scored["violations"]) == (row["confusion"], row["violations"])


def gold_rows():
    rows = chat_rows()[1:]
    return [[row[0], i % 3, row[3], rows[i - i % 3][4]] for i, row in enumerate(rows) if row[1] == "client"]


def score(rows):
    write_csv("answers.csv", [["document", "segment", "codes", "label"], *rows])
    return bench.score(own_task(), "answers.csv")


def test_the_gold_labels_score_one_and_a_changed_code_breaks_its_rules():
    rows = gold_rows()
    assert (score(rows)["metrics"]["micro_f1"], score(rows)["metrics"]["document_f1"]) == (1, 1)
    rows[2][2] = "plan"
    assert score(rows)["violations"] == {"no_code": 0, "codes": 1, "joint": 1}
    assert score(rows)["metrics"]["micro_precision"] == pytest.approx(20 / 21)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[2:], "no prediction for 1 of 12 documents"),
        (lambda rows: rows[1:], "row 2: segment 0 of this document has no row"),
        (lambda rows: [*rows, rows[0]], "row 32: this segment is predicted twice"),
        (lambda rows: [["x", 0, "none", ""], *rows], "row 2: no test document has this id"),
        (lambda rows: [["000", 3, "none", ""], *rows], "segments are 0 to 2"),
        (lambda rows: [["000", 1, "plan", ""], *rows], "count from 0, over all roles"),
    ],
)
def test_incomplete_or_misnumbered_predictions_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        score(change(gold_rows()))


def test_user_id_may_name_the_documents(cli):
    test = [document for document in bench.load_corpus("clpsych_a", sample=True).documents if document.split == "test"]
    write_csv("answers.csv", [["user_id", "label"], *([document.id, "D"] for document in test)])
    found = cli("score", "--task=clpsych_a", "--sample", "answers.csv", "--json").json
    assert found["metrics"]["micro_f1"] == pytest.approx(sum(document.label == "d" for document in test) / 33)


def test_without_labels_there_is_no_document_score_and_no_joint_count():
    scored = score([[*row[:3], ""] for row in gold_rows()])
    assert (list(scored["violations"]), "document_f1" in scored["metrics"]) == (["no_code", "codes"], False)


def test_a_models_answers_are_unwrapped_and_may_come_as_a_data_frame():
    import pandas as pd

    rows = [[name, i, f"Codes: {codes}.", f"**{label}**"] for name, i, codes, label in gold_rows() if codes]
    frame = pd.DataFrame(rows, columns=["document", "segment", "codes", "label"])
    frame.loc[frame["document"] == "000", "label"] = "urgent"
    with pytest.raises(InputError, match=r"in 2 cells.*--value.*--otherwise abstain"):
        bench.score(own_task(), frame)
    mapped = bench.score(own_task(), frame, values={"urgent": "higher"})["metrics"]
    assert (mapped["micro_f1"], mapped["document_f1"]) == (1, 1)
    assert bench.score(own_task(), frame, otherwise="abstain")["coverage"] == pytest.approx(11 / 12)
