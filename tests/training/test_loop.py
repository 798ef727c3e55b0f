import errno
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

import bench
from bench import Document, Loss, Method, RunError, Segment
from bench.model.tiny import write_tiny_encoder
from bench.training.checkpoints import Checkpoint
from bench.training.loop import Objective, Step, adamw, train
from support import FEW_STEPS, NO_DROPOUT, ROUGH, exit_status, fitted, flags, needs_gpu, probabilities, started, write


class Scripted(Objective):
    """Its validation scores are given, and its one weight counts the epochs."""

    def __init__(self, scores):
        super().__init__()
        self.scores, self.weight = iter(scores), torch.nn.Parameter(torch.zeros(()))

    def steps(self, stage, epoch):
        return [Step([None], {"loss": 1.0})]

    def sums(self, work, names):
        return {"loss": -self.weight}

    def validate(self):
        return next(self.scores)

    def optimiser(self):
        return adamw([{"params": [self.weight], "lr": 1.0}], 0.0)


@pytest.mark.parametrize(
    ("scores", "stages", "patience", "epochs", "kept"),
    [
        ([1, 3, 2, 3, 1], [5], 0, 5, 4),
        ([1, 3, 2, 2, 9], [5], 2, 4, 2),
        ([9, 1, 1, 2, 3, 1, 1], [5, 5], 2, 7, 5),
        ([None] * 3, [3], 1, 3, 3),
    ],
    ids=["the latest best", "patience", "each stage starts again", "no validation"],
)
def test_the_loop_keeps_the_right_epoch(scores, stages, patience, epochs, kept):
    objective = Scripted(scores)
    history = train(objective, stages, patience, 0, Checkpoint(Path("state.pt")), "")
    assert (len(history.curve), history.best_epoch, round(objective.weight.item())) == (epochs, kept, kept)


@pytest.mark.parametrize("fine_tune", [False, True])
def test_the_same_seed_repeats_exactly_and_another_does_not(encoder, fine_tune):
    options = {"sample": True, "encoder": encoder, "gold": 16, "settings": {**FEW_STEPS, "fine_tune": fine_tune}}
    bench.run("mvl_word_mask", "clpsych_a", seeds="0,1", results="first", **options)
    bench.run("mvl_word_mask", "clpsych_a", seeds=1, results="again", **options)
    first, again = probabilities("first"), probabilities("again")
    assert np.array_equal(first["mvl_word_mask-seed1"], again["mvl_word_mask-seed1"])
    assert not np.allclose(first["mvl_word_mask-seed0"], first["mvl_word_mask-seed1"])


@pytest.mark.parametrize(("method", "task"), [("mvl_beged", "cssrs"), ("mvl_word_mask+rules", "annomi")])
def test_micro_batches_give_the_result_of_one_batch(encoder, method, task):
    for budget in (100_000, 150):
        settings = {**FEW_STEPS, **NO_DROPOUT, "fine_tune": True, "token_budget": budget, "lr": 1e-4, "refit": False}
        bench.run(method, task, seeds=0, sample=True, encoder=encoder, gold=10, settings=settings, results=str(budget))
    np.testing.assert_allclose(*(probabilities(str(n))[f"{method}-seed0"] for n in (100_000, 150)), atol=1e-4)


@pytest.mark.parametrize("task", ["cssrs", "annomi"])
@pytest.mark.parametrize("fine_tune", [False, True])
def test_batch_mates_do_not_change_a_prediction(encoder, task, fine_tune):
    settings = {**FEW_STEPS, "fine_tune": fine_tune, "refit": False}
    found, split = fitted("baseline", task, sample=True, encoder=encoder, settings=settings)
    for document, together in zip(split.test, found.model.predict(split.test), strict=True):
        (alone,) = found.model.predict([document])
        np.testing.assert_allclose(alone.labels, together.labels, atol=1e-5)
        np.testing.assert_allclose(alone.codes, together.codes, atol=1e-5)


def test_a_long_conversation_is_predicted_in_full(quick):
    model = fitted("baseline", "annomi", **quick)[0].model
    (found,) = model.predict([Document("long", tuple(Segment(f"turn {i}", "therapist") for i in range(1500)))])
    assert found.codes.shape == (1500, 12)


