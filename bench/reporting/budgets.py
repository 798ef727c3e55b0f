"""Curves over label budgets, and how many gold labels a weak signal is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bench.data.budgets import Budget
from bench.display.blocks import Block, Bullets, Grid, Heading
from bench.grouping import grouped
from bench.reporting.cells import count, span
from bench.reporting.comparison import BETTER, DIFFERENCE_HEADER, OFF_THE_CURVE, difference_cells, verdicts_over
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table

Point = tuple[Table, MethodRow]


@dataclass(frozen=True, eq=False)
class Curves:
    """Tables that differ only in their budget, smallest first."""

    tables: Sequence[Table]

    @property
    def of_gold(self) -> bool:
        """Whether the budgets are `--gold`'s, which count the validation documents too."""
        return any(table.conditions.budget.gold for table in self.tables)

    def size(self, row: MethodRow) -> float:
        return ((self.of_gold or row.first.refit) and row.mean_of("gold_total")) or row.gold_documents

    @cached_property
    def lines(self) -> dict[str, list[Point]]:
        """Each method that ran under some budget."""
        points = ((table, row) for table in self.tables for row in table.scored)
        lines = grouped(points, lambda point: point[1].name)
        kept = (
            name
            for name, line in lines.items()
            if any(t.is_budget or (t.conditions.budget.gold and len(line) > 1) for t, _ in line)
        )
        return {name: lines[name] for name in sorted(kept, key=lambda n: (lines[n][0][1].first.kind != "baseline", n))}

    def worth(self, table: Table, row: MethodRow) -> tuple[float | None, str]:
        """The further gold documents that the baseline needs to match the row, as a number and in words."""
        if (comparison := table.comparisons.get(row)) is None:
            return None, ""
        size, line = self.size(row), self.lines[comparison.against.name]
        return comparison.worth([(self.size(r), r.score) for _, r in line if self.size(r) >= size], less=size)

    def verdict(self, name: str) -> str:
        """At which budgets a method differs from the baseline, and what its gains are worth."""
        points = {f"{self.size(row):.0f}": (table, row) for table, row in self.lines[name] if row in table.comparisons}
        compared = {size: table.comparisons[row] for size, (table, row) in points.items()}
        if not any(one.direction for one in compared.values()):
            return f"{name} has no significant gain at any budget." * bool(compared)
        worths = {size: self.worth(*points[size])[1] for size in points if compared[size].direction == BETTER}
        worth = "; ".join(f"{words} when there are {n}" for n, words in worths.items() if words != OFF_THE_CURVE)
        sentences = verdicts_over([name], compared, " gold documents")
        return sentences + f" It is worth, in further gold documents: {worth}." * bool(worth)

    @property
    def title(self) -> str:
        c = self.tables[0].conditions
        more = ", tuned" * bool(c.trials) + ", gold from a selector" * c.selected
        return f"{c.task_title}: label budgets, profile {c.profile}, encoder {c.encoder}{more}"

    def grid(self) -> Grid:
        header = "Method", "Budget", "Gold documents", self.tables[0].schema.metric, "95% interval"
        rows = [
            (
                *(name, _budget(table, self.of_gold), count(self.size(row)), f"{row.score:.3f}"),
                span(row.interval.low, row.interval.high) if row.interval else "",
                *(*difference_cells(table.comparisons.get(row)), self.worth(table, row)[1]),
            )
            for name, line in self.lines.items()
            for table, row in line
        ]
        title = "Worth is the number of further gold documents that the baseline needs to match the gain"
        starts = [i for i, row in enumerate(rows) if i and row[0] != rows[i - 1][0]]
        return Grid(title, (*header, *DIFFERENCE_HEADER, "Worth"), rows, starts).without_empty_columns()

    def blocks(self) -> Iterator[Block]:
        yield Heading(self.title)
        if sentences := list(filter(None, map(self.verdict, self.lines))):
            yield Bullets(sentences)
        yield self.grid()

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "task": table.conditions.task,
                "method": name,
                "labels": row.first.labels,
                "gold": row.first.gold,
                "gold_total": row.mean_of("gold_total"),
                "gold_documents": row.gold_documents,
                "score": row.score,
                **dict(zip(("worth", "worth_in_words"), self.worth(table, row), strict=True)),
            }
            for name, line in self.lines.items()
            for table, row in line
        ]


def _budget(table: Table, of_gold: bool) -> str:
    return str(table.conditions.budget.gold or "all") if of_gold else table.conditions.budget.labels or "100%"


def make_curves(tables: Sequence[Table]) -> list[Curves]:
    """The two kinds of budget make a curve each, and both end in the table with all the labels."""
    families = grouped(tables, lambda table: replace(table.conditions, budget=Budget())).values()
    kinds = (
        [t for t in family if not getattr(t.conditions.budget, other)]
        for family in families
        for other in ("gold", "labels")
    )
    curves = (Curves(sorted(f, key=lambda table: table.rows[0].gold_documents)) for f in kinds if len(f) > 1)
    return [one for one in curves if one.lines]


def main_tables(tables: Sequence[Table], curves: Sequence[Curves]) -> list[Table]:
    """All but those that are only a point on a curve."""
    points = {table for one in curves for table in one.tables if table.is_budget}
    # A curve with no plain study on it is represented by its largest budget.
    points -= {one.tables[-1] for one in curves if points.issuperset(one.tables)}
    return [table for table in tables if table not in points]
