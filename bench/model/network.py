"""The one network: segment vectors → a shared layer and context layers, if any → a label head and a code head."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.data.schema import Schema
from bench.exceptions import InputError
from bench.model import cpu
from bench.model.features import Vectors
from bench.model.packing import Packing
from bench.settings import Settings

_POSITIONS = 1024
"""Later segments share the last position; none is cut."""
_OFF = -30.0
"""The logit of an output whose head is not about the segment."""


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


def _centre_and_scale(chunks: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The mean of some vectors, given a part [n, width] at a time, and the inverse of their standard deviation."""
    size, sums = 0, torch.zeros((), dtype=torch.float64)
    for chunk in (chunk.cpu().double() for chunk in chunks):
        size, sums = size + len(chunk), sums + torch.stack([chunk.sum(0), chunk.square().sum(0)])
    mean, squares = sums / size
    spread = (squares - mean.square()).clamp(min=0).sqrt()
    typical = spread.median().item()
    # Some features are constant but for rounding, which must not be magnified. With one distinct text, all are.
    return mean, 1 / spread.clamp(min=0.1 * typical if typical > 1e-6 else 1.0)


class _Shared(nn.Module):
    """A linear layer on each segment's standardised vector. A non-linear one overfits a few dozen documents."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, shared_width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, shared_width, bias=False)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def forward(self, vectors: Tensor) -> Tensor:
        # Scaling the weights costs less than scaling every vector, but cancels large numbers: so not in bf16.
        with torch.autocast(vectors.device.type, enabled=False):
            weight = self.linear.weight * self.scale
            return cpu.linear(vectors, weight.to(vectors.device), -(weight @ self.centre).to(vectors.device))


class _Directions(nn.Linear):
    """A head whose rows learn their direction and keep their length.

    A penalty on two stacked layers shrinks them to exactly nothing where the data is scarce. With the upper one
    of fixed length it acts as on one layer, and is lighter for outputs that agree: so the heads help each other.
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, functional.normalize(self.weight, dim=1), self.bias)


def _against_the_rest(logits: Tensor) -> Tensor:
    """[S, C]: the logits whose sigmoids are the softmax of these."""
    itself = torch.eye(logits.shape[1], dtype=torch.bool, device=logits.device)
    return logits - logits[:, None].masked_fill(itself, -torch.inf).logsumexp(2)


class Network(nn.Module):
    """Everything above the encoder."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, schema: Schema, settings: Settings) -> None:
        super().__init__()
        self.width = width
        self.shared = _Shared(width, settings.shared_width) if settings.shared_width else None
        width = settings.shared_width or width
        self.context = _Context(width, settings) if settings.context_layers else None
        self.dropout = nn.Dropout(0.0 if self.context else settings.dropout)
        width = self.context.width if self.context else width
        head = _Directions if self.shared and not self.context else nn.Linear
        self.label_head = head(width, len(schema.labels)) if schema.labels else None
        self.code_head = head(width, len(schema.outputs)) if schema.outputs else None
        self._one_of = schema.one_of_columns
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def standardise(self, vectors: Iterable[Tensor], emphasis: Vectors | float) -> None:
        """Standardises the shared layer's input by segments' vectors or, with none, the label head's by documents'.

        Each feature is then multiplied by its `emphasis`. Context layers normalise their own input.
        """
        if self.shared or not self.context:
            owner = self.shared or self
            centre, scale = _centre_and_scale(vectors)
            owner.centre.copy_(centre)
            owner.scale.copy_(scale * torch.as_tensor(emphasis))

    @torch.no_grad()
    def start_at(self, label_logits: Tensor, code_logits: Tensor) -> None:
        """Makes both heads give these logits for any text. A penalised head has least far to go from there."""
        for head, logits in ((self.label_head, label_logits), (self.code_head, code_logits)):
            if head:
                head.bias.copy_(logits)
                if self.shared and isinstance(head, _Directions):
                    self.shared.linear.weight.zero_()
                else:
                    head.weight.zero_()
        heads = [head for head in (self.label_head, self.code_head) if isinstance(head, _Directions)]
        sizes = [head.out_features for head in heads]
        if heads and sum(sizes) <= heads[0].in_features:  # each output starts with a direction of its own
            for head, rows in zip(heads, torch.eye(sum(sizes), heads[0].in_features).split(sizes), strict=True):
                head.weight.copy_(rows)

    def penalised_inputs(self) -> Iterator[tuple[nn.Parameter, int]]:
        """Each parameter, and how many inputs it has if a penalty applies to it, or else 0."""
        for module in self.modules():
            for parameter in module.parameters(recurse=False):
                is_penalised = parameter.dim() == 2 and not isinstance(module, _Directions)
                yield parameter, parameter.shape[1] if is_penalised else 0

    def read(self, hidden: Tensor, documents: Packing, coded: Tensor) -> tuple[Tensor, Tensor]:
        """What the heads read, from the shared layer's outputs: [D, width], and [S, width] for the `coded` rows."""
        hidden = self.context(hidden, documents) if self.context else hidden
        return (documents.mean(hidden) - self.centre) * self.scale, hidden.index_select(0, coded).float()

    def heads(self, pooled: Tensor, segments: Tensor, applies: Tensor | None) -> tuple[Tensor, Tensor]:
        """Label logits [D, C] and code logits [S, outputs]."""
        labels = self.label_head(self.dropout(pooled)) if self.label_head else pooled[:, :0]
        codes = (self.code_head(self.dropout(segments)) if self.code_head else segments[:0, :0]).float()
        for columns in self._one_of:
            codes = codes.slice_scatter(_against_the_rest(codes[:, columns]), 1, columns.start, columns.stop)
        return labels.float(), codes if applies is None else codes.where(applies, _OFF)

    def forward(
        self, vectors: Tensor, documents: Packing, coded: Tensor, applies: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The logits of `heads`, and then what each head read."""
        read = self.read(self.shared(vectors) if self.shared else vectors, documents, coded)
        return *self.heads(*read, applies), *read
