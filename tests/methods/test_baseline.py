"""On a planted task and at the default settings, the baseline is not handicapped, and `rules` breaks fewer rules."""

import random

import pytest

import bench
from bench.model.tiny import write_tiny_encoder
from support import write, write_csv

FILLER = [f"w{i}" for i in range(20)]
CUES = {"none": [], "ideation": ["cloud"], "ideation;plan": ["cloud", "storm"]}
HEADER = ("document", "split", "label", "text", "codes")
LABELS = 'name = "planted"\nfile = "t.csv"\nlabels = ["low", "high"]\n'
CODES = """codes = ["ideation", "plan"]
[rules]
codes = ["plan -> ideation"]
joint = ["label.low -> not plan"]
"""


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("encoder"), [*FILLER, "cloud storm"], width=64)


def conversations():
    """Cues among filler give a segment's codes, and a plan makes its document high. One cue in ten is missing."""
    draw = random.Random(0)
    for split, size in (("train", 100), ("validation", 50), ("test", 400)):
        for number in range(size):
            label = ("low", "high")[number % 2]
            for codes in (draw.choice(["none", "ideation"]), "ideation;plan" if label == "high" else "none"):
                cues = [cue for cue in CUES[codes] if draw.random() > 0.1]
                yield f"{split}{number}", split, label, " ".join(draw.sample(FILLER, 5 - len(cues)) + cues), codes


def summary(methods, encoder, rows, declared):
    write_csv("t.csv", rows)
    task = write("task.toml", declared)
    return {row["method"]: row for row in bench.run(methods, task, seeds=0, encoder=encoder)["summary"]}


@pytest.mark.parametrize("declared", [LABELS, LABELS + CODES], ids=["labels", "codes"])
def test_the_baseline_is_not_handicapped(encoder, declared):
    rows = [row if CODES in declared else row[:-1] for row in (HEADER, *conversations())]
    found = summary("baseline,linear", encoder, rows, declared)
    assert found["linear"]["score"] > 0.85
    assert found["baseline"]["score"] >= found["linear"]["score"] - 0.02


def test_rules_breaks_fewer_rules_than_multitask(encoder):
    """The training gold leaves the ideation out of most plans, so a model that follows only the gold breaks rules."""
    draw, rows = random.Random(0), [HEADER]
    for document, split, label, text, codes in conversations():
        left_out = split == "train" and codes == "ideation;plan" and draw.random() < 0.7
        rows.append((document, split, label, text, "plan" if left_out else codes))
    found = summary("multitask,rules", encoder, rows, LABELS + CODES)
    broken = {method: sum(row["violations"].values()) for method, row in found.items()}
    assert broken["rules"] < broken["multitask"]
