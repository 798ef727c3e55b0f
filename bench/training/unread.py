"""How much of the text a model never reads, because `max_tokens` or `max_passages` cuts it."""

from collections.abc import Sequence

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.model.encoder import Encoder
from bench.training.batches import SegmentIndex, evaluation_examples


def unread_share(encoder: Encoder | None, schema: Schema, documents: Sequence[Document]) -> float:
    """The share of these prepared documents' tokens that is never read."""
    if encoder is None or (encoder.settings.long_segments == "windows" and not encoder.settings.max_passages):
        return 0.0
    index = SegmentIndex()
    sampled = evaluation_examples(documents, schema, encoder.settings, index)
    read, whole = encoder.token_counts(index.segments).T
    total = sum(whole[index.rows(document)].sum() for document in documents)
    return float(1 - sum(read[example.rows].sum() for example in sampled) / total) if total else 0.0
