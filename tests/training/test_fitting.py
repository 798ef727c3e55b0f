"""What the engine does around the loop, for every method."""

import numpy as np
import pytest
from pydantic import Field

import bench
from bench import InputError, Method, MethodSettings
from support import FEW_STEPS, ROUGH, fitted, own_task, plan_of, write, write_csv


@pytest.mark.parametrize("task", ["cssrs", "annomi"])
@pytest.mark.parametrize("fine_tune", [False, True])
def test_vectors_are_standardised_by_the_gold_training_documents_alone(quick, task, fine_tune):
    method = "pl_depression" if task == "cssrs" else "multitask"
    settings = {**FEW_STEPS, "fine_tune": fine_tune, "refit": False, "context": False}
    found, split = fitted(method, task, **{**quick, "settings": settings})
    network, vectors = found.model.network, found.model.encoder.vectors
    if task == "cssrs":
        inputs, layer = np.array([vectors(document.segments).mean(0) for document in split.train]), network
    else:
        inputs, layer = vectors([s for d in split.train for s in d.segments if s.role == "therapist"]), network.shared
    standardised = (inputs - layer.centre.numpy()) * layer.scale.numpy()
    np.testing.assert_allclose(standardised.mean(0), 0, atol=1e-3)
    np.testing.assert_allclose(standardised.std(0), 1, atol=1e-3)


def test_a_tiny_validation_set_cannot_choose_an_early_epoch(encoder):
    settings = {"min_epoch_steps": 2, "solver": "adam", "earliest_epoch": 0.75, "calibration_folds": 0, "refit": False}
    runs = bench.run("baseline", "cssrs", sample=True, encoder=encoder, gold=4, settings=settings)["runs"]
    assert min(run["best_epoch"] for run in runs) >= 9


def test_gold_is_recorded_stated_and_selected_by(quick, cli):
    grid = {"gold": [20, 40, "all"]}
    bench.sweep("baseline,full_labels", "cssrs", seeds="0,1", grid=grid, jobs=0, **{**quick, "settings": ROUGH})
    rows = [(row["gold"], row["gold_total"], row["study"]) for row in bench.report(method="baseline")["summary"]]
    assert rows == [(None, 64, "main"), (20, 20, "budget"), (40, 40, "budget")]
    assert "20 gold documents: 15 to train on, and 5 to validate" in cli("report", "--gold=20").out
    assert cli("compare", "full_labels", "baseline", "--task=cssrs", "--gold=40").status == 0
    assert cli("errors", "--method=baseline", "--task=cssrs", "--gold=40").status == 0
    assert [row["gold_total"] for row in bench.report()["budgets"] if "baseline" in row["method"]] == [20, 40, 64]


def test_a_default_budget_is_the_main_study_and_either_flag_replaces_it(quick):
    plans = [
        plan_of("baseline", "epitome", **quick, **flag)
        for flag in ({}, {"gold": 100}, {"gold": "all"}, {"labels": 90}, {"labels": "100%"})
    ]
    assert [(plan.description["study"], len(plan.split().train)) for plan in plans[:2]] == [("main", 75)] * 2
    assert [(plan.description["study"], plan.budget.gold) for plan in plans[2:]] == [("budget", None)] * 3
    assert len({plan.key for plan in plans}) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [({"gold": 20, "labels": 5}, "Give one of them"), ({"gold": 3}, "from 4"), ({"gold": 99}, "fits is --gold 6[0-4]")],
)
def test_a_budget_that_cannot_be_met_is_refused(quick, options, message):
    with pytest.raises(InputError, match=message):
        bench.run("baseline", "cssrs", **quick, **options)


def test_full_labels_gives_a_budgets_gold_back_and_with_multitask_trains_the_label_head(quick):
    found, split = fitted("full_labels", "cssrs", gold=20, **quick)
    assert (len(split.train), sum(bool(document.label) for document in found.documents)) == (15, 48 + 5)  # refitted
    for profile in ("light", "paper"):
        (run,) = bench.run("full_labels+multitask", "annomi", seeds=0, profile=profile, **quick)["runs"]
        assert run["trained"] == ["label", "codes"]


def test_an_untrained_head_says_nothing_so_constrained_cannot_follow_it(quick):
    for profile in ("light", "paper"):
        found, split = fitted("constrained", "p4g", profile=profile, **quick)
        assert {tuple(item.labels) for item in found.model.predict(split.test)} == {(0.5, 0.5)}


@pytest.mark.parametrize("method", ["rules_joint", "semantic_loss"])
@pytest.mark.parametrize("papers_form", [False, True])
def test_only_in_the_papers_form_do_rules_train_the_label_head(quick, method, papers_form):
    settings = {"lambda_e": 0, "rules_train_label": papers_form, "first_stage": 0.5, "refit": False}
    settings |= {**FEW_STEPS, "min_epoch_steps": 20}  # until some rule is broken
    found, _ = fitted(method, "cssrs_posts", **{**quick, "settings": settings})
    assert (found.model.calibration["label"].scale != 0) == papers_form  # 0 marks a head that never moved


