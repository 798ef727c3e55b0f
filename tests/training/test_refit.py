"""The tested model learns from the validation gold too, and no validation output comes from it."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import bench
from bench import LabelModel, Loss, Method, Needs, Stage
from bench.runs.trial import fit, forget
from bench.training.trainer import Trainer
from support import FEW_STEPS, ROUGH, fitted, plan_of, probabilities

IN_FOLDS = {**ROUGH, "calibration_folds": 2}


def ids(documents):
    return {document.id for document in documents}


@pytest.mark.parametrize(
    ("method", "task", "profile"),
    [
        ("baseline", "annomi", "light"),
        ("relabel", "youtube", "light"),
        ("self_training+linear", "youtube", "light"),
        ("setfit", "youtube", "light"),
        ("then_gold", "youtube", "finetune"),
        ("rules", "annomi", "finetune"),
    ],
)
@pytest.mark.usefixtures("few_documents")
def test_every_validation_output_is_that_of_the_run_without_a_refit(encoder, method, task, profile):
    options = {"sample": True, "seeds": 0, "encoder": encoder, "profile": profile, "gold": 8}
    settings = FEW_STEPS if profile == "finetune" else ROUGH if "+" in method else IN_FOLDS
    with_, without = (
        bench.run(method, task, results=str(refit), settings={**settings, "refit": refit}, **options)["runs"][0]
        for refit in (True, False)
    )
    assert (with_["refit"], without["refit"]) == (True, False)
    for key in ("validation", "calibration", "curve", "best_epoch"):
        assert with_[key] == without[key]
    for part, same in (("validation", True), ("test", False)):
        ours, theirs = (next(iter(probabilities(name, part).values())) for name in ("True", "False"))
        assert np.allclose(ours, theirs, atol=1e-6) == same


@pytest.mark.parametrize("validated", [False, True])
def test_the_method_and_its_teacher_run_again_with_the_validation_gold(quick, validated):
    seen = []

    class Watching(Method):
        name = "watching"

        def training_set(self, run, documents):
            seen.append((ids(run.train), run.teacher(run.train).calibration))
            return documents

    settings = {**quick["settings"], "validate_teachers": validated}
    found, split = fitted(Watching, "cssrs", gold=20, **{**quick, "settings": settings})
    assert [names for names, _ in seen] == [ids(split.train), ids(split.train) | ids(split.validation)]
    assert (seen[0][1] == seen[1][1]) == validated and seen[0][1]["label"].scale != 1
    assert len(found.documents) == 20


def test_the_refit_stops_at_the_epoch_that_validation_chose(encoder, monkeypatch):
    from bench.training.classification import Classification

    epochs, scores = [], iter([0.1, 0.9, 0.2, 0.3])
    steps = Classification.steps
    monkeypatch.setattr(Classification, "steps", lambda self, stage, e: epochs.append(e) or steps(self, stage, e))
    monkeypatch.setattr(Classification, "validate", lambda self: next(scores, None))
    in_steps = {**FEW_STEPS, "epochs": 4, "earliest_epoch": 0}
    fitted("baseline", "cssrs", sample=True, encoder=encoder, settings=in_steps)
    assert epochs == [1, 2, 3, 4, 1, 2]


class Choosing(Method):
    name = "choosing"

    def validation(self, run):
        return "micro_f1", None


class Granted(Method):
    name = "granted"
    needs = Needs(validation_labels=True)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("baseline", {"profile": "paper"}),
        ("baseline", {"labels": 20}),
        ("vote", {}),
        ("tap+vote", {}),
        ("vote+linear", {}),
        ("alone", {}),
        ("clean_validation", {}),
        (Choosing, {}),
        (Granted, {}),
    ],
)
@pytest.mark.usefixtures("few_documents")
def test_some_runs_are_never_refitted(encoder, method, options):
    settings = {**FEW_STEPS, **({"tap_tokens": 500} if method == "tap+vote" else {})}
    assert not fitted(method, "youtube", sample=True, encoder=encoder, settings=settings, **options)[0].refit


@pytest.mark.parametrize("method", ["baseline", "relabel", "relabel+linear"])
def test_with_a_refit_hidden_and_test_gold_still_change_no_prediction(encoder, monkeypatch, method):
    plan = plan_of(method, "cssrs_llm", sample=True, encoder=encoder, gold=20, settings=IN_FOLDS)
    split, found = plan.split(plan.prepared), []
    scrambled = {part: tuple(replace(d, label="6") for d in getattr(split, part)) for part in ("test", "hidden")}
    for own in (split, replace(split, **scrambled)):
        monkeypatch.setattr(type(plan), "split", lambda *_, own=own: own)
        model = fit(plan)[0]
        forget(plan)
        found.append([item.labels for item in model.predict(own.test)])
    assert model.refit and np.array_equal(*found)


def test_a_fine_tuned_encoder_goes_on_from_its_last_stage_with_gold_and_keeps_a_losss_own_head(encoder, monkeypatch):
    heads, stages, train = [], [], Trainer.train

    class Headed(Method):
        name = "headed"

        def losses(self, run):
            heads.append(head := torch.nn.Linear(run.width, 1))
            return [
                Loss("own", lambda output, _: (head(output.documents)[:, 0] - 5) ** 2, lambda b: b.gold, module=head)
            ]

        def later_stages(self, run):
            return [Stage([replace(document, target=(0.5, 0.5), added=True) for document in run.uncoded])]

    def watched(self, stage, *rest):
        stages.append((sum(not document.added for document in stage.documents), heads[-1].bias.item()))
        train(self, stage, *rest)

    monkeypatch.setattr(Trainer, "train", watched)
    fitted(Headed, "youtube", sample=True, encoder=encoder, profile="finetune", gold=8, settings=FEW_STEPS)
    gold, biases = zip(*stages, strict=True)
    assert gold == (6, 0, 8, 0)
    assert biases[0] != biases[1] == biases[2]


def test_a_label_model_that_restates_its_needs_still_trains_on_no_gold(quick):
    class Restating(LabelModel):
        name = "restating"
        needs = Needs(labels=True, votes=True)

        def predict_votes(self, arrays, votes):
            return votes.shares

    found, _ = fitted(Restating, "youtube", **quick)
    assert not found.refit and all(document.added and document.votes for document in found.documents)
