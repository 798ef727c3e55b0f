"""What the network is fed: cached vectors, or tokens that pass through the encoder."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from bench.data.documents import Segment
from bench.model.backbone import Backbone
from bench.model.encoder import Encoder
from bench.model.features import Vectors
from bench.model.hardware import Hardware
from bench.model.packing import Indices, to_device
from bench.model.tokens import Tokens
from bench.training.batches import SegmentIndex
from bench.training.context import with_context

_RESIDENT_SHARE = 0.4
"""Frozen features stay on a GPU if they take less than this share of its free memory."""


def _frozen(index: SegmentIndex, vectors: Vectors) -> Tensor:
    in_context = index.context and index.segments
    return torch.from_numpy(with_context(vectors, index.segments, np.array(index.sizes)) if in_context else vectors)


class FrozenInput:
    """Segment vectors, computed once. Against the token budget, a segment counts as one token."""

    def __init__(self, vectors: Tensor, hardware: Hardware) -> None:
        self._device, self.budget = hardware.device, hardware.token_budget
        fits = self._device.type != "cuda" or vectors.nbytes < _RESIDENT_SHARE * torch.cuda.mem_get_info()[0]
        self.vectors = vectors.to(self._device) if fits else vectors
        self.width: int = vectors.shape[1]
        self.sizes = np.ones(len(vectors), np.int64)

    def __call__(self, rows: Indices) -> Tensor:
        picked = self.vectors.index_select(0, to_device(rows, self.vectors.device))
        return picked if picked.device.type == self._device.type else to_device(picked, self._device)

    def extended(self, encoder: Encoder, index: SegmentIndex) -> "FrozenInput":
        """The same input, with the index's segments as further rows."""
        more = _frozen(index, encoder.vectors(index.segments)).to(self.vectors.device)
        longer = copy.copy(self)
        longer.vectors, longer.sizes = torch.cat([self.vectors, more]), np.ones(len(self.sizes) + len(more), np.int64)
        return longer


class TokenInput:
    """Token ids, computed once, that pass through the encoder at every step."""

    def __init__(self, backbone: Backbone, segments: Sequence[Segment], hardware: Hardware, budget_given: bool) -> None:
        self._backbone, self._hardware, self.budget = backbone, hardware, hardware.token_budget
        if hardware.device.type == "cpu" and not budget_given:
            # The budget suits BERT-base. A smaller model holds a long document in the same memory, with no recomputing.
            config = backbone.model.config
            self.budget *= max(1, min(4, 768 * 12 // (config.hidden_size * config.num_hidden_layers)))
        self._tokens = backbone.tokenizer(segments)
        self.width, self.sizes = backbone.width, self._tokens.lengths

    def __call__(self, rows: Indices) -> Tensor:
        vectors: Tensor = self._backbone(self._tokens[rows], self.budget)
        return vectors

    def keep_lower_layers(self) -> None:
        with self._hardware.autocast():
            self._backbone.keep_lower(self._tokens, self._hardware.token_budget)

    def extended(self, encoder: Encoder, index: SegmentIndex) -> "TokenInput":
        more, longer = self._backbone.tokenizer(index.segments), copy.copy(self)
        longer.sizes = np.concatenate([self.sizes, more.lengths])
        longer._tokens = Tokens(np.concatenate([self._tokens.ids, more.ids]), longer.sizes)
        return longer


Input = FrozenInput | TokenInput
VectorSource = Callable[[Encoder, Sequence[Segment]], Vectors]


def make_input(
    encoder: Encoder, backbone: Backbone | None, index: SegmentIndex, vectors: VectorSource = Encoder.vectors
) -> Input:
    hardware = Hardware.detect(encoder.settings)
    if backbone is not None:
        return TokenInput(backbone, index.segments, hardware, bool(encoder.settings.token_budget))
    return FrozenInput(_frozen(index, vectors(encoder, index.segments)), hardware)
