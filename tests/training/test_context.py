"""The setting `context` lets a frozen model read the turns around a segment."""

import random

import numpy as np
import pytest

import bench
from bench import InputError, Segment
from bench.model.tiny import write_tiny_encoder
from bench.training.context import with_context
from support import probabilities, write, write_csv

WORDS = [f"w{i}" for i in range(20)]


def test_a_neighbour_never_comes_from_another_document():
    vectors = np.array([[1, 0], [0, 1], [1, 1], [2, 0]], np.float32)
    rows = with_context(vectors, [Segment("a b c")] * 4, np.array([3, 1]))
    assert rows[:, :6].tolist() == [[1, 0, 1, 0, 0, 1], [0, 1, 1, 0, 1, 1], [1, 1, 0, 1, 1, 1], [2, 0, 2, 0, 2, 0]]
    assert rows[1, 6:] == pytest.approx([0, 0.5**0.5, np.log(4), 0.5])


def test_a_code_that_rests_on_the_turn_before_is_learnt_only_with_context_and_a_saved_model_keeps_it():
    draw, rows = random.Random(0), [["document", "role", "text", "codes"]]
    for turn in range(400):
        asked = draw.random() < 0.5
        rows.append([turn // 8, "helper", " ".join([*draw.sample(WORDS, 2), "why" if asked else "so"]), ""])
        rows.append([turn // 8, "client", " ".join(draw.sample(WORDS, 3)), "answer" if asked else "none"])
    write_csv("t.csv", rows)
    task = write("task.toml", 'name = "turns"\nfile = "t.csv"\ncodes = ["answer"]\ncoded_role = "client"')
    options = {"seeds": 0, "encoder": write_tiny_encoder(task.with_name("wide"), [*WORDS, "why so"], width=64)}
    (blind,) = bench.run("baseline", task, settings={"context": False}, results="blind", **options)["runs"]
    (reading,) = bench.run("baseline", task, save="models", results="reading", **options)["runs"]
    assert blind["metrics"]["auroc"] < 0.7 and reading["metrics"]["auroc"] > 0.95
    predicted = [row["p(answer)"] for row in bench.predict("models/baseline", "t.csv")["predictions"]]
    tested = next(iter(probabilities("reading").values()))[::2]
    assert np.abs(tested[:, None] - np.array([p for p in predicted if p is not None])).min(1).max() < 1e-3


def test_it_is_refused_with_a_trained_encoder(encoder):
    with pytest.raises(InputError, match="context needs a frozen encoder"):
        bench.run("baseline", "annomi", sample=True, encoder=encoder, profile="finetune", settings={"context": True})
