import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from bench.methods.least_squares import ridge
from bench.methods.linear import closed_form, logistic
from bench.training.features import Features


def fit_head(vectors, targets, folds, exclusive):
    features = Features.of(vectors.copy())
    weights, bias, penalty = logistic(features.values, targets, folds, exclusive)
    return features.on_vectors(weights, bias), penalty


def data(size, width, signal):
    draw = np.random.default_rng(0)
    vectors = (draw.normal(size=(size, width)) @ draw.normal(size=(width, width)) + 5).astype(np.float32)
    scores = signal * StandardScaler().fit_transform(vectors)[:, :3] + draw.gumbel(size=(size, 3))
    return vectors, np.eye(3, dtype=np.float32)[scores.argmax(1)], np.arange(size) % 3


@pytest.mark.parametrize(("size", "width"), [(300, 20), (60, 200)])
@pytest.mark.parametrize("exclusive", [True, False], ids=["labels", "codes"])
def test_it_is_scikit_learns_logistic_regression_at_the_penalty_that_it_chose(size, width, exclusive):
    vectors, targets, folds = data(size, width, 2)
    weights, penalty = fit_head(vectors, targets, folds, exclusive)
    logits, inputs = vectors @ weights[:-1] + weights[-1], StandardScaler().fit_transform(vectors)
    oracle = LogisticRegression(C=1 / (penalty * width), tol=1e-8, max_iter=1000)
    if exclusive:
        np.testing.assert_allclose(
            softmax(logits, 1), oracle.fit(inputs, targets.argmax(1)).predict_proba(inputs), atol=5e-3
        )
    else:
        np.testing.assert_allclose(
            expit(logits[:, 0]), oracle.fit(inputs, targets[:, 0]).predict_proba(inputs)[:, 1], atol=5e-3
        )


def test_cross_validation_penalises_noise_more_than_signal():
    noise, signal = (fit_head(*data(300, 20, strength), True)[1] for strength in (0, 10))
    assert noise >= 3 > 0.1 >= signal


@pytest.mark.parametrize(("size", "width"), [(300, 20), (60, 200)])
def test_the_ridge_is_scikit_learns_with_weights_and_left_out_rows(size, width):
    vectors, targets, _ = data(size, width, 2)
    inputs, weights = Features.of(vectors).values, np.arange(size) % 3 / 2
    found, bias = ridge(inputs, targets, weights, 0.5)
    oracle = Ridge(0.5, fit_intercept=False).fit(inputs, targets - bias, sample_weight=weights)
    np.testing.assert_allclose(found, oracle.coef_.T, atol=1e-3)
    np.testing.assert_allclose(bias, np.average(targets, 0, weights), atol=1e-6)


def test_the_closed_form_recovers_the_probabilities_behind_soft_targets():
    inputs = Features.of(np.random.default_rng(0).normal(size=(2000, 10)).astype(np.float32)).values
    targets = softmax(5 * inputs[:, :3], 1)
    weights, bias = closed_form(inputs, targets, np.ones(2000), True, 0.1)
    assert np.abs(softmax(inputs @ weights + bias, 1) - targets).mean() < 0.01
