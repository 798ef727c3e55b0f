from pathlib import Path

import numpy as np
import pytest
import torch

import bench
from bench import Encoder, InputError, Segment, Settings
from bench.model import int8
from bench.model.files import in_folder
from bench.model.tokens import ExtraTokens
from bench.runs.saved_models import load
from support import ROUGH, own_task

SEGMENTS = [Segment("I walked to the market " * (i % 9) + "home" * (i % 2)) for i in range(18)]


def both(folder):
    settings = (Settings(pooling="all_layers", precision=own) for own in ("fp32", "int8"))
    return [Encoder(in_folder(folder), ExtraTokens(), own) for own in settings]


def test_vectors_are_near_those_of_fp32_and_cached_apart_from_them(encoder):
    exact, rounded = (torch.from_numpy(one.vectors(SEGMENTS)) for one in both(encoder))
    assert torch.cosine_similarity(exact, rounded).min() > 0.999
    assert not torch.equal(exact, rounded)


def test_a_vector_does_not_depend_on_its_batch(encoder):
    rounded = both(encoder)[1]
    assert np.array_equal(rounded.encode(SEGMENTS), np.concatenate([rounded.encode([one]) for one in SEGMENTS]))


def test_a_record_and_a_saved_model_keep_the_precision(encoder):
    settings = {**ROUGH, "precision": "int8"}
    (run,) = bench.run("baseline", own_task(), seeds=0, encoder=encoder, settings=settings, save="models")["runs"]
    assert run["precision"] == "int8"
    assert load(Path("models/baseline/seed-0")).model.encoder.settings.precision == "int8"


def test_it_is_refused_for_a_trained_encoder_and_without_its_packages(encoder, monkeypatch):
    options = {"sample": True, "encoder": encoder, "settings": {"precision": "int8"}}
    with pytest.raises(InputError, match="is for a frozen encoder"):
        bench.run("baseline", "cssrs", profile="finetune", **options)
    assert bench.run("linear", "cssrs", profile="finetune", seeds=0, **options)["runs"]
    monkeypatch.setattr(int8, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="pip install onnx onnxruntime"):
        bench.run("baseline", "cssrs", **options)
