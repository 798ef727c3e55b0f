"""A Hugging Face language model in this process. It generates nothing: it scores the allowed answers."""

import json
import math
import re
from inspect import signature
from itertools import takewhile
from operator import eq
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicCache, DynamicLayer

from bench.data.heads import Head
from bench.exceptions import InputError
from bench.interrupts import stop_if_interrupted
from bench.labelling.prompts import Abstention, Outcome
from bench.model.hardware import processes

_OPEN_REASONING = re.compile(r"<([\w:]*(?:think|thought|reasoning)\w*)>\s*$")


def _load(kind: Any, name: str, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # transformers and the hub each have their own
        stop_if_interrupted(error)
        raise InputError(
            f"The language model '{name}' does not load ({type(error).__name__}). Name a Hugging Face model or its "
            "folder; for one that a server runs, add --server."
        ) from None


class Framing:
    """The tokens in which a model expects a prompt and an answer."""

    def __init__(self, name: str) -> None:
        self.config, self._tokenizer = _load(transformers.AutoConfig, name), _load(transformers.AutoTokenizer, name)
        positions = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        self.window: int = min(positions or 10**9, self._tokenizer.model_max_length)
        self._controls = [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]

    def prompt(self, text: str) -> list[int]:
        for control in self._controls:  # a text that spells one must not end the turn
            text = text.replace(control, f"{control[0]} {control[1:]}")
        if self._tokenizer.chat_template:
            ids = self._ids(self._up_to_the_answer(text))
            # T5 ends each input with the token, and T5Gemma leaves the end to its template.
            return self._ended(ids) if self._tokenizer.eos_token_id in self._tokenizer("")["input_ids"] else ids
        return self._ended(self._tokenizer(f"{text}\n\nAnswer:\n", verbose=False)["input_ids"])

    def answer(self, text: str) -> list[int]:
        return self._ended(self._ids(text))

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _ended(self, ids: list[int]) -> list[int]:
        """An encoder-decoder's sequences have an end token. Without it, "no" always beats "no risk"."""
        end = self._tokenizer.eos_token_id
        return [*ids, end] if self.config.is_encoder_decoder and end is not None and end not in ids[-2:] else ids

    def _chat(self, text: str, answer: str | None = None, **switches: bool) -> str:
        turns = [{"role": "user", "content": text}, *([{"role": "assistant", "content": answer}] if answer else [])]
        return str(
            self._tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=not answer, **switches)
        )

    def _up_to_the_answer(self, text: str) -> str:
        """The chat up to the answer's first token, past an empty block of reasoning if the model writes one."""
        chat = self._chat(text, enable_thinking=False)
        if opened := _OPEN_REASONING.search(chat):
            return f"{chat}\n</{opened[1]}>\n\n"
        # A template with no switch shows what precedes the answer only in a finished turn.
        finished = self._chat(text, "ANSWER", enable_thinking=False).rpartition("ANSWER")[0]
        return finished if finished.startswith(chat) and finished.removeprefix(chat).strip() else chat


def _can_crop(cache: Any) -> bool:
    """Only full attention can go back to an earlier token. `is_croppable` also holds for layers that then raise."""
    return type(cache) is DynamicCache and all(type(layer) is DynamicLayer for layer in cache.layers)


class InProcess:
    def __init__(self, name: str, head: Head) -> None:
        self._head, self._framing = head, Framing(name)
        config, device = self._framing.config, processes().device
        self._has_encoder = config.is_encoder_decoder
        if "bert" in config.model_type and not (self._has_encoder or getattr(config, "is_decoder", True)):
            raise InputError(f"'{name}' is a text encoder, which cannot answer. Name an instruction-tuned model.")
        # A model with an encoder may have no token for a brace.
        self._labels = [
            label if self._has_encoder else json.dumps({head.name: label}, ensure_ascii=False) for label in head.classes
        ]
        if len({tuple(self._framing.answer(label)) for label in self._labels}) < len(self._labels):
            raise InputError(f"'{name}' has no tokens that tell your {head.name} names apart. Name another model.")
        kind = transformers.AutoModelForSeq2SeqLM if self._has_encoder else transformers.AutoModelForCausalLM
        dtype = torch.float32 if device.type == "cpu" else "auto"
        self._model = _load(kind, name, dtype=dtype, use_kernels=False).to(device).eval()
        self._cache: Any = None
        self._cached: list[int] = []

    def _causal_logits(self, prompt: list[int], answer: list[int]) -> torch.Tensor:
        """It computes only what follows the start that this shares with the sequence before, such as the codebook."""
        ids = [*prompt, *answer[:-1]]
        shared = sum(takewhile(bool, map(eq, self._cached, prompt[:-1])))
        if not shared or not _can_crop(self._cache):
            self._cache, shared = None, 0
        elif shared < len(self._cached):
            self._cache.crop(shared - len(self._cached))
        self._cached = []  # a pass that fails leaves the cache half filled
        new = torch.tensor([ids[shared:]], device=self._model.device)
        # transformers has renamed it.
        name = "cache" if "cache" in signature(self._model.forward).parameters else "past_key_values"
        output = self._model(new, use_cache=True, logits_to_keep=len(answer), **{name: self._cache})
        self._cache, self._cached = output.get(name), ids
        logits: torch.Tensor = output.logits[0, -len(answer) :]
        return logits

    @torch.inference_mode()
    def scores(self, prompt: str, answers: list[str]) -> list[float] | None:
        """The log-probability of each answer. None where the prompt does not fit."""
        framed, targets = self._framing.prompt(prompt), list(map(self._framing.answer, answers))
        has_encoder, device = self._has_encoder, self._model.device
        if len(framed) + (0 if has_encoder else max(map(len, targets))) > self._framing.window:
            return None
        encoded = self._model.get_encoder()(torch.tensor([framed], device=device)) if has_encoder else None
        scores = []
        for ids in targets:
            target = torch.tensor([ids], device=device)
            if has_encoder:
                logits = self._model(encoder_outputs=encoded, labels=target).logits[0]
            else:
                logits = self._causal_logits(framed, ids)
            scores.append(float(logits.float().log_softmax(1).gather(1, target.T).sum()))
        return scores

    def _likeliest(self, prompt: str, answers: list[str]) -> int | Abstention:
        try:
            scores = self.scores(prompt, answers)
        except torch.OutOfMemoryError:
            return Abstention.MODEL_ERROR
        if scores is None:
            return Abstention.TOO_LONG
        return Abstention.MODEL_ERROR if any(map(math.isnan, scores)) else scores.index(max(scores))

    def ask(self, prompt: str) -> Outcome:
        """The likeliest label. A segment may have several codes, so each gets a question of its own."""
        if self._head.exclusive:
            choice = self._likeliest(prompt, self._labels)
            return choice if isinstance(choice, Abstention) else self._head.classes[choice]
        present = set()
        for code in self._head.classes:
            question = f'{prompt}\n\nDoes the code "{code}" apply to that turn? In place of JSON, answer Yes or No.'
            if isinstance(choice := self._likeliest(question, ["No", "Yes"]), Abstention):
                return choice
            if choice:
                present.add(code)
        return frozenset(present)
