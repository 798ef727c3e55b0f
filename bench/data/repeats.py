"""Texts that stand in several documents. In several splits, they let a model score by memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bench.data.corpus import Corpus
from bench.data.text import LONG_TEXT, matching_key, whole_text_key
from bench.display.console import plural


def repeated_texts(corpus: Corpus) -> dict[str, int]:
    places: Sequence[object] = corpus.folds or [document.split for document in corpus.documents]
    owners = defaultdict(set)
    for position, document in enumerate(corpus.documents):
        has_long_text = False
        for segment in document.segments:
            if len(key := matching_key(segment.text)) >= LONG_TEXT:
                owners[hash(key)].add(position)
                has_long_text = True
        if not has_long_text and (document.split or not document.group) and (key := whole_text_key(document)):
            owners[hash(key)].add(position)
    shared = [positions for positions in owners.values() if len(positions) > 1]
    return {"across_documents": len(shared), "across_splits": sum(len({places[p] for p in s}) > 1 for s in shared)}


def leak_warnings(corpus: Corpus) -> Iterator[str]:
    """A synthetic sample has few sentences, and repeats them by design."""
    if not corpus.sample and (count := repeated_texts(corpus)["across_splits"]):
        yield (
            f"{corpus.task.name} has {plural(count, 'repeated text')} in several splits or folds, which can raise "
            "scores. Remove the copies, or give them one `group`."
        )
