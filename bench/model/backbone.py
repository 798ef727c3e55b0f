"""A Hugging Face encoder as a module from token ids to vectors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from bench.data.documents import Segment
from bench.display.console import say
from bench.exceptions import InputError
from bench.interrupts import stop_if_interrupted
from bench.model import cpu, layers, threads
from bench.model.int8 import Int8Layers
from bench.model.lower_layers import LowerLayers
from bench.model.packing import Packing, to_device, with_rows, within_budget
from bench.model.tokens import Tokenizer, Tokens

_PACKED_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")
_THREAD_TOKENS = 256
"""With fewer tokens for each, threads would spend their time on a gradient of their own for every weight."""


def first_position(model: Any) -> int:
    """The first position's id. RoBERTa counts from just past its padding id."""
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    return 0 if padding is None else int(padding) + 1


class Backbone(nn.Module):
    """An encoder's weights. BERT and RoBERTa run packed, and any other runs padded, through its own forward."""

    def __init__(self, model: Any, tokenizer: Tokenizer, pooling: str, declared: str = "mean") -> None:
        """Where `pooling` joins several layers, the last is pooled as the model has `declared`."""
        super().__init__()
        threads.reuse_freed_memory()
        self.model, self.tokenizer, self.pooling = model, tokenizer, pooling
        self._last_pooling = declared if pooling in ("last_four", "all_layers") else pooling
        config = model.config
        absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
        self.packed = config.model_type in _PACKED_TYPES and absolute and not getattr(config, "is_decoder", False)
        depth = config.num_hidden_layers
        self._layers_read = min({"last_four": 4, "all_layers": depth}.get(pooling, 1), depth)
        self.width: int = config.hidden_size * self._layers_read
        self._before: Callable[..., Tensor] = layers.before_attention
        self._after: Callable[..., Tensor] = layers.after_attention
        self._layers: Sequence[Any] = list(model.encoder.layer) if self.packed else []
        self._untrained: Sequence[nn.Module] = []
        self._lower: LowerLayers | None = None
        self._int8: Int8Layers | None = None

    def train_only(self, top_layers: int, embeddings: bool) -> None:
        """Freezes all but the top layers (0 is all of them). Under a layer that is not trained, nothing else is."""
        depth = self.model.config.num_hidden_layers
        lowest = getattr(self.model, "embeddings", None) or self.model.get_input_embeddings()
        lowest.requires_grad_(embeddings)
        if not 0 < top_layers < depth:
            return
        stacks = [module for module in self.modules() if isinstance(module, nn.ModuleList) and len(module) == depth]
        if len(stacks) != 1:
            say("This encoder's layers cannot be trained apart, so all of them are trained.")
            return
        self.requires_grad_(False)
        stacks[0][-top_layers:].requires_grad_(True)
        self._untrained = [lowest, *stacks[0][:-top_layers]]
        self._lower = LowerLayers() if self.packed else None

    def train(self, mode: bool = True) -> "Backbone":
        super().train(mode)
        for module in self._untrained:
            module.eval()
        return self

    def keep_lower(self, tokens: Tokens, budget: int) -> None:
        """Runs the untrained layers once, for sequences that every epoch will meet.

        A GPU runs them at each step, since its memory is promised to the token budget.
        """
        if self._lower and self.device.type == "cpu":
            windows = tokens.windows(self.tokenizer.max_tokens)[0]
            ordered = windows[np.argsort(-windows.lengths, kind="stable")]
            self._lower.keep((ordered[run] for run in self._chunks(ordered, budget)), self._through_lower)

    def in_int8(self) -> "Backbone":
        """This backbone in int8, for encoding alone, on a CPU."""
        if not self.packed or self.model.config.hidden_act != "gelu":
            raise InputError("precision=int8 runs only BERT and RoBERTa encoders with GELU. Leave precision=auto.")
        self._int8 = Int8Layers(self.model, self._layers_read)
        return self.eval()

    def frozen(self, bf16: bool) -> "Backbone":
        """This backbone with fused products, for encoding alone."""
        if self.device.type == "cpu" and (cpu.has_bf16() or not bf16):
            dtype = torch.bfloat16 if bf16 else torch.float32
            self._layers = [cpu.FrozenLayer(layer, self.model.config.hidden_act, dtype) for layer in self._layers]
            self._before, self._after = cpu.FrozenLayer.before_attention, cpu.FrozenLayer.after_attention
            for module in self.modules() if not (self.packed or bf16) else ():
                if isinstance(module, nn.Linear):
                    module.forward = cpu.FrozenLinear(dtype, module)  # type: ignore[method-assign, assignment]
        return self.eval()

    def compile_layers(self, autocast: AbstractContextManager[Any]) -> bool:
        """Whether the layers compiled. They share two small graphs of one dynamic length, so start-up is paid once.

        torch compiles on first use, and only then finds that Triton or a compiler is missing: so a step is tried here.
        """
        plain = self._before, self._after
        try:
            self._before, self._after = (torch.compile(function, dynamic=True) for function in plain)
            with autocast:
                trial = self.train()._pooled(self.tokenizer([Segment("a b c"), Segment("d")]))
            trial.sum().backward()
        except Exception as error:  # Dynamo, Inductor and Triton each have their own
            stop_if_interrupted(error)
            self._before, self._after = plain
        self.zero_grad()
        return self._before is not plain[0]

    @torch.no_grad()
    def reads_ahead(self) -> bool:
        """Whether a text's first vector depends on what follows. In a causal model it does not."""
        ids = np.array([0, 1, 2, 0, 2, 2]) + self.tokenizer.vocabulary // 2
        first = self.eval()._pooled(Tokens(ids, np.array([3, 3])))
        return not torch.allclose(first[0], first[1], rtol=0, atol=1e-6 * first.abs().max().item())

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def _fused(self) -> bool:
        return self._before is cpu.FrozenLayer.before_attention and self.packed

    def _embedded(self, tokens: Tokens, packing: Packing) -> Tensor:
        parts, ids = self.model.embeddings, to_device(tokens.ids, self.device)
        words, side_by_side = parts.word_embeddings, threads.this_thread.generator is not None
        summed = functional.embedding(ids, words.weight, words.padding_idx, sparse=side_by_side)
        summed = summed + parts.token_type_embeddings.weight[0]
        summed = summed + parts.position_embeddings(packing.positions + first_position(self.model))
        return cpu.dropout(parts.LayerNorm(summed), parts.dropout.p * parts.training)

    def _through(self, span: slice, hidden: Tensor, packing: Packing, places: Tensor | None = None) -> list[Tensor]:
        """The token vectors of those of these layers that pooling reads, and always of the last: only at `places`."""
        config, states, rows = self.model.config, list[Tensor](), len(hidden if places is None else places)
        if hidden.is_cpu and not self._fused:  # whose chunks are all of about one size
            hidden = with_rows(hidden, cpu.rounded_rows(len(hidden)))
        for number, layer in list(enumerate(self._layers))[span]:
            dropout = config.attention_probs_dropout_prob * self.model.encoder.layer[number].training
            attended = packing.attend(self._before(layer, hidden), config.num_attention_heads, dropout)
            if places is not None and layer is self._layers[-1]:
                attended, hidden = attended.index_select(0, places), hidden.index_select(0, places)
            hidden = self._after(layer, attended, hidden)
            states = [*states, hidden] if number > len(self._layers) - self._layers_read else [hidden]
        return [state[:rows] for state in states]

    def _through_lower(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        packing, count = Packing(tokens.lengths, self.device), len(self._untrained) - 1
        states = self._through(slice(count), self._embedded(tokens, packing), packing)
        means = torch.cat([packing.mean(state) for state in states], dim=1)
        return states[-1], means if count > len(self._layers) - self._layers_read else means[:, :0]

    def states(self, tokens: Tokens, packing: Packing, places: Tensor | None = None) -> list[Tensor]:
        """The token vectors [T, H] of the layers that pooling reads; with `places`, only those rows."""
        if self.packed and not self._int8:
            return self._through(slice(None), self._embedded(tokens, packing), packing, places)
        states = self._int8(self._embedded(tokens, packing), tokens.lengths) if self._int8 else self._padded(tokens)
        return states if places is None else [states[-1].index_select(0, places)]

    def _padded(self, tokens: Tokens) -> list[Tensor]:
        lengths = tokens.lengths[:, None]
        columns = np.arange(lengths.max())
        mask = columns[::-1] < lengths if self.tokenizer.cls_last else columns < lengths
        ids = np.full(mask.shape, self.tokenizer.pad_id)
        ids[mask] = tokens.ids
        output = self.model(
            input_ids=to_device(ids, self.device),
            attention_mask=to_device(mask.astype(np.int64), self.device),
            output_hidden_states=self._layers_read > 1,
        )
        read = output.hidden_states[-self._layers_read :] if self._layers_read > 1 else [output.last_hidden_state]
        real = to_device(np.flatnonzero(mask), self.device)
        return [layer.flatten(0, 1).index_select(0, real) for layer in read]

    def _pooled(self, tokens: Tokens) -> Tensor:
        packing, ends = Packing(tokens.lengths, self.device), None
        if self._last_pooling in ("cls", "last"):
            at_end = self._last_pooling == "last" or self.tokenizer.cls_last
            ends = to_device(packing.starts + (tokens.lengths - 1 if at_end else 0), self.device)
        places = ends if self._layers_read == 1 else None
        if self._lower:
            hidden, *means = self._lower(tokens, self._through_lower)
            *states, last = self._through(slice(len(self._untrained) - 1, None), hidden, packing, places)
        else:
            means, (*states, last) = [], self.states(tokens, packing, places)
        if places is not None:
            return last.float()
        if ends is not None:
            last = last.index_select(0, ends).float()
        elif self._last_pooling == "max":
            empty, owners = last.new_zeros(len(tokens.lengths), last.shape[1]).float(), packing.owner[:, None]
            last = empty.scatter_reduce(0, owners.expand_as(last), last.float(), "amax", include_self=False)
        else:
            last = packing.mean(last)
        return torch.cat([*means, *map(packing.mean, states), last], dim=1)

    def _recomputed(self, tokens: Tokens) -> Tensor:
        """`_pooled` under checkpointing. That does not restore the random state on MPS, so dropout is replayed here."""
        generator: Any = torch if self.device.type == "cpu" else torch.get_device_module(self.device)
        state = generator.get_rng_state()

        @contextmanager
        def replay() -> Iterator[None]:
            later = generator.get_rng_state()
            generator.set_rng_state(state)
            try:
                yield
            finally:
                generator.set_rng_state(later)

        anchor = torch.empty(0, device=self.device)  # tells checkpointing whose autocast to restore
        options: Any = {"use_reentrant": False, "preserve_rng_state": False}
        vectors: Tensor = checkpoint(
            lambda _: self._pooled(tokens), anchor, context_fn=lambda: (nullcontext(), replay()), **options
        )
        return vectors

    def forward(self, tokens: Tokens, budget: int) -> Tensor:
        """A vector [N, width] for each sequence, holding the activations of at most `budget` tokens at a time.

        Past the budget, training recomputes the earlier chunks in the backward pass: so no document can fill a card.
        """
        earlier = self._recomputed if torch.is_grad_enabled() else self._pooled
        return self._vectors(tokens, budget, lambda chunks: [*map(earlier, chunks[:-1]), self._shared_out(chunks[-1])])

    def _shared_out(self, tokens: Tokens) -> Tensor:
        """`_pooled`, with an equal share of the tokens on each of a CPU's threads where there are enough for that."""
        count, ends = torch.get_num_threads(), np.cumsum(tokens.lengths)
        is_eager = self.packed and self.device.type == "cpu" and self._before is layers.before_attention
        if not (is_eager and torch.is_grad_enabled() and 1 < count <= min(len(ends), ends[-1] / _THREAD_TOKENS)):
            return self._pooled(tokens)
        shares = (ends - tokens.lengths / 2) * count // ends[-1]
        parts = [tokens[np.flatnonzero(shares == share)] for share in np.unique(shares)]
        return threads.trained_side_by_side(self._pooled, parts, [w for w in self.parameters() if w.requires_grad])

    def encode(self, tokens: Tokens, budget: int, autocast: Callable[[], AbstractContextManager[Any]]) -> Tensor:
        """The vectors of `forward` with no gradient, and on a CPU with a chunk on each thread."""

        def pooled(chunk: Tokens) -> Tensor:
            with torch.inference_mode(), nullcontext() if self._int8 or self._fused else autocast():
                return self._pooled(chunk)

        each = threads.side_by_side if self.device.type == "cpu" else map
        return self._vectors(tokens, budget, lambda chunks: list(each(pooled, chunks)))

    def _vectors(self, tokens: Tokens, budget: int, compute: Callable[[Sequence[Tokens]], list[Tensor]]) -> Tensor:
        """A vector for each sequence. One of several windows gets their mean, weighted by their lengths."""
        windows, counts = tokens.windows(self.tokenizer.max_tokens)
        order = np.argsort(-windows.lengths, kind="stable")
        ordered, owner = windows[order], np.repeat(np.arange(len(counts)), counts)[order]
        vectors = torch.cat(compute([ordered[run] for run in self._chunks(ordered, budget)]))
        shares = to_device((ordered.lengths / tokens.lengths[owner]).astype(np.float32), self.device)[:, None]
        return vectors.new_zeros(len(counts), self.width).index_add(0, to_device(owner, self.device), vectors * shares)

    def _chunks(self, descending: Tokens, budget: int) -> list[slice]:
        if self.packed:
            return list(within_budget(descending.lengths, budget))
        runs = [slice(0, 0)]
        while (start := runs[-1].stop) < len(descending.lengths):
            runs.append(slice(start, start + max(1, budget // descending.lengths[start])))
        return runs[1:]
