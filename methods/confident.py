"""Confident learning (Northcutt et al. 2021, arXiv 1911.00068), on the labels that a label model gives.

Our choices: the held-out predictions are a ridge regression's, on the frozen vectors, in folds by group. It drops what
lies off the diagonal of the confident joint, and does not reweight the rest. On codes, it drops a segment if any of its
codes is contradicted. Tables show the share that is dropped.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from bench import Document, Head, Method, MethodSettings, Needs, Run

from .least_squares import Matrix, moments, solved


def contradicted(chances: Matrix, given: Matrix) -> Matrix:
    """[N]: the units off the diagonal of the confident joint (equations 1 and 2), from held-out `chances` [N, C].

    A unit counts for the likeliest class among those that reach their own mean probability.
    """
    thresholds = [chances[given == k, k].mean() if (given == k).any() else np.inf for k in range(chances.shape[1])]
    reached = chances >= np.array(thresholds) - 1e-6
    return np.asarray(reached.any(1) & (np.where(reached, chances, -np.inf).argmax(1) != given))


def held_out_scores(inputs: Matrix, targets: Matrix, known: Matrix, folds: Matrix, penalty: float) -> Matrix:
    """Each fold's scores, from a ridge regression on the known units of the others."""
    usual = targets[known].mean(0)
    parts = {fold: moments(inputs, targets - usual, known & (folds == fold)) for fold in np.unique(folds)}
    gram, cross = (sum(part[i] for part in parts.values()) for i in (0, 1))
    scores = np.zeros(targets.shape)
    for fold, (its_gram, its_cross) in parts.items():
        scores[folds == fold] = usual + (inputs @ solved(gram - its_gram, cross - its_cross, penalty))[folds == fold]
    return scores.clip(0, 1)


class Confident(Method):
    """Drops the label model's targets that held-out predictions confidently contradict."""

    name = "confident"
    citation = "Northcutt et al. 2021, arXiv 1911.00068"
    follows = "vote"
    needs = Needs(votes=True, gold=False, settings=("text", "encoder"))
    search = {"confident_penalty": (0.3, 1.0, 3.0)}

    class Options(MethodSettings):
        confident_folds: int = Field(4, ge=2, le=20, description="Folds of the held-out predictions.")
        confident_penalty: float = Field(1.0, gt=0, description="The ridge penalty of the model that makes them.")

    def _doubted(self, run: Run, head: Head, documents: Sequence[Document]) -> Matrix:
        targets = head.targets(documents)
        folds = np.repeat(run.folds(documents, self.options.confident_folds), head.sizes(documents))
        values, known = targets.values[:, : len(head.classes)], targets.known
        inputs = run.features(head, documents).values
        doubted = np.zeros(len(known), bool)
        for rows, outputs in targets.blocks():
            if rows.any() and (columns := [column for column in outputs if column < len(head.classes)]):
                scores = held_out_scores(inputs, values[:, columns], rows, folds, self.options.confident_penalty)[rows]
                chances, given = head.by_question(scores), head.by_question(values[rows][:, columns]).argmax(2)
                for question in range(given.shape[1]):
                    doubted[rows] |= contradicted(chances[:, question], given[:, question])
        return doubted

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        for head in self.label_model.heads(run):
            targets = head.targets(documents)
            soft = np.array([unit.target is not None for unit in head.units(documents)], bool)
            dropped = soft & self._doubted(run, head, documents)
            run.notes[f"share of targets dropped ({head.name})"] = float(dropped.sum() / max(soft.sum(), 1))
            values = np.where(targets.asked, targets.values, np.nan)
            documents = head.with_targets(documents, values, soft & ~dropped, keep_gold=True)
        return [d for d in documents if not d.added or any(head.supervised(d) for head in run.heads)]
