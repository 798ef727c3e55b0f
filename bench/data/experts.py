"""Several experts' answers. They are kept apart from the documents, so that hiding the gold hides them too."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bench.data.documents import Document


def without_experts(documents: Iterable[Document]) -> list[Document]:
    return [
        replace(d, experts={}, segments=tuple(replace(s, experts={}) for s in d.segments))
        if d.experts or any(s.experts for s in d.segments)
        else d
        for d in documents
    ]


def by_expert(documents: Sequence[Document]) -> dict[str, list[Document]]:
    """For each expert, the documents with that expert's own answers as their gold."""

    def answered(document: Document, name: str) -> Document:
        segments = tuple(replace(s, codes=s.experts.get(name), experts={}) for s in document.segments)
        return replace(document, label=document.experts.get(name), segments=segments, experts={})

    names = dict.fromkeys(
        name for d in documents for own in (d.experts, *(s.experts for s in d.segments)) for name in own
    )
    return {name: [answered(document, name) for document in documents] for name in names}
