"""Self-training (Yarowsky 1995), with each predicted class filtered apart (Zou et al. 2018, arXiv 1810.07911)."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from pydantic import Field

from bench import Document, Method, MethodSettings, Needs, Run, chances_of, decisions_of

Place = TypeVar("Place")


def _surest(guesses: Iterable[tuple[Place, Hashable, float]], share: float) -> set[Place]:
    """The places of each class's surest (place, class, confidence). One threshold would keep the commonest alone."""
    classes = defaultdict(list)
    for place, kind, confidence in guesses:
        classes[kind].append((confidence, place))
    ranked = (sorted(members, key=lambda member: -member[0]) for members in classes.values())
    return {place for members in ranked for _, place in members[: math.ceil(share * len(members))]}


class SelfTraining(Method):
    """A teacher labels E's uncoded segments, or the unlabelled pool; the surest guesses join the training set."""

    name = "self_training"
    citation = "Yarowsky 1995, doi:10.3115/981658.981684"
    needs = Needs(optional_pools=("unlabelled",), unlabelled_text=True)
    search = {"keep": (0.1, 0.25, 0.5, 0.75, 1.0)}

    class Options(MethodSettings):
        keep: float = Field(0.5, gt=0, le=1, description="The surest share of each predicted class that is added.")

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        schema = run.schema
        texts = (tuple(replace(s, role=schema.ranked.role) for s in d.segments) for d in run.pool("unlabelled"))
        pool = [Document(f"added from unlabelled: {i}", segments) for i, segments in enumerate(texts)]
        gold = {document.id for document in documents if schema.is_gold(document)}
        rest = [document for document in run.uncoded if document.id not in gold]
        # A pool's posts are no turns of a conversation, so they serve only where there is nothing else.
        added = [*rest, *(pool if schema.has_passages or not run.uncoded else ())]
        if not added:
            return documents
        guesses = run.teacher(run.train)(added)
        shifted, decided = [guess.for_deciding() for guess in guesses], [guess.threshold() for guess in guesses]
        for head in schema.segment_heads or schema.heads:
            on = decisions_of(schema, head, added, decided)
            sureness = (
                chances_of(schema, head, added, guesses)[on]
                if head.exclusive
                else abs(chances_of(schema, head, added, shifted)[:, :-1] - 0.5).min(1)
            )
            guessed = dict(zip(head.places(added), map(head.answer_from, on), strict=True))
            kept = _surest(zip(guessed, guessed.values(), sureness, strict=True), self.options.keep)
            taught = {place: guessed[place] for place in kept}
            votes = dict(zip(guessed, map(head.votes, head.units(added)), strict=True))
            added = [head.answered(document, taught, votes) for document in added]
        added = [replace(document, added=True) for document in added if schema.is_gold(document)]
        run.notes["self-labelled documents"] = len(added)
        return [*documents, *added]
