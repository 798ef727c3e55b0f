"""`bench label` with no server."""

import pytest
import torch
import transformers

import bench
from bench import InputError, Schema
from bench.labelling.in_process import Framing, InProcess
from bench.labelling.prompts import Abstention
from support import own_task, read_csv

HEAD = Schema(labels=("a", "b")).heads[0]
SHAPE = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "initializer_range": 0.3}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 2}
CONFIGS = {
    "causal": ("gpt2", {"n_embd": 16, "n_layer": 1, "n_head": 2}),
    "hybrid": ("lfm2", {**SHAPE, **HEADS, "layer_types": ["conv", "full_attention"]}),
    "recurrent": ("mamba", {**SHAPE, "state_size": 4}),
    "sliding": ("mistral", {**SHAPE, **HEADS, "sliding_window": 4}),
    "seq2seq": ("t5", {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "decoder_start_token_id": 0}),
}
TURNS = "{% for turn in messages %}({{ turn.role }}) {{ turn.content }} (end) {% endfor %}"


def tiny_model(encoder, kind, seed=0, **of_tokenizer):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder, model_max_length=1024, **of_tokenizer)
    torch.manual_seed(seed)
    name, shape = CONFIGS[kind]
    config = transformers.AutoConfig.for_model(name, vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **shape)
    auto = transformers.AutoModelForSeq2SeqLM if kind == "seq2seq" else transformers.AutoModelForCausalLM
    model = auto.from_config(config)
    model.save_pretrained(kind)
    tokenizer.save_pretrained(kind)
    return model.eval(), tokenizer


@pytest.mark.parametrize("kind", ["causal", "hybrid", "recurrent", "sliding"])
def test_reusing_the_start_of_a_prompt_changes_no_score(encoder, kind):
    model, tokenizer = tiny_model(encoder, kind)
    scorer = InProcess(kind, HEAD)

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


@pytest.mark.parametrize(
    ("template", "before_answer"),
    [
        (TURNS + "{% if add_generation_prompt %}(assistant){% endif %}", ""),
        (
            TURNS + "{% if add_generation_prompt %}(assistant) "
            "{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}",
            "<think></think>",
        ),
        (TURNS + "{% if add_generation_prompt %}(assistant) <think>\n{% endif %}", "<think></think>"),
        (
            TURNS.replace("{{ turn.content", "{{ '(final) ' if turn.role == 'assistant' }}{{ turn.content")
            + "{% if add_generation_prompt %}(assistant){% endif %}",
            "(final)",
        ),
    ],
    ids=["no reasoning", "a switch", "always opened", "a channel"],
)
def test_an_answer_is_scored_after_the_reasoning(encoder, template, before_answer):
    model, tokenizer = tiny_model(encoder, "causal", chat_template=template)
    ids = tokenizer(f"(user) a b (end) (assistant) {before_answer} z", add_special_tokens=False)["input_ids"]
    expected = model(torch.tensor([ids[:-1]])).logits[0, -1].log_softmax(0)[ids[-1]].item()
    assert InProcess("causal", HEAD).scores("a b", ["z"]) == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize(
    ("end", "template", "read"),
    [
        ("[MASK]", None, "[CLS] a b Answer: [SEP] [MASK]"),
        ("[MASK]", "{{ messages[0].content }} (end)", "a b (end)"),
        ("[SEP]", "{{ messages[0].content }} (end)", "a b (end) [SEP]"),
    ],
    ids=["no template", "ended by the template", "ended by the tokenizer"],
)
def test_an_encoder_decoders_prompt_and_answers_have_their_ends(encoder, end, template, read):
    model, tokenizer = tiny_model(encoder, "seq2seq", eos_token=end, chat_template=template)

    def score(answer):
        source, target = (tokenizer(t, add_special_tokens=False, return_tensors="pt").input_ids for t in (read, answer))
        return -model(source, labels=target).loss.item() * target.numel()

    expected = [score(f"x {end}"), score(f"x y {end}")]
    assert InProcess("seq2seq", HEAD).scores("a b", ["x", "x y"]) == pytest.approx(expected, abs=1e-4)


def test_a_text_cannot_spell_a_control_token(encoder):
    _, tokenizer = tiny_model(encoder, "causal")
    assert tokenizer.mask_token_id not in Framing("causal").prompt("a [MASK] b")


def test_labels_that_the_model_cannot_spell_are_refused(encoder):
    tiny_model(encoder, "seq2seq")
    with pytest.raises(InputError, match="names apart"):
        InProcess("seq2seq", Schema(labels=("低", "高")).heads[0])


def test_scores_that_are_no_numbers_give_no_vote(encoder):
    model, _ = tiny_model(encoder, "causal")
    model.transformer.ln_f.bias.data.fill_(torch.nan)
    model.save_pretrained("causal")
    assert InProcess("causal", HEAD).ask("a") is Abstention.MODEL_ERROR


def test_other_weights_in_the_same_folder_are_asked_afresh(encoder):
    for seed in (0, 1):
        tiny_model(encoder, "causal", seed)
        assert [bench.label(own_task(), "causal", out="llm.csv", limit=1)["asked"] for _ in range(2)] == [1, 0]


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


def test_each_head_of_one_class_gets_one_of_its_own(encoder):
    tiny_model(encoder, "causal")
    assert bench.label("annomi_acts", "causal", out="llm.csv", sample=True, limit=1, context=0)["answered"] == 2
    first, second = read_csv("llm.csv")
    assert first["therapist"] in ("question", "reflection", "input", "other")
    assert (first["client"], second["therapist"], second["client"] in ("change", "neutral", "sustain")) == (
        "",
        "",
        True,
    )


def test_what_is_no_language_model_is_refused(encoder):
    for model, message in ((encoder, "text encoder"), ("absent", "does not load")):
        with pytest.raises(InputError, match=message):
            bench.label(own_task(), model, out="llm.csv")
