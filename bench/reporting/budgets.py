"""Curves over label budgets, and how many gold labels a weak signal is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from bench.data.budgets import Budget
from bench.display.blocks import Grid
from bench.grouping import grouped
from bench.reporting.cells import count, span
from bench.reporting.comparison import DIFFERENCE_HEADER, difference_cells
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table


class Point(NamedTuple):
    table: Table
    row: MethodRow
    size: float
    """In gold documents."""


@dataclass(frozen=True, eq=False)
class Curves:
    """Tables that differ only in their budget, smallest first."""

    tables: Sequence[Table]

    @property
    def of_gold(self) -> bool:
        """Whether the budgets are `--gold`'s, which count the validation documents too."""
        return any(table.conditions.budget.gold for table in self.tables)

    @cached_property
    def lines(self) -> dict[str, list[Point]]:
        """Each method that ran under some budget, the baseline first."""
        points = (
            Point(table, row, ((self.of_gold or row.first.refit) and row.mean_of("gold_total")) or row.gold_documents)
            for table in self.tables
            for row in table.scored
        )
        in_order = sorted(points, key=lambda point: (point.row.first.kind != "baseline", point.row.name))
        return {
            name: line
            for name, line in grouped(in_order, lambda point: point.row.name).items()
            if any(point.table.is_budget or (point.table.conditions.budget.gold and line[1:]) for point in line)
        }

    def worths(self) -> Iterator[tuple[Point, float | None, str]]:
        """Each point, and the further gold documents that the baseline needs to match it, as a number and in words."""
        for point in (point for line in self.lines.values() for point in line):
            if comparison := point.table.comparisons.get(point.row):
                onward = (one for one in self.lines.get(comparison.against.name, ()) if one.size >= point.size)
                yield point, *comparison.worth([(other.size, other.row.score) for other in onward], less=point.size)
            else:
                yield point, None, ""

    @property
    def title(self) -> str:
        c = self.tables[0].conditions
        more = ", tuned" * bool(c.trials) + ", gold from a selector" * c.selected
        return f"{c.task_title}: label budgets, profile {c.profile}, encoder {c.encoder}{more}"

    def grid(self) -> Grid:
        header = "Method", "Gold documents", self.tables[0].schema.metric, "95% interval", *DIFFERENCE_HEADER, "Worth"
        rows = []
        for (table, row, size), _, worth in self.worths():
            ends = span(row.interval.low, row.interval.high) if row.interval else ""
            difference = difference_cells(table.comparisons.get(row))
            rows.append((row.name, count(size), f"{row.score:.3f}", ends, *difference, worth))
        title = "Worth is the number of further gold documents that the baseline needs to match the gain"
        starts = [i for i, row in enumerate(rows) if i and row[0] != rows[i - 1][0]]
        return Grid(title, header, rows, starts).without_empty_columns()

    def as_json(self) -> Iterator[dict[str, Any]]:
        for (_, row, _), worth, words in self.worths():
            named = {"task": row.first.task, "method": row.name, "labels": row.first.labels, "gold": row.first.gold}
            sizes = {"gold_total": row.mean_of("gold_total"), "gold_documents": row.gold_documents}
            yield {**named, **sizes, "score": row.score, "worth": worth, "worth_in_words": words}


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


def main_tables(tables: Sequence[Table]) -> list[Table]:
    """All but those that are only a point on a curve."""
    curves = make_curves(tables)
    points = {table for one in curves for table in one.tables if table.is_budget}
    # A curve with no plain study on it is represented by its largest budget.
    points -= {one.tables[-1] for one in curves if points.issuperset(one.tables)}
    return [table for table in tables if table not in points]
