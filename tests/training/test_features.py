import numpy as np
import pytest

from bench import Document, Schema, Segment, Settings
from bench.model.encoder import Encoder
from bench.training.features import last_layer_share, layer_emphasis

SCHEMA = Schema(labels=("a", "b"))
LAYERS, WIDTH = 6, 30


@pytest.fixture
def planted(monkeypatch):
    """An encoder whose texts are "NUMBER LAYER CLASS": only that layer's vector tells the class."""

    def vectors(self, segments):
        rows = []
        for segment in segments:
            number, layer, kind = map(int, (segment.text or "0 0 0").split())
            rows.append(np.random.default_rng(number).normal(size=(LAYERS, WIDTH)))
            rows[-1][layer] += 0.7 * kind
        found = np.array(rows, np.float32)
        return found[:, -1] if self.settings.pooling == "mean" else found.reshape(len(rows), -1)

    monkeypatch.setattr(Encoder, "vectors", vectors)
    return Encoder(None, None, Settings(pooling="all_layers", weigh_layers=True))


def documents(layer, gold):
    found = []
    for number in range(80):
        known = {"label": "ab"[number % 2]} if gold else {"target": (1.0 - number % 2, number % 2), "added": True}
        found.append(Document(str(number), (Segment(f"{number} {layer} {number % 2}"),), **known))
    return found


def share(emphasis):
    assert np.mean(emphasis**2) == pytest.approx(1)
    return 1 - emphasis[0] ** 2


@pytest.mark.parametrize("gold", [True, False], ids=["gold", "votes"])
def test_the_last_layer_gets_the_weight_where_the_signal_is_there(planted, gold):
    early, last = (share(layer_emphasis(planted, SCHEMA, documents(layer, gold))) for layer in (0, LAYERS - 1))
    assert early < 0.2 < 0.7 < last


def test_gold_decides_where_there_are_votes_too_and_with_neither_the_weights_are_equal(planted):
    assert share(layer_emphasis(planted, SCHEMA, [*documents(LAYERS - 1, False), *documents(0, True)])) < 0.2
    assert share(layer_emphasis(planted, SCHEMA, [Document("d", (Segment("1 1 1"),))])) == pytest.approx(0.5)


@pytest.mark.parametrize("truth", [0.25, 0.75])
def test_the_share_of_a_gaussian_process_is_recovered(truth):
    draw = np.random.default_rng(0)
    every, last = (own @ own.T / own.shape[1] for own in (draw.normal(size=(150, 60)), draw.normal(size=(150, 40))))
    kernel = (1 - truth) * every + truth * last + 0.3 * np.eye(150)
    targets = np.linalg.cholesky(kernel) @ draw.normal(size=(150, 12))
    assert last_layer_share(every, last, targets, 12) == pytest.approx(truth, abs=0.07)
