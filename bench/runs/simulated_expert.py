"""Plays the expert for a run with the setting `select`: a selector names documents, and is then shown their gold."""

from collections.abc import Sequence

from bench.data.documents import Document
from bench.data.labellers import keeping_votes
from bench.data.splits import without_gold
from bench.model.encoder import Encoder
from bench.runs.plan import Plan
from bench.training.selector import next_batch

_ROUND = {"documents": 20, "conversations": 2}


def bought(plan: Plan, encoder: Encoder, documents: Sequence[Document], count: int) -> list[Document]:
    """`count` of these gold documents. The selector sees their votes only if the run's method does."""
    assert plan.selector is not None
    schema, selector = plan.task.schema, plan.selector()
    shown = [d if plan.composition.reads_votes else keeping_votes(d, lambda _: False) for d in documents]
    gold, waiting = {d.id: d for d in shown}, {d.id: without_gold(d, schema) for d in shown}
    # A document of a few segments is no conversation, whatever it is coded with.
    long = sum(len(schema.coded_positions(document)) for document in documents) > 10 * len(documents)
    paid: list[Document] = []
    while len(paid) < count:
        size = min(count - len(paid), _ROUND["conversations" if long else "documents"])
        for document in next_batch(selector, plan.task, encoder, plan.job.seed, paid, [*waiting.values()], size):
            paid.append(gold[waiting.pop(document.id).id])
    return paid
