"""Selectors beside random choice, at equal budgets, and how many random labels a chosen set is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bench.data.budgets import Budget
from bench.display.blocks import Block, Grid, Heading
from bench.grouping import grouped
from bench.reporting.comparison import BETTER, DIFFERENCE_HEADER, Comparison, compare, corrected, difference_cells
from bench.reporting.conditions import selector_of
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.storage import digest


def _learner(row: MethodRow) -> str:
    """A digest of all that makes the row but its selector."""
    record = row.first
    return digest(record.method, record.pools, {n: v for n, v in record.overridden.items() if not n.endswith("select")})


@dataclass(frozen=True)
class SelectorStudy:
    """The tables of one task whose gold a selector chose, smallest budget first."""

    tables: Sequence[Table]

    def _random(self, row: MethodRow, tables: Sequence[Table]) -> list[MethodRow]:
        """The same method's rows with random gold."""
        rows = (other for table in tables for other in table.scored if selector_of(other.first) == "random")
        return [other for other in rows if _learner(other) == _learner(row)]

    def __iter__(self) -> Iterator[tuple[Comparison, float | None, str]]:
        """Each selector's comparison with random choice, and its worth. Holm's correction covers one table."""
        for i, table in enumerate(self.tables):
            chosen = (row for row in table.scored if selector_of(row.first) != "random")
            pairs = (compare(row, other) for row in chosen for other in self._random(row, [table]))
            for row, comparison in corrected(pairs).items():
                curve = [(other.first.gold or 0, other.score) for other in self._random(row, self.tables[i:])]
                size, words = comparison.worth(curve)
                yield comparison, size if comparison.direction == BETTER else None, words

    def as_json(self) -> Iterator[dict[str, Any]]:
        for one, worth, words in self:
            record = one.row.first
            named = {"task": record.task, "method": record.method, "select": selector_of(record), "gold": record.gold}
            gain = {"difference": one.gain, "low": one.interval.low, "high": one.interval.high, "p_holm": one.p_holm}
            yield {**named, "score": one.row.score, **gain, "worth": worth, "worth_in_words": words}

    @property
    def title(self) -> str:
        c = self.tables[0].conditions
        return f"{c.task_title}: choosing what to label, profile {c.profile}"

    def grid(self) -> Grid:
        rows = [(c.row.name, str(c.row.first.gold), f"{c.row.score:.3f}", *difference_cells(c), w) for c, _, w in self]
        header = "Method", "Gold", self.tables[0].schema.metric, *DIFFERENCE_HEADER, "Matches"
        title = "Differences are from as many random documents. Matches is how many random ones would score as much"
        return Grid(title, header, rows)

    def blocks(self) -> list[Block]:
        return [Heading(self.title), self.grid()]


def selector_studies(tables: Sequence[Table]) -> list[SelectorStudy]:
    selected = (table for table in tables if table.conditions.selected)
    families = grouped(selected, lambda table: replace(table.conditions, budget=Budget())).values()
    studies = (SelectorStudy(sorted(family, key=lambda t: t.conditions.budget.gold or 0)) for family in families)
    return [study for study in studies if any(study)]
