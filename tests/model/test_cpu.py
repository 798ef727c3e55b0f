import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import bench
from bench import Encoder, Loss, Method, Segment, Settings
from bench.model import cpu, threads
from bench.model.files import in_folder
from bench.model.packing import _attention
from bench.model.tokens import ExtraTokens
from support import FEW_STEPS, ROOT, own_task


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    found = cpu.dropout(torch.ones(50_001, 4), 0.1)
    assert (found == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.005)
    assert found.max().item() == pytest.approx(1 / 0.9)
    again = cpu.dropout(torch.ones(50_001, 4), 0.1)
    assert ((found == 0) & (again == 0)).float().mean().item() == pytest.approx(0.01, abs=0.001)
    rounded = cpu.dropout(torch.ones(2_000_000, dtype=torch.bfloat16), 0.1)
    assert rounded.double().mean().item() == pytest.approx(1, abs=0.0008)


def test_attention_with_vanishing_dropout_is_torchs():
    qkv, mask = torch.randn(3, 2, 2, 32, 4), (torch.arange(32) < torch.tensor([[32], [17]]))[:, None, None]
    torch.testing.assert_close(*(_attention(qkv, mask, rate) for rate in (1e-9, 0)))


def test_vectors_do_not_depend_on_the_number_of_threads(encoder, two_threads):
    segments = [Segment("I walked to the market " * (i % 20)) for i in range(200)]
    model = Encoder(in_folder(encoder), ExtraTokens(), Settings(pooling="mean"))
    shared = model.encode(segments)
    with threads.one_thread():
        assert np.array_equal(shared, model.encode(segments))


def test_a_small_head_trains_on_one_thread_and_gives_the_others_back(quick, two_threads):
    seen = set()

    class Counting(Method):
        name = "counting"

        def losses(self, run):
            return [Loss("own", lambda o, _: seen.add(torch.get_num_threads()) or o.labels[:, 0] * 0, lambda b: b.gold)]

    bench.run(Counting, "cssrs", seeds=0, **quick)
    assert (seen, torch.get_num_threads()) == ({1}, 2)


def test_a_model_predicts_in_the_precision_of_its_training_where_the_device_has_it(encoder, monkeypatch):
    from bench.runs.saved_models import load

    for precision in ("fp32", "bf16"):
        settings = {**FEW_STEPS, "precision": precision}
        (run,) = bench.run("baseline", own_task(), seeds=0, encoder=encoder, settings=settings, save=precision)["runs"]
        assert run["precision"] == precision
    folders = Path("fp32/baseline/seed-0"), Path("bf16/baseline/seed-0"), ROOT / "tests/records/released/1/model"
    for native, expected in ((False, [False, False, False]), (True, [False, True, False])):
        monkeypatch.setattr(cpu, "has_bf16", lambda native=native: native)
        assert [load(folder).model.hardware.bf16 for folder in folders] == expected


NATIVE = """
import json, sys, pathlib, torch, bench
from bench.model import cpu, files, tokens
found, segments = files.in_folder(pathlib.Path(sys.argv[1])), [bench.Segment("I walked home " * i) for i in range(40)]
own = [bench.Encoder(found, tokens.ExtraTokens(), bench.Settings(precision=p)) for p in ("auto", "fp32")]
rounded, exact = (torch.from_numpy(one.encode(segments)) for one in own)
print(json.dumps([cpu.has_bf16(), torch.cosine_similarity(rounded, exact).min().item(), torch.equal(rounded, exact)]))
"""


def test_native_bf16_is_used_and_stays_near_fp32(encoder):
    if not torch.cpu._is_avx512_bf16_supported():
        pytest.skip("this processor has no bf16")
    uncapped = {name: value for name, value in os.environ.items() if name != "ONEDNN_MAX_CPU_ISA"}
    done = subprocess.run([sys.executable, "-c", NATIVE, encoder], env=uncapped, capture_output=True, check=True)
    native, cosine, equal = json.loads(done.stdout)
    assert (native, cosine > 0.999, equal) == (True, True, False)


@pytest.mark.skipif(not cpu.ONE_DNN, reason="torch has no oneDNN")
@pytest.mark.parametrize(
    "changed",
    [None, lambda weight: weight, lambda weight, _: 2 * weight],
    ids=["gone", "other arguments", "other results"],
)
def test_a_changed_operator_gives_way_to_the_plain_one_and_that_is_said_once(changed, monkeypatch, capsys):
    assert torch.float32 in cpu._one_dnn_dtypes()
    monkeypatch.setattr(cpu, "_one_dnn_dtypes", cache(cpu._one_dnn_dtypes.__wrapped__))
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_linear_weight", changed)
    monkeypatch.setattr(cpu, "_SMALL_PRODUCT", 0)
    layer, items = torch.nn.Linear(5, 3), torch.randn(2, 5)
    for _ in range(2):
        assert torch.allclose(cpu.FrozenLinear(torch.float32, layer)(items), layer(items))
    assert "OneDnn" not in cpu.linear(items, layer.weight, layer.bias).grad_fn.name()
    assert not cpu.has_bf16()
    assert capsys.readouterr().err.count("plain ones are used") == 1
