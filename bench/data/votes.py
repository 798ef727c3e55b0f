"""Units' votes as sparse arrays, whose size grows with the votes and not with units × labellers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document, Vote, unasked
from bench.data.heads import Head
from bench.storage import derive_seed


def labeller_hash(name: str) -> int:
    return derive_seed("labeller", name)


@dataclass(frozen=True)
class Votes:
    """On one question about N units: which label a document has, or whether a segment lacks (0) or has (1) a code.

    A column is one labeller's vote for one answer; there are V, and each is somewhere in use.
    """

    matrix: Any
    """[N, V], a SciPy sparse array of ones."""
    columns: NDArray[np.int64]
    """[V, 2]: a hash of the labeller's name, and the answer's index. A saved model keeps these, and no name."""
    counts: NDArray[np.float64]
    """[N, C]: the votes for each answer."""
    crowd: Collection[int] = ()
    """The hashes of the labellers that are a crowd's members."""
    prior: NDArray[np.float64] | None = None
    """[C]: roughly how common each answer is, where they cannot be taken for equally common."""
    declared_rules: Collection[int] | None = None
    """On a code, the hashes of keywords and patterns. Another labeller may well never find a rare code."""

    @property
    def labellers(self) -> NDArray[np.int64]:
        """[V]: each column's labeller, numbered from 0."""
        return np.unique(self.columns[:, 0], return_inverse=True)[1]

    @property
    def rules(self) -> NDArray[np.bool_]:
        """For each labeller, whether it is a rule: it only ever gives one answer, so its silence tells something too.

        Any other labeller is silent where it was not asked. So is a crowd's member, unless all of them are like rules.
        """
        names, answers = np.unique(self.columns[:, 0], return_counts=True)
        if self.declared_rules is not None:
            return np.isin(names, list(self.declared_rules))
        in_crowd = np.isin(names, list(self.crowd))
        return np.asarray((answers == 1) & (~in_crowd | (answers[in_crowd] == 1).all()))

    @property
    def covered(self) -> NDArray[np.bool_]:
        """[N]: whether any labeller votes."""
        return np.asarray(self.counts.sum(1) > 0)

    @property
    def shares(self) -> NDArray[np.float64]:
        """[N, C]: each answer's share of the votes; equal shares where there is none."""
        counts = np.where(self.covered[:, None], self.counts, 1.0)
        return np.asarray(counts / counts.sum(1, keepdims=True))


def _answers(head: Head, vote: Vote) -> list[int]:
    """Those that a vote gives, numbered over all the head's questions."""
    if not isinstance(vote, str):
        return [2 * i + (code in vote) for i, code in enumerate(head.classes) if code not in unasked(vote)]
    return [head.classes.index(vote) if head.exclusive else 2 * head.classes.index(vote) + 1]


def _ones(rows: Sequence[Sequence[int]], width: int) -> Any:
    """A sparse array with a one at each row's places."""
    from scipy.sparse import csr_array

    places = np.array([place for row in rows for place in row], np.int32)
    ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.ones(len(places)), places, ends), (len(rows), width))


@dataclass(frozen=True)
class Poll:
    """All the votes on a head's N units. The label is one question; each code is one, with two answers."""

    head: Head
    cast: Any
    """[N, P], sparse: which of the P distinct votes each unit has."""
    meanings: Any
    """[P, V], sparse: the columns that each of those stands for. With many codes, the product of the two is large."""
    columns: NDArray[np.int64]
    """[V, 2], as in `Votes`, with the answers numbered over all the questions."""
    counts: NDArray[np.float64]
    """[N, answers]"""
    covered: NDArray[np.bool_]
    """[N]: the units that the votes give a target."""
    crowd: Collection[int]
    rules: Collection[int]
    """On codes, the labellers that only ever say that one is present."""

    @classmethod
    def of(
        cls,
        head: Head,
        documents: Sequence[Document],
        columns: NDArray[np.int64] | None = None,
        declared: Collection[str] | None = None,
    ) -> "Poll":
        """Given the `columns` of other documents, it has only those. Labellers that are not `declared` are a crowd."""
        kinds: dict[tuple[str, Vote], int] = {}
        cast = [
            [kinds.setdefault(vote, len(kinds)) for vote in head.votes(unit).items()] for unit in head.units(documents)
        ]
        hashes = {name: labeller_hash(name) for name in {name for name, _ in kinds}}
        pairs = [[(hashes[name], answer) for answer in _answers(head, vote)] for name, vote in kinds]
        if columns is None:
            columns = np.array(sorted({pair for kind in pairs for pair in kind}), np.int64).reshape(-1, 2)
        places = {(name, answer): i for i, (name, answer) in enumerate(columns.tolist())}
        by_kind = _ones(cast, len(kinds))
        meanings = _ones([[places[pair] for pair in kind if pair in places] for kind in pairs], len(columns))
        width = len(head.classes) * (1 if head.exclusive else 2)
        counts = (by_kind @ _ones([[answer for _, answer in kind] for kind in pairs], width)).toarray()
        if head.exclusive:
            covered = counts.any(1)
        elif (columns[:, 1] % 2).all():  # there are only rules, which never say that a code is absent
            covered = np.ones(len(cast), bool)
        else:
            covered = by_kind @ np.array([not isinstance(vote, str) for _, vote in kinds], float) > 0
        crowd = [hashes[name] for name in hashes if declared is not None and name not in declared]
        rules = {hashes[name] for name, vote in kinds if isinstance(vote, str) and not head.exclusive}
        return cls(head, by_kind, meanings, columns, counts, covered, crowd, rules)

    def questions(self, covered_only: bool = False) -> Iterator[Votes]:
        """A code on which nobody votes has one vote for being absent, in `counts` alone.

        `covered_only` leaves out the segments that have no target, of which that would be untrue.
        """
        if self.head.exclusive:
            yield Votes(self.cast @ self.meanings, self.columns, self.counts, self.crowd)
            return
        rows = self.covered if covered_only else slice(None)
        cast = self.cast[rows]
        for code in range(len(self.head.classes)):
            its = np.flatnonzero(self.columns[:, 1] // 2 == code)
            counts = self.counts[rows, 2 * code : 2 * code + 2].copy()
            counts[~counts.any(1), 0] = 1
            prior = ((counts / counts.sum(1, keepdims=True)).sum(0) + 1) / (len(counts) + 2)
            yield Votes(
                cast @ self.meanings[:, its],
                self.columns[its] - np.array([0, 2 * code], np.int64),
                counts,
                self.crowd,
                prior,
                self.rules,
            )

    @property
    def unasked(self) -> NDArray[np.bool_]:
        """[N, outputs]: the codes about which no labeller of a covered segment was asked; and no_code with them."""
        if self.head.exclusive or (self.columns[:, 1] % 2).all():
            return np.zeros((len(self.covered), len(self.head.outputs)), bool)
        silent = (self.counts[:, 0::2] + self.counts[:, 1::2] == 0) & self.covered[:, None]
        return np.column_stack([silent, silent.any(1)])

    def joined(self, chances: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """[N, classes], from each question's probabilities. A code on which nobody votes is absent."""
        if self.head.exclusive:
            return chances[0]
        voted = self.counts[:, 0::2] + self.counts[:, 1::2] > 0
        return np.asarray(np.column_stack([code[:, 1] for code in chances]) * voted)

    @property
    def shares(self) -> NDArray[Any]:
        """[N, classes]: the share of the votes that each has."""
        if self.head.exclusive:
            return next(self.questions()).shares
        present = self.counts[:, 1::2]
        return np.asarray(present / np.maximum(self.counts[:, 0::2] + present, 1))
