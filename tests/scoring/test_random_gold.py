"""Seeded simulations of a cohort of sessions, of which an expert codes some at random."""

import numpy as np
import pytest
from scipy.special import expit, ndtri

from bench.scoring.random_gold import Coded, documents_needed, hand_count, ppi_share

SHARE = 0.3


def sessions(draw, count, skill, people=None):
    """Sessions of very unequal length. People differ in their rate of the code, and in how the model errs on them."""
    documents = np.repeat(np.arange(count), 3 + draw.lognormal(2.5, 0.8, count).astype(int))
    groups = documents % (people or count)

    def noise(personal):
        return personal**0.5 * draw.normal(size=count)[groups] + (1 - personal) ** 0.5 * draw.normal(size=len(groups))

    gold = (noise(0.2) < ndtri(SHARE)) * 1.0
    return Coded(gold, expit(skill * gold + noise(0.1) - 2), documents), groups


def both_ways(coded, groups, count):
    gold = np.where(coded.documents < count, coded.gold, np.nan)
    return ppi_share(gold, coded.scores, groups), hand_count(gold, groups)


@pytest.mark.parametrize(("skill", "people", "most"), [(4, None, 0.75), (4, 20, 0.9), (0, None, 1.1)])
def test_a_corrected_rate_covers_and_is_narrower_than_a_hand_count_or_about_as_wide(skill, people, most):
    draw = np.random.default_rng(0)
    pairs = [both_ways(*sessions(draw, 100, skill, people), 12) for _ in range(300)]
    corrected, by_hand = np.mean([[one.high - one.low for one in pair] for pair in pairs], 0)
    assert np.mean([rate.low <= SHARE <= rate.high for rate, _ in pairs]) >= 0.93
    assert corrected < most * by_hand


@pytest.mark.parametrize(("skill", "people", "width"), [(4, None, 0.1), (1, None, 0.15), (4, 30, 0.15)])
def test_coding_as_many_sessions_as_are_asked_for_gives_about_that_width(skill, people, width):
    draw, widths = np.random.default_rng(0), []
    for _ in range(30):
        (pilot, _), (cohort, groups) = sessions(draw, 60, skill), sessions(draw, 200, skill, people)
        if needed := documents_needed(width, pilot, cohort.scores, cohort.documents, groups):
            rate, _ = both_ways(cohort, groups, needed)
            widths.append(rate.high - rate.low)
    assert len(widths) > 20
    assert np.median(widths) == pytest.approx(width, rel=0.15)


def test_no_number_is_asked_for_where_the_whole_cohort_is_too_small():
    cohort, groups = sessions(np.random.default_rng(0), 30, 4)
    rate, _ = both_ways(cohort, groups, 30)
    assert documents_needed((rate.high - rate.low) * 0.9, cohort, cohort.scores, cohort.documents, groups) is None


def test_a_useless_model_costs_little_where_each_document_is_one_unit():
    draw, each = np.random.default_rng(0), np.arange(80)
    pairs = [both_ways(Coded(1.0 * (draw.random(80) < SHARE), draw.random(80), each), each, 12) for _ in range(200)]
    corrected, by_hand = np.mean([[one.high - one.low for one in pair] for pair in pairs], 0)
    assert np.mean([rate.low <= SHARE <= rate.high for rate, _ in pairs]) >= 0.93
    assert corrected < 1.1 * by_hand
