"""Which documents make the expert's next batch: some at random, to test on, and the rest chosen, to train on."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.splits import FOLDS, TRAINS_ONLY
from bench.display.console import plural, say, warn
from bench.grouping import grouped


def _group(document: Document) -> str:
    return document.group or document.id


@dataclass(frozen=True)
class Draw:
    random: Sequence[tuple[Document, int]]
    """Each with its fold."""
    candidates: Sequence[Document]
    """Those that a selector may choose from: no group of theirs is tested on."""


def _how_many(size: int, share: float, empty_folds: int) -> int:
    wanted = math.ceil(share * size - 1e-9)
    least = min(size, empty_folds)
    if wanted < least:
        say(f"The random share is raised from {wanted} to {plural(least, 'document')}, so that each fold gets one.")
    return max(wanted, least)


def draw(corpus: Corpus, size: int, share: float, generator: random.Random) -> Draw:
    """The random ones come first, each from a group of its own that has no gold and has given no chosen document.

    No document comes from a listed sheet, even an unfilled one: someone may be coding it.
    """
    schema = corpus.task.schema
    codable = [d for d in corpus.documents if d.words and any(head.spans(d) for head in schema.gold_heads)]
    wanting = [document for document in codable if not (schema.is_gold(document) or document.batched)]
    if corpus.folds is None:
        return Draw([], [document for document in wanting if document.split == "train"])
    placed = [
        (d, fold) for d, fold in zip(corpus.documents, corpus.folds, strict=True) if d.batched or schema.is_gold(d)
    ]
    sides = {_group(document): fold for document, fold in placed}
    filled = Counter(fold for document, fold in placed if schema.is_gold(document))
    free = [members for name, members in grouped(wanting, _group).items() if name not in sides]
    count = _how_many(size, share, sum(not filled[fold] for fold in range(FOLDS)))
    if wanting and len(free) < count:
        warn(
            f"The batch has {plural(len(free), 'document')} to test on, and not {count}: every other group already "
            "has gold or stands in a sheet."
        )
    count = min(count, len(free))
    turn = sorted(range(FOLDS), key=filled.__getitem__)
    drawn = [(generator.choice(group), turn[i % FOLDS]) for i, group in enumerate(generator.sample(free, count))]
    sides |= {_group(document): fold for document, fold in drawn}
    return Draw(drawn, [document for document in wanting if sides.get(_group(document), TRAINS_ONLY) == TRAINS_ONLY])


def dealt(documents: Sequence[Document], coders: Sequence[str], overlap: float) -> dict[str, set[str]]:
    """Each coder's documents, by id. All of them code the first `overlap`, and they take the others in turn."""
    ids, shared = [document.id for document in documents], math.ceil(overlap * len(documents) - 1e-9)
    return {coder: {*ids[:shared], *ids[shared + i :: len(coders)]} for i, coder in enumerate(coders)}
