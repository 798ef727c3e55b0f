"""Everyone's answers on a head's units, as numbers: for measures of agreement."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document, Vote
from bench.data.heads import Head
from bench.data.labellers import CROWD, Labeller, owner_of

Answers = NDArray[np.int64]
"""[units, questions]: the label's number; or for each code, 0 or 1. −1 is no answer."""
MOST_NAMED = 10


def no_answers(head: Head, units: int) -> Answers:
    return np.full((units, 1 if head.exclusive else len(head.classes)), -1, np.int64)


def gold_answers(head: Head, documents: Sequence[Document]) -> Answers:
    targets = head.targets(documents)
    values = targets.values.argmax(1)[:, None] if head.exclusive else targets.values[:, :-1]
    return np.where(targets.known[:, None], values, -1).astype(np.int64)


def _majority(head: Head, votes: Sequence[Vote]) -> list[int]:
    """A tie is no answer."""
    if head.exclusive:
        counts = [votes.count(label) for label in head.classes]
        return [counts.index(max(counts)) if counts.count(max(counts)) == 1 else -1]
    leads = (2 * sum(code in vote for vote in votes) - len(votes) for code in head.classes)
    return [int(lead > 0) if lead else -1 for lead in leads]


def voters_answers(
    head: Head, documents: Sequence[Document], labellers: Mapping[str, Labeller]
) -> Iterator[tuple[str, Answers]]:
    """A rule on a code answers that code, everywhere. A large crowd is one rater, by its plain vote."""
    units = head.units(documents)
    owners = {voter: owner_of(voter, labellers) for voter in sorted({voter for unit in units for voter in unit.votes})}
    for owner in dict.fromkeys(name for name in (*labellers, CROWD) if name in owners.values()):
        members = {voter for voter in owners if owners[voter] == owner}
        raters = {voter: {voter} for voter in sorted(members)} if len(members) <= MOST_NAMED else {owner: members}
        for name, own in raters.items():
            answers = no_answers(head, len(units))
            if code := owner in labellers and labellers[owner].code:
                answers[:, head.classes.index(code)] = [name in unit.votes for unit in units]
            for row, unit in () if code else zip(answers, units, strict=True):
                if votes := [vote for voter, vote in unit.votes.items() if voter in own]:
                    row[:] = _majority(head, votes)
            yield name, answers
