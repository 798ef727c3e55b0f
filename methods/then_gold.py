"""Continued training on gold (Zhu et al. 2023, arXiv 2305.17442).

Our choice: the penalty then pulls toward the weak model, since a converged head that is pulled toward zero would forget
it. On codes, the losses of the other methods go on too.
"""

from collections.abc import Sequence

from bench import Method, Needs, Run, Stage


class ThenGold(Method):
    """Goes on training the weakly trained model on the gold documents."""

    name = "then_gold"
    citation = "Zhu et al. 2023, arXiv 2305.17442"
    follows = "vote"
    needs = Needs(votes=True)

    def later_stages(self, run: Run) -> Sequence[Stage]:
        # On codes, what a method such as `rules` adds must go on, or this stage would undo it.
        return [Stage((*run.train, *run.label_only), inherits=bool(run.schema.segment_heads))]
