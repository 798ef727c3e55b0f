from itertools import combinations
from types import SimpleNamespace

import pytest
import torch

from bench import Output
from bench.methods import setfit
from support import fitted


def cost(vectors, labels):
    return setfit._pair_cost(Output(vectors, vectors, documents=vectors), SimpleNamespace(labels=torch.tensor(labels)))


def test_a_step_costs_the_squared_error_of_all_its_pairs_with_both_kinds_weighed_alike():
    vectors, labels = torch.randn(6, 5, generator=torch.Generator().manual_seed(0)), [0, 0, 0, 1, 1, 2]
    errors = {True: [], False: []}
    for i, j in combinations(range(6), 2):
        same = labels[i] == labels[j]
        errors[same].append((torch.cosine_similarity(vectors[i], vectors[j], 0).item() - same) ** 2)
    assert cost(vectors, labels).mean().item() == pytest.approx((sum(errors[True]) / 4 + sum(errors[False]) / 11) / 2)


@pytest.mark.parametrize(("labels", "expected"), [([0, 0], 0.08), ([0, 1], 0.18)])
def test_a_step_with_one_kind_of_pair_costs_that_kind_alone(labels, expected):
    assert cost(torch.tensor([[1.0, 0.0], [0.6, 0.8]]), labels).mean().item() == pytest.approx(expected)


def test_each_round_encodes_each_document_once_and_reads_the_last_layer(deep, monkeypatch):
    shapes, pair_cost = [], setfit._pair_cost
    monkeypatch.setattr(setfit, "_pair_cost", lambda o, b: shapes.append(o.documents.shape) or pair_cost(o, b))
    fitted("setfit", "youtube", sample=True, encoder=deep, gold=48, settings={"setfit_rounds": 3, "refit": False})
    assert shapes == [(18, 32)] * 6  # 36 documents in two steps, and one layer of the six
