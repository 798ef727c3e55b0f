"""Documents as arrays, and arrays as batches. Building a batch costs Python per document, never per segment."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bench.data.documents import Document, Segment
from bench.data.heads import Targets
from bench.data.schema import Schema
from bench.model.packing import Indices, to_device
from bench.settings import Settings
from bench.storage import derive_seed


@dataclass(frozen=True)
class Batch:
    """The supervision of D documents, which have S coded segments between them.

    `labels`, `labelled`, `gold` and `weights` are [D], and `targets` and `label_logits` are [D, C], for C labels.
    `annotated`, `segments`, `owner`, `position` and `code_weights` are [S]. `codes`, `asked` and `applies` are [S, K],
    for K outputs: `schema.outputs` has each head's in turn, at `head.columns`. A loss that reads `progress` is trained
    in minibatches.
    """

    labels: Tensor
    """[D]: the label's index, or 0 where it is unknown."""
    labelled: Tensor
    """[D]: whether the label is one to train on. Under `paper`, U's labels are not where there is an E."""
    gold: Tensor
    """[D]: false on added documents."""
    codes: Tensor
    """[S, outputs]: for each of `Schema.outputs`, 0 or 1, or a soft target."""
    annotated: Tensor
    """[S]: whether `codes` is known."""
    owner: Tensor
    """[S]: the segment's document."""
    position: Tensor
    """[S]: its place among that document's coded segments."""
    most_coded: int
    """The most coded segments in one document."""
    targets: Tensor | None = None
    """[D, C]: each soft target, or the label as one. None where no document has a soft target."""
    weights: Tensor | None = None
    """[D]: None where all are 1."""
    progress: float = 0.0
    """How far this stage of training has gone, from 0 to 1."""
    code_weights: Tensor | None = None
    """[S]: None where all are 1."""
    asked: Tensor | None = None
    """[S, outputs]: which of `codes` are known. None where that is all of each annotated row."""
    applies: Tensor | None = None
    """[S, outputs]: whether an output's head is about that segment. None where every head is about all of them."""
    label_logits: Tensor | None = None
    """[D, C]: for the solver's second stage, the label's logits as the first stage left them."""

    @property
    def segments(self) -> Tensor:
        """[S], all true: for a loss that is taken over every coded segment."""
        return torch.ones_like(self.annotated)

    def over_document(self, values: Tensor, reduction: str) -> Tensor:
        """[..., S] → [..., S]: each segment gets the `sum`, `mean`, `amax` or `amin` of its document's values."""
        owner = self.owner.expand_as(values)
        empty = values.new_zeros(*values.shape[:-1], len(self.labels))
        return empty.scatter_reduce(-1, owner, values, reduction, include_self=False).gather(-1, owner)

    def to(self, device: torch.device) -> "Batch":
        moved: dict[str, Any] = {n: to_device(v, device) for n, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, **moved)


@dataclass(frozen=True)
class Example:
    """One document. `rows` and `views` index the segments that the model's input was made from."""

    rows: Indices
    views: Mapping[str, Indices]
    coded: Indices
    label: Targets
    codes: Targets
    labelled: bool
    """Whether its label is one to train on."""
    gold: bool
    apart: bool
    """Whether it goes in the second kind of batch, with E."""
    applies: NDArray[np.bool_] | None = None
    """See `Batch.applies`."""

    def coded_only(self) -> "Example":
        if not len(self.coded):
            return self
        views = {name: rows[self.coded] for name, rows in self.views.items()}
        return replace(self, rows=self.rows[self.coded], views=views, coded=np.arange(len(self.coded)))

    def sampled(self, most: int, *seed: object) -> "Example":
        """The example with at most `most` passages (0 is all), in order, and the same ones of each view."""
        if not 0 < most < max(map(len, (self.rows, *self.views.values()))):
            return self

        def some(rows: Indices) -> Indices:
            draw = np.random.default_rng(derive_seed(*seed))
            return rows[np.sort(draw.choice(len(rows), most, replace=False))] if len(rows) > most else rows

        return replace(self, rows=some(self.rows), views={name: some(rows) for name, rows in self.views.items()})


class SegmentIndex:
    """Numbers distinct segments, so that each is tokenised or encoded once.

    With `context`, a segment's vector depends on its neighbours, so it numbers those of each distinct document.
    """

    def __init__(self, context: bool = False) -> None:
        self.segments: list[Segment] = []
        self.context, self.sizes = context, list[int]()
        """With context, the segments in each distinct document."""
        self._first_rows: dict[Hashable, int] = {}

    def rows(self, document: Document) -> Indices:
        if self.context:
            key, size = tuple((s.role, s.text) for s in document.segments), len(document.segments)
            if (first := self._first_rows.setdefault(key, len(self.segments))) == len(self.segments):
                self.segments += document.segments
                self.sizes.append(size)
            return np.arange(first, first + size)
        rows = []
        for segment in document.segments:
            rows.append(self._first_rows.setdefault((segment.role, segment.text), len(self.segments)))
            if rows[-1] == len(self.segments):
                self.segments.append(segment)
        return np.array(rows, dtype=np.int64)


