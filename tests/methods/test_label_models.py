import numpy as np
import pytest

import bench
from bench import Document, Poll, Schema
from bench.methods.cosine import sharpened
from bench.methods.label_models import DawidSkene, Metal, Vote
from support import OPEN_DATA, needs_open_data

SCHEMA = Schema(labels=tuple("abc"))
ACCURACIES = [0.55, 0.65, 0.75, 0.85, 0.95]


def label_votes(schema, documents, columns=None):
    return next(Poll.of(schema.label, documents, columns).questions())


def planted(size=20_000):
    draw = np.random.default_rng(0)
    truth = draw.integers(0, 3, size)
    cast = np.where(draw.random((size, 5)) < ACCURACIES, 0, draw.integers(1, 3, (size, 5))) + truth[:, None]
    rows = zip(cast % 3, draw.random((size, 5)) < 0.6, strict=True)
    return label_votes(
        SCHEMA, [Document("", (), votes={str(j): "abc"[row[j]] for j in np.flatnonzero(on)}) for row, on in rows]
    ), truth


@pytest.mark.parametrize("kind", [DawidSkene, Metal])
def test_planted_accuracies_are_recovered_and_beat_the_plain_vote(kind):
    (votes, truth), model = planted(), kind(kind.Options())
    arrays = model.fit_votes(votes)
    right = arrays["chances"][np.arange(len(votes.columns)), votes.columns[:, 1]]
    found = np.bincount(votes.labellers, right) / np.bincount(votes.labellers, arrays["chances"].sum(1))
    assert sorted(found) == pytest.approx(ACCURACIES, abs=0.02)
    ours, plain = (np.mean(own.predict_votes(arrays, votes).argmax(1) == truth) for own in (model, Vote(None)))
    assert ours > plain + 0.02


def test_rules_that_vote_for_one_label_only_do_not_collapse_dawid_skene():
    draw = np.random.default_rng(0)
    truth = draw.integers(0, 2, 3000)
    fires = draw.random((3000, 4)) < np.where(truth[:, None], 0.6, 0.03)
    documents = [Document("", (), votes=dict.fromkeys(map(str, np.flatnonzero(row)), "b")) for row in fires]
    votes, model = label_votes(Schema(("a", "b")), documents), DawidSkene(DawidSkene.Options())
    assert np.mean(model.predict_votes(model.fit_votes(votes), votes).argmax(1) == truth) > 0.9


def test_cosines_labels_are_squared_over_their_frequency_and_weighted_by_entropy():
    targets, weights = sharpened(np.array([[0.8, 0.2], [0.6, 0.4], [0.0, 1.0]]))
    assert targets[0, 0] == pytest.approx(0.64 / (0.64 + 0.04 / 1.2))
    assert (weights[2], weights[0] > weights[1] > 0) == (1, True)


WRENCH = {
    "youtube": (250, 0.8400, 0.8320),
    "sms": (500, 0.2397, 0.0494),
    "trec": (500, 0.6080, 0.5000),
    "semeval": (600, 0.7733, 0.7100),
}


@needs_open_data
@pytest.mark.parametrize("task", WRENCH)
def test_the_label_models_alone_give_wrenchs_figures(task):
    rows, vote, dawid_skene = WRENCH[task]
    result = bench.run("alone,dawid_skene+alone", task, seeds=0, data=OPEN_DATA, settings={"smoothing": 0})
    scores = {row["method"]: row["score"] for row in result["summary"]}
    assert round(scores["vote+alone"], 4) == vote
    assert scores["dawid_skene+alone"] == pytest.approx(dawid_skene, abs=1.01 / rows)


def accuracy(kind, documents, truth, declared=None, new=None):
    poll = Poll.of(SCHEMA.heads[0], documents, declared=declared)
    model, votes = kind(kind.Options()), next(poll.questions())
    return np.mean(
        model.predict_votes(model.fit_votes(votes), label_votes(SCHEMA, new or documents, votes.columns)).argmax(1)
        == truth
    )


@pytest.mark.parametrize("kind", [DawidSkene, Metal])
@pytest.mark.parametrize("size", [12, 60, 2000])
@pytest.mark.parametrize("rare_rule", [False, True])
def test_one_perfect_labeller_stays_perfect(kind, size, rare_rule):
    truth = np.array([2, 1, 0, 0, 0, 0] * (size // 6))
    rule = [{"rule": "c"} if rare_rule and i % 60 == 0 else {} for i in range(len(truth))]
    documents = [Document("", (), votes={"llm": "abc"[k], **own}) for k, own in zip(truth, rule, strict=True)]
    assert accuracy(kind, documents, truth) == 1


def teams(seed, teams, prefix=""):
    """Each document is seen by one team of three workers, who are 80% right."""
    draw = np.random.default_rng(seed)
    truth = draw.integers(0, 3, 600)
    cast = (truth[:, None] + np.where(draw.random((600, 3)) < 0.8, 0, draw.integers(1, 3, (600, 3)))) % 3
    votes = [{f"{prefix}{i % teams}-{j}": "abc"[k] for j, k in enumerate(row)} for i, row in enumerate(cast)]
    return [Document("", (), votes=own) for own in votes], truth


@pytest.mark.parametrize("kind", [DawidSkene, Metal])
@pytest.mark.parametrize("count", [3, 100])
@pytest.mark.parametrize("declared", [None, ()], ids=["columns", "crowd"])
def test_a_worker_who_was_never_asked_is_missing_data(kind, count, declared):
    documents, truth = teams(0, count)
    assert accuracy(kind, documents, truth, declared) > accuracy(Vote, documents, truth) - 0.03


@pytest.mark.parametrize("kind", [DawidSkene, Metal])
def test_workers_that_a_label_model_has_not_met_count_as_average_ones(kind):
    new, truth = teams(1, 3, "new")
    assert accuracy(kind, teams(0, 3)[0], truth, (), new) > accuracy(Vote, new, truth) - 0.03
