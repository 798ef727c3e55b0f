"""relabel: a few gold labels are better spent on learning how the labellers err than on learning the text.

In the line of fidelity-weighted learning (Dehghani et al. 2018, arXiv 1711.02799) and gold loss correction (Hendrycks
et al. 2018, arXiv 1802.05300).

1. A ridge regression on the frozen vectors learns the vote shares, and scores every training document.

2. A teacher is fitted on the gold. Its mean is a non-negative blend of those scores and the vote shares. The rest is a
Gaussian process with a constant and three linear kernels: of the text, the scores, and each labeller's votes. Marginal
likelihood chooses all the weights, so a useless labeller gets none. It weighs on at most 400 gold documents, and
teaches from at most 4,000.

3. The teacher labels every other training document, and the learner trains on those targets and the gold.

On codes, the units are segments, and all codes share one set of weights. Each code then gets a Gaussian process with a
logistic link, by Laplace's approximation, on at most 1,500 gold segments. Its threshold gives as many codes as the gold
has when each coded conversation is left out in turn, which has a closed form.

The teacher does not read the codebook. On validation data the descriptions added about .02 to it on `trec`, and nothing
on `sad`, `semeval` and `youtube`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import expit, logit

from bench import Document, Head, LabelModel, MethodSettings, Needs, Poll, Run

from .least_squares import Matrix, ridge

_MOST_TO_WEIGH, _MOST_TO_TEACH, _MOST_FOR_EACH_CODE = 400, 4000, 1500
"""Gold units. A Gaussian process costs their cube: many times to weigh its parts, and a few times to teach."""
_SLOPE, _NEWTON_STEPS = 8.0, 6
"""A sigmoid's logit changes about this many times as fast as its probability, for a code on one segment in seven."""


