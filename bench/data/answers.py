"""The one table of what the gold, the experts and the labellers say: unit, head, source, value.

An answer that was never asked for is missing from it. Documents carry a view of it, for methods to read.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document, Vote, codes_of, unasked
from bench.data.heads import Head, Place


class Rater(NamedTuple):
    """A source of answers."""

    kind: Literal["gold", "expert", "labeller", "model"]
    name: str


GOLD = Rater("gold", "gold")
Disputes = Mapping[Head, Mapping[Place, Collection[Vote]]]
"""For each head, the units that have no gold since experts differ, with their answers."""


def merged(first: Vote, second: Vote) -> Vote | None:
    """Two answers on one unit as one, or None if they contradict each other. Each may have been asked other codes."""
    if isinstance(first, str) or isinstance(second, str):
        return first if first == second else None
    if (first ^ second) - unasked(first) - unasked(second):
        return None
    return codes_of(first | second, unasked(first) & unasked(second))


def majority(answers: Collection[Vote]) -> Vote | None:
    """The answer of over half of those who answered. Each code is decided by itself, and a tie on any gives None."""
    counts = Counter(name for answer in answers for name in ([answer] if isinstance(answer, str) else answer))
    winners = [name for name, count in counts.items() if 2 * count > len(answers)]
    if all(isinstance(answer, str) for answer in answers):
        return winners[0] if winners else None
    return None if len(answers) in (2 * count for count in counts.values()) else frozenset(winners)


class Answers:
    def __init__(self) -> None:
        self._columns = defaultdict[str, defaultdict[Rater, dict[Place, Vote]]](lambda: defaultdict(dict))
        self.asked = defaultdict[tuple[str, str], set[Place]](set)
        """A head's and a labeller's name → the units on which a user's table has its vote, or says that it abstains."""
        self.skipped: dict[str, str] = {}
        """The id of each document that a sheet's expert has passed over for later ones → its place in that sheet."""
        self.outdated: dict[str, str] = {}
        """The name of a labeller that has voted by an earlier codebook → the warning."""

    @classmethod
    def of(cls, documents: Sequence[Document], heads: Sequence[Head]) -> "Answers":
        """The gold and the votes that these documents carry."""
        table = cls()
        for head in heads:
            for place, unit in zip(head.places(documents), head.units(documents), strict=True):
                if (gold := head.answer(unit)) is not None:
                    table.column(head, GOLD)[place] = gold
                for name, vote in head.votes(unit).items():
                    table.column(head, Rater("labeller", name))[place] = vote
        return table

    def column(self, head: Head, rater: Rater) -> dict[Place, Vote]:
        """One rater's answers on one head, to read or to add to."""
        return self._columns[head.name][rater]

    def raters(self, head: Head, kind: str) -> list[Rater]:
        """The raters of this kind who have answered on a head."""
        return [rater for rater, column in self._columns[head.name].items() if column and rater.kind == kind]

    def by_place(self, head: Head, raters: Sequence[Rater]) -> dict[Place, dict[str, Vote]]:
        """For each unit on which any of the raters answers: rater's name → answer."""
        answers = defaultdict[Place, dict[str, Vote]](dict)
        for rater in raters:
            for place, answer in self.column(head, rater).items():
                answers[place][rater.name] = answer
        return answers

    def disputes(self, heads: Sequence[Head]) -> Disputes:
        said = {head: self.by_place(head, self.raters(head, "expert")).items() for head in heads}
        return {h: {place: by.values() for place, by in said[h] if place not in self.column(h, GOLD)} for h in heads}

    def onto(self, documents: Sequence[Document], heads: Sequence[Head], gold: Rater = GOLD) -> list[Document]:
        """The documents with these votes, and with the answers of the rater `gold` as their gold."""
        for head in heads:
            votes = self.by_place(head, self.raters(head, "labeller"))
            documents = [head.answered(document, self.column(head, gold), votes) for document in documents]
        return list(documents)

    def numbers(self, head: Head, raters: Sequence[Rater], places: Sequence[Place]) -> NDArray[np.int64]:
        """[units, questions]: the plain vote of the raters, as a class's number or as 0 or 1 for each code.

        It is −1 where they tie, or where none of them was asked.
        """
        answers, rows = self.by_place(head, raters), np.full((len(places), len(head.questions)), -1, np.int64)
        for row, place in zip(rows, places, strict=True):
            if place not in answers:
                continue
            votes = list(answers[place].values())
            if head.exclusive:
                counts = [votes.count(name) for name in head.classes]
                row[0] = counts.index(max(counts)) if counts.count(max(counts)) == 1 else -1
            else:
                leads = [sum(1 if c in vote else -(c not in unasked(vote)) for vote in votes) for c in head.classes]
                row[:] = [lead > 0 if lead else -1 for lead in leads]
        return rows


class Answered(list[Document]):
    """Documents as they were read, with the table that also has each expert's own answers."""

    def __init__(self, documents: Sequence[Document], answers: Answers, resorted: bool = False) -> None:
        """`resorted` says that begin times, which the task does not name as `order`, have moved some rows."""
        super().__init__(documents)
        self.answers, self.resorted = answers, resorted
