import krippendorff
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from bench.scoring.agreement import cohens_kappa, intraclass_correlation, krippendorffs_alpha, robust_icc


@pytest.mark.parametrize("seed", range(10))
def test_kappa_and_alpha_agree_with_libraries(seed):
    draw = np.random.default_rng(seed)
    classes, truth = draw.integers(2, 6), draw.integers(0, 2, 60)
    answers = np.where(draw.random((4, 60)) < 0.5, truth, draw.integers(-1, classes, (4, 60)))
    groups, both = draw.integers(0, 20, 60), (answers[:2] >= 0).all(0)
    assert cohens_kappa(*answers[:2], classes, groups).value == pytest.approx(cohen_kappa_score(*answers[:2, both]))
    expected = krippendorff.alpha(np.where(answers < 0, np.nan, answers), level_of_measurement="nominal")
    assert krippendorffs_alpha(list(answers), classes, groups).value == pytest.approx(expected)


def test_few_units_or_one_answer_promise_little():
    ten, same = np.arange(10), np.zeros(10, int)
    assert cohens_kappa(ten % 2, ten % 2, 2, ten).low < 0.6
    assert cohens_kappa(ten % 2, ten % 2, 2, same).low is None
    assert cohens_kappa(same, same, 2, ten).value is None


def test_the_icc_and_its_interval_agree_with_pingouins(monkeypatch):
    import pingouin

    monkeypatch.setitem(pingouin.options, "round.column.CI95", None)
    draw = np.random.default_rng(0)
    for size, bias, noise in ((6, 0, 1), (12, 3, 1), (40, -1, 9), (25, 0, 40)):
        truth = draw.poisson(20, size)
        scores = truth + draw.normal([[0], [bias]], noise, (2, size))
        scores[0, 0] = np.nan
        table = pd.DataFrame(scores[:, 1:].T).reset_index().melt("index", var_name="rater")
        expected = pingouin.intraclass_corr(table, "index", "rater", "value").iloc[1]
        icc = intraclass_correlation(*scores)
        assert [icc.value, icc.low, icc.high] == pytest.approx([expected["ICC"], *expected["CI95"]])


def test_the_iccs_interval_covers_where_scores_are_normal():
    draw = np.random.default_rng(0)
    drawn = [intraclass_correlation(*(draw.normal(0, 2, 20) + draw.normal(size=(2, 20)))) for _ in range(500)]
    assert 0.93 <= np.mean([icc.low <= 4 / 5 <= icc.high for icc in drawn]) <= 0.98


def robust(scores, groups=None):
    groups = np.arange(scores.shape[1]) if groups is None else groups
    return robust_icc(intraclass_correlation(*scores).value, *scores, groups)


def coded_counts(draw, people, sessions):
    """Two raters' counts of a code. A person's sessions are alike in length, rate and the second's errors."""
    length, rate, found = (
        np.repeat(trait, sessions)
        for trait in (draw.lognormal(3.2, 0.8, people), draw.beta(2, 5, people), draw.beta(12, 4, people))
    )
    gold = draw.poisson(length * rate)
    return np.array([gold, draw.binomial(gold, found) + draw.poisson(length * 0.07)], float)


@pytest.mark.parametrize(("people", "sessions"), [(15, 1), (60, 1), (15, 4)])
def test_the_robust_interval_covers_skewed_counts_where_the_usual_one_does_not(people, sessions):
    counts = coded_counts(np.random.default_rng(0), 100_000, sessions)
    truth, groups = intraclass_correlation(*counts).value, np.repeat(np.arange(people), sessions)
    samples = np.split(counts[:, : 400 * len(groups)], 400, axis=1)
    assert np.mean([icc.low <= truth <= icc.high for icc in (intraclass_correlation(*s) for s in samples)]) < 0.85
    intervals = [robust(sample, groups) for sample in samples]
    assert np.mean([icc.low <= truth <= icc.high for icc in intervals]) >= 0.93
    assert np.median([icc.high - icc.low for icc in intervals]) < 0.5


def test_the_robust_interval_is_under_twice_as_wide_where_scores_are_normal():
    draw = np.random.default_rng(0)
    samples = [draw.normal(0, 2, 30) + draw.normal(size=(2, 30)) for _ in range(400)]
    pairs = [(robust(sample), intraclass_correlation(*sample)) for sample in samples]
    assert np.mean([ours.low <= 4 / 5 <= ours.high for ours, _ in pairs]) >= 0.93
    assert np.median([(ours.high - ours.low) / (usual.high - usual.low) for ours, usual in pairs]) < 2


def test_the_robust_interval_needs_five_groups_that_have_the_code_and_raters_who_differ():
    counts = coded_counts(np.random.default_rng(0), 20, 1)
    lacking = robust(counts, np.arange(20) % 4), robust(counts * (np.arange(20) < 4)), robust(counts[[0, 0]])
    assert ([icc.low for icc in lacking], robust(counts).low > 0) == ([None] * 3, True)


def test_an_icc_promises_nothing_that_the_scores_cannot_show():
    ten = np.arange(10.0)
    assert (intraclass_correlation(ten, ten).value, intraclass_correlation(ten, ten).low) == (1, None)
    assert intraclass_correlation(ten * 0, ten * 0).value is None
    assert intraclass_correlation(ten[:4], ten[:4] + 1).value is None
