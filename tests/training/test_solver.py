"""Frozen models with fixed losses are solved, to the same weights as other solvers find."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import bench
from bench import Loss, Method
from bench.runs.search import candidates
from bench.runs.trial import fit
from support import fitted, plan_of

ONE_FIT = {"calibration": "none", "refit": False}


def solved(method, task, encoder, **settings):
    return fitted(method, task, sample=True, encoder=encoder, settings={**ONE_FIT, **settings})


def with_loss(cost, called="added", **options):
    class Adding(Method):
        name = "adding"

        def losses(self, run):
            return [Loss(called, cost, lambda batch: batch.gold, **options)]

    return Adding


def test_on_labels_it_finds_scikit_learns_logistic_regression(encoder):
    run, split = solved("baseline", "cssrs", encoder, solver_tolerance=1e-9, l2_penalty=0.2)
    network, labels = run.model.network, run.model.schema.labels

    def inputs(documents):
        means = np.array([run.model.encoder.vectors(document.segments).mean(0) for document in documents], np.float64)
        return (means - network.centre.numpy()) * network.scale.numpy()

    rival = LogisticRegression(C=1 / (0.2 * network.width), tol=1e-10, max_iter=5000)
    rival.fit(inputs(split.train), [labels.index(document.label) for document in split.train])
    ours = np.array([item.labels for item in run.model.predict(split.test)])
    np.testing.assert_allclose(ours, rival.predict_proba(inputs(split.test)), atol=2e-3)


def test_on_codes_it_finds_scikit_learns_regression_for_each_code(encoder):
    run, split = solved("baseline", "annomi", encoder, solver_tolerance=1e-9, shared_width=0, context=False)
    head = run.model.schema.ranked
    train, test = (run.model.encoder.vectors(head.units(part)).astype(np.float64) for part in (split.train, split.test))
    ours, gold = np.concatenate([item.codes for item in run.model.predict(split.test)]), head.targets(split.train)
    for code in range(len(head.classes)):
        rival = LogisticRegression(C=1 / (0.5 * train.shape[1]), tol=1e-10, max_iter=5000)
        rival.fit(train[gold.known], gold.values[gold.known, code])
        np.testing.assert_allclose(ours[:, code], rival.predict_proba(test)[:, 1], atol=5e-3)


@pytest.mark.parametrize("method", ["multitask", "rules_gold"])
def test_a_stricter_tolerance_hardly_moves_a_probability(encoder, method):
    (usual, split), (strict, _) = (solved(method, "epitome", encoder, solver_tolerance=t) for t in (1e-4, 1e-8))
    ours, exact = (np.concatenate([item.codes for item in run.model.predict(split.test)]) for run in (usual, strict))
    assert usual.history.curve[-1]["iterations"] < strict.history.curve[-1]["iterations"]
    assert np.abs(ours - exact).mean() < 0.003


def test_the_solution_does_not_depend_on_how_many_documents_are_held_at_once(encoder):
    runs = [solved("multitask", "epitome", encoder, solver_tolerance=1e-7, token_budget=n) for n in (40, 4096)]
    few, many = (np.concatenate([item.codes for item in run.model.predict(split.test)]) for run, split in runs)
    np.testing.assert_allclose(few, many, atol=5e-3)


def test_every_document_counts_once_so_two_copies_weigh_as_a_weight_of_two(encoder):
    def changing(change):
        return type("Changing", (Method,), {"name": "changing", "training_set": lambda _, run, given: change(given)})

    doubled = changing(lambda documents: [*documents, *(replace(d, id=f"{d.id} again") for d in documents)])
    weighed = changing(lambda documents: [replace(document, weight=2.0) for document in documents])
    runs = [solved(method, "youtube", encoder, weigh_layers=False) for method in (doubled, weighed, "baseline")]
    copies, weights, once = (np.array([item.labels for item in run.model.predict(split.test)]) for run, split in runs)
    assert np.abs(copies - weights).max() < 0.005 < np.abs(copies - once).max()


@pytest.mark.parametrize(
    ("cost", "is_solved"),
    [
        (lambda output, batch: output.labels.square().sum(1), True),
        (lambda output, batch: output.labels.amax(1).relu(), True),
        (lambda output, batch: output.labels.square().sum(1) * batch.progress, False),
        (lambda output, batch: (output.labels + torch.randn_like(output.labels)).square().sum(1), False),
        (lambda output, batch: (output.labels * output.labels.detach()).sum(1), False),
    ],
    ids=["smooth", "with corners", "ramped", "random", "detached"],
)
def test_a_plug_ins_loss_is_solved_only_if_it_is_fixed(encoder, cost, is_solved):
    run, _ = solved(with_loss(cost), "youtube", encoder, solver="lbfgs", epochs=1, min_epoch_steps=2)
    assert ("iterations" in run.history.curve[-1]) == is_solved


def test_a_loss_that_replaces_the_supervised_one_is_solved_only_if_it_is_fixed(encoder):
    ramped = with_loss(lambda output, batch: output.labels.square().sum(1) * batch.progress, "label")
    run, _ = solved(ramped, "youtube", encoder, solver="lbfgs", epochs=1, min_epoch_steps=2)
    assert "iterations" not in run.history.curve[-1]


def test_a_loss_that_is_only_measured_moves_nothing(encoder):
    measuring = with_loss(lambda output, batch: output.labels.square().sum(1), trains=False)
    runs = [solved(method, "youtube", encoder) for method in (measuring, "baseline")]
    np.testing.assert_array_equal(*([item.labels for item in run.model.predict(split.test)] for run, split in runs))
    assert runs[0][0].notes["added"] > 0


@pytest.mark.parametrize("iterations", [1, 500])
def test_the_record_tells_of_running_out_of_iterations(encoder, iterations):
    settings = {**ONE_FIT, "solver_iterations": iterations}
    (run,) = bench.run("baseline", "youtube", sample=True, seeds=0, encoder=encoder, settings=settings)["runs"]
    assert any("has not converged" in warning for warning in run["warnings"]) == (iterations == 1)


def test_a_setting_of_minibatches_brings_them_and_alone_names_the_row(encoder):
    plain, stepped, both = (
        plan_of("baseline", "youtube", sample=True, encoder=encoder, settings=settings)
        for settings in ({}, {"epochs": 2}, {"epochs": 2, "solver": "lbfgs"})
    )
    assert [plan.settings["solver"] for plan in (plain, stepped, both)] == ["lbfgs", "adam", "lbfgs"]
    assert stepped.overridden == {"epochs": 2}


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"epochs": 12}, {"solver": "adam"}),
        ({"dropout": 0.1}, {"dropout": 0.1}),
        ({"l2_penalty": 0}, {"l2_penalty": 0}),
    ],
)
def test_a_run_in_minibatches_says_so_and_never_shares_the_solvers_row(encoder, settings, name):
    plan = plan_of("baseline", "youtube", sample=True, encoder=encoder, settings=settings)
    assert (plan.settings["solver"], plan.overridden) == ("adam", name)


@pytest.mark.parametrize(("method", "task"), [("mixed", "youtube"), ("rules", "epitome")])
def test_where_a_loss_forces_minibatches_every_method_trains_as_in_minibatches(encoder, method, task):
    ramped = with_loss(lambda output, batch: output.labels.square().sum(1) * batch.progress)
    outputs = []
    for solver in ("lbfgs", "adam"):
        settings = {**ONE_FIT, "solver": solver, "epochs": 2, "min_epoch_steps": 2}
        plan = plan_of(method, task, sample=True, encoder=encoder, gold=8, settings=settings)
        methods = [*plan.resolved.methods, ramped(ramped.Options())]
        run, split = fit(replace(plan, resolved=replace(plan.resolved, methods=methods)), checkpoints=Path(solver))
        outputs.append(np.concatenate([[*item.labels, *item.codes.flat] for item in run.model.predict(split.test)]))
    np.testing.assert_array_equal(*outputs)


def test_a_record_names_the_minibatches_that_a_loss_has_forced(encoder):
    ramped = with_loss(lambda output, batch: output.labels.square().sum(1) * batch.progress)
    settings = {**ONE_FIT, "solver": "lbfgs", "epochs": 2, "min_epoch_steps": 2}
    runs = bench.run(["baseline", ramped], "youtube", sample=True, seeds=0, encoder=encoder, settings=settings)["runs"]
    assert [run["settings"]["solver"] for run in runs] == ["lbfgs", "adam"]


@pytest.mark.parametrize(
    ("method", "task", "weights"),
    [
        ("baseline", "irf", ""),
        ("full_labels", "epitome", ""),
        ("multitask", "p4g", "e"),
        ("rules", "irf", "e no_code joint"),
        ("rules", "annomi", "e no_code codes joint"),
        ("rules", "deli", "no_code codes"),
        ("rules_joint", "annomi", "e joint"),
    ],
)
def test_a_search_has_eight_solved_trials_of_the_settings_that_the_task_reads(encoder, method, task, weights):
    plan = plan_of(method, task, sample=True, encoder=encoder, gold=8)
    trials = candidates(replace(plan, job=replace(plan.job, trials=8)))
    assert set(trials[0]) == {"l2_penalty", *(f"lambda_{name}" for name in weights.split())}
    assert len({plan.with_settings(trial).key for trial in trials}) == 8
    assert plan.with_settings(trials[0]).key == plan.key
    assert all(plan.with_settings(trial).resolved.settings.solves for trial in trials)
