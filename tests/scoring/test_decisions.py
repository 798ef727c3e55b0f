from dataclasses import astuple

import numpy as np
import pytest
from scipy.special import expit

from bench.scoring.decisions import HeldOut
from bench.scoring.random_gold import ppi_share


def simulated(draw, labelled, share, skill=1.4):
    """Five models, each with a bias and noise of its own, on held-out folds and on a cohort of 800."""
    bias = draw.normal(-1.5, 0.3, 5)

    def scores(truth, models):
        return expit(
            skill * truth
            + draw.normal(size=len(truth))
            + bias[models]
            + draw.normal(0, 0.3, np.broadcast(truth, models).shape)
        )

    gold, seeds, truth = np.sort(draw.random(labelled) < 0.27), np.arange(labelled) % 5, draw.random(800) < share
    return (
        HeldOut(seeds, scores(gold, seeds), gold, np.ones(labelled), np.arange(labelled)),
        list(scores(truth, np.arange(5)[:, None])),
        truth,
    )


def adjusted(held_out, scores):
    return astuple(held_out.adjusted_share(scores, np.arange(len(scores[0])), np.arange(len(scores[0]))))


@pytest.mark.parametrize("labelled", [100, 300])
@pytest.mark.parametrize("share", [0.27, 0.135])
def test_flags_keep_their_recall_and_corrected_intervals_hold_the_true_share(labelled, share):
    draw, found = np.random.default_rng(labelled), []
    for _ in range(300):
        held_out, scores, truth = simulated(draw, labelled, share)
        flags, (estimate, low, high, _) = held_out.flags(scores, 0.9), adjusted(held_out, scores)
        found.append(
            (
                flags[truth].mean(),
                low <= truth.mean() <= high,
                high - low,
                held_out.precision(0.9, estimate) - truth[flags].mean(),
            )
        )
    recall, covered, width, precision_error = np.mean(found, 0)
    assert 0.88 <= recall < 0.95
    assert covered >= 0.9
    assert width <= (0.25 if labelled == 300 else 0.45)
    assert abs(precision_error) < 0.03


def test_a_document_that_every_seed_holds_out_counts_once():
    scores, gold = np.linspace(0, 1, 40), np.arange(40) + np.arange(40) % 4 * 4 > 25
    once = HeldOut(np.zeros(40, int), scores, gold, np.ones(40), np.arange(40))
    twice = HeldOut(np.repeat([0, 1], 40), np.tile(scores, 2), np.tile(gold, 2), np.full(80, 0.5), np.arange(80) % 40)
    assert np.array_equal(once.flags([scores], 0.8), twice.flags([scores] * 2, 0.8))
    assert adjusted(once, [scores]) == pytest.approx(adjusted(twice, [scores] * 2))


def test_ppis_estimate_agrees_with_ppi_python():
    import ppi_py as ppi

    _, (scores, *_), truth = simulated(np.random.default_rng(0), 10, 0.3)
    expected = ppi.ppi_mean_pointestimate(truth[:100].astype(float), scores[:100], scores[100:])
    found = ppi_share(np.where(np.arange(800) < 100, truth, np.nan), scores, np.arange(800))
    assert found.value == pytest.approx(expected[0], abs=1e-9)


def test_a_gold_sample_with_no_positive_still_leaves_room_for_some():
    gold = np.where(np.arange(120) % 6, np.nan, 0)
    assert ppi_share(gold, np.linspace(0, 1, 120), np.arange(120)).high > 0.14
