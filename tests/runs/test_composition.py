"""Supervision with a learner, and settings by part."""

from pathlib import Path

import pytest

import bench
from bench import InputError
from support import FEW_STEPS, own_task, plan_of, write

PARTS = """
import bench
from pydantic import Field

class First(bench.Method):
    name = "first"
    class Options(bench.MethodSettings):
        size: int = Field(1)
        lr: float = Field(0.5)
        refit: str = Field("own")

class Second(bench.Method):
    name = "second"
    class Options(bench.MethodSettings):
        size: int = Field(2)
"""
BOTH = "parts.py:first+parts.py:second"


@pytest.mark.parametrize(
    "method", ["relabel+linear", "vote+tfidf", "tap+linear", "metal+confident+linear", "pl_offtopic+tfidf"]
)
@pytest.mark.usefixtures("few_documents")
def test_supervision_composes_with_a_learner_and_its_model_is_saved(quick, method):
    settings = {"calibration_folds": 0, **({"tap_tokens": 500} if "tap" in method else {})}
    options = {**quick, "settings": settings, "seeds": 0, "gold": 20, "save": "models", "predictions": "tested"}
    own, plain = bench.run([method, method.rpartition("+")[2]], "cssrs_llm", **options)["runs"]
    assert (own["kind"], plain["kind"]) == ("method", "reference")
    assert own["metrics"]["brier"] != plain["metrics"]["brier"]
    corpus, tested = bench.load_corpus("cssrs_llm", sample=True), own["documents"]["position"]
    bench.write_table(Path("cohort.csv"), ["text"], [[corpus.documents[i].segments[0].text] for i in tested])
    expected = bench.read_table(Path(f"tested/cssrs_llm/{method}/seed-0.csv"), ["p(label.0)"])
    predicted = bench.predict(f"models/{method}", "cohort.csv", columns={"group": ""})["predictions"]
    found = [row["p(label.0)"] for row in predicted]
    assert found == pytest.approx([row.real("p(label.0)") for row in expected], abs=1e-4)


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        ("rules+linear", "rules adds a loss, which needs the network's gradients"),
        ("then_gold+tfidf", "then_gold goes on training"),
        ("mixed+linear", "mixed changes what a training step holds"),
        ("tap+tfidf", "tfidf does not read it"),
        ("linear+tfidf", "linear and tfidf are both learners"),
        ("alone+linear", "alone and linear are both learners"),
    ],
)
def test_what_a_learner_cannot_do_is_refused_with_the_reason(quick, method, reason):
    with pytest.raises(InputError, match=reason):
        bench.run(method, "youtube", **quick)


@pytest.mark.usefixtures("few_documents")
def test_tuning_searches_what_the_learner_reads(quick):
    runs = bench.tune("relabel+linear,vote+tfidf,relabel", "youtube", seeds=0, trials=2, gold=20, **quick)["runs"]
    own = {"relabel_sharpness", "relabel_penalty"}
    searched = [set(run["tuning"]["chosen"]) for run in runs]
    assert searched == [{"linear_penalty", *own}, {"tfidf_c"}, {"lr", "dropout", "l2_penalty", *own}]


@pytest.mark.usefixtures("few_documents")
def test_a_row_names_only_the_settings_that_its_method_reads_and_keeps_its_baseline(quick):
    settings = {"epochs": 1, "pooling": "mean", "refit": False}
    result = bench.run("baseline,linear,tfidf,vote,alone", "youtube", seeds=0, **{**quick, "settings": settings})
    assert {row["method"]: set(row["overridden"]) for row in result["summary"]} == {
        "baseline": {"epochs", "pooling", "refit"},
        "linear": {"pooling", "refit"},
        "tfidf": {"refit"},
        "vote": {"epochs", "pooling"},
        "vote+alone": set(),
    }
    assert all(row["against"] for row in result["summary"] if row["method"] != "baseline")
    assert len({plan_of("tfidf", "youtube", sample=True, settings={"lr": lr}).key for lr in (0.1, 0.2)}) == 1
    with pytest.raises(InputError, match="Bad setting lr"):
        plan_of("tfidf", "youtube", sample=True, settings={"lr": -1})


@pytest.mark.parametrize(
    ("flags", "sizes", "shown"),
    [
        ({}, (1, 2), {}),
        ({"size": 5}, (5, 5), {"size": 5}),
        ({"first.size": 5}, (5, 2), {"first.size": 5}),
        ({"first.size": 7, "size": 5}, (7, 5), {"first.size": 7, "second.size": 5}),
    ],
)
def test_a_name_sets_both_parts_a_part_sets_one_and_the_record_keeps_both(quick, flags, sizes, shown):
    write("parts.py", PARTS)
    plan = plan_of(BOTH, "cssrs", **{**quick, "settings": flags})
    assert tuple(method.options.size for method in plan.resolved.methods) == sizes
    assert tuple(plan.settings.get(f"{part}.size", plan.settings["size"]) for part in ("first", "second")) == sizes
    assert plan.overridden == shown


def test_the_engine_is_a_part_and_a_saved_model_keeps_its_own_values(encoder):
    write("parts.py", PARTS)
    settings = {"epochs": 1, "shared.lr": 0.25, "refit": "mine", "shared.refit": False}
    (run,) = bench.run(BOTH, own_task(), seeds=0, encoder=encoder, settings=settings, save="models")["runs"]
    assert (run["overridden"], run["refit"], run["settings"]["lr"]) == (settings, False, 0.5)
    assert bench.predict("models/first+second", "chats.csv")["predictions"]
    with pytest.raises(InputError, match=r"Did you mean 'first\.size'"):
        bench.run(BOTH, own_task(), encoder=encoder, settings={"frist.size": 1})


@pytest.mark.usefixtures("few_documents")
def test_compare_takes_the_baseline_that_set_names_beside_a_learner_that_ignores_it(quick):
    for settings in (FEW_STEPS, {**FEW_STEPS, "lr": 0.03}):
        bench.run("baseline,tfidf", "youtube", seeds=0, **{**quick, "settings": settings})
    assert "lr=0.03" in bench.compare("baseline", "tfidf", "youtube", settings={"lr": 0.03})["a"]


def test_a_search_with_a_parts_setting_fixed_has_a_key_of_its_own(quick):
    def planned(**settings):
        return bench.tune("baseline", "youtube", seeds=0, dry_run=True, **{**quick, "settings": settings})["planned"]

    assert planned(**{"shared.lr": 0.001})[0]["overridden"] == {"shared.lr": 0.001} != planned()[0]["overridden"]


def test_what_trains_the_encoder_before_a_learner_reads_the_networks_settings(quick):
    assert plan_of("setfit+linear", "youtube", **quick).overridden == quick["settings"]
    assert plan_of("tap+linear", "youtube", **quick).overridden == {"calibration_folds": 0}
