"""Vectors in an encoder's place. With ready-made ones, a segment's text is only the name of its vector."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from bench.data.documents import Segment
from bench.exceptions import InputError
from bench.model.features import Vectors
from bench.model.files import EncoderFiles


def vector_names(vectors: Vectors) -> list[str]:
    """A name for each row, which equal rows share."""
    return [hashlib.blake2b(row.tobytes(), digest_size=16).hexdigest() for row in vectors]


@dataclass(frozen=True)
class GivenVectors(EncoderFiles):
    name: str = "vectors"
    folder: Path = Path()
    revision: str = ""
    width: int = 0
    rows: Mapping[str, Vectors] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def from_array(cls, vectors: Vectors) -> "GivenVectors":
        return cls(width=vectors.shape[1], rows=dict(zip(vector_names(vectors), vectors, strict=True)))

    def of(self, segments: Sequence[Segment]) -> Vectors:
        """The segments' vectors [N, width]. An empty text, by which the engine asks for the width, has zeros."""
        if any(segment.text and segment.text not in self.rows for segment in segments):
            raise InputError(
                "A model of ready-made vectors has no encoder, so it cannot read a table's texts, descriptions or "
                "masked copies. Fit it on the texts, or give `bench.Classifier` vectors and a method such as baseline."
            )
        zeros = np.zeros(self.width, np.float32)
        return np.array([self.rows.get(segment.text, zeros) for segment in segments]).reshape(-1, self.width)


@cache
def _word_vector(word: str) -> Vectors:
    hashed = hashlib.blake2b(word.encode(), digest_size=HashedWords.width).digest()
    return (np.frombuffer(hashed, np.int8) / 64).astype(np.float32)


@dataclass(frozen=True)
class HashedWords(GivenVectors):
    """The mean of a random vector for each word. It stands in for a frozen encoder, with no library to import."""

    name: str = "words"
    width: int = 32

    def of(self, segments: Sequence[Segment]) -> Vectors:
        means = [np.mean([*map(_word_vector, [s.role or "", *s.text.split()])], 0) for s in segments]
        return np.array(means, np.float32).reshape(-1, self.width)
