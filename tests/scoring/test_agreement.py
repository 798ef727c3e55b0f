import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from bench.scoring.agreement import cohens_kappa, krippendorffs_alpha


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
