"""The codebook as supervision, on planted signals: each label has words of its own, which its description lists."""

import random
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.methods.codebook import Codebook
from bench.model.tiny import write_tiny_encoder
from support import fitted, write, write_csv

WORDS = {label: [f"{label}{i}" for i in range(15)] for label in ("red", "green", "blue")}
DESCRIPTIONS = {label: " ".join(words) for label, words in WORDS.items()}
WEIGHT = "weight of the descriptions"


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("wide"), [*WORDS, *DESCRIPTIONS.values()], width=128)


def planted(descriptions=DESCRIPTIONS, words=WORDS, gold_in_training=True):
    draw, rows = random.Random(0), [["document", "text", "label", "split", "x"]]
    for i, label in enumerate([*WORDS] * 120):
        part = "train" if i < 180 else "validation" if i < 210 else "test"
        text = " ".join([*draw.choices(words[label], k=4), f"{i}"])
        vote = label if draw.random() < 0.7 else draw.choice([*WORDS])
        rows.append([i, text, label if gold_in_training or part != "train" else "", part, vote])
    write_csv("t.csv", rows)
    declared = f'name = "own"\nfile = "t.csv"\nlabels = {[*WORDS]}\n[labellers]\nx = {{ column = "x" }}\n[codebook]\n'
    return write("task.toml", declared + "".join(f'{label} = "{text}"\n' for label, text in descriptions.items()))


def scores(methods, task, encoder, **options):
    summary = bench.run(methods, task, seeds="0-2", encoder=encoder, **options)["summary"]
    return {row["method"]: row["score"] for row in summary}


def test_descriptions_add_to_a_little_gold_and_shuffled_ones_do_not(wide):
    score = scores("baseline,codebook,codebook_placebo", planted(), wide, gold=9)
    assert score["codebook"] > max(score["baseline"], score["codebook_placebo"]) + 0.15


def test_it_learns_with_no_gold_at_all(wide):
    score = scores("codebook,codebook_placebo", planted(gold_in_training=False), wide, settings={"calibration": "none"})
    assert score["codebook"] > 0.85 and score["codebook_placebo"] < 0.15


def test_class_names_stand_in_for_missing_descriptions(wide):
    task = planted({}, {label: [label, label, "red1", "blue1"] for label in WORDS}, gold_in_training=False)
    assert scores("codebook", task, wide, settings={"calibration": "none"})["codebook"] > 0.85


def test_the_gold_takes_all_weight_from_wrong_descriptions(wide):
    right, wrong = (fitted(name, planted(), encoder=wide, gold=24)[0] for name in ("codebook", "codebook_placebo"))
    assert right.notes[WEIGHT] > 0.3 and wrong.notes[WEIGHT] == 0


def test_the_ridge_form_equals_the_gaussian_process_with_a_generalised_least_squares_weight():
    draw = np.random.default_rng(0)
    text, targets = draw.normal(0, 0.2, (12, 25)).astype(np.float32), np.eye(3)[draw.integers(0, 3, 12)]
    text, close = text - text.mean(0), targets + draw.normal(0, 0.5, (12, 3))
    inverse, centred = np.linalg.inv((text @ text.T + 0.1 + np.eye(12)) / 2.1 / 3), targets - 1 / 3
    expected = (np.trace(close.T @ inverse @ centred) + 0.4 * 16) / (np.trace(close.T @ inverse @ close) + 16)
    weight, slopes, bias = Codebook(Codebook.Options())._regression(text, close, targets, np.ones(12))
    assert weight == pytest.approx(expected, abs=1e-4)
    posterior = (text @ text.T + 0.1) / 2.1 / 3 @ inverse @ (centred - expected * close)
    assert text @ slopes + bias == pytest.approx(posterior, abs=1e-4)


def test_a_saved_model_predicts_alike_and_holds_no_description(wide):
    task = planted({label: f"{text} confidential" for label, text in DESCRIPTIONS.items()})
    bench.run("codebook", task, seeds=0, encoder=wide, gold=9, save="model")
    model, split = fitted("codebook", task, encoder=wide, gold=9)
    task.unlink()
    rows = {row["document"]: row for row in bench.predict("model/codebook", "t.csv")["predictions"]}
    saved = [[rows[document.id][f"p(label.{label})"] for label in WORDS] for document in split.test]
    assert saved == pytest.approx(np.array([item.labels for item in model.predict(split.test)]), abs=1e-3)
    assert not any(b"confidential" in path.read_bytes() for path in Path("model").rglob("*") if path.is_file())


@pytest.mark.parametrize("step", ["setfit", "tap", "vote", "relabel"])
def test_it_follows_other_steps(wide, step):
    alone, joined = (fitted(name, planted(), encoder=wide, gold=9) for name in ("codebook", f"{step}+codebook"))
    before, after = (np.array([item.labels for item in one.predict(split.test)]) for one, split in (alone, joined))
    assert not np.allclose(before, after, atol=1e-4)
    assert np.mean(after.argmax(1) == [[*WORDS].index(document.label) for document in alone[1].test]) > 0.7
