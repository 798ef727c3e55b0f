import numpy as np
import pytest
import torch

from bench.model import packing


@pytest.mark.parametrize("waste", [0, 200, 1 << 21], ids=["unpadded", "buckets", "as on a GPU"])
@pytest.mark.parametrize("seed", range(3))
def test_packed_attention_equals_each_sequence_alone_with_its_gradient(monkeypatch, waste, seed):
    buckets = packing._buckets
    monkeypatch.setattr(packing, "_buckets", lambda lengths, _: buckets(lengths, waste))
    lengths = np.random.default_rng(seed).integers(1, 20, 12)
    qkv = torch.randn(lengths.sum(), 12, generator=torch.Generator().manual_seed(seed), requires_grad=True)
    expected = []
    for sequence in qkv.split(lengths.tolist()):
        query, key, value = sequence.view(-1, 3, 2, 2).permute(1, 2, 0, 3)
        expected.append(((query @ key.mT / 2**0.5).softmax(-1) @ value).transpose(0, 1).flatten(1))
    results = packing.Packing(lengths, torch.device("cpu")).attend(qkv, heads=2), torch.cat(expected)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), qkv)[0] for result in results))


def test_runs_keep_within_the_budget_and_a_large_item_stands_alone():
    assert list(packing.within_budget([3, 4, 20, 1, 1, 9], 8)) == [slice(0, 2), slice(2, 3), slice(3, 5), slice(5, 6)]
