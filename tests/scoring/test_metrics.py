import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn import metrics as sklearn

from bench import Document, Prediction, Schema, Segment
from bench.scoring.metrics import Scorer

LEVELS = Schema(
    labels=tuple("abcd"), positive_sets={"flagged": tuple("bcd"), "urgent": tuple("cd")}, graded=True, ordered=True
)
NO_CODES = np.zeros((0, 0), bool)


def scored(schema, documents, predictions):
    outcomes = (scorer := Scorer(schema)).outcomes(documents, predictions)
    return scorer.scores(outcomes), scorer.confusion(outcomes)


def label_scores(gold, predicted):
    documents = [Document(str(i), (), LEVELS.labels[label]) for i, label in enumerate(gold)]
    return scored(LEVELS, documents, [Prediction(int(label), NO_CODES) for label in predicted])


@pytest.mark.parametrize(
    ("correct", "predicted", "published"),
    [
        ([23, 1, 8, 32], [31, 13, 20, 61], (0.436, 0.424, 0.427)),
        ([21, 3, 9, 37], [23, 9, 27, 66], (0.535, 0.480, 0.498)),
    ],
    ids=["baseline", "pl_depression"],
)
def test_the_published_macro_scores_follow_from_their_counts(correct, predicted, published):
    hits = np.repeat(range(4), correct)
    missed, given = (np.repeat(range(4), np.subtract(n, correct)) for n in ([32, 13, 28, 52], predicted))
    _, pairing = linear_sum_assignment(missed[:, None] == given)
    found = label_scores([*hits, *missed], [*hits, *given[pairing]])[0]
    assert [found[f"macro_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(published, abs=6e-4)


@pytest.mark.parametrize("seed", range(12))
def test_label_metrics_agree_with_scikit_learn_with_absent_classes(seed):
    draw = np.random.default_rng(seed)
    gold, predicted = (draw.choice(draw.choice(4, draw.integers(1, 5), replace=False), 30) for _ in range(2))
    (scores, confusion), options = label_scores(gold, predicted), {"labels": range(4), "zero_division": 0}
    for average in ("macro", "micro"):
        expected = sklearn.precision_recall_fscore_support(gold, predicted, average=average, zero_division=0)[:3]
        assert [scores[f"{average}_{n}"] for n in ("precision", "recall", "f1")] == pytest.approx(expected)
    by_class = sklearn.f1_score(gold, predicted, average=None, **options)
    assert [scores[f"f1/{label}"] for label in "abcd"] == pytest.approx(by_class)
    assert scores["flagged_f1"] == pytest.approx(sklearn.f1_score(gold > 0, predicted > 0, zero_division=0))
    assert scores["urgent_f1"] == pytest.approx(sklearn.f1_score(gold > 1, predicted > 1, zero_division=0))
    kappa = sklearn.cohen_kappa_score(gold, predicted, labels=range(4), weights="quadratic", replace_undefined_by=0.0)
    assert scores["kappa"] == pytest.approx(kappa)
    assert confusion == sklearn.confusion_matrix(gold, predicted, labels=range(4)).tolist()


def test_graded_precision_counts_overestimates_and_recall_underestimates():
    found = label_scores([1, 1, 1, 0, 3, 2], [1, 1, 1, 2, 0, 1])[0]
    assert (found["graded_precision"], found["graded_recall"]) == pytest.approx((3 / 4, 3 / 5))


@pytest.mark.parametrize("seed", range(6))
def test_code_metrics_agree_with_scikit_learn_and_skip_unannotated_segments(seed):
    draw, schema = np.random.default_rng(seed), Schema(codes=tuple("xyz"))
    gold, predicted = draw.random((40, 3)) < [0.3, 0.2, 0], draw.random((40, 4)) < 0.3
    known = draw.random(40) < 0.8
    sets = [frozenset(np.compress(row, schema.codes)) if k else None for row, k in zip(gold, known, strict=True)]
    document = Document("d", tuple(Segment("", codes=codes) for codes in sets))
    scores, confusion = scored(schema, [document], [Prediction(None, predicted)])
    cases = {
        "micro_f1": (known, "micro"),
        "macro_f1": (known, "macro"),
        "coded_micro_f1": (known & gold.any(1), "micro"),
    }
    for name, (rows, average) in cases.items():
        expected = sklearn.f1_score(gold[rows], predicted[rows, :3], average=average, zero_division=0)
        assert scores[name] == pytest.approx(expected)
    matrices = sklearn.multilabel_confusion_matrix(gold[known], predicted[known, :3]).tolist()
    assert [confusion[code] for code in "xyz"] == matrices


def test_violations_count_segments_of_coded_documents_once_for_each_group():
    rules = {"codes": ("b -> a", "b -> a or not b"), "joint": ("label.low -> not b",)}
    schema = Schema(labels=("low", "high"), codes=("a", "b"), rules=rules)
    predicted = Prediction(0, np.array([[0, 1, 0], [1, 0, 1], [0, 0, 0], [1, 1, 0]], bool))
    coded, uncoded = (Document("d", (Segment("", codes=codes),) * 4, "low") for codes in (frozenset(), None))
    scorer, tested = Scorer(schema), ([coded, uncoded], [predicted, predicted])
    scores, confusion = scored(schema, *tested)
    assert scorer.violations(scorer.outcomes(*tested).codes.sum(0)) == {"no_code": 2, "codes": 1, "joint": 2}
    assert list(scorer.rule_violations(*tested).values()) == [2, 1, 1, 2]
    assert scores["violation_rate/joint"] == 0.5
    assert confusion["label"] == [[2, 0], [0, 0]]
