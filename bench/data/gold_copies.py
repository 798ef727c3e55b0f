"""Votes that are too good to be true: a copy of the gold gives the test labels away."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bench.data.documents import Document, Vote
from bench.data.heads import Head
from bench.data.labellers import CROWD, owner_of
from bench.data.task import Task

_FEWEST, _MANY = 10, 50
"""A copy is right on all of the few gold units that there are, or on nearly all of many."""


def _copies(head: Head, documents: Sequence[Document]) -> Iterator[tuple[str, int, int]]:
    """Each voter that may copy the gold, with its right votes and all its votes on gold."""
    pairs, golds = defaultdict[str, list[tuple[Vote, Vote]]](list), 0
    for unit in head.units(documents):
        gold = head.answer(unit)
        golds += bool(gold)
        for voter, vote in head.votes(unit).items():
            if gold is not None and (gold or vote):  # to agree that a segment has no code is easy
                pairs[voter].append((vote, gold))
    for voter, judged in pairs.items():
        right, total = sum(vote == gold for vote, gold in judged), len(judged)
        is_precise_rule = head.exclusive and len({vote for vote, _ in judged}) == 1
        is_copy = right >= 0.98 * total if right >= _MANY else right == total >= max(_FEWEST, 0.9 * golds)
        if is_copy and not is_precise_rule:
            yield voter, right, total


def gold_copy_warnings(task: Task, documents: Sequence[Document]) -> Iterator[str]:
    """`documents` have the votes that were read, and none that were computed from the text."""
    copies = (copy for head in task.schema.heads for copy in _copies(head, documents))
    for owner, (_, right, total) in {owner_of(copy[0], task.labellers): copy for copy in copies}.items():
        who = "a member of the crowd" if owner == CROWD else f"the labeller '{owner}'"
        yield (
            f"{task.name}: {who} agrees with the gold in {right:,} of {total:,} votes. If those are a copy of the "
            "gold, or the gold was made from them, remove them: methods that read votes will score too high."
        )
