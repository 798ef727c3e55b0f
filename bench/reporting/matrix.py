"""Methods × tasks: the tables of several tasks under the same conditions, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from bench.display.blocks import Grid
from bench.grouping import grouped
from bench.reporting.cells import BOLD, STAR, marked, signed
from bench.reporting.tables import Table

FAMILIES = ("votes", "codes", "labels alone")
"""What a task has. Each family has methods of its own."""
_KINDS = ("baseline", "method", "reference", "reads test votes", "control")
_IDLE = "A view that changes almost nothing on a task is left blank there."
_RANK = "Rank is the mean rank among the methods that ran on all those tasks."


def family(table: Table) -> str:
    return FAMILIES[1 if table.schema.segment_heads else 0 if table.labellers else 2]


def mean_ranks(tables: Sequence[Table]) -> dict[str, float]:
    """Of the ranked rows that ran on all these tasks, among themselves. Equal scores share their places."""
    scores = [{row.name: round(row.score, 12) for row in table.scored if row.ranked} for table in tables]
    names = sorted(set.intersection(*map(set, scores)))

    def rank(name: str, on_task: dict[str, float]) -> float:
        return 0.5 + sum((on_task[other] > on_task[name]) + (on_task[other] == on_task[name]) / 2 for other in names)

    return {name: fmean(rank(name, on_task) for on_task in scores) for name in names}


def _cells(table: Table, as_differences: bool) -> dict[str, str]:
    baseline = table.baseline()
    best = table.highest(baseline.score if as_differences and baseline and baseline in table.scored else 0.0)
    cells = {}
    for row in (row for row in table.scored if not row.idle):
        comparison = table.comparisons.get(row)
        value = signed(comparison.gain) if comparison and as_differences else f"{row.score:.3f}"
        cells[row.name] = marked(value, bool(comparison and comparison.direction), row in best)
    return cells


def _rank_cells(tables: Sequence[Table]) -> dict[str, str]:
    ranks = mean_ranks(tables)
    cells = {name: marked(f"{rank:.1f}", False, rank == min(ranks.values())) for name, rank in ranks.items()}
    return cells if len(tables) > 1 and len(ranks) > 1 else {}


@dataclass(frozen=True, eq=False)
class Matrix:
    tables: Sequence[Table]
    """One for each task, family by family."""

    @classmethod
    def of(cls, tables: Sequence[Table]) -> "Matrix":
        return cls(sorted(tables, key=lambda table: FAMILIES.index(family(table))))

    @cached_property
    def families(self) -> dict[str, list[Table]]:
        return grouped(self.tables, family)

    @property
    def title(self) -> str:
        c = self.tables[0].conditions
        study = c.study if len({table.conditions.study for table in self.tables}) == 1 else ""
        parts = "Synthetic samples" if c.sample else "Methods by task", f"profile {c.profile}", f"encoder {c.encoder}"
        return ", ".join(filter(None, (*parts, study)))

    def grid(self, as_differences: bool) -> Grid:
        scored = [row for table in self.tables for row in table.scored]
        kinds = {row.name: _KINDS.index(row.standing or row.first.kind) for row in scored if not row.idle}
        names = sorted(kinds, key=lambda name: (kinds[name], name))
        columns = [["Method", "Metric", "Gold", *(n + f" ({_KINDS[kinds[n]]})" * (kinds[n] > 1) for n in names)]]
        for kind, tables in self.families.items():
            for table in tables:
                c, cells = table.conditions, _cells(table, as_differences)
                budget = str(c.budget.labels or c.budget.gold or "all")
                columns.append([c.task, table.schema.metric, budget, *(cells.get(name, "") for name in names)])
            if ranks := _rank_cells(tables):
                top = "Rank" if len(self.families) == 1 else f"Rank, {kind}"
                columns.append([top, "", "", *(ranks.get(name, "") for name in names)])
        header, *rows = zip(*columns, strict=True)
        title = "The baseline's test score, and each method's difference from it." if as_differences else "Test scores."
        title += f" {BOLD} {STAR}" + f" {_RANK}" * (len(header) > len(self.tables) + 1)
        title += f" {_IDLE}" if any(row.idle for row in scored) else ""
        firsts = {kinds[name]: i for i, name in reversed(list(enumerate(names, 2))) if kinds[name] > 1}
        return Grid(title, header, rows, [2, *sorted(firsts.values())], subheader=2)


def make_matrices(tables: Sequence[Table]) -> list[Matrix]:
    """One for each study that several tasks share. A task's own default budget counts as the plain study."""

    def study(table: Table) -> tuple[object, ...]:
        c = table.conditions
        model = c.profile != "light", c.profile, c.encoder, c.protocol
        return c.sample, c.selected, c.trials, model, table.is_budget, c.study * table.is_budget

    matrices = []
    for _, alike in sorted(grouped((table for table in tables if table.scored), study).items()):
        by_task = grouped(alike, lambda table: table.conditions.task)
        # Of several versions of a task's data, the one that was run last.
        latest = [max(same, key=lambda t: max(row.first.finished for row in t.rows)) for same in by_task.values()]
        if len(latest) > 1:
            matrices.append(Matrix.of(latest))
    return matrices
