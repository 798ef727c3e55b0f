import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import bench
from bench import InputError
from bench.model.files import in_folder
from bench.model.sentence_models import Reading, reading_of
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
        ({"pooling_mode": "max"}, {"prompts": {"own": "x "}, "default_prompt_name": "own"}, Reading("max", "x ", "x ")),
    ],
)
def test_descriptions_are_read_as_the_model_declares_and_a_saved_model_remembers(encoder, pooling, prompts, expected):
    assert reading_of(sentence_model(encoder, pooling, prompts)) == expected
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
        reading_of(sentence_model(encoder, pooling, modules=modules))
