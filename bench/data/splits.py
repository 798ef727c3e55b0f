"""Rotating folds and fixed splits. Order comes from hashes, so no library upgrade changes a split."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

from bench.data.documents import Document, Part
from bench.data.schema import Schema
from bench.data.text import whole_text_key
from bench.grouping import grouped
from bench.storage import derive_seed

FOLDS = 5
TRAINS_ONLY = -1
"""The fold of a document that a selector has chosen. Those are no random sample, so they are never tested on."""


@dataclass(frozen=True)
class Split:
    """One run's documents. `train` has the gold training documents (U), and `uncoded` all the others."""

    train: tuple[Document, ...]
    uncoded: tuple[Document, ...]
    validation: tuple[Document, ...]
    test: tuple[Document, ...]
    hidden: tuple[Document, ...] = ()
    """Documents of `uncoded`, with the gold that the task or a budget hides."""
    fold: int | None = None

    @property
    def label_only(self) -> tuple[Document, ...]:
        """Those of `uncoded` that have a label and no codes: E."""
        return tuple(document for document in self.uncoded if document.label is not None)

    def with_validation_gold(self, schema: Schema) -> "Split":
        """For a refit: the gold validation documents train too, and nothing is left to validate on."""
        return replace(self, train=(*self.train, *filter(schema.is_gold, self.validation)), validation=())

    def without(self, fold: Sequence[Document]) -> "Split":
        """For held-out predictions of a fold: no document of its groups trains, and there is no validation."""
        groups = {document.group or document.id for document in fold}
        train, uncoded, hidden = (
            tuple(document for document in part if (document.group or document.id) not in groups)
            for part in (self.train, self.uncoded, self.hidden)
        )
        return replace(self, train=train, uncoded=uncoded, hidden=hidden, validation=())


def with_copies_grouped(documents: Sequence[Document]) -> list[Document]:
    """The documents, of which those with the same text and no group have one group, and so share a fold.

    Nothing changes where the split is fixed, or where the different texts are too few to fill the folds. Nor does it
    where a handful of texts make up a long table: those are stock phrases, which new data will repeat too.
    """
    if any(document.split for document in documents) or all(document.group for document in documents):
        return list(documents)
    copies = grouped(documents, whole_text_key)
    are_stock = len(copies) < FOLDS or len(copies) < min(2 * FOLDS, len(documents) / 10)
    groups: dict[str, str] = {}
    for key, alike in copies.items():
        if key and len(alike) > 1 and not are_stock:
            name = min((d.group for d in alike if d.group), default=min(d.id for d in alike))
            groups |= {d.id: name for d in alike if not d.group}
    joined = [replace(d, group=groups[d.id]) if d.id in groups else d for d in documents]
    # Sheets may have fixed the folds. A chosen document's copies only train, and the others follow the drawn one.
    folds: dict[str | None, int | None] = {}
    for document in sorted(joined, key=lambda d: (d.fold != TRAINS_ONLY, d.id in groups, not d.batched, d.id)):
        folds.setdefault(document.group, document.fold)
    names = set(groups.values())
    return [replace(d, fold=folds[d.group]) if d.group in names else d for d in joined]


def assign_folds(documents: Sequence[Document]) -> list[int]:
    """Places groups, largest first, each in the fold that has least of its strata (label × coded)."""
    documents = with_copies_grouped(documents)
    groups: defaultdict[str, Counter[tuple[str | None, bool]]] = defaultdict(Counter)
    for document in documents:
        groups[document.group or document.id][document.label, document.coded] += 1
    totals = Counter((document.label, document.coded) for document in documents)
    filled: list[Counter[tuple[str | None, bool]]] = [Counter() for _ in range(FOLDS)]
    placed = {}
    for name in sorted(groups, key=lambda name: (-groups[name].total(), derive_seed("fold", name))):
        crowding = [
            (math.fsum(held[stratum] * n / totals[stratum] for stratum, n in groups[name].items()), held.total())
            for held in filled
        ]
        placed[name] = crowding.index(min(crowding))
        filled[placed[name]].update(groups[name])
    return [placed[document.group or document.id] for document in documents]


def take(documents: Sequence[Document], count: int, *salt: object) -> tuple[Document, ...]:
    """A stratified subset, in the original order. A smaller one lies within a larger."""
    strata = grouped(sorted(documents, key=lambda d: derive_seed(*salt, d.id)), lambda d: d.label or "")
    ranked = (((i + 0.5) / len(alike), label, d.id) for label, alike in strata.items() for i, d in enumerate(alike))
    chosen = {name for *_, name in sorted(ranked)[:count]}
    return tuple(document for document in documents if document.id in chosen)


def into_folds(documents: Sequence[Document], count: int, seed: int) -> list[list[Document]]:
    """At most `count` folds of whole groups, dealt label by label. There are none where two cannot be filled."""
    shuffled = sorted(documents, key=lambda d: (d.label or "", derive_seed("inner fold", seed, d.id)))
    groups = list(grouped(shuffled, lambda document: document.group or document.id).values())
    count = min(count, len(groups))
    return [[d for group in groups[first::count] for d in group] for first in range(count)] if count > 1 else []


def hold_out(documents: Sequence[Document], share: float) -> list[Document]:
    """Moves a fixed, stratified share of the training documents to validation."""
    train = [document for document in documents if document.split == "train"]
    held = {document.id for document in take(train, math.ceil(share * len(train)), "validation")}
    return [replace(document, split="validation") if document.id in held else document for document in documents]


def without_gold(document: Document, schema: Schema) -> Document:
    """On a task with codes it keeps its label, and so joins E."""
    if not schema.segment_heads:
        return replace(document, label=None)
    return replace(document, segments=tuple(replace(segment, codes=None) for segment in document.segments))


def make_split(
    documents: Sequence[Document], folds: Sequence[int] | None, seed: int, schema: Schema, hides_codes: bool
) -> Split:
    """Seed k tests on fold k mod 5 and validates on the next. A task that hides codes keeps them in fold k + 2.

    A group with no label or code at all can never be scored, so it trains in every fold.
    """
    scored = {document.group or document.id for document in documents if document.has_gold}
    parts: defaultdict[Part | None, list[Document]] = defaultdict(list)
    hidden = []
    for position, document in enumerate(documents):
        if folds is None:
            parts[document.split].append(document)
            continue
        rotates = (document.group or document.id) in scored and folds[position] != TRAINS_ONLY
        distance = (folds[position] - seed) % FOLDS if rotates else 2
        if hides_codes and distance > 2 and document.coded:
            hidden.append(document)
            document = without_gold(document, schema)
        parts["test" if distance == 0 else "validation" if distance == 1 else "train"].append(document)
    return Split(
        train=tuple(filter(schema.is_gold, parts["train"])),
        uncoded=tuple(filterfalse(schema.is_gold, parts["train"])),
        validation=tuple(parts["validation"]),
        test=tuple(parts["test"]),
        hidden=tuple(hidden),
        fold=None if folds is None else seed % FOLDS,
    )
