import math

import numpy as np
import pytest
import torch

from bench import Document, Output, Schema, Segment, Settings
from bench.training.batches import SegmentIndex, collate, epoch_steps, evaluation_examples, make_example
from bench.training.losses import Supervised

CODED = Schema(labels=("low", "high"), codes=("a", "b"), coded_role="client")


def examples(schema, documents):
    index = SegmentIndex()
    return [make_example(document, schema, index, {}) for document in documents]


def test_each_batch_is_all_u_or_all_e_and_the_two_are_mixed():
    documents = [
        Document(str(i), (Segment(str(i), "client", frozenset() if i < 20 else None),), "low") for i in range(60)
    ]
    steps = list(epoch_steps(examples(CODED, documents), Settings(batch_size=2, uncoded_batch_size=4), False, 0, 1))
    kinds = [tuple(example.uncoded for example in step) for step in steps]
    assert set(kinds) == {(False,) * 2, (True,) * 4}
    assert sorted(kinds) != kinds != sorted(kinds, reverse=True)
    assert sorted(example.rows[0] for step in steps for example in step) == list(range(60))


def test_a_long_user_is_sampled_afresh_each_epoch_and_fixed_in_evaluation():
    schema, user = Schema(labels=("low", "high")), Document("u", tuple(Segment(str(i)) for i in range(300)), "low")
    first, second = (next(epoch_steps(examples(schema, [user]), Settings(), True, 0, e))[0].rows for e in (1, 2))
    assert len(first) == len(second) == 100
    assert not np.array_equal(first, second)
    assert np.array_equal(*(evaluation_examples([user], schema, Settings(), SegmentIndex())[0].rows for _ in range(2)))


def test_the_code_loss_sums_over_all_outputs_of_a_segment():
    batch = collate(examples(CODED, [Document("d", (Segment("x", "client", frozenset("a")), Segment("y", "other")))]))
    output = Output(torch.zeros(1, 2), torch.logit(torch.tensor([[0.8, 0.3, 0.4]])))
    assert Supervised().code_cost(output, batch).tolist() == pytest.approx([-math.log(0.8 * 0.7 * 0.6)])
