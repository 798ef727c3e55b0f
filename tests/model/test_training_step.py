"""The quick step beside the stock model's, and an encoder of which only the top layers train."""

import threading
import weakref

import pytest
import torch
import transformers

from bench import Encoder, Segment, Settings
from bench.model import cpu, lower_layers
from bench.model.files import in_folder
from bench.model.tiny import write_tiny_encoder
from bench.model.tokens import ExtraTokens
from bench.runs.composition import Composition
from bench.runs.plugins import load_task

TEXTS = ["I am doing well.", "", "Today I walked to the market with a friend, and it rained for hours.", "ok"] * 2
SEGMENTS = [Segment(text) for text in TEXTS]


def load(folder, pooling):
    return Encoder(in_folder(folder), ExtraTokens(), Settings(pooling=pooling)).load()


def stock_vectors(folder, model, pooling):
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True, return_tensors="pt")
    states, mask = model(**tokens, output_hidden_states=True).hidden_states, tokens["attention_mask"][..., None]
    read = torch.cat(states[{"all_layers": 1, "last_four": -4}.get(pooling, -1) :], 2)
    return read[:, 0] if pooling == "cls" else (read * mask).sum(1) / mask.sum(1)


def gradient(vectors, weights):
    direction = torch.randn(vectors.shape, generator=torch.Generator().manual_seed(0))
    return torch.cat([own.flatten() for own in torch.autograd.grad((vectors * direction).sum(), weights)])


def trained(model):
    return [weight for name, weight in model.named_parameters() if weight.requires_grad and "pooler" not in name]


@pytest.mark.parametrize("pooling", ["cls", "all_layers"])
@pytest.mark.parametrize("products", ["plain", "oneDNN", "bf16"])
def test_the_quick_step_has_the_stock_models_gradient(deep, pooling, products, monkeypatch):
    monkeypatch.setattr(cpu, "prefers_one_dnn", lambda _: cpu.ONE_DNN and products == "oneDNN")
    monkeypatch.setattr(cpu, "_SMALL_PRODUCT", 0)
    backbone = load(deep, pooling)
    expected = gradient(stock_vectors(deep, backbone.model, pooling), trained(backbone.model))
    backbone.model.config.attention_probs_dropout_prob = 1e-9  # which takes the attention that training takes
    for module in backbone.train().modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 1e-9
    with torch.autocast("cpu", torch.bfloat16, enabled=products == "bf16"):
        vectors = backbone(backbone.tokenizer(SEGMENTS), 1000)
    found = gradient(vectors, trained(backbone.model))
    assert (found - expected).norm() < (0.1 if products == "bf16" else 1e-4) * expected.norm()


@pytest.mark.parametrize("pooling", ["cls", "mean", "last_four", "all_layers"])
@pytest.mark.parametrize("top", [1, 4, 5])
def test_top_layers_have_the_gradient_that_they_have_in_the_whole_model(deep, pooling, top):
    backbone = load(deep, pooling)
    backbone.train_only(top, embeddings=True)
    assert set(trained(backbone.model)) == set(backbone.model.encoder.layer[-top:].parameters())
    backbone.keep_lower(backbone.tokenizer(SEGMENTS[:2]), 1000)
    found, expected = backbone(backbone.tokenizer(SEGMENTS), 30), stock_vectors(deep, backbone.model, pooling)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        *(gradient(own, trained(backbone.model)) for own in (found, expected)), atol=1e-3, rtol=0
    )


def test_threads_that_share_a_step_give_the_stock_models_gradient(deep, two_threads, monkeypatch):
    monkeypatch.setattr("bench.model.backbone._THREAD_TOKENS", 1)
    backbone, seen = load(deep, "all_layers"), []
    backbone.model.embeddings.LayerNorm.register_forward_hook(lambda *_: seen.append(threading.current_thread()))
    found = gradient(backbone(backbone.tokenizer(SEGMENTS), 1000), trained(backbone.model))
    assert len(seen) == 2 and threading.current_thread() not in seen
    expected = gradient(stock_vectors(deep, backbone.model, "all_layers"), trained(backbone.model))
    assert (found - expected).norm() < 1e-4 * expected.norm()


def test_threads_drop_out_alike_for_a_seed_and_unlike_each_other(deep, two_threads, monkeypatch):
    monkeypatch.setattr("bench.model.backbone._THREAD_TOKENS", 1)
    backbone = load(deep, "mean").train()

    def step(seed):
        torch.manual_seed(seed)
        vectors = backbone(backbone.tokenizer(SEGMENTS[:1] * 2), 1000)
        assert not torch.equal(*vectors)
        return gradient(vectors, trained(backbone.model))

    first, *again = (step(0) for _ in range(5))
    assert all(torch.equal(first, other) for other in again) and not torch.equal(first, step(1))


@pytest.mark.parametrize(("memory", "passes"), [(1 << 30, 1), (-1, 3)])
def test_lower_layers_run_once_as_far_as_memory_goes_and_drop_nothing(deep, memory, passes, monkeypatch):
    monkeypatch.setattr(lower_layers, "_MOST_BYTES", memory)
    backbone, calls = load(deep, "all_layers"), []
    backbone.train_only(2, embeddings=False)
    backbone.model.embeddings.LayerNorm.register_forward_hook(lambda *_: calls.append(1))
    tokens, width = backbone.tokenizer(SEGMENTS), backbone.width // 6
    backbone.train().keep_lower(tokens, 1000)
    first, second, _ = (backbone(tokens, 1000) for _ in range(3))
    assert len(calls) == passes
    assert torch.equal(first[:, : 4 * width], second[:, : 4 * width])
    assert not torch.equal(first, second)


def test_an_encoder_that_shares_its_layers_trains_them_all_and_says_so(tmp_path, capsys):
    write_tiny_encoder(folder := tmp_path / "albert", TEXTS)
    sizes = {"hidden_size": 8, "embedding_size": 8, "num_attention_heads": 2, "intermediate_size": 8}
    transformers.AlbertModel(transformers.AlbertConfig(vocab_size=400, num_hidden_layers=3, **sizes)).save_pretrained(
        folder
    )
    backbone = load(folder, "mean")
    backbone.train_only(1, embeddings=False)
    assert all(weight.requires_grad for weight in backbone.model.encoder.parameters())
    assert "all of them are trained" in capsys.readouterr().err


def test_an_encoder_and_its_kept_layers_are_freed_with_no_garbage_collection(deep):
    backbone = load(deep, "mean")
    backbone.train_only(2, embeddings=False)
    backbone.keep_lower(backbone.tokenizer(SEGMENTS), 1000)
    kept = weakref.ref(backbone._lower)
    del backbone
    assert kept() is None


def test_asking_for_the_embeddings_trains_every_layer():
    def layers(**flags):
        return Composition.parse("baseline").resolve(load_task("trec"), "finetune", flags).settings.trained_layers

    assert (layers(), layers(train_embeddings="false"), layers(train_embeddings="true")) == (3, 3, 0)
