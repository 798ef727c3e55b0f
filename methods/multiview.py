"""Multi-view learning (Yang et al. 2021, section 2.1): a perturbed document should get the whole one's prediction.

The loss is KL(view ‖ full). On a task with codes it applies to each supervised head, and to each code as a Bernoulli
variable. A view is made once from the text, and is the same in every run. Tables show the share of segments that it
changed.

`mvl_ksum` clusters on the run's pretrained encoder. Rounding decides between two sentences that are equally near a
centre, so its view can differ between processors. `mvl_placebo`'s KL comes from dropout alone, so under `light`, which
has none, it equals the baseline.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn.functional import logsigmoid

from bench import MASK, Batch, Document, Loss, Method, MethodSettings, Output, Run, Segment, Task


class ViewOptions(MethodSettings):
    view_weight: float = Field(1.0, ge=0, description="The weight of KL(view ‖ full).")


def _divergence(view: Tensor, full: Tensor) -> Tensor:
    """KL(view ‖ full) over the last axis of log-probabilities, with gradients through both."""
    return (view.exp() * (view - full)).sum(-1)


def _bernoulli(logits: Tensor) -> Tensor:
    return logsigmoid(torch.stack([logits, -logits], dim=-1))


class MultiView(Method):
    citation = "Yang et al. 2021, section 2.1"
    Options: type[MethodSettings] = ViewOptions
    search = {"view_weight": (0.3, 1.0, 3.0)}

    def view(self, segments: Sequence[Segment], draw: random.Random) -> Sequence[Segment]:
        """The view of one post's passages, or of one utterance."""
        raise NotImplementedError

    def views(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        def of(document: Document) -> Document:
            posts = [list(group) for _, group in groupby(document.segments, lambda segment: segment.post)]
            # Seeded by the text alone, a view is the same in every run, so a frozen encoder meets it once.
            views = [self.view(post, random.Random(f"{self.name} {post[0].text}")) for post in posts]
            return replace(document, segments=tuple(segment for view in views for segment in view))

        return [of(document) for document in documents]

    def losses(self, run: Run) -> Sequence[Loss]:
        def labels(output: Output, batch: Batch) -> Tensor:
            return _divergence(output.views[self.name].labels.log_softmax(1), output.labels.log_softmax(1))

        def codes(output: Output, batch: Batch) -> Tensor:
            return _divergence(_bernoulli(output.views[self.name].codes), _bernoulli(output.codes)).sum(1)

        # Each head is held to its view wherever it is supervised, and as strongly.
        weight = self.options.view_weight
        return (
            Loss(f"{self.name}/label", labels, lambda b: b.gold & b.labelled, weight, follows="label"),
            Loss(f"{self.name}/codes", codes, lambda b: b.gold[b.owner] & b.annotated, weight, follows="codes"),
        )


def masked_words(segment: Segment, rate: float, draw: random.Random) -> Segment:
    def masked(sentence: str) -> str:
        words = sentence.split()
        # Rounding at random keeps the share exact on average, even in short sentences.
        for i in draw.sample(range(len(words)), int(rate * len(words) + draw.random())):
            words[i] = MASK
        return " ".join(words)

    return segment.with_sentences(map(masked, segment.sentences))


class WordMask(MultiView):
    """View: a share of each sentence's words is masked."""

    name = "mvl_word_mask"

    class Options(ViewOptions):
        word_mask_rate: float = Field(0.1, gt=0, le=1, description="Share of each sentence's words to mask.")

    def view(self, segments: Sequence[Segment], draw: random.Random) -> Sequence[Segment]:
        return [masked_words(segment, self.options.word_mask_rate, draw) for segment in segments]


class SentenceView(MultiView):
    def why_not(self, task: Task) -> str | None:
        return "its view drops sentences, and each segment is only one" if task.single_sentences else None


class SentenceMask(SentenceView):
    """View: some of each post's sentences are masked, never all."""

    name = "mvl_sent_mask"

    class Options(ViewOptions):
        sentence_mask_rate: float = Field(0.1, gt=0, le=1, description="The chance that a sentence is masked.")

    def view(self, segments: Sequence[Segment], draw: random.Random) -> Sequence[Segment]:
        hidden = [draw.random() < self.options.sentence_mask_rate for s in segments for _ in s.sentences]
        if hidden and all(hidden):
            hidden[draw.randrange(len(hidden))] = False
        hide = iter(hidden)
        return [
            segment.with_sentences(" ".join(MASK * len(s.split())) if next(hide) else s for s in segment.sentences)
            for segment in segments
        ]


class BeginningAndEnd(SentenceView):
    """View: the first and last sentence of each passage."""

    name = "mvl_beged"

    def view(self, segments: Sequence[Segment], draw: random.Random) -> Sequence[Segment]:
        return [segment.with_sentences(segment.sentences[:1] + segment.sentences[1:][-1:]) for segment in segments]


def nearest_centres(vectors: NDArray[np.float32], k: int) -> list[int]:
    """The k rows nearest the centres of k-means, ascending. It starts from mutually far rows, so needs no seed."""

    def distances(centres: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(np.square(vectors[:, None] - centres).sum(-1))

    centres = vectors[[distances(vectors.mean(0, keepdims=True)).argmin()]]
    while len(centres) < k:
        centres = np.vstack([centres, vectors[distances(centres).min(1).argmax()]])
    for _ in range(50):
        members = distances(centres).argmin(1)
        moved = np.array([vectors[members == i].mean(0) if i in members else centres[i] for i in range(k)])
        if np.array_equal(moved, centres):
            break
        centres = moved
    chosen: list[int] = []
    for ranking in distances(centres).T.argsort(1, kind="stable").tolist():
        chosen.append(next(row for row in ranking if row not in chosen))
    return sorted(chosen)


class KSummary(SentenceView):
    """View: the K sentences of each passage nearest the centres of k-means."""

    name = "mvl_ksum"

    class Options(ViewOptions):
        ksum_k: int = Field(5, ge=1, description="Sentences kept of each passage.")

    def views(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        k = self.options.ksum_k
        long = list(dict.fromkeys(s.sentences for d in documents for s in d.segments if len(s.sentences) > k))
        summaries = {}
        if long:
            vectors = run.encoder.vectors([Segment(sentence) for sentences in long for sentence in sentences])
            for sentences, rows in zip(long, np.split(vectors, np.cumsum([len(s) for s in long])), strict=False):
                summaries[sentences] = tuple(sentences[i] for i in nearest_centres(rows, k))
        return [
            replace(d, segments=tuple(s.with_sentences(summaries.get(s.sentences, s.sentences)) for s in d.segments))
            for d in documents
        ]


class PlaceboView(MultiView):
    """Control: the view is the document itself, so only dropout can tell the two apart."""

    name = "mvl_placebo"
    kind = "control"
    citation = ""

    def view(self, segments: Sequence[Segment], draw: random.Random) -> Sequence[Segment]:
        return segments
