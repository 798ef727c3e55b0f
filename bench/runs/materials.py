"""What the runs of one command share, made once: prepared documents, splits and pools."""

from functools import lru_cache

from bench.data.budgets import Budget
from bench.data.corpus import Corpus
from bench.data.documents import Document, fingerprint
from bench.data.pools import without_held_out
from bench.data.splits import Split
from bench.data.text import prepare
from bench.exceptions import InputError
from bench.settings import Settings
from bench.storage import digest


def _split(corpus: Corpus, budget: Budget, seed: int) -> Split:
    return budget.cut(corpus.split(seed), seed, corpus.task.schema)


class Materials:
    def __init__(self) -> None:
        self._fingerprints: dict[tuple[Corpus, str], str] = {}
        self._pools: dict[tuple[Corpus, str, int | None], list[Document]] = {}
        self._prepared: dict[tuple[Corpus, str], list[Document]] = {}
        self.split = lru_cache(maxsize=32)(_split)  # every method of a sweep asks for the same few

    def prepared(self, corpus: Corpus, settings: Settings) -> list[Document]:
        key = corpus, digest(settings.cleaning, settings.apostrophes, settings.passage_words)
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

    def pool_fingerprint(self, corpus: Corpus, name: str) -> str:
        if (corpus, name) not in self._fingerprints:
            self._fingerprints[corpus, name] = fingerprint(corpus.pool(name))
        return self._fingerprints[corpus, name]
