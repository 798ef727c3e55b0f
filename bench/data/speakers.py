"""A cheap check for transcripts whose speakers are swapped: naive Bayes on hashed words, for the first coded role."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.schema import Schema

_BUCKETS = 1024
"""So few that each holds many words, and no word can be read back."""
_FEWEST_TURNS, _FEWEST_DOCUMENTS = 3, 3
_MOST_DOCUMENTS = 500
_STANDARD_ERRORS = 2
Turns = list[NDArray[np.int64]]
"""Each turn's words, as buckets."""


def _sides(document: Document, schema: Schema) -> tuple[Turns, Turns] | None:
    """The coded role's turns and the others', if each side has a few."""
    coded, others = Turns(), Turns()
    for segment in document.segments:
        if words := re.findall(r"\w+|\?", segment.text.casefold()):
            buckets = np.array([zlib.crc32(word.encode()) % _BUCKETS for word in words])
            (coded if segment.role in schema.coded_roles[:1] else others).append(buckets)
    return (coded, others) if min(len(coded), len(others)) >= _FEWEST_TURNS else None


def _log_odds(counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """[buckets], from the two sides' counts."""
    coded, others = np.log((counts + 1) / (counts + 1).sum(1, keepdims=True))
    return np.asarray(coded - others, np.float32)


def _lead(sides: tuple[Turns, Turns], weights: NDArray[np.float32]) -> float:
    """Welch's t: how much more the coded role's turns sound like that role than the other turns do."""
    coded, others = (np.array([weights[turn].mean() for turn in turns]) for turns in sides)
    error = np.sqrt(coded.var(ddof=1) / len(coded) + others.var(ddof=1) / len(others))
    return float((coded.mean() - others.mean()) / max(error, 1e-6))


def role_weights(documents: Sequence[Document], schema: Schema) -> NDArray[np.float32]:
    """Each bucket's log odds for the coded role. All are 0 unless they tell the roles in 9 of 10 new documents."""
    spread = documents[:: 1 + len(documents) // _MOST_DOCUMENTS] if schema.coded_roles else []
    talks = [sides for document in spread if (sides := _sides(document, schema))]
    if len(talks) >= _FEWEST_DOCUMENTS:
        counts = np.array([[np.bincount(np.concatenate(side), minlength=_BUCKETS) for side in talk] for talk in talks])
        total = counts.sum(0)
        leads = [_lead(talk, _log_odds(total - count)) for talk, count in zip(talks, counts, strict=True)]
        if np.quantile(leads, 0.1) > 0:
            return _log_odds(total)
    return np.zeros(_BUCKETS, np.float32)


def swapped(documents: Sequence[Document], schema: Schema, weights: NDArray[np.float32]) -> list[int]:
    """The positions of the documents in which the other speakers sound clearly more like the coded role."""
    talks = (_sides(document, schema) for document in documents if weights.any())
    return [i for i, talk in enumerate(talks) if talk and _lead(talk, weights) < -_STANDARD_ERRORS]
