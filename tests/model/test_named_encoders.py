"""Families of encoders, and ways to name them, beyond those of the profiles."""

import errno
import io
import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers

import bench
from bench import MASK, DataFolder, Encoder, InputError, SampleText, Segment, Settings
from bench.model.files import in_folder, tokenizer_files
from bench.model.hub import locate
from bench.model.tokens import ExtraTokens
from bench.model.vocabulary_head import VocabularyHead
from support import ROUGH, own_task, write

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
IDS = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"), 0)


def tiny(family, tokenizer_of=None, auto=transformers.AutoModel, **more):
    torch.manual_seed(0)
    model = auto.from_config(transformers.AutoConfig.for_model(family, vocab_size=400, **SIZES, **IDS, **more)).eval()
    model.save_pretrained(family)
    for path in tokenizer_files(tokenizer_of) if tokenizer_of else ():
        shutil.copy(path, family)
    return model


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "modernbert", "electra", "albert"])
def test_tap_keeps_a_pretrained_head(encoder, family, tied):
    model, ids = (
        tiny(family, encoder, transformers.AutoModelForMaskedLM, tie_word_embeddings=tied),
        torch.arange(9, 20)[None],
    )
    embedding = model.get_input_embeddings().weight
    head = VocabularyHead.of(Path(family), embedding, 16, torch.ones(400))
    assert head.pretrained
    torch.testing.assert_close(head(model.base_model(ids).last_hidden_state[0], embedding), model(ids).logits[0])


def test_tap_trains_with_such_a_head(encoder):
    tiny("distilbert", encoder, transformers.AutoModelForMaskedLM)
    assert bench.run("tap", own_task(), seeds=0, encoder="distilbert", settings=ROUGH)["runs"]


def bpe_codes(folder):
    write(
        folder / "vocab.txt", "".join(f"{piece} 1\n" for c in "abcdefghijklmnopqrstuvwxyz" for piece in (c, f"{c}@@"))
    )
    write(folder / "bpe.codes", "r e 5\n")
    write(folder / "tokenizer_config.json", '{"tokenizer_class": "PhobertTokenizer"}')


def sentence_pieces(folder):
    import sentencepiece

    model, text = io.BytesIO(), SampleText("pieces")
    lines = (text.post(None) for _ in range(50))
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=lines, model_writer=model, vocab_size=80, minloglevel=2)
    (folder / "sentencepiece.bpe.model").write_bytes(model.getvalue())
    write(folder / "tokenizer_config.json", '{"tokenizer_class": "XLMRobertaTokenizer"}')


@pytest.mark.parametrize("tokenizer", [bpe_codes, sentence_pieces])
def test_a_tokenizer_with_files_of_its_own_loads_masks_and_is_saved(tokenizer):
    tiny("roberta")
    tokenizer(Path("roberta"))
    own = Encoder(in_folder(Path("roberta")), ExtraTokens(markers={"[#X]": "a"}), Settings()).load().tokenizer
    assert own([Segment(f"a {MASK} [#X] <mask>")]).ids.tolist().count(own.mask_id) == 1
    assert 400 in own([Segment("a [#X]")]).ids
    bench.run("baseline", own_task(), seeds=0, encoder="roberta", settings=ROUGH, save="models")
    shutil.rmtree("roberta")
    assert bench.predict("models/baseline", "chats.csv")["predictions"]


def test_a_causal_model_is_refused_under_cls_pooling_alone(encoder):
    tiny("gpt2", encoder)
    assert Encoder(in_folder(Path("gpt2")), ExtraTokens(), Settings(pooling="mean")).encode([Segment("a")]).any()
    with pytest.raises(InputError, match="is a causal model"):
        Encoder(in_folder(Path("gpt2")), ExtraTokens(), Settings(pooling="cls")).load()


def test_an_encoder_decoder_is_called_one(encoder):
    tiny("t5", encoder)
    with pytest.raises(InputError, match="is an encoder-decoder"):
        bench.run("baseline", own_task(), encoder="t5")


def test_fetching_never_replaces_another_encoder_of_the_same_name(encoder):
    task = own_task()
    for _ in range(2):
        bench.fetch_data(task, data="carried", encoder=encoder)
    config = Path("carried/models/tiny/config.json")
    config.write_text(edited := config.read_text() + " ")
    with pytest.raises(InputError, match="holds something else"):
        bench.fetch_data(task, data="carried", encoder=encoder)
    assert config.read_text() == edited


def test_a_revision_is_honoured_and_the_profiles_encoders_are_pinned(encoder, monkeypatch):
    asked = []
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: ["model.safetensors"])
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda name, revision, **_: asked.append((name, revision)) or encoder
    )
    names = [locate(name, DataFolder()).name for name in ("roberta-base", "all-MiniLM-L6-v2@v2", "some/model")]
    assert names == ["roberta-base", "all-MiniLM-L6-v2@v2", "some/model"]
    assert (len(asked[0][1]), asked[1:]) == (
        40,
        [("sentence-transformers/all-MiniLM-L6-v2", "v2"), ("some/model", None)],
    )


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError.__new__(huggingface_hub.errors.GatedRepoError), "is gated"),
        (OSError.__new__(huggingface_hub.errors.RevisionNotFoundError), "no such revision"),
        (OSError(errno.ENOSPC, "No space left on device"), "The disk is full"),
    ],
    ids=["gated", "revision", "disk"],
)
def test_a_failed_download_says_its_true_cause(monkeypatch, error, cause):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(huggingface_hub, "list_repo_files", fail)
    with pytest.raises(InputError, match=cause):
        locate("some/model", DataFolder())


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "has no such model"), (404, "has no such model"), (403, r"serve it \(HTTP 403\)")]
)
@pytest.mark.parametrize("lists_files", [False, True], ids=["when listed", "when downloaded"])
def test_a_model_that_the_hub_lacks_is_not_taken_for_a_lack_of_network(monkeypatch, status, cause, lists_files):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", endpoint)
        listing = (lambda *_, **__: []) if lists_files else huggingface_hub.HfApi(endpoint).list_repo_files
        monkeypatch.setattr(huggingface_hub, "list_repo_files", listing)
        download = partial(huggingface_hub.snapshot_download, endpoint=endpoint)
        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
        with pytest.raises(InputError, match=cause):
            locate("some/model", DataFolder())
        server.shutdown()
