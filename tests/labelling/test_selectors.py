"""The setting `select`."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bench
from bench import InputError
from bench.methods.selectors import herd
from bench.model.tiny import write_tiny_encoder
from bench.runs.simulated_expert import bought
from bench.runs.trial import encoder_of
from support import fitted, plan_of, write, write_csv


def test_herding_takes_one_of_each_cluster_the_heaviest_first():
    clusters = np.array([0, 0, 0, 1, 1, 2])
    alike, nothing = (clusters[:, None] == clusters) * 1.0, np.zeros(6)
    assert herd(alike, nothing, np.ones(6), 3) == [0, 3, 5]
    assert herd(alike, nothing, np.array([1, 1, 1, 1, 1, 9.0]), 2) == [5, 0]
    assert herd(alike, alike[0], np.ones(6), 2) == [3, 5]


@pytest.mark.parametrize("select", ["random", "cover", "uncertain"])
@pytest.mark.parametrize(
    ("method", "task", "count"), [("baseline", "sad", 30), ("relabel", "cssrs_llm", 30), ("relabel", "annomi", 5)]
)
def test_gold_that_is_not_paid_for_changes_no_choice(encoder, select, method, task, count):
    plan = plan_of(method, task, sample=True, encoder=encoder, gold=4, settings={"select": select})
    documents, draw = [d for d in plan.prepared if plan.task.schema.is_gold(d)], random.Random(0)
    chosen = [document.id for document in bought(plan, encoder_of(plan), documents, count)]

    def scrambled(document):
        segments = [
            replace(s, codes=s.codes if s.codes is None else frozenset(draw.sample(plan.task.schema.codes, 2)))
            for s in document.segments
        ]
        return replace(document, label=draw.choice(plan.task.schema.labels), segments=tuple(segments))

    others = [document if document.id in chosen else scrambled(document) for document in documents]
    assert [document.id for document in bought(plan, encoder_of(plan), others, count)] == chosen
    assert len(set(chosen)) == count < len(documents)


def test_selectors_buy_other_documents_and_validate_on_the_same(quick):
    options = {**quick, "gold": 16}
    splits = [
        fitted("linear", "sad", **{**options, "settings": {"select": name, "calibration": "none"}})[1]
        for name in ("random", "cover")
    ]
    train, validation = ([{d.id for d in getattr(split, part)} for split in splits] for part in ("train", "validation"))
    assert train[0] != train[1]
    assert validation[0] == validation[1]
    assert (len(train[1]), len(validation[1])) == (12, 4)


def test_cover_finds_rare_kinds_and_a_report_says_what_that_is_worth():
    kinds = [0] * 10 + [1, 2, 3, 4, 5]
    rows = [[i, f"kind{kinds[i % 15]}", kinds[i % 15], i] for i in range(300)]
    write_csv("t.csv", [["document", "text", "label", "group"], *rows])
    task = write("task.toml", 'name = "own"\nfile = "t.csv"\nlabels = [0, 1, 2, 3, 4, 5]')
    encoder = write_tiny_encoder(Path("tiny"), [row[1] for row in rows])
    for select, gold in (("random", 8), ("cover", 8), ("random", 100)):
        settings = {"select": select, "linear_penalty": 0.1, "calibration_folds": 0}
        bench.run("linear", task, encoder=encoder, gold=gold, settings=settings)
    report = bench.report()
    (found,) = report["selectors"]
    assert (found["select"], found["gold"]) == ("cover", 8)
    assert 0 < found["low"] < found["difference"] < found["high"]
    assert found["worth"] is None or found["worth"] > 16
    assert "Matches" in str(report)


def test_a_plug_in_selects_and_a_selector_needs_a_budget(quick):
    code = "from bench import Selector\nclass First(Selector):\n    name = 'first'\n    def choose(self, run, count):\n"
    path = write(
        "first.py", code + "        assert not any(d.label for d in run.uncoded)\n        return range(count)\n"
    )
    options = {**quick, "seeds": 0, "settings": {"select": str(path.resolve()), "calibration": "none"}}
    (run,) = bench.run("linear", "sad", gold=8, **options)["runs"]
    assert run["settings"]["select"] == "first"
    with pytest.raises(InputError, match="--gold"):
        bench.run("linear", "cssrs", **options)
    with pytest.raises(InputError, match="Did you mean 'cover'"):
        bench.run("linear", "sad", **{**options, "settings": {"select": "covr"}})
