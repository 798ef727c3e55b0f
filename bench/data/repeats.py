"""Texts that stand in several documents. In several splits, they let a model score by memory."""

from collections.abc import Iterator, Sequence

from bench.data.copies import long_keys, shared_passages
from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.text import whole_text_key
from bench.display.console import plural


def _texts(document: Document) -> set[str]:
    """Its long segments. With none, its whole text counts, unless a group has settled whose that is."""
    keys = long_keys(segment.text for segment in document.segments)
    return keys if keys or (document.group and not document.split) else {whole_text_key(document)} - {""}


def repeated_texts(corpus: Corpus) -> dict[str, int]:
    places: Sequence[object] = corpus.folds or [document.split for document in corpus.documents]
    shared = [holders for holders, _ in shared_passages(map(_texts, corpus.documents))]
    return {"across_documents": len(shared), "across_splits": sum(len({places[p] for p in s}) > 1 for s in shared)}


def leak_warnings(corpus: Corpus) -> Iterator[str]:
    """What may raise the scores, and has stopped no run. A synthetic sample repeats its few sentences by design."""
    if "incomplete_gold" in corpus.task.confirmed:
        yield f"{corpus.task.name} is scored without what its coders dispute or have skipped, which can raise scores."
    yield from (f"{corpus.task.name}: {leak.message}" for leak in corpus.leaks)
    if not (corpus.folds or corpus.sample or corpus.leaks) and (count := repeated_texts(corpus)["across_splits"]):
        yield (
            f"{corpus.task.name} has {plural(count, 'repeated text')} in several splits, which can raise scores. "
            "Remove the copies, or put them in one split."
        )