def weigh(means: Matrix, kernels: Matrix, gold: Matrix, free: int) -> tuple[Matrix, Matrix]:
    """The weights of `means` [m, n, C] and `kernels` [k, n, n], none negative, with the best marginal likelihood.

    All the columns of `gold` share them, and `free` of those are independent.
    """
    from scipy.optimize import minimize

    def cost(values: Matrix) -> tuple[float, Matrix]:
        blend, weights = values[: len(means)], np.exp(values[len(means) :])
        kernel, left = np.tensordot(weights, kernels, 1), gold - np.tensordot(blend, means, 1)
        inverse = np.linalg.inv(kernel)
        solved = inverse @ left
        slopes = -np.tensordot(means, solved), weights * np.tensordot(kernels, free * inverse - solved @ solved.T) / 2
        return ((left * solved).sum() + free * np.linalg.slogdet(kernel)[1]) / 2, np.concatenate(slopes)

    bounds = [(0.0, 3.0)] * len(means) + [(-12.0, 3.0)] * (len(kernels) - 1) + [(-7.0, 1.0)]
    found = minimize(cost, [0.3] * len(means) + [-3.0] * len(kernels), jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[: len(means)], np.exp(found[len(means) :])


def held_out_residuals(inverse: Matrix, solved: Matrix, owners: Matrix) -> Matrix:
    """Gold − what the process would predict without any gold of that unit's document, in closed form."""
    residuals = np.empty_like(solved)
    for owner in np.unique(owners):
        own = np.flatnonzero(owners == owner)
        residuals[own] = np.linalg.solve(inverse[np.ix_(own, own)], solved[own])
    return residuals


def logistic_process(kernel: Matrix, mean: Matrix, gold: Matrix, owners: Matrix) -> tuple[Matrix, Matrix]:
    """For each code, a Gaussian process with P(present) = sigmoid(slope × score), by Laplace's approximation.

    Returns the weight [n, K] of each gold segment, and each one's score without its own document's gold. `gold` is NaN
    where a code was not asked about.
    """
    from scipy.linalg import cho_factor, cho_solve

    solved, held_out = np.zeros_like(mean), np.zeros_like(mean)
    for code in np.flatnonzero(~np.isnan(gold).all(0)):
        rows = np.flatnonzero(~np.isnan(gold[:, code]))
        among, prior, on = kernel[np.ix_(rows, rows)], mean[rows, code], gold[rows, code]
        scores = prior
        for _ in range(_NEWTON_STEPS):  # each is a regression, on working targets with a noise of their own
            chances = expit(_SLOPE * scores)
            curvature = _SLOPE * (chances * (1 - chances) + 1e-3)
            working, noisy = scores + (on - chances) / curvature, among + np.diag(1 / (_SLOPE * curvature))
            factor = cho_factor(noisy, overwrite_a=True, check_finite=False)
            solved[rows, code] = cho_solve(factor, working - prior)
            scores = prior + among @ solved[rows, code]
        inverse = cho_solve(factor, np.eye(len(on)))
        held_out[rows, code] = working - held_out_residuals(inverse, solved[rows, code], owners[rows])
    return solved, held_out


def matching_threshold(scores: Matrix, gold: Matrix) -> float:
    """The one for all columns that gives as many codes as the gold has. On few, it is steadier than the best F1's."""
    descending, count = np.sort(scores, axis=None)[::-1], int(gold.sum())
    return float(descending[count - 1 : count + 1].mean()) if count else 0.0


def _gram(features: Any) -> Matrix:
    gram = features @ features.T
    return np.asarray(gram.toarray() if hasattr(gram, "toarray") else gram, np.float64)


class Relabel(LabelModel):
    """A teacher that sees text and votes learns from the gold, and labels everything else."""

    name = "relabel"
    citation = "Ours, after Dehghani et al. 2018, arXiv 1711.02799, and Hendrycks et al. 2018, arXiv 1802.05300"
    needs = Needs(votes=True, settings=("text", "encoder"))
    search = {"relabel_sharpness": (3.0, 6.0, 12.0), "relabel_penalty": (0.3, 1.0, 3.0)}

    class Options(MethodSettings):
        relabel_sharpness: float = Field(6.0, gt=0, description="The targets are the softmax of this × the scores.")
        relabel_code_sharpness: float = Field(
            10.0, gt=0, description="On codes, they are the sigmoid of this × (the score − a threshold)."
        )
        relabel_penalty: float = Field(1.0, gt=0, description="The ridge penalty of the model that learns the votes.")

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Mapping[str, Matrix]:
        """Every part of the teacher is linear, so it comes down to weights on the text, the votes and their shares."""
        text, poll, targets = run.features(head, documents), run.poll(head, documents), head.targets(documents)
        size, shares = len(head.classes), poll.shares
        centre = np.full(size, 1 / size) if head.exclusive else shares[poll.covered].mean(0)
        shares = (shares - centre) * poll.covered[:, None]
        weak_weights, usual = ridge(text.values, shares, poll.covered, self.options.relabel_penalty)

        known = np.flatnonzero(targets.known).tolist()
        rows = np.array(
            run.random("gold").sample(known, len(known))[: _MOST_TO_TEACH if head.exclusive else _MOST_FOR_EACH_CODE]
        )
        gold, words = targets.values[rows, :size], text.values[rows]
        weak, unit = usual + words @ weak_weights, 1 / max(1.0, poll.counts.sum(1).mean()) ** 0.5
        features = words, weak, poll.cast[rows] @ poll.meanings * unit, np.ones((len(rows), 1))
        means, few = np.stack([weak, shares[rows]]), min(len(rows), _MOST_TO_WEIGH)
        kernels = np.stack([*(_gram(own[:few]) for own in features), np.eye(few)])
        asked = targets.asked[rows, :size]
        left = ((gold - centre) * asked)[:few]
        blend, weights = weigh((means * asked)[:, :few], kernels, left, size - head.exclusive)
        run.notes["weight of the weak model"], run.notes["weight of the votes"] = blend.tolist()

        kernel, mean = np.zeros((len(rows), len(rows))), np.tensordot(blend, means, 1)
        for own, weight in zip(features, weights, strict=False):
            kernel += weight * _gram(own)
        if head.exclusive:
            solved = np.linalg.solve(kernel + weights[-1] * np.eye(len(rows)), gold - centre - mean)
            bias, sharpness = centre, self.options.relabel_sharpness
        else:
            weights[3] += _SLOPE**-2  # so that the gold can always move a code's base rate
            owners = np.repeat(np.arange(len(documents)), head.sizes(documents))[rows]
            base = logit((gold.sum(0) + 0.5) / (np.where(asked.any(0), asked.sum(0), len(gold)) + 1)) / _SLOPE
            solved, held_out = logistic_process(kernel + _SLOPE**-2, base + mean, np.where(asked, gold, np.nan), owners)
            bias, sharpness = base - matching_threshold(held_out[asked], gold), self.options.relabel_code_sharpness
        on_text, on_weak, on_votes, constant = (w * (own.T @ solved) for own, w in zip(features, weights, strict=False))
        on_weak += blend[0] * np.eye(size)
        bias = bias + constant[0] + usual @ on_weak
        arrays = {
            "text": sharpness * text.on_vectors(on_text + weak_weights @ on_weak, bias),
            "votes": sharpness * on_votes * unit,
            "shares": sharpness * blend[1:],
            "centre": centre,
            "columns": poll.columns,
        }
        return {f"{head.name}.{name}": array for name, array in arrays.items()}

    def predict_head(
        self,
        head: Head,
        arrays: Mapping[str, Matrix],
        documents: Sequence[Document],
        vectors: NDArray[np.float32] | None,
    ) -> Matrix:
        text, votes, shares, centre, columns = (
            arrays[f"{head.name}.{name}"] for name in ("text", "votes", "shares", "centre", "columns")
        )
        assert vectors is not None
        poll = Poll.of(head, documents, columns)
        logits = vectors @ text[:-1].astype(np.float32) + text[-1] + poll.cast @ (poll.meanings @ votes)
        return head.completed(head.chances(logits + shares * (poll.shares - centre) * poll.covered[:, None]))
