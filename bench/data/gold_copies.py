"""Votes that are too good to be true: a copy of the gold gives the test labels away."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bench.data.documents import Document, Vote
from bench.data.heads import Head
from bench.data.labellers import CROWD, owner_of
from bench.data.task import Task

_FEWEST, _MANY = 10, 50
"""A copy is right on all of the few gold units that there are, or on nearly all of many."""


def _copies(head: Head, documents: Sequence[Document], precise: bool) -> Iterator[tuple[str, int, int]]:
    """Each voter that may copy the gold, with its right votes and all its votes on gold."""
    pairs, golds = defaultdict[str, list[tuple[Vote, Vote]]](list), Counter[Vote | None]()
    for unit in head.units(documents):
        gold = head.answer(unit)
        golds[gold] += bool(gold)
        for voter, vote in head.votes(unit).items():
            if gold is not None and (gold or vote):  # to agree that a segment has no code is easy
                pairs[voter].append((vote, gold))
    for voter, judged in pairs.items():
        right, total = sum(vote == gold for vote, gold in judged), len(judged)
        if head.exclusive and len({vote for vote, _ in judged}) == 1:  # a rule may be precise, but not complete too
            is_copy = right == total == golds[judged[0][0]] >= _FEWEST and right < golds.total()
        else:
            is_copy = right >= 0.98 * total if right >= _MANY else right == total >= max(_FEWEST, 0.9 * golds.total())
        if is_copy and not (precise and total < 0.9 * golds.total()):
            yield voter, right, total


def gold_copiers(task: Task, documents: Sequence[Document]) -> dict[str, str]:
    """Each labeller that may copy the gold → the evidence. `documents` have no votes that were computed from text."""
    evidence = {}
    copies = (copy for head in task.schema.heads for copy in _copies(head, documents, task.precise_labellers))
    for voter, right, total in copies:
        owner = owner_of(voter, task.labellers)
        who = "a member of the crowd" if owner == CROWD else f"the labeller '{owner}'"
        evidence[owner] = f"{who} agrees with the gold in {right:,} of {total:,} votes"
    return evidence
