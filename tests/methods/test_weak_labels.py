"""The methods that learn from votes or unlabelled text, end to end."""

import contextlib
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.methods.confident import contradicted
from bench.model.tiny import write_tiny_encoder
from bench.runs.trial import encoder_of
from bench.training import classification
from bench.training.checkpoints import Checkpoint
from bench.training.fitting import Fitting
from support import FEW_STEPS, ROUGH, case, fitted, plan_of, probabilities, write, write_csv

NEW = ["vote", "dawid_skene", "metal", "then_gold", "cosine", "relabel", "fixmatch", "setfit", "mixed", "confident"]
ON_CODES = [name for name in NEW if name not in ("cosine", "fixmatch", "setfit")]
RESUMED = [*((name, "youtube") for name in ("cosine", "fixmatch", "setfit", "mixed")), ("then_gold", "deli")]
"""These have stages, views or batches of their own. The others only make a training set."""
WORDS = [[f"{kind}{i}" for i in range(15)] for kind in "abc"]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("wide"), [word for own in WORDS for word in own], width=64)


def scores(methods, vote, encoder, misled=0.0, seeds=0, **settings):
    """Each label has 15 words of its own: too many for 18 gold documents. `vote(draw, label)` is a labeller.

    On the share `misled` of the documents, both labellers are shown the same wrong label.
    """
    draw, rows = random.Random(0), []
    for i in range(900):
        words = draw.sample(WORDS[i % 3], 3) + draw.sample(WORDS[draw.randrange(3)], 1)
        shown = (i + (misled and draw.random() < misled)) % 3
        rows.append([i, " ".join(words), i % 3, vote(draw, int(shown)), vote(draw, int(shown))])
    write_csv("t.csv", [["document", "text", "label", "x", "y"], *rows])
    declared = 'confirmed = ["accurate_votes"]\n[labellers]\nx = { column = "x" }\ny = { column = "y" }'
    task = write("task.toml", f'name = "own"\nfile = "t.csv"\nlabels = [0, 1, 2]\n{declared}')
    summary = bench.run(methods, task, seeds=seeds, gold=24, encoder=encoder, settings=settings)["summary"]
    return {row["method"].removeprefix("vote+"): row["score"] for row in summary}


def test_good_votes_help_every_method_that_reads_them(wide):
    def vote(draw, label):
        return label if draw.random() < 0.7 else draw.randrange(-1, 3)

    found = scores("baseline,vote,then_gold,relabel,mixed,confident,relabel+linear,vote+tfidf", vote, wide, **ROUGH)
    found |= scores("cosine", vote, wide, epochs=3, calibration_folds=0, refit=False)
    assert min(score for name, score in found.items() if name != "baseline") > found["baseline"] + 0.05


@pytest.mark.parametrize(
    "vote",
    [
        lambda draw, _: draw.randrange(3),
        lambda _, k: (k + 1) % 3,
        pytest.param(lambda *_: 0, marks=pytest.mark.exhaustive),
    ],
    ids=["useless", "hostile", "constant"],
)
def test_bad_labellers_cost_relabel_at_most_two_points(wide, vote):
    # A seed's difference has a spread of four points.
    found = scores("baseline,relabel", vote, wide, seeds="0-7", solver_tolerance=1e-3, calibration="none")
    assert found["relabel"] > found["baseline"] - 0.02
    assert scores("vote", vote, wide, **ROUGH)["vote"] < 0.5


def test_then_gold_goes_on_from_the_weak_model_and_does_not_forget_it(wide):
    found = scores("baseline,vote,then_gold", lambda _, k: k, wide, calibration_folds=0)
    assert found["then_gold"] > (found["vote"] + found["baseline"]) / 2 > found["baseline"] + 0.05


@pytest.mark.parametrize("method", [*NEW, "tfidf", "self_training"])
def test_hidden_gold_and_test_votes_change_no_prediction(encoder, method):
    settings = {**FEW_STEPS, **ROUGH, "solver": "adam" if method in ("cosine", "fixmatch") else "lbfgs"}
    plan = plan_of(method, "cssrs_llm", sample=True, encoder=encoder, gold=20, settings=settings)
    split = plan.split(plan.prepared)
    scrambled = replace(
        split,
        hidden=tuple(replace(document, label="6") for document in split.hidden),
        test=tuple(replace(document, votes={"gpt": "6"}) for document in split.test),
        validation=tuple(replace(document, votes={}) for document in split.validation),
    )
    found = []
    for name, own in (("plain", split), ("scrambled", scrambled)):
        fitting = Fitting(plan.task, own, encoder_of(plan), 0, Path(name))
        fitted = fitting.fit(plan.resolved.methods, {"unlabelled": ()}, "")
        found.append([item.labels for item in fitted.model.predict(own.test)])
    assert np.array_equal(*found)
    assert not any(document.label for document in split.uncoded)


