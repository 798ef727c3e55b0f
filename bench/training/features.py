"""Units' frozen vectors, standardised, with the encoder's last layer weighed against all its layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from bench.data.documents import Document, Segment
from bench.data.heads import Head
from bench.data.schema import Schema
from bench.model.encoder import Encoder
from bench.model.features import Vectors

_MOST_UNITS = 400
"""A marginal likelihood costs their cube."""
_SHARES = np.linspace(0, 1, 9)
_NOISES = np.logspace(-2, 2, 17)


def mean_vectors(encoder: Encoder, units: Sequence[Sequence[Segment]]) -> Vectors:
    """[N, width]: the mean of each one's segment vectors."""
    sizes = np.array([len(segments) for segments in units])
    vectors = encoder.vectors([segment for segments in units for segment in segments])
    if len(vectors) > len(sizes):
        vectors = np.add.reduceat(vectors, np.cumsum(sizes) - sizes)
        vectors /= sizes[:, None]
    return vectors


def unit_segments(head: Head, documents: Sequence[Document]) -> list[Sequence[Segment]]:
    return [document.segments[span] for document in documents for span in head.spans(document)]


@dataclass(frozen=True)
class Features:
    values: Vectors
    """[N, width]: (the vectors − centre) × scale. A row's expected length is 1."""
    centre: Vectors
    scale: Vectors

    @classmethod
    def of(cls, vectors: Vectors, emphasis: NDArray[Any] | float = 1.0) -> "Features":
        """The features of `vectors`. It changes those in place, since there may be no room for a copy."""
        centre = vectors.mean(0, dtype=np.float64).astype(np.float32)
        vectors -= centre
        spread = np.sqrt(np.einsum("ij,ij->j", vectors, vectors) / len(vectors))
        typical = float(np.median(spread))
        # Some features are constant but for rounding, which must not be magnified. With one distinct text, all are.
        spread = np.maximum(spread, 0.1 * typical if typical > 1e-6 else 1.0)
        scale = (emphasis / (spread * len(spread) ** 0.5)).astype(np.float32)
        vectors *= scale
        return cls(vectors, centre, scale)

    def on_vectors(self, weights: NDArray[Any], bias: NDArray[Any]) -> NDArray[Any]:
        """[width + 1, K]: the same linear function for the raw vectors, with the bias last."""
        scaled = weights * self.scale[:, None]
        return np.vstack([scaled, bias - self.centre @ scaled])


def last_layer_share(every: NDArray[Any], last: NDArray[Any], targets: NDArray[Any], freedom: int) -> float:
    """The likeliest ρ, in a Gaussian process with the kernel (1 − ρ) × `every` + ρ × `last` + a constant.

    `targets` [N, K] have `freedom` independent columns. The kernel's scale is at its likeliest, and the noise is
    summed over a grid.
    """
    centred = targets - targets.mean(0)
    if not centred.any():
        return 0.5
    evidence = []
    for share in _SHARES:
        variances, axes = np.linalg.eigh((1 - share) * every + share * last + 1)
        totals = variances + _NOISES[:, None]
        misfit = (np.square(axes.T @ centred).sum(1) / totals).sum(1)
        evidence.append(logsumexp(-freedom / 2 * (len(targets) * np.log(misfit) + np.log(totals).sum(1))))
    return float(_SHARES[np.argmax(evidence)])


def _share_from(encoder: Encoder, schema: Schema, documents: Sequence[Document], layer: int) -> float:
    gold = [document for document in documents if not document.added]
    for head in dict.fromkeys([schema.ranked, *schema.heads]):
        for teaching in (gold, documents):
            targets = head.targets(teaching)
            if len(known := np.flatnonzero(targets.known)):
                rows = np.sort(np.random.default_rng(0).permutation(known)[:_MOST_UNITS])
                units = unit_segments(head, teaching)
                text = Features.of(mean_vectors(encoder, [units[row] for row in rows])).values.astype(np.float64)
                last = text[:, -layer:] @ text[:, -layer:].T * text.shape[1] / layer
                values = targets.values[rows, : len(head.classes)].astype(np.float64)
                return last_layer_share(text @ text.T, last, values, len(head.classes) - head.exclusive)
    return 0.5


def layer_emphasis(encoder: Encoder, schema: Schema, documents: Sequence[Document]) -> Vectors | float:
    """[width]: a factor for each standardised feature, with a mean square of 1.

    Topics sit in the last layer, and form in the earlier ones. The gold among `documents` tells which a task is about
    or, if they have none, their soft targets. With neither, the last layer weighs as much as all layers together.
    """
    if not encoder.settings.weigh_layers or (width := encoder.width) == (layer := encoder.layer_width):
        return 1.0
    share = _share_from(encoder, schema, documents, layer)
    squares = np.full(width, 1 - share, np.float32)
    squares[-layer:] += share * width / layer
    return np.sqrt(squares)
