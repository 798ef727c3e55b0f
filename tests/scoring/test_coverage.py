"""Seeded simulations in which people differ both in their share of positives and in how the model errs on them."""

import numpy as np
import pytest
from scipy.special import expit, ndtri

from bench.scoring.agreement import cohens_kappa
from bench.scoring.classes import class_scores
from bench.scoring.decisions import HeldOut, ppi_share
from bench.scoring.shares import share_of

DRAWS = 500


def people(draw, count, posts, share, skill=2.0):
    """Half of what decides a post's truth is its writer's, as is a third of the model's noise."""
    groups = np.repeat(np.arange(count), posts)

    def noise(personal):
        return personal**0.5 * draw.normal(size=count)[groups] + (1 - personal) ** 0.5 * draw.normal(size=len(groups))

    truth = noise(0.5) < ndtri(share)
    return truth, expit(skill * truth + noise(0.33) - 1.2), groups


def checked(name, shares, truth):
    """Prints the figures for `pytest -s`, and returns the share that is declined and the mean width."""
    given = [share for share in shares if share.low is not None]
    covered = np.mean([share.low <= truth <= share.high for share in given])
    width, declined = np.mean([share.high - share.low for share in given]), 1 - len(given) / len(shares)
    print(f"\n{name}: covers {covered:.1%}, width {width:.3f}, declined {declined:.1%}")
    assert covered >= 0.92
    return declined, width


def adjusted(draw, held_out, cohort, share, skill=2.0):
    truth, scores, groups = people(draw, *held_out, 0.3 if share > 0.1 else share, skill)
    known = HeldOut(np.zeros(len(truth), int), scores, truth, np.ones(len(truth)), groups)
    _, scores, groups = people(draw, *cohort, share, skill)
    return known.adjusted_share([scores], groups, np.arange(len(groups)))


@pytest.mark.parametrize(
    ("held_out", "cohort", "share", "most_declined", "widest"),
    [
        ((40, 10), (40, 10), 0.4, 0.1, 0.5),
        ((40, 10), (2000, 1), 0.4, 0.1, 0.3),
        ((400, 1), (10, 20), 0.3, 0.1, 0.7),
        ((12, 10), (100, 3), 0.3, 0.5, 0.8),
        ((40, 1), (30, 1), 0.3, 0.3, 0.8),
        ((40, 30), (40, 30), 0.03, 0.2, 0.3),
    ],
)
def test_adjusted_counts_cover(held_out, cohort, share, most_declined, widest):
    draw = np.random.default_rng(0)
    found = [adjusted(draw, held_out, cohort, share) for _ in range(DRAWS)]
    declined, width = checked(f"adjusted {held_out} {cohort} {share}", found, share)
    assert declined <= most_declined
    assert width < widest


def test_a_model_that_tells_nothing_is_declined_and_a_weak_one_with_enough_gold_is_not():
    draw = np.random.default_rng(0)
    useless = [adjusted(draw, (40, 10), (40, 10), 0.3, skill=0).why_not for _ in range(100)]
    assert sum("do not separate" in (reason or "") for reason in useless) > 90
    assert adjusted(draw, (5000, 1), (5000, 1), 0.03, skill=1).high < 0.15


def test_a_difference_of_two_corrected_shares_covers():
    draw, found = np.random.default_rng(0), []
    for _ in range(DRAWS):
        truth, scores, groups = people(draw, 40, 10, 0.3)
        known = HeldOut(np.zeros(400, int), scores, truth, np.ones(400), groups)
        first, second = (known.adjusted_share([people(draw, 40, 10, p)[1]], groups, groups) for p in (0.5, 0.2))
        found.append(first - second)
    checked("difference", found, 0.3)


@pytest.mark.parametrize("errors", ["noisy", "only alarms", "only misses"])
@pytest.mark.parametrize(
    ("cohort", "rows", "share", "whole_people"),
    [
        ((1000, 1), 30, 0.33, False),
        ((40, 10), 30, 0.33, False),
        ((100, 10), 100, 0.33, True),
        ((1000, 1), 100, 0.03, False),
    ],
)
def test_random_gold_covers(cohort, rows, share, whole_people, errors):
    draw, found = np.random.default_rng(1), []
    for _ in range(DRAWS):
        truth, scores, groups = people(draw, *cohort, share)
        wrong = people(draw, *cohort, 0.12)[0]
        scores = {"noisy": scores, "only alarms": (truth | wrong) * 1.0, "only misses": (truth & ~wrong) * 1.0}[errors]
        sampled = (np.arange if whole_people else draw.permutation)(len(truth)) < rows
        found.append(ppi_share(np.where(sampled, truth, np.nan), scores, groups))
    assert checked(f"PPI++ {cohort} {rows} {share} {errors}", found, share)[1] < 0.75


@pytest.mark.parametrize(("count", "posts", "share"), [(40, 10, 0.4), (8, 20, 0.3), (30, 30, 0.02)])
def test_a_predicted_share_a_codes_f1_and_kappa_cover(count, posts, share):
    def scored(truth, scores, groups):
        said = scores > 0.5
        f1 = class_scores(truth & said, ~truth & said, truth & ~said, groups, None).f1
        return (
            share_of(np.bincount(groups, truth), np.bincount(groups) * 1.0),
            f1,
            cohens_kappa(truth * 1, said * 1, 2, groups),
        )

    draw = np.random.default_rng(2)
    truths = scored(*people(draw, 300_000, 1, share))
    found = zip(*(scored(*people(draw, count, posts, share)) for _ in range(DRAWS)), strict=True)
    for name, own, truth in zip(("share", "F1", "kappa"), found, truths, strict=True):
        checked(f"{name} {count} × {posts} {share}", own, truth.value)
