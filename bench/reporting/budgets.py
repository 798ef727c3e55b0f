"""Curves over label budgets, and how many gold labels a weak signal is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

from bench.data.budgets import Budget
from bench.display.blocks import Block, Bullets, Grid, Heading
from bench.grouping import grouped
from bench.reporting.cells import count, listed, score_interval
from bench.reporting.rows import Difference, MethodRow
from bench.reporting.sections import difference_cells
from bench.reporting.tables import Table

Point = tuple[Table, MethodRow]
_OFF_THE_CURVE = "beyond the curve"


def labels_to_reach(score: float, curve: Sequence[tuple[float, float]]) -> float | None:
    """Where a curve of (labels, score), taken as never falling, first reaches a score. None: beyond its end."""
    sizes, best = [size for size, _ in curve], list(accumulate((value for _, value in curve), max))
    for i, reached in enumerate(best):
        if reached >= score:
            share = (reached - score) / (reached - best[i - 1]) if i else 0.0
            return sizes[i] - share * (sizes[i] - sizes[i - 1])
    return None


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

    @cached_property
    def differences(self) -> dict[MethodRow, Difference]:
        """Each is that of its own table, so that one comparison has one p-value."""
        points = (point for line in self.lines.values() for point in line)
        return {row: table.differences[row] for table, row in points if row in table.differences}

    def _labels_for(self, row: MethodRow, gain: float) -> tuple[float | None, str]:
        line = self.lines[self.differences[row].against.name]
        curve = [(self.size(r), r.estimate.value) for _, r in line if r.estimate]
        later = [point for point in curve if point[0] >= self.size(row)]
        needed = labels_to_reach(later[0][1] + gain, later) if later else None
        if needed is not None:
            return needed - self.size(row), f"{needed - self.size(row):.0f}"
        return None, f"over {curve[-1][0] - self.size(row):.0f}" if len(later) > 1 else _OFF_THE_CURVE

    def worth(self, row: MethodRow) -> tuple[float | None, str]:
        """The further gold documents that the baseline needs to match the row, as a number and in words."""
        difference = self.differences.get(row)
        if difference is None:
            return None, ""
        if difference.direction <= 0:
            return 0.0, "significantly worse" if difference.direction else "no significant gain"
        gain = difference.estimate
        (value, words), (_, low), (_, high) = (self._labels_for(row, at) for at in (gain.value, gain.low, gain.high))
        return value, words if low == high else f"{words} ({low} to {high})"

    def verdicts(self) -> list[str]:
        found = []
        for name, line in self.lines.items():
            sides = {row: self.differences[row].direction for _, row in line if row in self.differences}
            gains = {f"{self.size(row):.0f}": self.worth(row)[1] for row in sides if sides[row] > 0}
            worth = [f"{words} when there are {size}" for size, words in gains.items() if words != _OFF_THE_CURVE]
            if gains:
                found.append(
                    f"{name} is significantly better than the baseline with {listed([*gains])} gold documents."
                )
                found[-1] += f" It is worth, in further gold documents: {'; '.join(worth)}." if worth else ""
            elif sides:
                found.append(f"{name} has no significant gain at any budget.")
            if losses := [f"{self.size(row):.0f}" for row in sides if sides[row] < 0]:
                found.append(f"{name} is significantly worse than the baseline with {listed(losses)} gold documents.")
        return found

    @property
    def title(self) -> str:
        c = self.tables[0].conditions
        more = ", tuned" * bool(c.trials) + ", gold from a selector" * c.selected
        return f"{c.task_title}: label budgets, profile {c.profile}, encoder {c.encoder}{more}"

    def grid(self) -> Grid:
        header = ["Method", "Budget", "Gold documents", self.tables[0].schema.metric, "95% interval"]
        rows = [
            (
                *(name, _budget(table, self.of_gold), count(self.size(row))),
                *(f"{row.estimate.value:.3f}", score_interval(row.estimate)),
                *(*difference_cells(self.differences.get(row)), self.worth(row)[1]),
            )
            for name, line in self.lines.items()
            for table, row in line
            if row.estimate
        ]
        title = "Worth is the number of further gold documents that the baseline needs to match the gain"
        starts = [i for i, row in enumerate(rows) if i and row[0] != rows[i - 1][0]]
        header += "Difference", "95% interval", "p (Holm)", "Worth"
        return Grid(title, header, rows, starts).without_empty_columns()

    def blocks(self) -> Iterator[Block]:
        yield Heading(self.title)
        if sentences := self.verdicts():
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
                "score": row.estimate and row.estimate.value,
                "worth": self.worth(row)[0],
                "worth_in_words": self.worth(row)[1],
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
    return [found for found in curves if found.lines]


def main_tables(tables: Sequence[Table], curves: Sequence[Curves]) -> list[Table]:
    """All but those that are only a point on a curve."""
    points = {table for one in curves for table in one.tables if table.is_budget}
    # A curve with no plain study on it is represented by its largest budget.
    points -= {one.tables[-1] for one in curves if points.issuperset(one.tables)}
    return [table for table in tables if table not in points]
