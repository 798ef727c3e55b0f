"""Calibration uses all the gold, and no output for a document rests on that document's own gold."""

import random
from dataclasses import replace

import numpy as np
import pytest

import bench
from bench import Method
from bench.runs.trial import fit, forget
from bench.training.held_out import Calibrator
from bench.training.validation import Validation
from support import fitted, plan_of, write, write_csv

LOOSE = {"solver_tolerance": 1e-3}


def ids(documents):
    return frozenset(document.id for document in documents)


def fit_on(plan, split, monkeypatch):
    monkeypatch.setattr(type(plan), "split", lambda *_: split)
    try:
        return fit(plan)[0]
    finally:
        forget(plan)


def with_other_gold(schema, document):
    if not schema.segment_heads:
        return replace(document, label=schema.label.other_than(document.label))
    every_code = frozenset(schema.codes)
    segments = (s if s.codes is None else replace(s, codes=every_code - s.codes) for s in document.segments)
    return replace(document, segments=tuple(segments))


@pytest.mark.parametrize(
    ("method", "task", "settings"),
    [
        ("baseline", "epitome", {}),
        ("baseline", "epitome", {"calibration_folds": 0}),
        ("relabel", "youtube", {}),
        ("relabel", "youtube", {"calibration_folds": 0}),
        ("self_training", "youtube", {"calibration_folds": 2}),
        ("self_training", "epitome", {"calibration_folds": 0}),
        ("self_training+linear", "epitome", {"calibration_folds": 0}),
        ("self_training", "epitome", {"fine_tune": True, "min_epoch_steps": 2, "uncoded_epochs": 1}),
    ],
)
@pytest.mark.usefixtures("few_documents")
def test_a_planted_validation_label_moves_the_tested_model_but_not_its_own_output(
    encoder, monkeypatch, method, task, settings
):
    plan = plan_of(method, task, sample=True, encoder=encoder, gold=24, settings={**LOOSE, **settings})
    split = plan.split(plan.prepared)
    first, *others = split.validation
    planted = replace(split, validation=(with_other_gold(plan.task.schema, first), *others))
    runs = [fit_on(plan, each, monkeypatch) for each in (split, planted)]
    (honest,), (tempted,) = (run.predict([first]) for run in runs)
    for field in ("labels", "codes", "label_offsets", "code_offsets"):
        np.testing.assert_array_equal(getattr(honest, field), getattr(tempted, field))
    assert runs[0].model.calibration != runs[1].model.calibration


@pytest.mark.usefixtures("few_documents")
def test_each_training_document_is_held_out_once_and_the_teacher_is_refitted_without_it(encoder):
    fits, taught = [], []

    class Watching(Method):
        name = "watching"

        def training_set(self, run, documents):
            fits.append(ids(run.train))
            taught.append(run.teacher(run.train)(run.uncoded[:1])[0].labels.tobytes())
            return documents

    _, split = fitted(Watching, "youtube", sample=True, encoder=encoder, gold=24, settings=LOOSE)
    first, *folds, refit = fits
    assert (first, refit) == (ids(split.train), ids([*split.train, *split.validation]))
    assert sorted(name for fold in folds for name in first - fold) == sorted(first)
    assert len(set(taught)) == 5


def test_labels_that_a_model_can_only_learn_by_heart_give_no_confidence(encoder, monkeypatch):
    """Were the folds' predictions in sample, a model with so weak a penalty would seem right, and stay sure."""
    options, draw, sureness = {"sample": True, "encoder": encoder, "gold": 40}, random.Random(0), {}
    plan = plan_of("baseline", "youtube", **options)
    split = plan.split(plan.prepared)
    noise = tuple(replace(document, label=draw.choice(plan.task.schema.labels)) for document in split.train)
    for calibration in ("none", "full"):
        plan = plan_of("baseline", "youtube", settings={"l2_penalty": 1e-3, "calibration": calibration}, **options)
        run = fit_on(plan, replace(split, train=noise, validation=()), monkeypatch)
        sureness[calibration] = np.mean([item.labels.max() for item in run.model.predict(split.test)])
    assert sureness["full"] + 0.15 < sureness["none"]


@pytest.mark.parametrize(("method", "task"), [("noisy_or", "epitome"), ("rules", "deli"), ("baseline", "youtube")])
@pytest.mark.usefixtures("few_documents")
def test_a_planted_training_label_does_not_move_its_own_held_out_prediction(encoder, monkeypatch, method, task):
    plan = plan_of(method, task, sample=True, encoder=encoder, gold=8, settings={**LOOSE, "refit": False})
    split, outputs = plan.split(plan.prepared), []
    first, *others = split.train

    def one_fold(self, gold, count):
        return [gold[:1]]

    def watched(self, model, trained_on, of_training, of_validation):
        outputs.append(of_training[0][1])
        return {}

    monkeypatch.setattr(Calibrator, "folds", one_fold)
    monkeypatch.setattr(Calibrator, "validation_outputs", watched)
    for document in (first, with_other_gold(plan.task.schema, first)):
        fit_on(plan, replace(split, train=(document, *others)), monkeypatch)
    np.testing.assert_array_equal(outputs[0].labels, outputs[1].labels)
    np.testing.assert_array_equal(outputs[0].codes, outputs[1].codes)


def test_under_finetune_validation_chooses_no_epoch(encoder, monkeypatch):
    falling = iter(range(0, -99, -1))
    monkeypatch.setattr(Validation, "score", lambda *_: next(falling))
    for patience, epoch in ((0, 3), (5, 2)):
        settings = {"min_epoch_steps": 1, "refit": False, "patience": patience}
        run, _ = fitted(
            "baseline", "youtube", sample=True, encoder=encoder, gold=8, profile="finetune", settings=settings
        )
        assert run.history.best_epoch == epoch


def test_with_two_or_three_documents_for_each_label_their_counts_steer_no_decision(encoder):
    few, many = (fitted("baseline", "sad", sample=True, encoder=encoder, gold=gold)[0] for gold in (20, 48))
    scaling = few.model.calibration["label"]
    assert not any([*scaling.bias, *scaling.offsets]) and any(many.model.calibration["label"].bias)
    assert few.model.encoder.settings.class_weights and not many.model.encoder.settings.class_weights


def test_what_scarce_gold_implies_is_recorded_names_no_row_and_yields_to_the_user(encoder):
    plain, chosen = (
        plan_of("baseline", "sad", sample=True, encoder=encoder, gold=20, settings=settings)
        for settings in ({}, {"calibration": "full"})
    )
    for plan in (plain, plain.with_settings({"l2_penalty": 1})):
        assert (plan.settings["calibration"], plan.settings["class_weights"], plan.overridden) == (
            "temperature",
            True,
            {},
        )
    assert (chosen.settings["calibration"], chosen.overridden) == ("full", {"calibration": "full"})


def test_seeds_with_just_enough_gold_and_just_too_little_are_one_row_and_one_model():
    rows = ([f"d{i}", f"text {i} on {'abcdef'[i % 6] * 3}", "abcdef"[i % 6]] for i in range(37))
    write_csv("t.csv", [["document", "text", "label"], *rows])
    own = write("task.toml", 'name = "own"\nfile = "t.csv"\nlabels = ["a", "b", "c", "d", "e", "f"]')
    result = bench.run("tfidf", own, seeds="0,4", save="models")
    assert {run["gold_total"] for run in result["runs"]} == {29, 30}  # five for each label are 30
    assert [row["seeds"] for row in result["summary"]] == [[0, 4]]
    bench.predict("models/tfidf", "t.csv")
