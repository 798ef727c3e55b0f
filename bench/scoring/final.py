"""A run's final scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.scoring.metrics import Confusion, Outcomes, Scorer
from bench.scoring.predictions import Prediction


@dataclass(frozen=True)
class Scores:
    outcomes: Outcomes
    metrics: dict[str, float]
    """Without those for which no document has gold labels."""
    confusion: Confusion
    violations: dict[str, int]
    rule_violations: dict[str, int]


def final_scores(schema: Schema, documents: Sequence[Document], predictions: Sequence[Prediction]) -> Scores:
    scorer = Scorer(schema)
    outcomes = scorer.outcomes(documents, predictions)
    rows, by_rule = scorer.rows(outcomes), dict(scorer.rule_violations(documents, predictions))
    return Scores(outcomes, scorer.scores(rows), scorer.confusion(outcomes), scorer.violations(rows.sum(0)), by_rule)
