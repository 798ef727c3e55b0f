"""Keeps a run's validation and test documents out of the pools that its method sees."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bench.data.documents import Document
from bench.data.text import anonymise, matching_key


def without_held_out(pool: Iterable[Document], held_out: Sequence[Document]) -> list[Document]:
    """Drops the documents of held-out people, and every text that a held-out document also has."""
    people = {name for document in held_out for name in (document.id, document.group)}
    texts = {matching_key(anonymise(t)) for d in held_out for s in d.segments for t in {s.text, s.title + s.text}}
    texts.discard("")
    kept = []
    for document in pool:
        segments = tuple(
            segment
            for segment in document.segments
            if texts.isdisjoint(matching_key(anonymise(text)) for text in {segment.text, segment.title + segment.text})
        )
        if segments and document.id not in people:
            kept.append(replace(document, segments=segments))
    return kept
