"""The same tasks under several frozen encoders, and how well those agree on the methods' ranks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean

import numpy as np

from bench.display.blocks import Grid
from bench.grouping import grouped
from bench.reporting.comparison import compare
from bench.reporting.tables import Table

USUAL = "all-MiniLM-L6-v2"
_SHORT = {
    USUAL: "MiniLM",
    "bert-base-uncased": "BERT",
    "roberta-base": "RoBERTa",
    "sentence-transformers/all-mpnet-base-v2": "mpnet",
}


def encoder_of(table: Table) -> str:
    return _SHORT.get(table.conditions.encoder, table.conditions.encoder)


@dataclass(frozen=True)
class Pair:
    """Two methods on one task, as two encoders order them."""

    product: int
    """1 where both put the same one first, −1 where they differ, and 0 for a tie."""
    clear: bool
    """Whether, under either encoder, the interval of their difference excludes zero."""


def _pairs(one: Table, other: Table) -> Iterator[Pair]:
    rows = [(row, twin) for row in one.scored if row.ranked and (twin := other.row(row.name)) and twin.ranked]
    for first, second in combinations(rows, 2):
        if (here := compare(first[0], second[0])) and (there := compare(first[1], second[1])):
            yield Pair(
                int(np.sign(round(here.gain, 12) * round(there.gain, 12))), bool(here.direction or there.direction)
            )


@dataclass(frozen=True, eq=False)
class Agreement:
    tables: Sequence[Table]
    """One for each task and encoder."""

    @cached_property
    def by_encoders(self) -> Mapping[tuple[str, str], list[Pair]]:
        pairs_of: dict[tuple[str, str], list[Pair]] = {}
        for tables in grouped(self.tables, lambda table: table.conditions.task).values():
            for one, other in combinations(tables, 2):
                pairs_of.setdefault((encoder_of(one), encoder_of(other)), []).extend(_pairs(one, other))
        return {names: pairs for names, pairs in pairs_of.items() if pairs}

    @property
    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.by_encoders.values() for pair in pairs]

    def grid(self) -> Grid:
        lines = {" and ".join(names): pairs for names, pairs in self.by_encoders.items()} | {"All": self.pairs}
        rows = [
            (name, str(len(pairs)), f"{tau(pairs):.2f}", str(sum(pair.clear for pair in pairs)), share_alike(pairs))
            for name, pairs in lines.items()
        ]
        title = (
            "Kendall's τ is over the pairs of methods on one task: 1 is the same order, and 0 is chance. A pair is "
            "clear where the 95% interval of its difference excludes zero with either encoder."
        )
        return Grid(title, ("Encoders", "Pairs", "τ", "Clear pairs", "Of those, in the same order"), rows)


def tau(pairs: Sequence[Pair]) -> float:
    return fmean(pair.product for pair in pairs)


def share_alike(pairs: Sequence[Pair]) -> str:
    """Of the clear pairs."""
    clear = [pair.product > 0 for pair in pairs if pair.clear]
    return f"{fmean(clear):.0%}" if clear else ""
