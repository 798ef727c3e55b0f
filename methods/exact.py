"""Rules taken exactly, not relaxed: as a loss, and as a constraint on predictions.

Under `light`, `semantic_loss` weighs 0.1. If a document has too few segments for its `any(...)` rules, `constrained`
keeps the plain prediction. An untrained label head gives every label the same probability, and so steers nothing;
`multitask+constrained` trains it.
"""

from collections.abc import Sequence

from pydantic import Field

from bench import Loss, Method, Needs, Prediction, Probabilities, Run, Schema, Task, Worlds

from .multitask import LABEL_DEFAULTS, LabelOptions, Multitask, for_rules


class SemanticLoss(Multitask):
    """Multi-task learning, then a second stage with −log of the exact probability that the rules hold."""

    name = "semantic_loss"
    citation = "Xu et al. 2018, arXiv 1711.11157"
    needs = Needs(codes=True)
    defaults = {
        **LABEL_DEFAULTS,
        "light": {**LABEL_DEFAULTS["light"], "lambda_semantic": 0.1},
        "paper": {"lr": 2e-5, "batch_size": 8},
    }
    search = {**Multitask.search, "lambda_semantic": (0.1, 1.0, 5.0, 10.0)}

    class Options(LabelOptions):
        lambda_semantic: float = Field(1.0, ge=0, description="The weight of the semantic loss.")

    def why_not(self, task: Task) -> str | None:
        return Worlds.why_not(task.schema) if task.schema.rule_groups else "the task has no rules"

    def losses(self, run: Run) -> Sequence[Loss]:
        cost = for_rules(run, Worlds(run.schema).cost)
        term = Loss("semantic", cost, lambda b: b.segments, self.options.lambda_semantic, stage=1)
        return [*super().losses(run), term]


class Constrained(Method):
    """Predicts the most probable label and codes that break no rule."""

    name = "constrained"
    citation = "Roth and Yih 2004, aclanthology.org/W04-2401"
    needs = Needs(codes=True)

    def why_not(self, task: Task) -> str | None:
        return Worlds.why_not(task.schema)

    def decode(self, schema: Schema, probabilities: Sequence[Probabilities]) -> list[Prediction]:
        return list(map(Worlds(schema).most_probable, probabilities))
