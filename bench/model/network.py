"""The one network: segment vectors → optional context layers → a label head and a code head."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.data.documents import Schema
from bench.exceptions import InputError
from bench.model.packing import Packing
from bench.settings import Settings

_POSITIONS = 1024
"""Later segments share the last position; none is cut."""


class _ContextLayer(nn.Module):
    """A post-norm transformer layer over packed documents."""

    def __init__(self, width: int, settings: Settings) -> None:
        super().__init__()
        self.heads = settings.context_heads
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up = nn.Linear(width, settings.context_feed_forward)
        self.down = nn.Linear(settings.context_feed_forward, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(settings.context_dropout)

    def forward(self, hidden: Tensor, documents: Packing) -> Tensor:
        hidden = self.first_norm(hidden + self.dropout(self.out(documents.attend(self.qkv(hidden), self.heads))))
        result: Tensor = self.second_norm(hidden + self.dropout(self.down(functional.relu(self.up(hidden)))))
        return result


class _Context(nn.Module):
    """Positions, LayerNorm, dropout, then the layers. A narrower model projects first, and adds positions after."""

    def __init__(self, width: int, settings: Settings) -> None:
        super().__init__()
        self.width = settings.context_width or width
        if self.width % settings.context_heads:
            raise InputError(
                f"context_heads={settings.context_heads} does not divide the width, {self.width}. Set another."
            )
        self.norm, self.dropout = nn.LayerNorm(width, eps=1e-12), nn.Dropout(settings.dropout)
        self.projection = nn.Linear(width, self.width) if settings.context_width else None
        self.positions = nn.Parameter(torch.randn(_POSITIONS, self.width) * 0.02)
        self.layers = nn.ModuleList(_ContextLayer(self.width, settings) for _ in range(settings.context_layers))

    def forward(self, vectors: Tensor, documents: Packing) -> Tensor:
        positions = self.positions.index_select(0, documents.positions.clamp(max=_POSITIONS - 1))
        if self.projection is None:
            hidden: Tensor = self.dropout(self.norm(vectors + positions))
        else:
            hidden = self.projection(self.dropout(self.norm(vectors))) + positions
        for layer in self.layers:
            hidden = layer(hidden, documents)
        return hidden


class Network(nn.Module):
    """Everything above the encoder."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, schema: Schema, settings: Settings) -> None:
        super().__init__()
        self.width = width
        self.context = _Context(width, settings) if settings.context_layers else None
        self.dropout = nn.Dropout(0.0 if self.context else settings.dropout)
        width = self.context.width if self.context else width
        self.label_head = nn.Linear(width, len(schema.labels)) if schema.labels else None
        self.code_head = nn.Linear(width, len(schema.outputs)) if schema.codes else None
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def standardise(self, vectors: Tensor) -> None:
        """Centres and scales the label head's input by these document vectors [D, width]."""
        spread = vectors.std(0, correction=0)
        self.centre.copy_(vectors.mean(0))
        # Some features are constant but for rounding, which must not be magnified.
        self.scale.copy_(1 / spread.clamp(min=0.1 * spread.median().item()).clamp(min=1e-6))

    def forward(self, vectors: Tensor, documents: Packing, coded: Tensor) -> tuple[Tensor, Tensor]:
        """Label logits [D, C] and, for the `coded` rows of `vectors` [T, width], code logits [S, K + 1]."""
        hidden = self.context(vectors, documents) if self.context else vectors
        labels, codes = vectors.new_zeros(len(documents.lengths), 0), vectors.new_zeros(0, 0)
        if self.label_head:
            labels = self.label_head(self.dropout((documents.mean(hidden) - self.centre) * self.scale))
        if self.code_head:
            codes = self.code_head(self.dropout(hidden.index_select(0, coded)))
        return labels.float(), codes.float()