@pytest.mark.parametrize(
    ("method", "task"),
    [
        case(method, task, usual=(method, task) in RESUMED)
        for task, methods in (("youtube", NEW), ("deli", ON_CODES))
        for method in methods
    ],
)
@pytest.mark.usefixtures("few_documents")
def test_a_run_that_stops_after_any_epoch_resumes_with_the_same_numbers(encoder, monkeypatch, method, task):
    settings = {**FEW_STEPS, "calibration_folds": 2 if method == "mixed" else 0}
    options = {"sample": True, "seeds": 0, "encoder": encoder, "gold": 20, "settings": settings}
    (whole,) = bench.run(method, task, results="whole", **options)["runs"]
    save = Checkpoint.save

    def stopping(self, state):
        save(self, state)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", stopping)
    for _ in range(30):
        with contextlib.suppress(KeyboardInterrupt):
            (resumed,) = bench.run(method, task, results="resumed", **options)["runs"]
            break
    assert (resumed["curve"], resumed["resumed_from_epoch"]) == (whole["curve"], len(whole["curve"]))
    assert np.array_equal(*(next(iter(probabilities(name).values())) for name in ("whole", "resumed")))


def test_a_follower_takes_vote_unless_another_label_model_comes_first(quick):
    planned = [run["method"] for run in bench.sweep("all", "youtube", seeds=0, dry_run=True, **quick)["planned"]]
    assert {"vote+alone", "vote+then_gold", "vote+cosine", "metal", "relabel", "tap"} <= set(planned)
    bench.run("alone,metal+alone", "youtube", seeds="0,1", **quick)
    assert bench.compare("metal+alone", "alone", "youtube")["b"].startswith("vote+alone")
    for spec, message in (
        ("then_gold+metal", "Write metal\\+then_gold"),
        ("vote+metal", "both label models"),
        ("vote+relabel", "both label models"),
    ):
        with pytest.raises(bench.InputError, match=message):
            bench.run(spec, "youtube", **quick)


def test_alone_does_not_depend_on_the_budget(quick):
    for gold in (8, "all"):
        bench.run("dawid_skene+alone", "trec", seeds=0, gold=gold, results=str(gold), **quick)
    np.testing.assert_allclose(*(probabilities(name)["dawid_skene+alone-seed0"] for name in ("8", "all")), atol=1e-6)


@pytest.mark.usefixtures("few_documents")
def test_every_step_of_mixed_has_gold_and_votes(quick, monkeypatch):
    kinds, steps = set(), classification.epoch_steps

    def watched(*arguments):
        found = steps(*arguments)
        kinds.update(frozenset((example.gold, example.label.soft) for example in step) for step in found)
        return found

    monkeypatch.setattr(classification, "epoch_steps", watched)
    fitted("mixed", "youtube", gold=8, **quick)
    assert kinds == {frozenset({(True, False), (False, True)})}


def test_the_confident_joint_counts_a_unit_for_the_likeliest_class_that_reaches_its_mean():
    first = np.array([0.9, 0.8, 0.1, 0.6, 0.3, 0.2, 0.45, 0.7])
    given = np.array([0, 0, 0, 0, 1, 1, 1, 1])  # so the thresholds are 0.6 and 0.5875
    found = contradicted(np.column_stack([first, 1 - first]), given)
    assert np.flatnonzero(found).tolist() == [2, 7]


def test_confident_drops_about_the_share_of_votes_that_are_wrong(wide):
    found = scores("vote,confident", lambda d, k: k, wide, misled=0.2, seeds="0-2", calibration="none")
    assert found["confident"] >= found["vote"] - 0.01
    notes = bench.report(method="confident")["summary"][0]["notes"]
    assert 0.12 < notes["share of targets dropped (label)"] < 0.28


def test_fixmatch_acts_under_light_and_says_how_many_pass(encoder):
    options = {"sample": True, "seeds": 0, "encoder": encoder, "gold": 20}
    shares = []
    for calibrate in (False, True):
        settings = {"epochs": 4, "min_epoch_steps": 8, "fixmatch_calibrate": calibrate, "calibration_folds": 2}
        (run,) = bench.run("fixmatch", "cssrs_llm", settings=settings, **options)["runs"]
        shares.append((run["notes"]["share that passes the threshold"], run["curve"][-1]["fixmatch"]))
    assert shares[0] == (0, 0)
    assert shares[1][0] > 0.03 and shares[1][1] > 0.01


@pytest.mark.usefixtures("few_documents")
def test_cosine_does_not_depend_on_the_token_budget(quick):
    for budget in (3, 0):
        settings = {**quick["settings"], "token_budget": budget, "cosine_contrast": 5}
        bench.run("cosine", "youtube", seeds=0, results=str(budget), **{**quick, "settings": settings})
    np.testing.assert_allclose(*(probabilities(name)["vote+cosine-seed0"] for name in "30"), atol=1e-4)
