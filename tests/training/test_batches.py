import math
from collections import Counter

import numpy as np
import pytest
import torch

from bench import Document, Output, Schema, Segment, Settings
from bench.training.batches import SegmentIndex, collate, evaluation_examples, make_examples, trained_targets
from bench.training.losses import Supervised
from bench.training.steps import epoch_steps, rate

CODED = Schema(labels=("low", "high"), codes=("a", "b"), coded_role="client")


def examples(schema, documents):
    return make_examples(documents, schema, SegmentIndex())


def test_each_batch_is_all_u_or_all_e_and_the_two_are_mixed():
    documents = [
        Document(str(i), (Segment(str(i), "client", frozenset() if i < 20 else None),), "low") for i in range(60)
    ]
    steps = list(epoch_steps(examples(CODED, documents), Settings(batch_size=2, uncoded_batch_size=4), False, 0, 1))
    kinds = [tuple(example.apart for example in step) for step in steps]
    assert set(kinds) == {(False,) * 2, (True,) * 4}
    assert sorted(kinds) != kinds != sorted(kinds, reverse=True)
    assert sorted(example.rows[0] for step in steps for example in step) == list(range(60))


def test_a_long_user_is_sampled_afresh_each_epoch_and_fixed_in_evaluation():
    schema, user = Schema(labels=("low", "high")), Document("u", tuple(Segment(str(i)) for i in range(300)), "low")
    first, second = (epoch_steps(examples(schema, [user]), Settings(), True, 0, e)[0][0].rows for e in (1, 2))
    assert len(first) == len(second) == 100
    assert not np.array_equal(first, second)
    assert np.array_equal(*(evaluation_examples([user], schema, Settings(), SegmentIndex())[0].rows for _ in range(2)))


def test_the_code_loss_sums_over_all_outputs_of_a_segment():
    batch = collate(examples(CODED, [Document("d", (Segment("x", "client", frozenset("a")), Segment("y", "other")))]))
    output = Output(torch.zeros(1, 2), torch.logit(torch.tensor([[0.8, 0.3, 0.4]])))
    assert Supervised(CODED).code_cost(output, batch).tolist() == pytest.approx([-math.log(0.8 * 0.7 * 0.6)])


def test_mixed_steps_give_u_the_same_batches_however_large_e_is_and_meet_all_of_e():
    documents = [
        Document(str(i), (Segment(str(i), "client", frozenset() if i < 5 else None),), "low") for i in range(400)
    ]
    settings = Settings(batch_size=2, mixed_steps=True, min_epoch_steps=7, epochs=3)

    def rows(size, uncoded):
        steps = (
            step for e in (1, 2, 3) for step in epoch_steps(examples(CODED, documents[:size]), settings, False, 0, e)
        )
        return [[example.rows[0] for example in step if example.apart == uncoded] for step in steps]

    assert rows(5, False) == rows(400, False)
    assert Counter(row for step in rows(5, False) for row in step) == dict.fromkeys(range(5), 7)
    assert {row for step in rows(400, True) for row in step} == set(range(5, 400))


def test_e_is_met_once_in_its_uncoded_epochs_or_in_a_shorter_training():
    documents = [
        Document(str(i), (Segment(str(i), "client", frozenset() if i < 5 else None),), "low") for i in range(425)
    ]
    for epochs in (3, 2):
        settings = Settings(batch_size=2, mixed_steps=True, min_epoch_steps=7, epochs=epochs, uncoded_epochs=3)
        steps = (s for e in range(epochs) for s in epoch_steps(examples(CODED, documents), settings, False, 0, e + 1))
        met = Counter(example.rows[0] for step in steps for example in step if example.apart)
        assert met == dict.fromkeys(range(5, 425), 1)


@pytest.mark.parametrize(
    ("coded", "label_only", "steps"),
    [(400, 0, 20), (400, 900, 20), (60, 0, 10), (12, 0, 10)],
    ids=["to the tokens", "E adds no step", "down to the fewest steps", "a small set keeps its batches"],
)
def test_batches_of_short_texts_grow_to_a_steps_tokens(coded, label_only, steps):
    documents = [
        Document(str(i), (Segment(str(i), "client", frozenset() if i < coded else None),), "low")
        for i in range(coded + label_only)
    ]
    settings = Settings(batch_size=2, mixed_steps=True, min_epoch_steps=10, step_tokens=100)
    found = epoch_steps(examples(CODED, documents), settings, False, 0, 1, np.full(len(documents), 5))
    assert len(found) == steps
    assert {sum(not example.apart for example in step) for step in found} == {max(2, coded // steps)}
    unbounded = settings.model_copy(update={"min_epoch_steps": 0})
    assert (
        len(epoch_steps(examples(CODED, documents), unbounded, False, 0, 1, np.full(len(documents), 5))) == coded // 2
    )


def test_the_learning_rate_rises_and_then_falls_to_zero():
    settings = Settings(lr_warmup=0.2, lr_decay=True)
    assert [rate(settings, at) for at in (0.1, 0.2, 0.6, 1)] == pytest.approx([0.5, 1, 0.5, 0])
    assert {rate(Settings(), at) for at in (0.0, 0.9)} == {1}


def test_class_weights_equalise_the_labels_and_lift_a_codes_positives_by_the_root_of_its_odds():
    documents = [
        Document(str(i), (Segment("x", "client", frozenset("a" if i < 2 else "")),), "high" if i < 2 else "low")
        for i in range(10)
    ]
    supervised, made = Supervised(CODED), examples(CODED, documents)
    supervised.balance(*trained_targets(made), torch.device("cpu"))
    output, batch = Output(torch.zeros(10, 2), torch.zeros(10, 3)), collate(made)
    labels, codes = (cost(output, batch) / math.log(2) for cost in (supervised.label_cost, supervised.code_cost))
    assert (labels[:2].sum().item(), labels[2:].sum().item()) == pytest.approx((5, 5))
    assert codes[[0, 9]].tolist() == pytest.approx([math.sqrt(8 / 2) + 2, 3])
