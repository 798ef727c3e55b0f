"""`bench label` with no server."""

import pytest
import torch
import transformers

import bench
from bench import Head, InputError, Schema
from bench.labelling.in_process import InProcess
from support import own_task, read_csv


def tiny_model(encoder, kind):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    torch.manual_seed(0)
    size = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 0}
    if kind == "causal":
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=16, n_layer=1, n_head=2, **size))
    else:
        shape = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
        model = transformers.T5ForConditionalGeneration(transformers.T5Config(**shape, **size))
    model.save_pretrained(kind)
    tokenizer.save_pretrained(kind)
    return model.eval(), tokenizer


def test_reusing_the_start_of_a_prompt_changes_no_score(encoder):
    model, tokenizer = tiny_model(encoder, "causal")
    scorer = InProcess("causal", Head.of(Schema(labels=("a", "b")))[0])

    def afresh(prompt, answer):
        start, ids = (
            tokenizer(f"{prompt} Answer:")["input_ids"],
            tokenizer(answer, add_special_tokens=False)["input_ids"],
        )
        chances = model(torch.tensor([start + ids])).logits[0].log_softmax(1)
        return sum(chances[len(start) - 1 + i, token].item() for i, token in enumerate(ids))

    for prompt in ("the codebook, then one text", "the codebook, then another", "the codebook"):
        assert scorer.scores(prompt, ["x y", "z"]) == pytest.approx([afresh(prompt, a) for a in ("x y", "z")], abs=1e-4)
    assert scorer.scores("a " * 2000, ["z"]) is None


@pytest.mark.parametrize("kind", ["causal", "seq2seq"])
@pytest.mark.parametrize(("on", "column"), [("label", "vote"), ("codes", "codes")])
def test_it_always_gives_an_allowed_answer(encoder, kind, on, column):
    tiny_model(encoder, kind)
    assert bench.label(own_task(), kind, out="llm.csv", on=on, limit=3)["answered"] == 3
    assert {row[column] for row in read_csv("llm.csv")} <= {
        "lower",
        "higher",
        "none",
        "ideation",
        "plan",
        "ideation;plan",
    }


def test_what_is_no_language_model_is_refused(encoder):
    for model, message in ((encoder, "text encoder"), ("absent", "does not load")):
        with pytest.raises(InputError, match=message):
            bench.label(own_task(), model, out="llm.csv")
