"""Seeded simulations in which people differ both in their share of positives and in how the model errs on them."""

import os

import numpy as np
import pytest
from scipy.special import expit, ndtri

from bench.scoring.agreement import cohens_kappa
from bench.scoring.classes import class_scores
from bench.scoring.cohort_parts import Part, difference
from bench.scoring.decisions import HeldOut
from bench.scoring.questions import Question
from bench.scoring.random_gold import ppi_share
from bench.scoring.shares import share_of
from support import case

DRAWS = 500
DIFFERENCE_DRAWS = int(os.environ.get("DIFFERENCE_DRAWS", 100))
CODE = Question("code", "plan", (0,))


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
        case((40, 10), (2000, 1), 0.4, 0.1, 0.3, usual=False),
        case((400, 1), (10, 20), 0.3, 0.1, 0.7, usual=False),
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


def arm(draw, size, share, skill, gold=0, first_person=0):
    """An arm of people × posts, of which the first `gold` people are coded. Its own people are a random draw."""
    truth, scores, groups = people(draw, *size, share, skill)
    coded = np.where(groups < gold, truth, np.nan)[:, None]
    groups = groups + first_person
    return Part(scores[None, :, None], (scores > 0.5)[:, None] * 1.0, coded, groups, groups, np.zeros(len(truth), bool))


def compared(held_out, *arms):
    truth, scores, groups = held_out
    known = HeldOut(np.zeros(len(truth), int), scores, truth, np.ones(len(truth)), groups)
    return difference(CODE, known, arms, tuple(part.estimate(CODE, known) for part in arms))[1]


@pytest.mark.parametrize(
    ("held_out", "size", "gold", "shares", "skill", "least_power"),
    [
        ((10, 12), (40, 10), (0, 0), (0.55, 0.35), 2, 0.4),
        ((10, 12), (40, 10), (0, 0), (0.4, 0.4), 2, None),
        case((100, 1), (200, 1), (0, 0), (0.55, 0.35), 2, 0.7, usual=False),
        case((100, 1), (15, 1), (0, 0), (0.55, 0.35), 2, None, usual=False),
        ((40, 10), (5, 10), (0, 0), (0.55, 0.35), 2, None),
        ((6, 12), (200, 10), (0, 0), (0.7, 0.2), 3, 0.7),
        case((20, 1), (1000, 1), (0, 0), (0.7, 0.2), 3, 0.7, usual=False),
        ((40, 30), (40, 30), (0, 0), (0.05, 0.02), 2, None),
        ((100, 1), (400, 1), (100, 100), (0.55, 0.35), 2, 0.7),
        case((100, 1), (200, 1), (15, 15), (0.55, 0.35), 2, None, usual=False),
        case((10, 12), (40, 10), (10, 10), (0.55, 0.35), 2, None, usual=False),
        ((10, 12), (12, 10), (4, 4), (0.55, 0.35), 2, None),
        ((10, 12), (40, 10), (10, 0), (0.55, 0.35), 2, None),
    ],
)
def test_the_corrected_difference_of_two_arms_covers(held_out, size, gold, shares, skill, least_power):
    draw, gaps = np.random.default_rng(0), []
    for _ in range(DIFFERENCE_DRAWS):
        first, second = (arm(draw, size, shares[i], skill, gold[i], i * size[0]) for i in (0, 1))
        gaps.append(compared(people(draw, *held_out, max(0.4 * (shares[0] > 0.1), 0.05), skill), first, second))
    declined, _ = checked(f"difference {held_out} {size} {gold} {shares}", gaps, shares[0] - shares[1])
    power = np.mean([gap.low is not None and gap.low > 0 for gap in gaps])
    print(f"finds it {power:.1%}")
    assert declined < 0.15
    assert power >= (least_power or 0)


def test_twenty_points_between_arms_of_40_conversations_are_found_by_a_model_of_10():
    """Turns are independent here, and the model misreads one in ten."""

    def talks(count, turns, share):
        truth = draw.random(count * turns) < share
        return truth, np.where(truth ^ (draw.random(len(truth)) < 0.1), 0.9, 0.1), np.arange(len(truth)) // turns

    def part(share, first_person):
        truth, scores, groups = talks(40, 10, share)
        columns, groups = scores[:, None], groups + first_person
        return Part(columns[None], columns.round(), columns * np.nan, groups, groups, np.zeros(len(truth), bool))

    draw = np.random.default_rng(0)
    gaps = [compared(talks(10, 12, 0.45), part(0.55, 0), part(0.35, 40)) for _ in range(DIFFERENCE_DRAWS)]
    power = np.mean([gap.low > 0 for gap in gaps])
    assert checked(f"difference, independent turns (finds it {power:.1%})", gaps, 0.2)[1] < 0.25
    assert power > 0.9


def test_a_difference_within_people_who_move_in_opposite_ways_covers():
    """Whoever has many positives before has few after, so the two means' errors add up."""
    draw, gaps = np.random.default_rng(0), []
    groups = np.repeat(np.arange(30), 20)
    for _ in range(DIFFERENCE_DRAWS):
        chances = draw.uniform(0.05, 0.95, 30)[groups]
        truths = draw.random((2, len(groups))) < [chances, 1 - chances]
        parts = [
            Part(said[None], said, said * np.nan, groups, groups, np.zeros(len(groups), bool))
            for said in truths[:, :, None] * 1.0
        ]
        gold = np.arange(400) % 2 > 0
        gaps.append(compared((gold, gold * 1.0, np.arange(400)), *parts))
    checked("difference within people", gaps, 0)


@pytest.mark.parametrize(("size", "gold"), [((300, 1), 40), ((60, 10), 10)])
def test_a_random_sample_is_hardly_ever_taken_for_a_chosen_one(size, gold):
    draw = np.random.default_rng(0)
    reasons = [arm(draw, size, 0.05, 4, gold).estimate(CODE, None).corrected.why_not for _ in range(DRAWS)]
    assert sum("not a random sample" in (reason or "") for reason in reasons) <= 2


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