def _by_document(targets: Targets, sizes: Sequence[int], soft: Iterable[bool]) -> list[Targets]:
    spans = map(slice, accumulate(sizes, initial=0), accumulate(sizes))
    return [
        Targets(targets.values[span], targets.known[span], targets.weights[span], is_soft, targets.asked[span])
        for span, is_soft in zip(spans, soft, strict=True)
    ]


def make_examples(
    documents: Sequence[Document],
    schema: Schema,
    index: SegmentIndex,
    views: Mapping[str, Mapping[str, Document]] | None = None,
    labels_of_u: bool = True,
    weak_batches: bool = False,
) -> list[Example]:
    """An example for each document. `views` is name → document id → view."""
    coded = [np.array(schema.coded_positions(document), np.int64) for document in documents]
    sizes, by_role = list(map(len, coded)), len({head.role for head in schema.segment_heads}) > 1
    labels = _by_document(
        schema.label.targets(documents), [1] * len(documents), (d.target is not None for d in documents)
    )
    soft = (any(segment.target is not None for segment in document.segments) for document in documents)
    examples = []
    for document, places, label, codes in zip(
        documents, coded, labels, _by_document(schema.segment_targets(documents), sizes, soft), strict=True
    ):
        main = codes if schema.segment_heads else label
        # Guessed codes stay with E, as in self-training; soft targets and guessed labels take their turn with the gold.
        weak_apart = weak_batches or (main is codes and not codes.soft)
        examples.append(
            Example(
                rows=index.rows(document),
                views={name: index.rows(of[document.id]) for name, of in (views or {}).items() if document.id in of},
                coded=places,
                label=label,
                codes=codes,
                labelled=bool(label.known[0]) and (labels_of_u or document.added or not document.coded),
                gold=not document.added,
                apart=not main.known.any() or (document.added and weak_apart),
                applies=schema.applies([document]) if by_role else None,
            )
        )
    return examples


def evaluation_examples(
    documents: Sequence[Document], schema: Schema, settings: Settings, index: SegmentIndex
) -> list[Example]:
    """The documents' examples. A long one keeps the same passages in every run and every cohort."""
    examples = make_examples(documents, schema, index)
    return [e.sampled(settings.max_passages, len(e.rows)) for e in examples] if schema.has_passages else examples


def _unequal(weights: NDArray[np.float32]) -> Tensor | None:
    return torch.from_numpy(weights) if (weights != 1).any() else None


def applying(examples: Sequence[Example]) -> Tensor | None:
    """`Batch.applies` of these examples."""
    tables = [example.applies for example in examples if example.applies is not None]
    return torch.from_numpy(np.concatenate(tables)) if tables else None


def collate(examples: Sequence[Example], progress: float = 0.0) -> Batch:
    """The examples' batch, on the host."""
    sizes = np.array([len(example.coded) for example in examples])
    owner = np.repeat(np.arange(len(examples)), sizes)
    label, codes = Targets.joined([e.label for e in examples]), Targets.joined([e.codes for e in examples])
    return Batch(
        labels=torch.from_numpy(label.values.argmax(1) if label.values.size else np.zeros_like(sizes)),
        labelled=torch.tensor([example.labelled for example in examples]),
        gold=torch.tensor([example.gold for example in examples]),
        codes=torch.from_numpy(codes.values),
        annotated=torch.from_numpy(codes.known),
        owner=torch.from_numpy(owner),
        position=torch.from_numpy(np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner]),
        most_coded=int(sizes.max()),
        targets=torch.from_numpy(label.values) if label.soft else None,
        weights=_unequal(label.weights),
        progress=progress,
        code_weights=_unequal(codes.weights),
        asked=None if codes.asked[codes.known].all() else torch.from_numpy(codes.asked),
        applies=applying(examples),
    )


def trained_targets(examples: Sequence[Example]) -> tuple[Targets, Targets]:
    """The targets of the labels and of the codes, with no weight where there is nothing to train on."""
    label, codes = Targets.joined([e.label for e in examples]), Targets.joined([e.codes for e in examples])
    labelled = np.array([example.labelled for example in examples])
    return (
        replace(label, known=labelled, weights=label.weights * labelled),
        replace(codes, weights=codes.weights * codes.known),
    )
