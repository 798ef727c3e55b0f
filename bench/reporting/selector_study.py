"""Selectors beside random choice, at equal budgets, and how many random labels a chosen set is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bench.data.budgets import Budget
from bench.display.blocks import Block, Grid, Heading, Text
from bench.grouping import grouped
from bench.reporting.budgets import labels_to_reach
from bench.reporting.conditions import Conditions, selector_of
from bench.reporting.rows import Difference, MethodRow, corrected
from bench.reporting.sections import difference_cells
from bench.reporting.tables import Table
from bench.storage import digest

MATCHES = "Matches is the number of random gold documents that would score as much."


def _learner(row: MethodRow) -> str:
    """All that makes the row but its selector."""
    record = row.first
    return digest(record.method, record.pools, {n: v for n, v in record.overridden.items() if not n.endswith("select")})


@dataclass(frozen=True)
class Comparison:
    table: Table
    row: MethodRow
    difference: Difference
    worth: float | None
    worth_in_words: str

    def as_json(self) -> dict[str, Any]:
        estimate, record = self.difference.estimate, self.row.first
        named = {"task": record.task, "method": record.method, "select": selector_of(record), "gold": record.gold}
        gain = {"difference": estimate.value, "low": estimate.bounds()[0], "high": estimate.bounds()[1]}
        worth = {"worth": self.worth, "worth_in_words": self.worth_in_words}
        return {**named, "score": self.row.score, **gain, "p_holm": self.difference.p_holm, **worth}


def _worth(row: MethodRow, difference: Difference, random: Sequence[MethodRow]) -> tuple[float | None, str]:
    """The random gold documents with which the same method scores as much."""
    if difference.direction <= 0:
        return None, "significantly worse" if difference.direction else "no significant gain"
    curve = sorted(
        (other.first.gold or 0, other.score) for other in random if (other.first.gold or 0) >= (row.first.gold or 0)
    )
    if len(curve) == 1:
        return None, "unknown: run random at larger budgets"
    gain = difference.estimate
    value, *ends = (labels_to_reach(curve[0][1] + at, curve) for at in (gain.value, gain.low, gain.high))
    words, low, high = (f"over {curve[-1][0]}" if size is None else f"{size:.0f}" for size in (value, *ends))
    return value, words if low == high else f"{words} ({low} to {high})"


def compare_selectors(tables: Sequence[Table]) -> list[Comparison]:
    """Holm's correction covers the comparisons of one table."""
    found = []
    selected = (table for table in tables if table.conditions.selected)
    for family in grouped(selected, lambda table: replace(table.conditions, budget=Budget())).values():
        random = grouped(
            (row for table in family for row in table.scored if selector_of(row.first) == "random"), _learner
        )
        for table in sorted(family, key=lambda table: table.conditions.budget.gold or 0):
            beside = {_learner(row): row for row in table.scored if selector_of(row.first) == "random"}
            gaps = {
                row: Difference(gap, other, None)
                for row in table.scored
                if selector_of(row.first) != "random" and (other := beside.get(_learner(row)))
                if (gap := row.summary.minus(other.summary, table.schema.metric))
            }
            found += [
                Comparison(table, row, gap, *_worth(row, gap, random[_learner(row)]))
                for row, gap in corrected(gaps).items()
            ]
    return found


def selector_grids(tables: Sequence[Table]) -> Iterator[tuple[Conditions, Grid]]:
    by_study = grouped(compare_selectors(tables), lambda one: replace(one.table.conditions, budget=Budget()))
    for conditions, own in by_study.items():
        rows = [
            (
                one.row.name,
                str(one.row.first.gold),
                f"{one.row.score:.3f}",
                *difference_cells(one.difference),
                one.worth_in_words,
            )
            for one in own
        ]
        header = "Method", "Gold", own[0].table.schema.metric, "Difference", "95% interval", "p (Holm)", "Matches"
        yield conditions, Grid("Each difference is from the same method with as many random documents", header, rows)


def selector_blocks(tables: Sequence[Table]) -> Iterator[Block]:
    for conditions, grid in selector_grids(tables):
        yield Heading(f"{conditions.task_title}: choosing what to label, profile {conditions.profile}")
        yield from (grid, Text(MATCHES))
