import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from sklearn import metrics as sklearn

from bench import Document, Probabilities, Schema, Segment
from bench.scoring.calibration import calibrate, calibrated
from bench.scoring.predictions import average
from bench.scoring.reliability import assess, of_bins, summed

NO_CODES = np.zeros((0, 0), np.float32)
CODED = Schema(codes=("a", "b"))


def labelled(size, labels, distort=lambda logits: logits, seed=0):
    """Gold drawn from known probabilities, and a model whose logits are a distortion of theirs."""
    draw, schema = np.random.default_rng(seed), Schema(labels=tuple("abcd"[:labels]))
    logits = draw.normal(0, 1, (size, labels)) - 1.2 * np.arange(labels)
    gold = (logits + draw.gumbel(size=logits.shape)).argmax(1)
    documents = [Document(str(i), (), schema.labels[label]) for i, label in enumerate(gold)]
    said = [Probabilities(row, NO_CODES) for row in softmax(distort(logits), axis=1).astype(np.float32)]
    return schema, documents, said, softmax(logits, axis=1), gold


def coded(size, distort=lambda logits: logits):
    draw = np.random.default_rng(0)
    logits = draw.normal(-2, 1.5, (size, 2))
    gold = draw.random(logits.shape) < expit(logits)
    segments = tuple(Segment("", codes=frozenset(np.compress(row, CODED.codes))) for row in gold)
    outputs = expit(distort(np.column_stack([logits, -logits.max(1)]))).astype(np.float32)
    return [Document("d", segments)], [Probabilities(np.zeros(0, np.float32), outputs)], expit(logits), gold


@pytest.mark.parametrize("labels", [2, 4])
def test_an_overconfident_model_that_assumes_equal_priors_gets_its_true_probabilities_back(labels):
    schema, documents, said, truth, gold = labelled(4000, labels, lambda z: 3 * (z + 1.2 * np.arange(labels)))
    fixed = calibrated(schema, calibrate(schema, documents, said, [], True), said)
    assert np.abs(np.array([p.labels for p in fixed]) - truth).mean() < 0.015
    decided = [p.threshold().label for p in fixed]
    assert sklearn.f1_score(gold, decided, average="macro") > sklearn.f1_score(gold, truth.argmax(1), average="macro")


def test_the_codes_threshold_is_within_a_hair_of_the_best_and_no_code_moves_the_other_way():
    documents, said, truth, gold = coded(5000, lambda z: 2 * z)
    (fixed,) = calibrated(CODED, calibrate(CODED, documents, said, [], True), said)
    assert np.abs(fixed.codes[:, :2] - truth).mean() < 0.01
    decided = fixed.threshold().codes
    best = max(sklearn.f1_score(gold, truth > t, average="micro") for t in np.arange(0.1, 0.6, 0.05))
    assert sklearn.f1_score(gold, decided[:, :2], average="micro") > best - 0.005
    assert np.array_equal(decided[:, 2], ~decided[:, :2].any(1))


def test_a_temperature_alone_changes_no_decision():
    documents, said, *_ = coded(500, lambda z: 3 * z + 1)
    (fixed,) = calibrated(CODED, calibrate(CODED, documents, said, [], False), said)
    assert np.array_equal(fixed.threshold().codes, said[0].codes > 0.5)
    assert np.array_equal(fixed.codes > 0.5, said[0].codes > 0.5)
    assert not np.allclose(fixed.codes, said[0].codes, atol=0.05)


def test_a_small_validation_set_moves_a_calibrated_model_little_and_along_one_direction():
    for seed in range(30):
        schema, documents, said, truth, _ = labelled(1000, 4, seed=seed)
        found = calibrate(schema, documents[:12], said[:12], documents[12:50], True)
        assert np.abs(np.array([p.labels for p in calibrated(schema, found, said)]) - truth).mean() < 0.13
        assert found["label"].offsets[0] <= 0


def test_ranking_by_accuracy_needs_no_offsets():
    schema, documents, said, *_ = labelled(300, 3)
    assert not any(calibrate(Schema(schema.labels, metric="micro_f1"), documents, said, [], True)["label"].offsets)


def test_seeds_are_averaged_with_their_thresholds():
    each = [
        Probabilities(np.zeros(0), np.array([[p]]), None, logit(np.array([t]))) for p, t in ((0.2, 0.8), (0.4, 0.7))
    ]
    assert (average(each).codes.item(), average(each).threshold().codes.item()) == (pytest.approx(0.3), True)


@pytest.mark.parametrize("labels", [2, 4])
def test_auroc_and_brier_agree_with_scikit_learn(labels):
    schema, documents, said, _, gold = labelled(400, labels, np.round)
    chances, found = np.array([p.labels for p in said], float), assess(schema, documents, said)[0]
    given = chances[:, 1] if labels == 2 else chances / chances.sum(1, keepdims=True)
    assert found["auroc"] == pytest.approx(sklearn.roc_auc_score(gold, given, multi_class="ovr"), abs=2e-3)
    assert found["brier"] == pytest.approx(sklearn.brier_score_loss(gold, given), abs=1e-6)


def test_calibration_error_is_of_ten_bins_and_seeds_pool_before_it_is_taken():
    schema, said = Schema(("low", "high")), [Probabilities(np.array([0.75, 0.25]), NO_CODES)] * 4
    gold = ([Document("", (), label) for label in own] for own in (["low"] * 4, ["low", "high"] * 2))
    (first, one), (second, other) = (assess(schema, documents, said) for documents in gold)
    assert (first["calibration_error"], second["calibration_error"], "auroc" in first) == (0.25, 0.25, False)
    assert one["label"].count == (0, 0, 4, 0, 0, 0, 0, 0, 0, 0)
    assert of_bins(summed([one["label"], other["label"]], np.ones(2)))["calibration_error"] == 0
