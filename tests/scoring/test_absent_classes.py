"""A class that is in neither the gold nor the predictions is no part of a macro average."""

import json
from dataclasses import replace

import numpy as np
import pytest
from invented import LEVELS, invented_record, write_records
from sklearn.metrics import precision_recall_fscore_support

import bench
from bench import Document, Schema, Segment
from bench.runs.plugins import load_task
from bench.scoring import summary
from bench.scoring.metrics import Outcomes, Scorer
from bench.scoring.predictions import Prediction
from support import write, write_csv


def of_labels(schema, gold, predicted):
    scorer = Scorer(schema)
    return scorer.scores(scorer.rows(Outcomes(np.array(gold), np.array(predicted), np.zeros((len(gold), 0), int))))


def test_macro_averages_are_those_of_scikit_learn_whichever_labels_occur():
    generator, schema = np.random.default_rng(0), Schema(labels=tuple("abcdef"))
    for size in range(1, 40):
        gold, predicted = generator.integers(6, size=(2, size % 8 + 1))
        scores = of_labels(schema, gold, predicted)
        expected = precision_recall_fscore_support(gold, predicted, average="macro", zero_division=0)[:3]
        assert [scores[f"macro_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected)


@pytest.mark.parametrize(("predicted", "expected"), [([1, 0, 0], 1.0), ([1, 1, 0], 0.5)])
def test_a_code_counts_once_it_is_predicted(predicted, expected):
    document = Document("d", (Segment("", codes=frozenset({"plan"})),))
    scorer = Scorer(Schema(codes=("plan", "hope")))
    assert scorer.score("macro_f1", [document], [Prediction(None, np.array([predicted], bool))]) == expected


def test_perfect_predictions_score_1_with_their_interval():
    rows = [[i, f"words {i}", ("low", "medium")[i % 2]] for i in range(20)]
    write_csv("posts.csv", [["document", "text", "label"], *rows])
    write_csv("perfect.csv", [["document", "label"], *([i, label] for i, _, label in rows)])
    task = write("task.toml", 'name = "posts"\nfile = "posts.csv"\nlabels = ["low", "medium", "high"]')
    scored = bench.score(task, "perfect.csv")
    assert (scored["metrics"]["macro_f1"], scored["high"]) == (1, 1)


@pytest.mark.parametrize(("shares", "size"), [((0.5, 0.5, 0), 100), ((0.45, 0.45, 0.1), 200)], ids=["absent", "rare"])
def test_the_interval_covers_the_macro_f1_of_the_classes_that_exist(shares, size):
    joint = np.array(shares)[:, None] * [[0.8, 0.2, 0], [0.2, 0.8, 0], [0.2, 0.2, 0.6]]
    exists = joint.sum(1) > 0
    truth = np.mean(2 * joint.diagonal()[exists] / (joint.sum(0) + joint.sum(1))[exists])
    generator, covered = np.random.default_rng(0), []
    for _ in range(500):
        outcomes = Outcomes(*np.divmod(generator.choice(9, size, p=joint.ravel()), 3), np.zeros((size, 0), int))
        run = summary.TestedRun(0, None, np.arange(size), outcomes, {})
        estimate = summary.Summary(LEVELS, [run]).estimate("macro_f1")
        covered.append(estimate.low <= truth <= estimate.high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_clpsych_averages_over_its_four_levels():
    assert of_labels(load_task("clpsych_a").schema, [0, 1, 2], [0, 1, 2])["macro_f1"] == 0.75


@pytest.mark.parametrize(("protocol", "score"), [(3, 2 / 3), (4, 1)])
def test_a_record_is_checked_and_reported_by_its_own_protocols_metrics(tmp_path, protocol, score):
    schema = replace(LEVELS, counts_absent=protocol == 3)
    write_records("results", [invented_record("posts", "baseline", 2, size=2, schema=schema, protocol=protocol)])
    (path,) = tmp_path.glob("results/posts/*.json")
    assert ("counts_absent" in json.loads(path.read_text())["schema"]) == (protocol == 4)
    assert bench.report(results="results")["summary"][0]["score"] == pytest.approx(score)
