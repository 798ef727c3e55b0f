from pathlib import Path

import pytest

import bench
from bench import InputError
from support import chat_rows, own_task, write_csv


@pytest.mark.parametrize("task", ["clpsych_a", "annomi"])
def test_scoring_a_runs_own_predictions_gives_its_scores(task):
    ran = bench.run("tfidf", task, predictions="out", sample=True, settings={"calibration_folds": 0})
    (row,), folder = ran["summary"], Path("out", task, "tfidf")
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


def test_probabilities_may_have_decimal_commas_and_a_misnamed_column_is_named():
    def scored(columns, mark):
        rows = [[*row, f"0{mark}{8 if 'ideation' in row[2] else 4}", f"0{mark}1"] for row in gold_rows()]
        write_csv("answers.csv", [["document", "segment", "codes", "label", *columns], *rows], delimiter=";")
        return bench.score(own_task(), "answers.csv")

    # Of 24 coded turns, 16 have ideation, and 4 have plan.
    brier = (16 * 0.2**2 + 8 * 0.4**2 + 4 * 0.9**2 + 20 * 0.1**2) / 48
    assert [scored(["p(ideation)", "p(plan)"], mark)["metrics"]["brier"] for mark in ".,"] == pytest.approx([brier] * 2)
    for columns in (["p(ideation)", "plan"], ["p\uff08ideation\uff09", "p\uff08plan\uff09"]):
        result = scored(columns, ".")
        assert "brier" not in result["metrics"]
        assert any("probabilities of 'codes' are not scored" in warning for warning in result["warnings"])
    with pytest.raises(InputError, match=r"row \d+: each probability of 'codes' must be a number"):
        scored(["p(ideation)", "p(plan)"], "x")
