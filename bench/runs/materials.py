"""What the runs of one command share, made once: prepared documents, splits and pools."""

from functools import cache, lru_cache

from bench.data.corpus import Corpus
from bench.data.documents import Document, fingerprint
from bench.data.pools import without_held_out
from bench.data.text import prepare
from bench.exceptions import InputError
from bench.settings import Settings


class Materials:
    def __init__(self) -> None:
        self._pools: dict[tuple[Corpus, str, int | None], list[Document]] = {}
        self._prepared: dict[object, list[Document]] = {}
        self.pool_fingerprint = cache(lambda corpus, name: fingerprint(corpus.pool(name)))
        # Every method of a sweep asks for the same few.
        self.split = lru_cache(32)(lambda corpus, gold, seed: gold.cut(corpus.split(seed), seed, corpus.task.schema))

    def prepared(self, corpus: Corpus, settings: Settings) -> list[Document]:
        key = corpus, settings.cleaning, settings.apostrophes, settings.passage_words
        if key not in self._prepared:
            self._prepared[key] = [prepare(d, settings, corpus.task.schema.has_passages) for d in corpus.documents]
        return self._prepared[key]

    def pool(self, corpus: Corpus, name: str, seed: int) -> list[Document]:
        """A pool, less the people and texts that this seed holds out."""
        split = corpus.split(seed)
        if (key := (corpus, name, split.fold)) not in self._pools:
            self._pools[key] = without_held_out(corpus.pool(name), (*split.validation, *split.test))
        if not self._pools[key]:
            raise InputError(f"All of the pool '{name}' is also in validation or test. Give it other text.")
        return self._pools[key]
