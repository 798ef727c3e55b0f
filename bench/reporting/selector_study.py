"""Selectors beside random choice, at equal budgets, and how many random labels a chosen set is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bench.data.budgets import Budget
from bench.display.blocks import Grid
from bench.grouping import grouped
from bench.reporting.comparison import BETTER, DIFFERENCE_HEADER, compare, corrected, difference_cells
from bench.reporting.conditions import Conditions, selector_of
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.storage import digest

_KEY = "Differences are from as many random documents. Matches is how many random ones would score as much"


class SelectorStudy(NamedTuple):
    conditions: Conditions
    title: str
    grid: Grid
    as_json: list[dict[str, Any]]


def _learner(row: MethodRow) -> str:
    """A digest of all that makes the row but its selector."""
    record = row.first
    return digest(record.method, record.pools, {n: v for n, v in record.overridden.items() if not n.endswith("select")})


def _random(row: MethodRow, tables: Sequence[Table]) -> list[MethodRow]:
    """The same method's rows with random gold."""
    rows = (other for table in tables for other in table.scored if selector_of(other.first) == "random")
    return [other for other in rows if _learner(other) == _learner(row)]


def selector_studies(tables: Sequence[Table]) -> Iterator[SelectorStudy]:
    """Each selector's comparison with random choice, and its worth. Holm's correction covers one budget."""
    selected = sorted((t for t in tables if t.conditions.selected), key=lambda t: t.conditions.budget.gold or 0)
    for c, family in grouped(selected, lambda table: replace(table.conditions, budget=Budget())).items():
        lines, values = [], []
        for i, table in enumerate(family):
            chosen = (row for row in table.scored if selector_of(row.first) != "random")
            pairs = [compare(row, other) for row in chosen for other in _random(row, [table])]
            for row, one in corrected(pairs).items():
                size, words = one.worth([(other.first.gold or 0, other.score) for other in _random(row, family[i:])])
                lines.append((row.name, str(row.first.gold), f"{row.score:.3f}", *difference_cells(one), words))
                values.append(
                    {"task": c.task, "method": row.first.method, "select": selector_of(row.first)}
                    | {"gold": row.first.gold, "score": row.score, "difference": one.gain}
                    | {"low": one.interval.low, "high": one.interval.high, "p_holm": one.p_holm}
                    | {"worth": size if one.direction == BETTER else None, "worth_in_words": words}
                )
        if lines:
            grid = Grid(_KEY, ("Method", "Gold", family[0].schema.metric, *DIFFERENCE_HEADER, "Matches"), lines)
            yield SelectorStudy(c, f"{c.task_title}: choosing what to label, profile {c.profile}", grid, values)
