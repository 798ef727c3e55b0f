"""Marks by which a saved model recognises the documents that it learnt from. They are short hashes, in no order."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.text import LONG_TEXT, matching_key
from bench.storage import derive_seed

Marks = NDArray[np.int32]


def _text(document: Document) -> str:
    """Its segments are sorted, since another export may order them differently."""
    return "".join(sorted(matching_key(segment.title + segment.text) for segment in document.segments))


def _mark(*parts: str) -> int:
    return derive_seed(*parts) % 2**31


def marks_of(documents: Sequence[Document]) -> Marks:
    """A mark of each document's id and text together, and one of each text that only one of them has."""
    texts = list(map(_text, documents))
    marks = [_mark(document.id, text) for document, text in zip(documents, texts, strict=True) if text]
    marks += [_mark(text) for text, count in Counter(texts).items() if text and count == 1]
    return np.unique(np.array(marks, np.int32))


def recognised(documents: Sequence[Document], marks: Marks) -> NDArray[np.bool_]:
    """Which documents have a mark. Short texts repeat by nature, so they count only with their id, or if most match."""
    texts = list(map(_text, documents))
    counts = Counter(texts)
    with_id = np.isin([_mark(document.id, text) for document, text in zip(documents, texts, strict=True)], marks)
    copies = np.isin(list(map(_mark, texts)), marks)
    single = copies & np.array([counts[text] == 1 for text in texts])
    return np.asarray(
        with_id | (copies & (np.array(list(map(len, texts))) >= LONG_TEXT)) | single * (single.mean() > 0.5)
    )