def test_under_paper_the_threshold_stays_at_a_half(quick):
    found, split = fitted("multitask", "annomi", profile="paper", **quick)
    assert found.model.calibration["codes"].scale != 1
    assert all(np.array_equal(item.threshold().codes, item.codes > 0.5) for item in found.model.predict(split.test))


def test_a_control_that_trains_on_validation_takes_the_baselines_calibration(quick):
    control, baseline = (fitted(method, "annomi", **quick)[0].model for method in ("clean_validation", "baseline"))
    assert control.calibration["codes"] == baseline.calibration["codes"]


def test_fine_tuning_under_light_takes_the_finetune_settings_and_leaves_the_embeddings(encoder):
    light, finetune = (
        plan_of("baseline", "cssrs", sample=True, encoder=encoder, **o)
        for o in ({"settings": {"fine_tune": "true"}}, {"profile": "finetune"})
    )
    assert (light.settings, light.overridden) == (finetune.settings, {"fine_tune": True})
    model = fitted("baseline", "cssrs", sample=True, encoder=encoder, profile="finetune", settings=FEW_STEPS)[0].model
    before, after = model.encoder.load().state_dict(), model.backbone.state_dict()
    moved = {name: (after[name] - before[name]).abs().max().item() for name in before}
    assert max(change for name, change in moved.items() if "embeddings" in name) == 0
    assert 0 < max(moved.values()) < 10 * light.settings["encoder_lr"]


def test_light_reads_a_long_text_to_its_end_and_a_profile_that_cuts_says_how_much(encoder):
    rows = [[i, "work " * 300 + ("friend" if i % 2 else "market"), ("low", "high")[i % 2]] for i in range(20)]
    write_csv("t.csv", [["document", "text", "label"], *rows])
    task = write("task.toml", 'name = "long"\nfile = "t.csv"\nlabels = ["low", "high"]')
    for cut, unread in (("windows", 0), ("cut", 1 - 126 / 301)):
        ran = bench.run("baseline", task, seeds=0, encoder=encoder, settings={**ROUGH, "long_segments": cut}, save=cut)
        predicted = bench.predict(f"{cut}/baseline", "t.csv")
        assert ran["runs"][0]["unread_share"] == predicted["unread_share"] == pytest.approx(unread)
        assert (ran["runs"][0]["metrics"]["auroc"] == 1) == (not unread)
        assert all(("58.1% of the tokens" in str(result)) == bool(unread) for result in (ran, predicted))


class Encoding(bench.Learner):
    name = "encoding"

    def fit_head(self, run, head, documents):
        return {"width": np.array([run.encoder.vectors(run.train[0].segments).shape[1]])}

    def predict_head(self, head, arrays, documents, vectors):
        return np.full((len(documents), 5), 0.2)


def test_fit_may_use_the_encoder_and_only_then_is_one_needed(quick):
    assert bench.run(Encoding, "cssrs", seeds=0, **quick)["runs"][0]["encoder"]["revision"]
    assert bench.run("tfidf", "cssrs", seeds=0, sample=True, encoder="absent")["runs"][0]["encoder"]["revision"] is None


class Older(Method):
    name = "older"

    class Options(MethodSettings):
        shared_width: str = Field("its own", description="A name that the engine took later.")


def test_a_plug_in_keeps_a_setting_whose_name_the_engine_took_later(encoder):
    options = {"seeds": 0, "encoder": encoder, "save": "models"}
    (run,) = bench.run(Older, own_task(), settings={**ROUGH, "shared_width": "mine"}, **options)["runs"]
    assert (run["settings"]["shared_width"], run["settings"]["shared.shared_width"]) == ("mine", 64)
    assert bench.predict("models/older", "chats.csv")["predictions"]


def test_a_label_that_a_budget_misses_draws_a_warning(quick, capsys):
    bench.sweep("baseline", "cssrs", gold=4, dry_run=True, **quick)
    assert "no gold training document with the label Attempt" in capsys.readouterr().err


def test_a_few_coded_documents_do_not_flatten_a_label_head_that_has_many_labels(encoder):
    options = {"sample": True, "seeds": "0,1", "gold": 4, "encoder": encoder, "settings": {"calibration_folds": 0}}
    rows = bench.run("multitask,linear", "epitome", **options)["summary"]
    brier = {row["method"]: row["metrics"]["document_brier"]["score"] for row in rows}
    assert brier["multitask"] < brier["linear"] + 0.1


def test_self_training_never_guesses_over_gold(quick):
    found, _ = fitted("full_labels+self_training", "epitome", **quick)
    assert not any(document.added for document in found.documents)
