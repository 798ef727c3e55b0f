"""The setting `context`: beside its own frozen vector, a segment gets those of the turns before and after it."""

from collections.abc import Sequence

import numpy as np

from bench.data.documents import Segment
from bench.model.features import Vectors
from bench.model.packing import Indices, ranges

_NEIGHBOUR_WIDTH = 384
"""The end of a neighbour's vector, where its last layer is. All of it would triple the cost."""
_NEIGHBOUR_WEIGHT, _NUMBER_WEIGHT = 0.4, 0.1
"""Beside 1 for the segment's own vector."""
_NUMBERS = 4


def with_context(vectors: Vectors, segments: Sequence[Segment], sizes: Indices) -> Vectors:
    """The vectors of whole documents, of these `sizes`, and after each one its context.

    That is both neighbours' vectors, its cosine with each, its length, and its place in the document.
    """
    tails, places = vectors[:, -_NEIGHBOUR_WIDTH:], ranges(np.zeros_like(sizes), sizes)
    lasts, rows = np.repeat(sizes - 1, sizes), np.arange(len(vectors))
    # A segment stands in for a neighbour that it lacks, since zeros would lie far from every real vector.
    neighbours = [tails[rows - (places > 0)], tails[rows + (places < lasts)]]
    cosines = [np.einsum("ij,ij->i", tails, other) / (_norms(tails) * _norms(other)) for other in neighbours]
    lengths = np.log1p([len(segment.text.split()) for segment in segments])
    numbers = np.stack([*cosines, lengths, places / lasts.clip(1)], axis=1)
    return np.concatenate([vectors, *neighbours, numbers], axis=1, dtype=np.float32)


def _norms(vectors: Vectors) -> Vectors:
    return np.asarray(np.linalg.norm(vectors, axis=1).clip(1e-12))


def context_emphasis(emphasis: Vectors | float, width: int) -> Vectors:
    """A factor for each standardised feature of `with_context`, from those of a vector of this width.

    The penalty is shared out over all the features. These factors leave that on the segment's own vector as it was.
    """
    tail = min(width, _NEIGHBOUR_WIDTH)
    parts = np.broadcast_to(emphasis, width) / width**0.5, np.full(2 * tail, _NEIGHBOUR_WEIGHT / tail**0.5)
    factors = np.concatenate([*parts, np.full(_NUMBERS, _NUMBER_WEIGHT)], dtype=np.float32)
    return np.asarray(factors * len(factors) ** 0.5)