def test_the_sample_is_learned_but_not_perfectly():
    text = bench.SampleText("vocabulary")
    encoder = write_tiny_encoder(Path("wide"), [text.post(None) for _ in range(200)], width=256)
    scores = bench.run("baseline,majority", "clpsych_a", seeds=0, sample=True, encoder=encoder, settings=ROUGH)
    baseline, majority = (run["metrics"]["macro_f1"] for run in scores["runs"])
    assert majority + 0.2 < baseline < 1


KILLED = """
import os, signal
import torch
from bench import Loss, Method

class Killed(Method):
    name = "killed"
    def losses(self, run):
        steps, average = [], torch.nn.Linear(1, 1).requires_grad_(False)
        def cost(output, batch):
            steps.append(1)
            average.bias.lerp_(output.labels.detach().mean(), 0.5)
            if len(steps) == int(os.environ.get("KILL_AT_STEP", 0)):
                os.kill(os.getpid(), signal.SIGKILL)
            return (output.labels - average.bias).square().mean(1)
        return [Loss("small", cost, lambda batch: batch.gold, 0.1, stage=1, module=average)]
"""


def test_a_killed_run_resumes_from_its_last_epoch_with_the_same_numbers(deep, cli):
    # 48 training users make three steps an epoch. The second stage starts in epoch 4, so its step 5 is in epoch 5.
    line = ["run", f"--method={write('killed.py', KILLED)}", "--task=cssrs", "--sample", "--seeds=0", "--json"]
    line += [
        f"--encoder={deep}",
        *flags(epochs=6, first_stage=0.5, min_epoch_steps=0, batch_size=16, fine_tune=True, token_budget=100_000),
        *flags(step_tokens=0, trained_layers=2, max_passages=2),
    ]
    assert exit_status(started("killed", *line, "--results=broken", KILL_AT_STEP="5")) == -signal.SIGKILL
    assert not list(Path("broken").rglob("*.json"))
    resumed, whole = (cli(*line, f"--results={name}").json["runs"][0] for name in ("broken", "whole"))
    assert (resumed["resumed_from_epoch"], whole["resumed_from_epoch"]) == (4, None)
    assert resumed["curve"] == whole["curve"]
    assert np.array_equal(probabilities("broken")["killed-seed0"], probabilities("whole")["killed-seed0"])


def raising(error):
    def cost(output, batch):
        raise error

    return cost


@pytest.mark.parametrize(
    ("cost", "advice"),
    [
        (lambda output, batch: output.labels[:, 0] * torch.nan, "not finite in epoch 1. Lower lr"),
        (raising(torch.OutOfMemoryError()), "Lower --jobs, or token_budget"),
        (raising(OSError(errno.ENOSPC, "No space left on device", "/a/file")), "no space left for /a/file"),
        (raising(KeyError("a secret")), r"KeyError in test_loop.py, line \d+\. BENCH_DEBUG"),
    ],
)
def test_a_failed_run_says_what_to_change_and_leaves_no_record(quick, cost, advice):
    class Failing(Method):
        name = "failing"

        def losses(self, run):
            return [Loss("bad", cost, lambda batch: batch.gold)]

    with pytest.raises(RunError, match=advice) as error:
        bench.run(Failing, "cssrs", seeds=0, **quick)
    assert "secret" not in str(error.value)
    assert not [path for path in Path("results").rglob("*") if path.is_file()]


def test_bf16_stays_near_fp32(encoder):
    for precision in ("fp32", "bf16"):
        settings = {**FEW_STEPS, **NO_DROPOUT, "fine_tune": True, "precision": precision, "lr": 1e-4, "refit": False}
        bench.run("rules", "annomi", seeds=0, sample=True, encoder=encoder, settings=settings, results=precision)
    exact, rounded = (probabilities(name)["rules-seed0"] for name in ("fp32", "bf16"))
    assert 0 < np.abs(exact - rounded).max() < 0.05


@needs_gpu
def test_a_gpu_step_never_waits_for_the_device(encoder, monkeypatch):
    from bench.training.classification import Classification

    steps, seen = Classification.steps, []

    def strict(self, stage, epoch):
        torch.cuda.set_sync_debug_mode("error" if epoch > 2 else "default")  # constants move in a stage's first epoch
        yield from steps(self, stage, epoch)
        torch.cuda.set_sync_debug_mode("default")
        seen.append(epoch)

    monkeypatch.setattr(Classification, "steps", strict)
    fitted("rules", "annomi", sample=True, encoder=encoder, settings={"epochs": 4, "fine_tune": True})
    assert seen == [1, 2, 3, 4]
