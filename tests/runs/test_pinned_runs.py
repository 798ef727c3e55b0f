import json
from pathlib import Path

import pytest

import bench
from bench.runs.plan import PROTOCOL
from support import NO_DROPOUT

PINNED = json.loads(Path(__file__).with_name("pinned_runs.json").read_text())


RUNS = (
    "mvl_word_mask+pl_depression clpsych_a paper",
    "tap+self_training cssrs light",
    "mvl_beged+rules annomi light",
    "mil+semantic_loss p4g paper",
    "noisy_or+constrained epitome light",
    "multitask cssrs_posts finetune",
    "linear epitome light",
)


def outcome(encoder, run):
    """The last losses, the chosen epoch, what decoding made of it, and the scores."""
    method, task, profile = run.split()
    settings = {"precision": "fp32", **NO_DROPOUT}
    if profile == "light":  # so strict that rounding, which differs between processors, cannot move where it stops
        settings |= {"solver_tolerance": 1e-7, "calibration_folds": 2}
    else:
        steps, rate = (0, 1e-3) if profile == "paper" else (10, 1e-2)
        settings |= {"epochs": 4, "min_epoch_steps": steps, "lr": rate}
    options = {"seeds": 1, "sample": True, "profile": profile, "encoder": encoder, "settings": settings}
    (record,) = bench.run(method, task, **options)["runs"]
    scores = {name: record["metrics"][name] for name in ("macro_f1", "micro_f1", "auroc", "brier")}
    last = {name: value for name, value in (record["curve"] or [{}])[-1].items() if name != "iterations"}
    return {**last, "best_epoch": record["best_epoch"], **record["violations"], **scores}


@pytest.mark.parametrize("run", RUNS)
def test_results_move_only_with_the_protocol_number(encoder, run):
    """If this fails and the change is meant, raise PROTOCOL and pin the new numbers under it."""
    assert outcome(encoder, run) == pytest.approx(PINNED[str(PROTOCOL)][run], rel=5e-3, abs=5e-4)
