import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import bench
from bench import InputError
from bench.model.encoder import Encoder
from bench.model.files import in_folder
from bench.model.sentence_models import Reading
from bench.model.tokens import ExtraTokens
from support import write, write_csv

TEXTS = ["the bus was late", "I cooked some soup", "it rained", "I feel low and empty", "we watched the football today"]
DESCRIPTIONS = {"low": "I walked to the market", "high": "nothing seems to matter"}


def sentence_model(encoder, pooling, prompts=None, modules=("Transformer", "Pooling", "Normalize")):
    folder = shutil.copytree(encoder, "model", dirs_exist_ok=True)
    listed = [{"path": f"{i}_{name}", "type": f"sentence_transformers.models.{name}"} for i, name in enumerate(modules)]
    write("model/modules.json", json.dumps(listed))
    write("model/1_Pooling/config.json", json.dumps(pooling))
    write("model/config_sentence_transformers.json", json.dumps(prompts or {}))
    return in_folder(Path(folder))


@pytest.mark.parametrize(
    ("pooling", "prompts", "expected"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, None, Reading("cls")),
        ({"pooling_mode": "lasttoken"}, {"prompts": {"query": "q: ", "passage": "p: "}}, Reading("last", "q: ", "p: ")),
        (
            {"pooling_mode": "max"},
            {"prompts": {"own": "x "}, "default_prompt_name": "own"},
            Reading("max", *["x "] * 3),
        ),
    ],
)
def test_descriptions_are_read_as_the_model_declares_and_a_saved_model_remembers(encoder, pooling, prompts, expected):
    assert sentence_model(encoder, pooling, prompts).reading == expected
    model, tokenizer = (auto.from_pretrained(encoder) for auto in (transformers.AutoModel, transformers.AutoTokenizer))

    @torch.no_grad()
    def vector(text):
        states = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0]
        found = {"cls": states[0], "last": states[-1], "max": states.amax(0)}[expected.pooling]
        return (found / found.norm()).numpy()

    texts = [f"{a} {b}" for a in TEXTS for b in TEXTS]
    anchors = np.array([vector(expected.query_prompt + words) for words in DESCRIPTIONS.values()])
    nearest = [list(DESCRIPTIONS)[(anchors @ vector(expected.document_prompt + text)).argmax()] for text in texts]
    write_csv("t.csv", [["text", "label"], *([text, ("low", "high")[i % 2]] for i, text in enumerate(texts))])
    described = ", ".join(f'{label} = "{words}"' for label, words in DESCRIPTIONS.items())
    labeller = f'[labellers]\nnear = {{ descriptions = {{ {described} }}, encoder = "model" }}'
    bench.run(
        "alone",
        write("task.toml", f'name = "own"\nfile = "t.csv"\nlabels = ["low", "high"]\n{labeller}'),
        seeds=0,
        save="m",
    )
    shutil.rmtree("model")
    assert [row["label"] for row in bench.predict("m/vote+alone", "t.csv")["predictions"]] == nearest


@pytest.mark.parametrize(
    ("pooling", "modules", "message"),
    [
        ({"pooling_mode": "weightedmean"}, ("Transformer", "Pooling"), "pools otherwise"),
        ({"pooling_mode": "mean"}, ("Transformer", "Pooling", "Dense"), "has a Dense module"),
        ({"pooling_mode": "mean"}, ("Transformer",), "missing or damaged"),
    ],
)
def test_a_model_that_cannot_be_read_as_it_declares_is_refused(encoder, pooling, modules, message):
    with pytest.raises(InputError, match=message):
        sentence_model(encoder, pooling, modules=modules)
    with pytest.raises(InputError, match=message):
        bench.run("baseline", "sad", sample=True, encoder="model", seeds=0)


OWN_PROMPT = {"prompts": {"own": "the bus: "}, "default_prompt_name": "own"}
SEGMENTS = [bench.Segment(text) for text in TEXTS]


@pytest.mark.parametrize(
    ("pooling", "prefix", "prompt"), [("cls", "", "the bus: "), ("max", "soup:", "soup: "), ("lasttoken", "a ", "a ")]
)
@torch.no_grad()
def test_the_last_layer_has_a_models_own_pooling_and_prompt_also_in_a_saved_copy(deep, pooling, prefix, prompt):
    settings = bench.Settings(pooling="all_layers", prefix=prefix)
    original = Encoder(sentence_model(deep, {"pooling_mode": pooling}, OWN_PROMPT), ExtraTokens(), settings)
    original.save(original.load(), Path("copy"))
    model, tokenizer = (auto.from_pretrained(deep) for auto in (transformers.AutoModel, transformers.AutoTokenizer))
    expected = []
    for text in TEXTS:
        _, *lower, last = model(
            **tokenizer(prompt + text, return_tensors="pt"), output_hidden_states=True
        ).hidden_states
        pooled = {"cls": last[0, 0], "lasttoken": last[0, -1], "max": last[0].amax(0)}[pooling]
        expected.append(torch.cat([*(layer[0].mean(0) for layer in lower), pooled]).numpy())
    for one in (original, Encoder(in_folder(Path("copy")), ExtraTokens(), settings)):
        np.testing.assert_allclose(one.vectors(SEGMENTS), expected, atol=1e-4)


def test_the_cache_tells_prefixes_and_own_prompts_apart(encoder):
    prompted, plain = sentence_model(encoder, {"pooling_mode": "mean"}, OWN_PROMPT), in_folder(encoder)
    pairs = (plain, ""), (plain, "soup"), (plain, "football"), (prompted, "")
    encoders = [Encoder(files, ExtraTokens(), bench.Settings(prefix=prefix)) for files, prefix in pairs]
    assert len({one.vectors(SEGMENTS).tobytes() for one in encoders}) == 4
    assert prompted.revision != plain.revision


def test_a_prefix_leads_each_window_and_must_leave_room(encoder):
    settings = {"max_tokens": 8, "long_segments": "windows"}
    tokenizer = Encoder(in_folder(encoder), ExtraTokens(), bench.Settings(prefix="x:", **settings)).load().tokenizer
    ids = tokenizer([bench.Segment("a b c d e")]).ids
    assert " ".join(transformers.AutoTokenizer.from_pretrained(encoder).convert_ids_to_tokens(ids)) == (
        "[CLS] x : a b c d [SEP] [CLS] x : e [SEP]"
    )
    with pytest.raises(InputError, match="Shorten `prefix`"):
        Encoder(in_folder(encoder), ExtraTokens(), bench.Settings(prefix="a b c d e f", **settings)).load()
