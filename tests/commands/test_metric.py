import os
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import cohen_kappa_score, f1_score

import bench
from bench import InputError
from support import chat_rows, own_task, python, write, write_csv

LEVELS = ("low", "medium", "high")
GOLD = [i % 3 for i in range(30)]
GIVEN = [i * i % 7 % 3 for i in range(30)]


def task(labels=LEVELS):
    write_csv("t.csv", [["document", "text", "label"], *([i, f"post {i}", labels[n]] for i, n in enumerate(GOLD))])
    return write("t.toml", f'name = "t"\nfile = "t.csv"\nlabels = {list(labels)}\nordered = true')


def names(positions):
    return [LEVELS[position] for position in positions]


@pytest.mark.parametrize("form", [list, np.array, torch.tensor, pd.Series, names], ids=range(5))
def test_labels_score_as_in_scikit_learn_with_no_network(form, monkeypatch):
    import evaluate

    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    metric = bench.metric(task())
    assert isinstance(metric, evaluate.Metric)
    found = metric.compute(predictions=form(GIVEN), references=form(GOLD))
    assert found["macro_f1"] == pytest.approx(f1_score(GOLD, GIVEN, average="macro"))
    assert found["kappa"] == pytest.approx(cohen_kappa_score(GOLD, GIVEN, weights="quadratic"))


def test_batches_add_up_and_a_refused_one_changes_nothing():
    import evaluate

    expected = bench.metric(task()).compute(predictions=GIVEN, references=GOLD)
    for metric in (bench.metric(task()), evaluate.combine([bench.metric(task())])):
        for _ in range(2):
            metric.add(prediction=GIVEN[0], reference=GOLD[0])
            with pytest.raises(InputError):
                metric.add_batch(predictions=[0, 7], references=[0, 0])
            metric.add_batch(predictions=[*GIVEN[1:], 0, 1], references=[*GOLD[1:], None, -100])
            assert metric.compute() == expected


def test_answers_and_abstentions_score_as_in_bench_score():
    answers = ["", "NA", "**High**.", *names(GIVEN[3:])]
    write_csv("p.csv", [["document", "label"], *enumerate(answers)])
    found = bench.metric(task()).compute(predictions=answers, references=GOLD)
    assert found == pytest.approx(bench.score(task(), "p.csv")["metrics"])


def test_codes_and_the_labels_beside_them_score_as_in_bench_score():
    clients = [row for row in chat_rows() if row[1] == "client"]
    given = [(["plan"], [], ["ideation", "plan"], ["ideation"], ["ideation"])[i % 5] for i in range(len(clients))]
    labels = ["higher" if i % 2 else "lower" for i in range(15)]
    rows = [[row[0], i % 2 * 2, ";".join(given[i]) or "none", labels[i // 2]] for i, row in enumerate(clients)]
    write_csv("p.csv", [["document", "segment", "codes", "label"], *rows])
    expected = {k: v for k, v in bench.score(own_task(), "p.csv")["metrics"].items() if "violation" not in k}
    of_labels = bench.metric("task.toml", on="label").compute(
        predictions=labels, references=[row[4] for row in clients[::2]]
    )
    for predictions in (given, np.array([["ideation" in own, "plan" in own] for own in given])):
        found = bench.metric("task.toml").compute(predictions=predictions, references=[row[3] for row in clients])
        assert found | of_labels == pytest.approx(expected)


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        (["low", "Jane Doe wrote this"], r"predictions\[1\]: it is not a label"),
        ([0.2, 0.7], "argmax"),
        ([[0.2, 0.7, 0.1]] * 2, "argmax"),
        ([0, 3], "from 0 to 2"),
        ([0], "1 predictions for 2 references"),
        ("low", "must be a list"),
    ],
)
def test_what_a_cast_would_misread_is_refused_and_never_quoted(predictions, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        bench.metric(task()).compute(predictions=predictions, references=[0, 1])
    assert "Jane" not in str(refusal.value)


def test_probabilities_of_codes_and_an_empty_batch_are_refused():
    metric = bench.metric(own_task())
    with pytest.raises(InputError, match="threshold"):
        metric.compute(predictions=[[0.9, 0.2]], references=[["plan"]])
    with pytest.raises(InputError, match="nothing to score"):
        metric.compute()
    with pytest.raises(InputError, match="No reference has gold"):
        metric.compute(predictions=[], references=[])


def test_a_number_that_could_be_a_label_or_a_position_is_refused():
    metric = bench.metric(task(("1", "2", "3")))
    with pytest.raises(InputError, match="Give labels as text"):
        metric.compute(predictions=[1, 2], references=[1, 2])
    assert metric.compute(predictions=["1", "3"], references=["1", "2"])["f1/1"] == 1


def test_nothing_is_written_to_any_cache():
    def files():
        return {path for path in Path(os.environ["HF_HOME"]).parent.rglob("*") if path.is_file()}

    metric, before = bench.metric(task()), files()
    metric.add_batch(predictions=names(GIVEN), references=names(GOLD))
    assert files() == before
    metric.compute()
    assert files() == before


def test_evaluate_loads_only_when_a_metric_is_made():
    assert python("-c", "import sys, bench; bench.metric; sys.exit('evaluate' in sys.modules)").status == 0


@pytest.mark.parametrize("given", [{"low", "high"}, pd.DataFrame({"low": [0, 1], "high": [1, 0]})], ids=range(2))
def test_a_set_or_a_data_frame_is_no_list_of_predictions(given):
    with pytest.raises(InputError, match="must be a list, an array or a column"):
        bench.metric(task()).compute(predictions=given, references=["low", "high"])
