"""Every method on a simulated card, offline: no mixed devices or types, and no wait for the host inside a step."""

from pathlib import Path

import numpy as np
import pytest
import torch
from simulated_cuda import simulated_card

import bench
from bench import Loss, Method, RunError
from bench.model.encoder import load_pretrained
from bench.model.lower_layers import LowerLayers
from bench.runs import plugins
from bench.runs.composition import Composition
from bench.training import assembly
from bench.training.method import overrides
from support import VARIANTS, case, fitting_tasks, probabilities

pytestmark = pytest.mark.usefixtures("few_documents")
BRIEF = {"epochs": 2, "min_epoch_steps": 0, "first_stage": 0.5, "batch_size": 64, "step_segments": 0, "compile": "off"}
BRIEF |= {"calibration_folds": 0}
SHORT_TEXTS = {"max_tokens": 16, "long_segments": "cut"}


def run(method, task, encoder, profile="finetune", gold=8, save=None, **settings):
    options = {"sample": True, "seeds": 0, "gold": gold, "encoder": encoder, "save": save, "force": True}
    return bench.run(method, task, profile=profile, settings={**BRIEF, **settings}, **options)["runs"][0]


METHODS = plugins.registry(Method).classes
ON_CODES = [name for name, method in METHODS.items() if method.needs.votes and name != "cosine"]


@pytest.mark.parametrize(
    ("method", "with_codes"),
    [
        *(case(name, False, usual=name not in VARIANTS and name not in ON_CODES) for name in METHODS),
        *(case(name, True, usual=name not in VARIANTS) for name in ON_CODES),
        ("relabel+alone", True),
    ],
)
def test_every_method_runs_and_no_step_waits(encoder, method, with_codes):
    task = "youtube" if method in METHODS and METHODS[method].needs.votes else fitting_tasks(method)[0]
    task = "deli" if with_codes else task
    settings = {"refit": False, **SHORT_TEXTS, **({"tap_tokens": 500} if "tap" in method else {})}
    composition = Composition.parse(method)
    saves_otherwise = composition.learner or any(overrides(part, "adapt") for part in composition.classes)
    with simulated_card() as card:
        record = run(method, task, encoder, save="models" if saves_otherwise else None, **settings)
    assert (card.waits, record["hardware"]["device"], record["precision"]) == (set(), "simulated", "bf16")
    assert card.operations or not record["curve"]  # a learner of its own may find every vector in the cache


@pytest.mark.parametrize(
    ("profile", "settings", "bf16"),
    [
        ("paper", {"context_feed_forward": 8}, True),
        ("light", {"refit": False}, False),
        ("finetune", {"token_budget": 600, "max_tokens": 16, "refit": False}, True),
    ],
    ids=["context layers", "an older card", "recomputed windows"],
)
def test_each_profile_runs_and_its_saved_model_predicts(encoder, profile, settings, bf16):
    bench.write_table(Path("cohort.csv"), ("role", "text"), [("therapist", "You should walk.")])
    with simulated_card(bf16=bf16) as card:
        record = run("mvl_word_mask+rules", "annomi", encoder, profile, gold=4, save="models", **settings)
        assert bench.predict("models/mvl_word_mask+rules", "cohort.csv")["predictions"]
    assert (card.waits, record["hardware"]["bf16"]) == (set(), bf16)


def test_the_top_layers_train_on_the_card_and_the_lower_ones_are_not_kept_there(deep, monkeypatch):
    met, lower = [], LowerLayers.__call__
    monkeypatch.setattr(LowerLayers, "__call__", lambda self, *given: met.append(self._bytes) or lower(self, *given))
    with simulated_card() as card:
        run("baseline", "youtube", deep, trained_layers=2)
    assert (card.waits, set(met)) == (set(), {0})


def test_loading_an_encoder_leaves_a_cards_generator_alone(encoder, monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    load_pretrained("AutoModelForMaskedLM", encoder)
    torch.manual_seed(7)
    assert seeds == [7]


@pytest.mark.parametrize(("method", "task"), [("mvl_beged", "cssrs"), ("rules", "epitome")])
def test_the_solver_finds_on_the_card_what_it_finds_on_the_cpu(encoder, method, task):
    settings = {"calibration": "none", "refit": False, "precision": "fp32"}
    options = {"sample": True, "seeds": 0, "gold": 12, "encoder": encoder, "settings": settings}
    with simulated_card() as card:
        (record,) = bench.run(method, task, results="card", **options)["runs"]
    assert card.operations and record["hardware"]["device"] == "simulated" and record["curve"][-1]["iterations"] > 1
    bench.run(method, task, results="cpu", **options)
    np.testing.assert_allclose(*(probabilities(name)[f"{method}-seed0"] for name in ("card", "cpu")), atol=0.02)


def with_cost(cost):
    losses = [Loss("own", cost, lambda batch: batch.gold)]
    return type("Own", (Method,), {"name": "own", "losses": lambda self, run: losses})


def test_the_card_finds_a_wait_and_a_tensor_on_the_wrong_device(encoder):
    with simulated_card() as card:
        run(with_cost(lambda output, _: output.labels[:, 0] * output.labels.max().item()), "cssrs", encoder)
        assert len(card.waits) == 1
        with pytest.raises(RunError, match="RuntimeError"):
            run(with_cost(lambda output, _: output.labels @ torch.ones(5)), "cssrs", encoder)


def test_without_a_compiler_auto_goes_on_and_on_says_why_not(encoder, monkeypatch, capsys):
    def broken(function, **_):
        return lambda *_: 1 / 0

    monkeypatch.setattr(torch, "compile", broken)
    monkeypatch.setattr(assembly, "_COMPILE_FROM", 0)
    with simulated_card():
        assert run("baseline", "cssrs", encoder, compile="auto")["curve"]
        assert "goes on without" in capsys.readouterr().err
        with pytest.raises(bench.InputError, match="Triton"):
            run("tap", "cssrs", encoder, compile="on", tap_tokens=500)
