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
    places, lasts = ranges(np.zeros_like(sizes), sizes), np.repeat(sizes - 1, sizes)
    tails = vectors[:, -_NEIGHBOUR_WIDTH:]
    table = np.empty((len(vectors), vectors.shape[1] + 2 * tails.shape[1] + _NUMBERS), np.float32)
    itself, before, after, numbers = np.hsplit(table, np.cumsum([vectors.shape[1], tails.shape[1], tails.shape[1]]))
    itself[:], before[1:], after[:-1] = vectors, tails[:-1], tails[1:]
    # A segment stands in for a neighbour that it lacks, since zeros would lie far from every real vector.
    before[places == 0], after[places == lasts] = tails[places == 0], tails[places == lasts]
    lengths = np.log1p([len(segment.text.split()) for segment in segments])
    numbers.T[:] = _cosines(tails, before), _cosines(tails, after), lengths, places / lasts.clip(1)
    return table


def _cosines(first: Vectors, second: Vectors) -> Vectors:
    both, one, other = (np.einsum("ij,ij->i", *pair) for pair in ((first, second), (first, first), (second, second)))
    return np.asarray(both / np.sqrt(one * other).clip(1e-12))


def context_emphasis(emphasis: Vectors | float, width: int) -> Vectors:
    """A factor for each standardised feature of `with_context`, from those of a vector of this width.

    The penalty is shared out over all the features. These factors leave that on the segment's own vector as it was.
    """
    tail = min(width, _NEIGHBOUR_WIDTH)
    parts = np.broadcast_to(emphasis, width) / width**0.5, np.full(2 * tail, _NEIGHBOUR_WEIGHT / tail**0.5)
    factors = np.concatenate([*parts, np.full(_NUMBERS, _NUMBER_WEIGHT)], dtype=np.float32)
    return np.asarray(factors * len(factors) ** 0.5)
