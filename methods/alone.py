"""A label model as the whole system: what the labellers are worth with no student.

It is fitted on all training votes whatever the budget, and is not calibrated. A tie goes to the label with most
training votes, or follows WRENCH's rule on WRENCH's files. A tie on a code is no code. So in `each_labeller`, an
abstention counts as the commonest vote, or as no code.
"""

from collections.abc import Sequence

import numpy as np

from bench import Arrays, Document, Head, Learner, Needs, Run

from .least_squares import Matrix

_NUDGE = 1e-5


def _totals_name(head: Head) -> str:
    return f"alone.{head.full_name('totals')}"


class Alone(Learner):
    """No network: the label model reads the test documents' own votes."""

    name = "alone"
    follows = "vote"
    needs = Needs(votes=True, test_votes=True, gold=False, settings=())
    calibrated = False

    def heads(self, run: Run, documents: Sequence[Document]) -> Sequence[Head]:
        voted: Sequence[Head] = self.label_model.heads(run)
        return voted

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Arrays:
        totals = run.poll(head, documents).counts.sum(0)
        return {**self.label_model.fit_head(run, head, documents), _totals_name(head): totals}

    def predict_head(self, head: Head, arrays: Arrays, documents: Sequence[Document], vectors: Matrix | None) -> Matrix:
        """The label model's probabilities. A tie on a code goes to its being absent.

        A tie between classes goes to the one with most training votes, unless the task fixes another rule.
        """
        chances = np.array(self.label_model.predict_head(head, arrays, documents, vectors), np.float64)
        if not head.exclusive:
            codes = chances[:, :-1]
            return head.completed(codes - _NUDGE * (abs(codes - 0.5) < _NUDGE))
        tie_breaks = (document.tie_break for document in documents for _ in head.spans(document))
        for tie_break, row in zip(tie_breaks, chances, strict=True):
            if len(tied := np.flatnonzero(row.max() - row < _NUDGE)) > 1:
                place = arrays[_totals_name(head)][tied].argmax() if tie_break is None else tie_break
                row[tied[place % len(tied)]] += 2 * _NUDGE
                row /= row.sum()
        return chances
