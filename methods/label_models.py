"""Label models: from the votes of training documents to soft targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import softmax

from bench import LabelModel, MethodSettings, Needs, Votes

Arrays = Mapping[str, NDArray[Any]]
_TINY = 1e-300
_NEEDS = Needs(votes=True, code_votes=True, gold=False)


class Vote(LabelModel):
    """Trains on each label's share of a document's votes."""

    name = "vote"
    needs = _NEEDS

    def predict_votes(self, arrays: Arrays, votes: Votes) -> NDArray[Any]:
        return votes.shares


class _NaiveBayes(LabelModel):
    """Given the true label, labellers vote independently: so each vote adds its `evidence` to the log-odds."""

    needs = _NEEDS

    def predict_votes(self, arrays: Arrays, votes: Votes) -> NDArray[Any]:
        return np.asarray(softmax(arrays["start"] + votes.matrix @ arrays["evidence"], axis=1))


class DawidSkene(_NaiveBayes):
    """EM on a confusion matrix for each labeller, in which abstaining is an outcome of its own."""

    name = "dawid_skene"
    citation = "Dawid and Skene 1979, doi:10.2307/2346806"

    class Options(MethodSettings):
        smoothing: float = Field(0.1, ge=0, description="What is added to a count of a confusion matrix, on average.")

    def fit_votes(self, votes: Votes) -> Arrays:
        posterior, labellers = votes.shares, votes.labellers
        outcomes = np.bincount(labellers)[:, None] + 1
        for _ in range(1000):
            sizes, cast = posterior.sum(0), votes.matrix.T @ posterior
            extra = self.options.smoothing * sizes / sizes.mean()  # in proportion, or it would favour rare labels
            silent = np.tile(sizes, (len(outcomes), 1))
            np.subtract.at(silent, labellers, cast)
            totals = (sizes + extra * outcomes).clip(_TINY)
            chances = (cast + extra) / totals[labellers]
            abstaining = np.log(((silent + extra) / totals).clip(_TINY))
            arrays = {
                "start": np.log((sizes + extra).clip(_TINY)) + abstaining.sum(0),
                "evidence": np.log(chances.clip(_TINY)) - abstaining[labellers],
                "chances": chances,
            }
            last, posterior = posterior, self.predict_votes(arrays, votes)
            if np.abs(posterior - last).max() < 1e-5:
                break
        return arrays


class Metal(_NaiveBayes):
    """Snorkel's label model: the labellers' accuracies that best explain how often each two votes go together."""

    name = "metal"
    citation = "Ratner et al. 2019, arXiv 1810.02840"

    def fit_votes(self, votes: Votes) -> Arrays:
        """Least squares on O = μ P μᵀ, off each labeller's own block, where μ is P(vote | label) and P is uniform."""
        from scipy.optimize import minimize
        from scipy.sparse import csr_array

        size, labels = votes.counts.shape
        members = csr_array((np.ones(len(votes.columns)), (np.arange(len(votes.columns)), votes.labellers)))
        own, other = (members @ members.T).nonzero()
        moments = votes.matrix.T @ votes.matrix / size
        rates = moments.diagonal()[:, None]
        moments.setdiag(0)
        unit, scale = rates * labels**0.5, max(moments.power(2).sum(), 1e-12)
        # The parameters are the logits of P(label | vote). Each starts 70% right, and stays so where nothing overlaps.
        start = np.log(np.where(np.arange(labels) == votes.columns[:, 1:], 0.7, 0.3 / (labels - 1)))

        def cost(flat: NDArray[Any], pull: float) -> tuple[float, NDArray[Any]]:
            logits = flat.reshape(start.shape)
            chances = softmax(logits, axis=1)
            root = unit * chances  # the model's moments are root @ root.T
            within, gram, observed = (root[own] * root[other]).sum(1), root.T @ root, moments @ root
            total = 1 + ((gram**2).sum() - (within**2).sum() - 2 * (observed * root).sum()) / scale
            slope = 4 * unit / scale * (root @ gram - csr_array((within, (own, other))) @ root - observed)
            slope = chances * (slope - (slope * chances).sum(1, keepdims=True))
            return total + pull * ((logits - start) ** 2).sum(), (slope + 2 * pull * (logits - start)).ravel()

        # Rules that share words are not independent, and their exact fit is nonsense. So the share of the moments that
        # a free fit leaves unexplained sets how firmly a second is held near the start.
        solver = {"jac": True, "method": "L-BFGS-B", "options": {"gtol": 1e-9, "maxiter": 300}}
        unexplained = minimize(cost, start.ravel(), (1e-6 / len(start),), **solver).fun
        found = minimize(cost, start.ravel(), (3 * max(unexplained, 1e-6) / len(start),), **solver)
        chances = labels * rates * softmax(found.x.reshape(start.shape), axis=1)
        return {"start": np.zeros(labels), "evidence": np.log(chances.clip(_TINY)), "chances": chances}
