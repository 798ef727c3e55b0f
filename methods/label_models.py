"""Label models: from the votes of training documents to soft targets.

On codes, each code is a question with two answers, and gets a label model of its own. A segment on which every column
and file abstains has no target, unless there are only keywords and patterns. Otherwise a code on which nobody votes
counts as absent.

`dawid_skene` (Dawid and Skene 1979): `smoothing` pulls each confusion matrix toward the average labeller's, and keeps a
small part of each target with the plain vote. 0 is the original.

`metal` (Ratner et al. 2019) takes the labellers as independent, with equal priors. Ours is solved to convergence, and
held near 70% accuracy as firmly as the moments contradict independence or are noisy. On codes, the prior is the plain
vote's.

In both, the silence of a rule, which is a labeller that only ever gives one answer, is evidence. On codes only keywords
and patterns are rules, and the plain vote decides a code that nobody found in training. Anyone else's silence is
missing data, as is that of a crowd's member, so neither model learns who was asked. A saved model takes a worker that
it has not met for an average one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field
from scipy.special import softmax

from bench import Arrays, Document, Head, LabelModel, MethodSettings, Poll, Run, Votes

from .least_squares import Matrix

_TINY = 1e-300
_WORKER = 30
"""How much more smoothing a labeller gets than a rule: a rule has all the units to go by, and a worker may have few."""


class Vote(LabelModel):
    """Trains on each label's share of a document's votes."""

    name = "vote"

    def predict_votes(self, arrays: Arrays, votes: Votes) -> Matrix:
        return votes.shares


class VotePlacebo(Vote):
    """Control: `vote`, with the votes shuffled between the documents or segments that have any."""

    name = "vote_placebo"
    kind = "control"

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Arrays:
        return {**super().fit_head(run, head, documents), "seed": np.array([run.random("placebo").getrandbits(32)])}

    def predict_head(self, head: Head, arrays: Arrays, documents: Sequence[Document], vectors: Matrix | None) -> Matrix:
        chances = super().predict_head(head, arrays, documents, vectors)
        covered = Poll.of(head, documents).covered
        chances[covered] = np.random.default_rng(arrays["seed"]).permutation(chances[covered])
        return chances


def _mostly_right(answers: Matrix, labels: int) -> Matrix:
    """[len(answers), C]: what a vote is taken to say of the truth before anything is known of its labeller."""
    return np.where(np.arange(labels) == answers[:, None], 0.7, 0.3 / (labels - 1))


class _NaiveBayes(LabelModel):
    """Given the true label, labellers vote independently: so each vote adds its `evidence` to the log-odds."""

    def predict_votes(self, arrays: Arrays, votes: Votes) -> Matrix:
        """The posterior. A vote that it has not met, such as a new worker's, has the mean evidence of its answer."""
        logits, size = arrays["start"] + votes.matrix @ arrays["evidence"], votes.counts.shape[1]
        answers = np.eye(size)[votes.columns[:, 1]]
        if (unmet := votes.counts - votes.matrix @ answers).any():
            usual = answers.T @ softmax(arrays["evidence"], axis=1) + _mostly_right(np.arange(size), size) / 10
            logits += unmet @ np.log(usual)
        return np.asarray(softmax(logits, axis=1))


def _pooled_confusion(votes: Votes) -> Matrix:
    """[C, C]: P(vote | the plain vote's label), over all the labellers that are not rules."""
    labels, askable = votes.counts.shape[1], ~votes.rules[votes.labellers, None]
    counts = (np.eye(labels)[votes.columns[:, 1]] * askable).T @ (votes.matrix.T @ votes.shares)
    counts += 0.1 * _mostly_right(np.arange(labels), labels)
    return np.asarray(counts / counts.sum(0))


class DawidSkene(_NaiveBayes):
    """EM on a confusion matrix for each labeller. A rule's silence is an outcome, and anyone else's is missing data."""

    name = "dawid_skene"
    citation = "Dawid and Skene 1979, doi:10.2307/2346806"

    class Options(MethodSettings):
        smoothing: float = Field(0.1, ge=0, description="What is added to a count of a confusion matrix, on average.")

    def fit_votes(self, votes: Votes) -> Arrays:
        shares, labellers, rules = votes.shares, votes.labellers, votes.rules[:, None]
        smoothing = self.options.smoothing
        labels = shares.shape[1]
        outcomes = np.where(rules, 2, labels * _WORKER)
        leaning = np.where(rules[labellers], 1, labels * _WORKER * _pooled_confusion(votes)[votes.columns[:, 1]])
        # Where labellers seldom meet, the votes do not fix their accuracies, and smoothing alone would wear them down
        # to chance. So a small part of each unit stays with its plain vote.
        anchor = votes.covered[:, None] * min(smoothing / 4, 0.05)
        posterior = shares
        for _ in range(1000):
            counted = posterior + anchor * (shares - posterior)
            sizes, cast = counted.sum(0), votes.matrix.T @ counted
            extra = smoothing * sizes / sizes.mean()  # in proportion, or it would favour rare labels
            spoken = np.zeros((len(rules), labels))
            np.add.at(spoken, labellers, cast)
            totals = (np.where(rules, sizes, spoken) + extra * outcomes).clip(_TINY)
            chances = (cast + extra * leaning) / totals[labellers]
            silence = np.log(((sizes - spoken + extra) / totals).clip(_TINY)) * rules
            arrays = {
                "start": np.log((sizes + extra).clip(_TINY)) + silence.sum(0),
                "evidence": np.log(chances.clip(_TINY)) - silence[labellers],
                "chances": chances,
            }
            last, posterior = posterior, softmax(arrays["start"] + votes.matrix @ arrays["evidence"], axis=1)
            if np.abs(posterior - last).max() < 1e-5:
                break
        return arrays


