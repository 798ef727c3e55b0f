"""Selectors: which documents a budget of gold buys.

`cover` takes the document that most raises the sum of each unit's similarity to its nearest chosen one. Similarity is
exp(2 × cosine − 2) on the baseline's features. `uncertain` weighs each unit by (1 − a model's margin)². That model is
`relabel`'s teacher where the method reads votes, and otherwise `linear`. With several heads on segments, both add up
the units of all of them.

A selector sees 1,000 candidates at a time, and only the gold that it has paid for. It buys 20 documents or 2
conversations a round. The validation quarter of a budget is random, and the same for every selector.

The choice suits the baseline, and another learner may lose by it. With 40 gold labels and five seeds under 0.3.0,
`cover` moved `tfidf` by +.028 on `sad`, −.034 on `trec` and +.059 on `semeval`.
"""

from collections.abc import Sequence

import numpy as np

from bench import Head, Learner, Run, Selector

from .least_squares import Matrix
from .linear import Linear
from .relabel import Relabel

_MOST_COVERED = 2000
"""The most units to cover. More add time, and hardly change the sums."""


class Random(Selector):
    """Documents at random."""

    name = "random"

    def choose(self, run: Run, count: int) -> Sequence[int]:
        return run.random("select", len(run.train)).sample(range(len(run.uncoded)), count)


def herd(similarities: Matrix, covered: Matrix, weights: Matrix, count: int) -> list[int]:
    """Greedily, the rows of `similarities` [candidates, units] that most raise Σ weight × a unit's best similarity."""
    chosen: list[int] = []
    for _ in range(count):
        gains = np.maximum(similarities, covered) @ weights
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, similarities[chosen[-1]])
    return chosen


class Cover(Selector):
    """MaxHerding (Bae et al. 2024, arXiv 2407.12212): every unit should have a labelled one that is like it."""

    name = "cover"

    def weights(self, run: Run, head: Head) -> Matrix:
        """The weight of each of the candidates' units."""
        return np.ones(len(head.units(run.uncoded)), np.float32)

    def choose(self, run: Run, count: int) -> Sequence[int]:
        parts = [self._to_cover(run, head) for head in run.schema.gold_heads if head.units(run.uncoded)]
        similarities, covered, weights = map(np.hstack, zip(*parts, strict=True))
        return herd(similarities, covered, weights, count)

    def _to_cover(self, run: Run, head: Head) -> tuple[Matrix, Matrix, Matrix]:
        """The arguments of `herd`, for a sample of one head's units."""
        vectors = run.features(head, [*run.train, *run.uncoded]).values
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        paid, units = np.split(vectors, [head.sizes(run.train).sum()])
        some = np.array(run.random("covered").sample(range(len(units)), min(len(units), _MOST_COVERED)), np.int64)
        wanted = units[some].T

        def nearest(cosines: Matrix) -> Matrix:
            """A conversation is as like a unit as its nearest segment is."""
            return np.asarray(np.exp(2 * cosines - 2).max(0, initial=0))

        each = np.split(units @ wanted, head.sizes(run.uncoded).cumsum()[:-1])
        weights = self.weights(run, head)[some].astype(np.float32)
        return np.array(list(map(nearest, each))), nearest(paid @ wanted), weights


class Uncertain(Cover):
    """`cover`, with each unit weighted by how unsure a model is of it (after arXiv 2412.20644)."""

    name = "uncertain"

    def weights(self, run: Run, head: Head) -> Matrix:
        """Each unit's (1 − margin)², under `relabel`'s teacher where there are votes, and otherwise `linear`."""
        if not any(map(head.supervised, run.train)):
            return super().weights(run, head)
        documents = [*run.train, *run.uncoded]
        model: Learner | Relabel = Linear(Linear.Options(linear_penalty=0.03))
        if any(map(head.votes, head.units(documents))):
            model = Relabel(Relabel.Options.model_construct())
        arrays = model.fit_head(run, head, documents)
        chances = model.predict_head(head, arrays, run.uncoded, run.unit_vectors(head, run.uncoded))
        margins = np.diff(np.sort(head.by_question(chances))[..., -2:]).min((1, 2))
        return np.asarray((1 - margins) ** 2)
