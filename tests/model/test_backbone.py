import shutil

import numpy as np
import pytest
import torch
import transformers

import bench
from bench import MASK, Encoder, InputError, Segment, Settings
from bench.model import cpu
from bench.model.files import in_folder, tokenizer_files
from bench.model.tokens import ExtraTokens
from support import needs_gpu

TEXTS = ["I am doing well.", "", "Today I walked to the market with a friend, and it rained for hours.", "ok"] * 2
SEGMENTS = [Segment(text) for text in TEXTS]


@pytest.fixture(scope="module", params=["bert", "roberta", "xlnet"])
def folder(request, encoder, tmp_path_factory):
    """Each family, tiny and random, with the special tokens where its own tokenizer puts them."""
    folder = tmp_path_factory.mktemp(request.param)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 5, "num_attention_heads": 2, "intermediate_size": 16}
    if request.param == "xlnet":
        pieces = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "▁", *"abcdefghijklmnopqrstuvwxyzIT.,"]
        transformers.XLNetTokenizer(vocab=[(piece, -1.0) for piece in pieces]).save_pretrained(folder)
        config = transformers.XLNetConfig(vocab_size=64, d_model=16, n_layer=5, n_head=2, d_inner=16)
    else:
        for path in tokenizer_files(encoder):
            shutil.copy(path, folder)
        config = transformers.AutoConfig.for_model(request.param, vocab_size=400, pad_token_id=0, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def load(folder, extra=None, **settings):
    return Encoder(in_folder(folder), extra or ExtraTokens(), Settings(**settings))


@pytest.mark.parametrize("pooling", ["cls", "mean", "last_four", "all_layers"])
def test_vectors_equal_the_stock_model_on_each_text_alone(folder, pooling, monkeypatch):
    monkeypatch.setattr(cpu, "prefers_one_dnn", lambda _: cpu.ONE_DNN and pooling in ("cls", "all_layers"))
    model, tokenizer = (
        transformers.AutoModel.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    expected = []
    for text in TEXTS:
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        states = [state[0].detach() for state in model(input_ids=ids, output_hidden_states=True).hidden_states]
        cls = ids[0].tolist().index(tokenizer.cls_token_id)
        layers = {"mean": states[-1:], "last_four": states[-4:], "all_layers": states[1:]}
        expected.append(states[-1][cls] if pooling == "cls" else torch.cat(layers[pooling], 1).mean(0))
    np.testing.assert_allclose(load(folder, pooling=pooling).encode(SEGMENTS), np.stack(expected), atol=2e-5)


def test_a_token_budget_does_not_change_the_gradient(folder):
    backbone = load(folder, pooling="mean").load().eval()
    embedding, tokens = backbone.model.get_input_embeddings().weight, backbone.tokenizer(SEGMENTS)
    whole, cut = (torch.autograd.grad(backbone(tokens, budget)[:, 0].sum(), embedding)[0] for budget in (10_000, 10))
    assert whole.abs().max() > 0
    torch.testing.assert_close(cut, whole, atol=1e-4, rtol=1e-4)


def test_a_recomputed_chunk_keeps_its_dropout(folder, monkeypatch):
    backbone = load(folder, pooling="mean").load().train()

    def gradient():
        torch.manual_seed(0)
        total = backbone(backbone.tokenizer(SEGMENTS), 10)[:, 0].sum()
        return torch.autograd.grad(total, backbone.model.get_input_embeddings().weight)[0]

    recomputed = gradient()
    monkeypatch.setattr(backbone, "_recomputed", backbone._pooled)
    torch.testing.assert_close(recomputed, gradient())


@pytest.mark.parametrize("method", ["tap", "mvl_word_mask"])
@pytest.mark.usefixtures("few_documents")
def test_each_family_is_adapted_and_fine_tuned_under_the_paper_profile(folder, method):
    settings = {"epochs": 1, "max_tokens": 16, **({"tap_tokens": 600} if method == "tap" else {})}
    options = {"sample": True, "seeds": 0, "gold": 8, "profile": "paper", "encoder": folder}
    (run,) = bench.run(method, "cssrs", settings=settings, **options)["runs"]
    assert run["settings"]["fine_tune"]
    assert 1 < run["curve"][0]["label"] < 3  # near log 5


def test_special_tokens_come_from_methods_and_roles_and_never_from_text(encoder):
    backbone = load(encoder, ExtraTokens({"client": "friend work"}, {"[#NAME]": "friend"})).load()
    tokenizer, rows = backbone.tokenizer, backbone.model.get_input_embeddings().weight
    typed, made = (tokenizer([s]).ids.tolist() for s in (Segment("[MASK] [SEP]"), Segment(f"{MASK} [#NAME]", "client")))
    assert tokenizer.mask_id not in typed
    assert typed.count(typed[-1]) == 1
    assert made[1:-1] == [len(rows) - 2, tokenizer.mask_id, len(rows) - 1]
    torch.testing.assert_close(rows[-2], rows[tokenizer.word_ids("friend work")].mean(0))


def test_a_folder_without_tokenizer_files_is_refused(encoder):
    shutil.copytree(encoder, "bare", ignore=shutil.ignore_patterns("token*", "vocab*"))
    with pytest.raises(InputError, match="no tokenizer files"):
        bench.run("baseline", "cssrs", sample=True, encoder="bare")


def test_more_tokens_than_the_encoder_has_positions_are_refused(encoder):
    with pytest.raises(InputError, match="512 tokens at most"):
        load(encoder, max_tokens=600).load()


@needs_gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_the_bf16_gpu_path_agrees_with_the_cpu(folder, compiled):
    backbone = load(folder, pooling="mean").load().eval()
    tokens = backbone.tokenizer(SEGMENTS)
    expected = backbone(tokens, 1000)
    backbone.cuda()
    assert not compiled or backbone.compile_layers(torch.autocast("cuda", torch.bfloat16))
    with torch.autocast("cuda", torch.bfloat16):
        torch.testing.assert_close(backbone.eval()(tokens, 1000).cpu(), expected, atol=0.05, rtol=0.05)


def test_a_long_segment_is_the_mean_of_its_windows_weighted_by_their_lengths(encoder):
    windowed = load(encoder, ExtraTokens({"client": "friend"}), pooling="mean", max_tokens=9, long_segments="windows")
    parts = ["today i walked to the market", "with a friend and it rained", "for hours"]
    *each, whole, exact = windowed.encode(
        [Segment(t, "client") for t in (*parts, " ".join(parts), " ".join(parts[:2]))]
    )
    np.testing.assert_allclose(whole, np.average(each, 0, [9, 9, 5]), atol=1e-5)
    np.testing.assert_allclose(exact, np.mean(each[:2], 0), atol=1e-5)
