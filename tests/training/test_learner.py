"""Plug-in learners, and the models that they return."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import softmax

import bench
from bench.methods.references import Majority
from bench.runs import method_source
from bench.runs.saved_models import load
from support import ROUGH, fitted, read_csv, write, write_csv

ATTENTION = str(Path(__file__).with_name("attention_plug_in.py"))


def posts():
    """30 people with four posts each, of which one tells the label."""
    draw, rows = np.random.default_rng(0), [["document", "text", "label"]]
    for person in range(30):
        label, telling = (("low", "a good day at home"), ("high", "no sleep again last night"))[person % 2]
        texts = [telling, *(" ".join(draw.choice(["the", "and", "to", "my", "of", "work"], 5)) for _ in range(3))]
        rows += [[f"p{person}", text, label] for text in draw.permutation(texts)]
    write_csv("posts.csv", rows)
    return write("posts.toml", 'name = "posts"\nfile = "posts.csv"\nlabels = ["low", "high"]')


def test_trained_attention_pools_the_segments_in_the_run_and_in_the_saved_model(encoder):
    settings = {"calibration": "none", "passage_words": 5}
    bench.run(ATTENTION, posts(), seeds=0, encoder=encoder, settings=settings, save="models", predictions="run")
    bench.predict("models/attention", "posts.csv", method=ATTENTION, out="saved.csv")
    tables = next(Path("run").rglob("*.csv")), "saved.csv"
    in_run, saved = ({r["document"]: float(r["p(label.high)"]) for r in read_csv(f)} for f in tables)

    weights = load_file("models/attention/seed-0/weights.safetensors")
    vectors = load(Path("models/attention/seed-0"), ATTENTION).model.encoder.vectors
    for person, chance in in_run.items():
        texts = [bench.Segment(row["text"]) for row in read_csv("posts.csv") if row["document"] == person]
        segments = (vectors(texts) - weights["centre"]) * weights["scale"]
        attention = softmax(segments @ weights["query"])
        assert attention.max() > 0.3  # a mean gives each of the four 0.25
        by_hand = softmax(attention @ segments @ weights["head"] + weights["bias"])[1]
        assert chance == saved[person] == pytest.approx(by_hand, abs=1e-3)
    assert len(in_run) > 3


class Distilled(Majority):
    name = "distilled"
    needs = bench.Needs()

    def fit_head(self, run, head, documents):
        return {"shares": np.mean([item.labels for item in run.teacher(documents)(documents)], 0)}


def test_a_learners_teacher_is_the_network(encoder):
    options = {"encoder": encoder, "settings": {**ROUGH, "refit": False, "validate_teachers": True}}
    (student, split), (network, _) = (fitted(method, posts(), **options) for method in (Distilled, "baseline"))
    expected = np.mean([item.labels for item in network.model.predict(split.train)], 0)
    assert student.model.arrays["shares"] == pytest.approx(expected)


def test_a_learner_that_has_a_teacher_can_itself_teach_and_refit(encoder):
    class Teaching(Distilled):
        def training_set(self, run, documents):
            run.notes["taught"] = len(run.teacher(documents)(documents))
            return documents

    student, split = fitted(Teaching, posts(), encoder=encoder, settings={**ROUGH, "calibration_folds": 2})
    assert student.refit and student.notes["taught"] == len(split.train) + len(split.validation)


def test_a_model_that_would_load_as_another_class_is_refused():
    class Undeclared(Majority):
        def fit(self, run, documents):
            return type("Pooling", (bench.ArrayModel,), {})(self, run.schema, {})

    with pytest.raises(bench.RunError, match=r"returned a Pooling.*`model_class`"):
        bench.run(Undeclared, posts(), seeds=0)


def test_check_fails_a_model_that_keeps_part_of_itself_outside_its_arrays():
    class Forgetful(bench.ArrayModel):
        shares = (0.2,) * 5

        def probabilities(self, documents, vectors):
            return {"label": np.tile(self.shares, (len(documents), 1))}

    class Forgetting(Majority):
        model_class = Forgetful

        def fit(self, run, documents):
            model = Forgetful(self, run.schema, {})
            model.shares = (0.6, 0.1, 0.1, 0.1, 0.1)
            return model

    assert "once it is saved" in bench.check(Forgetting, "cssrs")["failed"][0]["message"]


class RDrop(bench.Method):
    """R-Drop (Liang et al. 2021, arXiv 2106.14448): two passes under different dropout should agree."""

    name = "r_drop"
    defaults = {"light": {"dropout": 0.3}}

    def views(self, run, documents):
        return documents

    def losses(self, run):
        def symmetric_kl(output, batch):
            first, second = output.labels.log_softmax(1), output.views[self.name].labels.log_softmax(1)
            return ((first.exp() - second.exp()) * (first - second)).sum(1) / 2

        return [bench.Loss("agreement", symmetric_kl, lambda batch: batch.labelled)]


def test_check_keeps_the_dropout_that_a_method_sets():
    assert "gradient" in bench.check(RDrop, "cssrs")["passed"]["cssrs"]
    assert "needs dropout" in bench.check(RDrop, "cssrs", settings={"dropout": 0})["failed"][0]["message"]


def test_an_edit_to_the_built_in_that_a_plug_in_extends_does_not_stop_its_saved_model(monkeypatch):
    text = "from bench.methods.references import Majority\n\nclass Mine(Majority):\n    name = 'mine'\n"
    bench.run(str(write("mine.py", text)), posts(), seeds=0, save="models")
    source = method_source._source
    monkeypatch.setattr(method_source, "_source", lambda m: source(m) + "\nEDIT = 1" * m.__name__.startswith("bench."))
    assert bench.predict("models/mine", "posts.csv", method="mine.py")["predictions"]
    with pytest.raises(bench.InputError, match="has changed"):
        bench.predict("models/mine", "posts.csv", method=write("mine.py", f"{text}    calibrated = True\n"))
