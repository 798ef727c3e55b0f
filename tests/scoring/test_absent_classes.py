"""A class that is in neither the gold nor the predictions is no part of a macro average."""

import json
from dataclasses import replace

import numpy as np
import pytest
from invented import LEVELS, invented_record, write_records
from scipy import stats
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
    return scorer.scores(Outcomes(np.array(gold), np.array(predicted), np.zeros((len(gold), 0), int)))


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
    assert scored["low"] == pytest.approx(stats.binomtest(10, 10).proportion_ci(method="wilson").low)


def summary_of(gold, predicted):
    outcomes = Outcomes(gold, predicted, np.zeros((len(gold), 0), int))
    return summary.Summary(LEVELS, [summary.TestedRun(0, None, np.arange(len(gold)), outcomes, {})])


@pytest.mark.parametrize(("third", "most"), [(0, 0.98), (0.02, 1), (0.06, 1), (0.2, 0.98)])
def test_intervals_cover_macro_f1_and_its_difference_however_rare_a_class_is(third, most):
    """The third class has 0, 2, 6 or 20 of the 100 test documents, on average. One system misses it more often."""
    shares, generator = np.array([(1 - third) / 2, (1 - third) / 2, third]), np.random.default_rng(0)
    systems = np.array([[[0.8, 0.2, 0], [0.2, 0.8, 0], [miss, miss, 1 - 2 * miss]] for miss in (0.2, 0.35)])
    joint = (shares[:, None] * systems)[:, : 2 + bool(third)]
    hits = joint.diagonal(0, 1, 2)
    truths = np.mean(2 * hits / (joint.sum(1)[:, : hits.shape[1]] + joint.sum(2)), 1)
    covered = []
    for _ in range(300):
        gold = generator.choice(3, 100, p=shares)
        first, second = (summary_of(gold, (generator.random((100, 1)) > s[gold].cumsum(1)).sum(1)) for s in systems)
        score, gain = first.interval("macro_f1"), first.minus(second, "macro_f1").interval
        covered.append((score.low <= truths[0] <= score.high, gain.low <= truths[0] - truths[1] <= gain.high))
    print(np.mean(covered, 0))
    assert all(0.92 <= coverage <= most for coverage in np.mean(covered, 0))


@pytest.mark.parametrize("third", [0.02, 0.07])
@pytest.mark.parametrize(("recall", "alarms"), [(0.1, 0), (0.5, 0.03), (0.95, 0)])
def test_intervals_cover_macro_f1_however_well_a_rare_class_is_found(third, recall, alarms):
    """Of the test sets that have the class at all."""
    shares, generator = np.array([(1 - third) / 2, (1 - third) / 2, third]), np.random.default_rng(0)
    system = np.array([[0.8 - alarms, 0.2, alarms], [0.2, 0.8 - alarms, alarms], [*[(1 - recall) / 2] * 2, recall]])
    joint = shares[:, None] * system
    truth, covered = np.mean(2 * joint.diagonal() / (joint.sum(0) + joint.sum(1))), []
    for gold in (gold for gold in generator.choice(3, (200, 100), p=shares) if 2 in gold):
        score = summary_of(gold, (generator.random((100, 1)) > system[gold, :2].cumsum(1)).sum(1)).interval("macro_f1")
        covered.append(score.low <= truth <= score.high)
    print(np.mean(covered))
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize(
    ("size", "words"), [(14, "prediction of 'high', so intervals are wider"), (2, "No test document has 'high'")]
)
def test_a_report_names_a_class_that_is_rare_or_absent(size, words):
    write_records("results/local", [invented_record("posts", "baseline", size, size=size, schema=LEVELS)])
    assert words in str(bench.report())


def test_clpsych_averages_over_its_four_levels():
    assert of_labels(load_task("clpsych_a").schema, [0, 1, 2], [0, 1, 2])["macro_f1"] == 0.75


def test_a_task_that_extends_clpsych_averages_over_the_levels_that_occur():
    task = write("task.toml", 'name = "posts"\nfile = "posts.csv"\nextends = "clpsych_a"')
    assert of_labels(load_task(task).schema, [0, 1, 2], [0, 1, 2])["macro_f1"] == 1


@pytest.mark.parametrize(("protocol", "score"), [(3, 2 / 3), (4, 1)])
def test_a_record_is_checked_and_reported_by_its_own_protocols_metrics(tmp_path, protocol, score):
    schema = replace(LEVELS, counts_absent=protocol == 3)
    write_records("results", [invented_record("posts", "baseline", 2, size=2, schema=schema, protocol=protocol)])
    (path,) = tmp_path.glob("results/posts/*.json")
    stored = json.loads(path.read_text())
    del stored["schema"]["counts_absent"]
    write(path, json.dumps(stored | {"format": 3}))
    assert bench.report(results="results")["summary"][0]["score"] == pytest.approx(score)
