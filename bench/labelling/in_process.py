"""A Hugging Face language model in this process. It generates nothing: it scores the allowed answers."""

import json
import os
from inspect import signature
from itertools import takewhile
from operator import eq
from typing import Any

import torch

from bench.data.heads import Head
from bench.exceptions import InputError
from bench.interrupts import stop_if_interrupted
from bench.labelling.prompts import Abstention, Outcome
from bench.model.hardware import processes


class InProcess:
    def __init__(self, name: str, head: Head) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            kind = (
                transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
            )
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            dtype = torch.float32 if processes().device.type == "cpu" else "auto"
            model = kind.from_pretrained(name, dtype=dtype, trust_remote_code=False, use_kernels=False)
        except Exception as error:  # transformers and the hub each have their own
            stop_if_interrupted(error)
            raise InputError(
                f"The language model '{name}' does not load ({type(error).__name__}). Name a Hugging Face model or its "
                "folder; for one that a server runs, add --server."
            ) from None
        if (
            getattr(config, "is_decoder", None) is False
            and not config.is_encoder_decoder
            and "bert" in config.model_type
        ):
            raise InputError(f"'{name}' is a text encoder, which cannot answer. Name an instruction-tuned model.")
        self._model: Any = model.to(processes().device).eval()
        self._head = head
        self._window = min(getattr(config, "max_position_embeddings", None) or 10**9, self._tokenizer.model_max_length)
        self._cache: Any = None
        self._cached: list[int] = []

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        return ids

    def _framed(self, prompt: str) -> list[int]:
        if self._model.config.is_encoder_decoder or not self._tokenizer.chat_template:
            return list(self._tokenizer(f"{prompt}\n\nAnswer:\n", verbose=False)["input_ids"])
        chat = [{"role": "user", "content": prompt}]
        return self._ids(self._tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True))

    def _causal_logits(self, prompt: list[int], answer: list[int]) -> torch.Tensor:
        """It computes only what follows the start that this shares with the sequence before, such as the codebook."""
        ids = [*prompt, *answer[:-1]]
        shared = sum(takewhile(bool, map(eq, self._cached, prompt[:-1])))
        if not shared or any(getattr(self._cache, "is_sliding", [True])):
            self._cache, shared = None, 0
        elif shared < len(self._cached):
            self._cache.crop(shared - len(self._cached))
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
        framed, device, found, encoded = self._framed(prompt), self._model.device, [], None
        if len(framed) + max(len(self._ids(answer)) for answer in answers) > self._window:
            return None
        for ids in map(self._ids, answers):
            target = torch.tensor([ids], device=device)
            if self._model.config.is_encoder_decoder:
                encoded = encoded or self._model.get_encoder()(torch.tensor([framed], device=device))
                logits = self._model(encoder_outputs=encoded, labels=target).logits[0]
            else:
                logits = self._causal_logits(framed, ids)
            found.append(float(logits.float().log_softmax(1).gather(1, target.T).sum()))
        return found

    def ask(self, prompt: str) -> Outcome:
        """The likeliest label. A segment may have several codes, so each gets a question of its own."""
        classes = self._head.classes
        if self._head.exclusive:
            # A model with an encoder may have no token for a brace.
            plain = self._model.config.is_encoder_decoder
            scores = self.scores(
                prompt, [n if plain else json.dumps({"label": n}, ensure_ascii=False) for n in classes]
            )
            return Abstention.TOO_LONG if scores is None else classes[scores.index(max(scores))]
        present = set()
        for code in classes:
            question = f'{prompt}\n\nDoes the code "{code}" apply to that turn? In place of JSON, answer Yes or No.'
            if (scores := self.scores(question, ["Yes", "No"])) is None:
                return Abstention.TOO_LONG
            if scores[0] > scores[1]:
                present.add(code)
        return frozenset(present)
