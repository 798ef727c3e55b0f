"""Each method must find a signal that lies only in the data which it adds. "sun" is never in the gold training text."""

import random

import pytest

import bench
from bench.model.tiny import write_tiny_encoder
from support import write, write_csv

FILLER = [f"w{i}" for i in range(20)]
CODES = 'codes = ["cue"]\n[rules]\njoint = ["label.low -> not cue", "label.high -> any(cue)"]'


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("wide"), [*FILLER, "moon sun rain"], width=64)


@pytest.fixture
def text():
    draw = random.Random(0)
    return lambda *cues: " ".join([*draw.sample(FILLER, 4 - len(cues)), *cues])


def scores(methods, rows, declared, encoder, metric, **settings):
    write_csv("t.csv", [["document", "split", "label", "text", "codes"], *rows])
    task = write("task.toml", f'name = "planted"\nfile = "t.csv"\nlabels = ["low", "high"]\n{declared}')
    runs = bench.run(methods, task, seeds=0, encoder=encoder, settings={"calibration_folds": 0, **settings})["runs"]
    return [run["metrics"][metric] for run in runs]


def conversations(text, decoy=()):
    """In E, a high document has "sun" or "moon" in one of its three segments."""
    parts = {"U": ("train", 30, ["moon"]), "E": ("train", 200, ["moon", "sun"]), "V": ("validation", 20, ["moon"])}
    for part, (split, size, cues) in {**parts, "T": ("test", 40, ["sun"])}.items():
        for number in range(size):
            for turn in range(3):
                on = number % 2 and turn == number % 3
                codes = "" if part == "E" else "cue" if on else "none"
                words = (
                    text(cues[number // 2 % len(cues)]) if on else text(*decoy * (part in "ET" and turn == number % 3))
                )
                yield f"{part}{number}", split, ("low", "high")[number % 2], words, codes


def test_multitask_learns_a_cue_from_document_labels_through_the_shared_layer(wide, text):
    rows = list(conversations(text, decoy=["rain"]))
    baseline, multitask = scores("baseline,multitask", rows, CODES, wide, "auroc", context=False)
    assert multitask > max(0.9, baseline + 0.15)
    (apart,) = scores("multitask", rows, CODES, wide, "auroc", context=False, shared_width=0)
    assert apart < 0.8


@pytest.mark.parametrize("method", ["rules", "rules_gold", "noisy_or"])
def test_rules_and_noisy_or_put_the_code_where_the_label_demands_one(wide, text, method):
    """With no shared layer, the label alone cannot reach the codes."""
    settings = {"shared_width": 0, "context": False, "l2_penalty": 0.01}
    multitask, found = scores(f"multitask,{method}", conversations(text), CODES, wide, "micro_f1", **settings)
    assert found > max(0.8, multitask + 0.3)


def test_with_the_documents_labels_shuffled_no_method_finds_the_cue(wide, text):
    """A low document has "rain" where a high one has its cue, so only the labels tell the two apart."""
    rows, draw = list(conversations(text, decoy=["rain"])), random.Random(1)
    labels = {name: draw.choice(("low", "high")) if name[0] == "E" else label for name, _, label, *_ in rows}
    shuffled = [(name, split, labels[name], *rest) for name, split, _, *rest in rows]
    settings = {"context": False, "l2_penalty": 0.01, "solver_tolerance": 1e-3}
    honest, misled = (
        scores("rules_gold,noisy_or", table, CODES, wide, "micro_f1", **settings) for table in (rows, shuffled)
    )
    assert max(misled) < 0.7 < 0.8 < min(honest)


def posts(text):
    for split, size in (("train", 40), ("validation", 20), ("test", 60)):
        for number in range(size):
            words = text("sun" if split == "test" else "moon") if number % 2 else text()
            yield f"{split}{number}", split, ("low", "high")[number % 2], words, ""


def test_pl_depression_learns_a_cue_from_its_forum_and_its_placebo_does_not(wide, text):
    write_csv("related.csv", [["text"], *([text("sun") + " ."] for _ in range(40))])
    write_csv("other.csv", [["text"], *([text() + " ."] for _ in range(40))])
    declared = '[pools]\ndepression = "related.csv"\nofftopic = "other.csv"\n[levels]\nmedium = "high"'
    baseline, placebo, found = scores(
        "baseline,pl_placebo,pl_depression", posts(text), declared, wide, "auroc", share=1
    )
    assert found > max(0.9, baseline + 0.1, placebo + 0.1)


def test_self_training_learns_a_cue_that_goes_with_a_known_one_in_unlabelled_text(wide, text):
    unlabelled = [(f"u{i}", "train", "", text("moon", "sun") if i % 2 else text(), "") for i in range(200)]
    baseline, found = scores("baseline,self_training", [*posts(text), *unlabelled], "", wide, "auroc", refit=False)
    assert found > baseline + 0.15
