"""Votes that are too good to be true: a copy of the gold gives the test labels away."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bench.data.documents import Document, Vote
from bench.data.heads import Head
from bench.data.labellers import CROWD, Labeller, owner_of
from bench.data.schema import Schema

_FEWEST, _MANY = 10, 50
"""A copy is right on all of the few gold units that there are, or on nearly all of many."""


def _is_copy(pairs: Counter[tuple[Vote, Vote]], golds: int) -> bool:
    """`pairs` counts a voter's votes beside the gold. One that gives a single answer is a precise rule."""
    right = sum(count for (vote, gold), count in pairs.items() if vote == gold)
    if len({vote for vote, _ in pairs}) < 2:
        return False
    return right >= 0.98 * pairs.total() if right >= _MANY else right == pairs.total() >= max(_FEWEST, 0.9 * golds)


def _copies(head: Head, documents: Sequence[Document]) -> Iterator[tuple[str, Counter[tuple[Vote, Vote]]]]:
    pairs, golds = defaultdict[str, Counter[tuple[Vote, Vote]]](Counter), 0
    for unit in head.units(documents):
        gold = head.answer(unit)
        golds += bool(gold)
        for voter, vote in head.votes(unit).items():
            if gold is not None and (gold or vote):  # to agree that a segment has no code is easy
                pairs[voter][vote, gold] += 1
    # On codes, always giving the one code that there is copies the gold no less.
    for counts in () if head.exclusive else pairs.values():
        counts[frozenset(), frozenset()] = 0
    return ((voter, counts) for voter, counts in pairs.items() if _is_copy(counts, golds))


def gold_copy_warnings(
    name: str, schema: Schema, documents: Sequence[Document], labellers: Mapping[str, Labeller]
) -> Iterator[str]:
    """`documents` have the votes that were read, and none that were computed from the text."""
    copies = {owner_of(voter, labellers): counts for head in schema.heads for voter, counts in _copies(head, documents)}
    for owner, pairs in copies.items():
        who = "a member of the crowd" if owner == CROWD else f"the labeller '{owner}'"
        right = sum(count for (vote, gold), count in pairs.items() if vote == gold)
        yield (
            f"{name}: {who} agrees with the gold in {right:,} of {pairs.total():,} votes. If those are a copy of the "
            "gold, or the gold was made from them, remove them: methods that read votes will score too high."
        )
