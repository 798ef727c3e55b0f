import numpy as np
import pytest
from scipy import stats

from bench.scoring import intervals
from support import case

TRIALS = 1000


def f1(counts):
    hits, errors = counts[..., 0], counts[..., 1]
    return 2 * hits / (2 * hits + errors)


def mean(counts):
    return counts[..., 0] / counts[..., 1]


def two_methods(draw, rotating, run_noise, gain):
    """Each one's five runs. Classes are balanced and errors symmetric, so a method's true F1 is its accuracy."""
    size = 500 if rotating else 125
    positive, shared, groups = draw.random(size) < 0.5, draw.random(size), np.arange(size)
    for accuracy in (0.6 + gain / 2, 0.6 - gain / 2):
        difficulty = np.where(draw.random(size) < 0.7, shared, draw.random(size))
        right = difficulty < accuracy + draw.normal(0, run_noise / np.sqrt(2), (5, 1))
        counts = np.stack([right & positive, ~right], axis=-1).astype(int)  # [seed, document, hits and errors]
        if rotating:
            yield [intervals.CountedRun(seed, groups[seed::5], counts[seed, seed::5]) for seed in range(5)]
        else:
            yield [intervals.CountedRun(None, groups, counts[seed]) for seed in range(5)]


def simulated(draw, rotating, run_noise, gain):
    """Two methods' difference, with its interval."""
    first, second = (intervals.resample(runs, f1) for runs in two_methods(draw, rotating, run_noise, gain))
    return first - second


def standard_error(draw, rotating, run_noise, gain, trials):
    """Of two methods' difference, by repeating the experiment."""

    def score(runs):
        totals = np.array([run.counts.sum(0) for run in runs])
        return f1(totals.sum(0)) if rotating else f1(totals).mean()

    pairs = (two_methods(draw, rotating, run_noise, gain) for _ in range(trials))
    return np.std([score(first) - score(second) for first, second in pairs])


@pytest.mark.parametrize(
    ("rotating", "noise"), [case(rotating, noise, usual=noise > 0) for rotating in (False, True) for noise in (0, 2)]
)
def test_intervals_cover_the_truth_and_tests_keep_their_level_and_power(rotating, noise):
    draw = np.random.default_rng([noise, rotating])
    sampling_error = standard_error(draw, rotating, 0, 0, 400)
    equal = [simulated(draw, rotating, noise * sampling_error, 0) for _ in range(TRIALS)]
    gain = 4 * np.std([found.value for found in equal])
    # Unequal methods disagree on more documents, so the true standard error is that at the gain itself.
    gain = 4 * standard_error(draw, rotating, noise * sampling_error, gain, 400)
    better = [simulated(draw, rotating, noise * sampling_error, gain) for _ in range(TRIALS)]
    false_alarms = np.mean([found.p_value < 0.05 for found in equal])
    coverage = np.mean([found.interval.low <= gain <= found.interval.high for found in better])
    power = np.mean([found.p_value < 0.05 and found.value > 0 for found in better])
    print(f"coverage {coverage:.3f}, false alarms {false_alarms:.3f}, power {power:.3f}")
    assert coverage >= 0.93
    assert false_alarms <= 0.07
    assert power >= 0.75


def runs_of(values, folds=None):
    return [
        intervals.CountedRun(folds and folds[seed], np.arange(len(own)), np.column_stack([own, np.ones(len(own))]))
        for seed, own in enumerate(values)
    ]


def test_with_one_run_the_interval_of_a_mean_is_students():
    values = np.random.default_rng(0).integers(0, 9, 30)
    estimate, expected = intervals.resample(runs_of([values]), mean), stats.ttest_1samp(values, 0)
    assert (estimate.interval.low, estimate.interval.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert estimate.p_value == pytest.approx(expected.pvalue)
    assert not estimate.conclusive


def test_the_two_variances_combine_as_in_welchs_test():
    values = np.random.default_rng(1).integers(0, 9, (5, 20))
    estimate = intervals.resample(runs_of(values), mean)
    welch = stats.ttest_ind(values.mean(0), values.mean(1), equal_var=False)
    assert estimate.interval.high - estimate.value == pytest.approx(welch.confidence_interval().high)


def test_a_fold_that_two_seeds_repeat_counts_once():
    runs = runs_of([[0, 0], [4, 4], [2, 2]], folds=[0, 1, 0])
    resampled = intervals.resample(runs, mean)
    assert resampled.value == 2.5
    assert resampled.replicates.tolist() == [1, 4]


def test_the_seed_test_is_scipys_paired_t_test():
    a, b = np.random.default_rng(2).random((2, 5))
    assert intervals.over_seeds(list(a - b)).p_value == pytest.approx(stats.ttest_rel(a, b).pvalue)


def test_identical_runs_allow_for_a_kind_of_group_that_was_not_drawn():
    same = intervals.resample(runs_of([[1, 2, 4] * 10, [2, 2, 3] * 10]), mean)
    unseen, difference = stats.binomtest(0, 30).proportion_ci(method="wilson").high, same - same
    assert (difference.interval.low, difference.interval.high) == pytest.approx((-unseen, unseen))
    assert (difference.p_value, difference.detectable) == (1, None)


def test_a_gain_that_is_the_same_in_three_groups_has_the_sign_tests_p_value():
    right, wrong = (intervals.resample(runs_of([[value] * 3] * 2), mean) for value in (1, 0))
    assert (right - wrong).p_value == stats.binomtest(3, 3).pvalue


@pytest.mark.parametrize(("accuracy", "size"), [(0.83, 20), (0.95, 20), (0.97, 100), (0.99, 300), (0.04, 50)])
def test_a_score_with_few_errors_or_hits_is_covered(accuracy, size):
    def covers(hits):
        interval = intervals.resample(runs_of([np.arange(size) < hits]), mean).score_interval()
        return interval.low <= accuracy <= interval.high

    assert sum(stats.binom.pmf(hits, size, accuracy) for hits in range(size + 1) if covers(hits)) >= 0.93


def test_the_detectable_difference_has_about_80_percent_power():
    estimate = intervals.over_seeds(values := np.random.default_rng(3).random(31))
    power = stats.nct.sf(stats.t.ppf(0.975, 30), 30, estimate.detectable / stats.sem(values))
    assert power == pytest.approx(0.8, abs=0.005)


def test_holm_steps_down_and_never_falls():
    corrected = intervals.holm(dict(enumerate([0.01, 0.04, 0.03, 0.005, 0.9])))
    assert corrected == pytest.approx({0: 0.04, 1: 0.09, 2: 0.09, 3: 0.025, 4: 0.9})


@pytest.mark.parametrize("count", [0, 3, 20])
def test_the_interval_of_a_share_is_scipys_wilson(count):
    expected = stats.binomtest(count, 20).proportion_ci(method="wilson")
    assert intervals.wilson(count, 20) == pytest.approx(tuple(expected), abs=1e-12)