def _start_for_rare(votes: Votes) -> Matrix:
    """[V, 2]: a vote for the rarer answer is 70% right, and its wrong votes are as many as its missed ones."""
    assert votes.prior is not None
    wrong = 0.3 * votes.prior.min() / votes.prior[votes.columns[:, 1:]]
    return np.asarray(np.where(np.arange(2) == votes.columns[:, 1:], 1 - wrong, wrong))


def _pairs(votes: Votes) -> tuple[Any, Any]:
    """Two sparse arrays [V, V]. For the columns of two labellers that are not rules: how many times more often than by
    chance they are asked together. And a one for the columns of the same rule."""
    from scipy.sparse import csr_array, diags_array

    members = csr_array((np.ones(len(votes.columns)), (np.arange(len(votes.columns)), votes.labellers)))
    asked = votes.matrix @ members
    asked = asked @ diags_array(~votes.rules / asked.sum(0).clip(1))
    together = (asked.T @ asked * len(votes.counts)).tolil()
    together.setdiag(0)
    return members @ together.tocsr() @ members.T, members @ diags_array(votes.rules * 1.0) @ members.T


class Metal(_NaiveBayes):
    """Snorkel's label model: the labellers' accuracies that best explain how often each two votes go together."""

    name = "metal"
    citation = "Ratner et al. 2019, arXiv 1810.02840"

    def fit_votes(self, votes: Votes) -> Arrays:
        """Least squares on O = μ P μᵀ, off each labeller's own block, where μ is P(vote | label) and P the prior."""
        from scipy.optimize import minimize
        from scipy.sparse import csr_array

        size, labels = votes.counts.shape
        moments = votes.matrix.T @ votes.matrix / size
        rates = moments.diagonal()[:, None]
        moments.setdiag(0)
        scale, askable = max(moments.power(2).sum(), 1e-12), ~votes.rules[votes.labellers, None]
        together, same_rule = _pairs(votes)
        # Workers who share a few documents are fitted exactly, noise and all. This is the share that is such noise.
        # It counts squared, so only where it is large.
        noise = (moments * (together != 0)).sum() / size / scale
        # Two who are asked vote together only as often as they are asked together, which may be never.
        moments += moments * together - moments * (together != 0)
        corrections = (together.power(2) - same_rule).tocoo()
        one, other = corrections.coords
        prior = np.full(labels, 1 / labels) if votes.prior is None else votes.prior
        unit = rates / prior**0.5
        # The parameters are the logits of P(label | vote). Each starts 70% right, and stays so where nothing overlaps.
        start = np.log(_mostly_right(votes.columns[:, 1], labels) if votes.prior is None else _start_for_rare(votes))

        def cost(flat: Matrix, pull: float) -> tuple[float, Matrix]:
            logits = flat.reshape(start.shape)
            chances = softmax(logits, axis=1)
            root = unit * chances  # the model's moments are root @ root.T
            within, gram, observed = (root[one] * root[other]).sum(1), root.T @ root, moments @ root
            asked = (root * askable).T @ root  # their pairs are left out of `gram`, and come back one by one
            squares = (gram**2).sum() - (asked**2).sum() + corrections.data @ within**2
            total = 1 + (squares - 2 * (observed * root).sum()) / scale
            paired = csr_array((corrections.data * within, (one, other)), corrections.shape) @ root
            slope = 4 * unit / scale * (root @ gram - (root * askable) @ asked + paired - observed)
            slope = chances * (slope - (slope * chances).sum(1, keepdims=True))
            return total + pull * ((logits - start) ** 2).sum(), (slope + 2 * pull * (logits - start)).ravel()

        # Rules that share words are not independent, and their exact fit is nonsense. So the share of the moments that
        # a free fit leaves unexplained sets how firmly a second is held near the start.
        solver = {"jac": True, "method": "L-BFGS-B", "options": {"gtol": 1e-9, "maxiter": 300}}
        unexplained = minimize(cost, start.ravel(), (1e-6 / len(start),), **solver).fun
        fit = minimize(cost, start.ravel(), (3 * max(unexplained, noise**2, 1e-6) / len(start),), **solver)
        chances = rates * softmax(fit.x.reshape(start.shape), axis=1) / prior
        return {"start": np.log(prior), "evidence": np.log(chances.clip(_TINY)), "chances": chances}
