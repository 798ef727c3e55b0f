"""Methods × tasks: the tables of several tasks under the same conditions, side by side."""

from collections.abc import Iterable, Sequence

from bench.display.blocks import Grid
from bench.grouping import grouped
from bench.reporting.cells import BOLD, STAR, marked
from bench.reporting.tables import Table

_KEY = f"Test scores. {BOLD} {STAR} A blank cell was not run, or the method does not fit or does not change the task."


def matrix_title(tables: Sequence[Table]) -> str:
    c = tables[0].conditions
    study = c.study if len({table.conditions.study for table in tables}) == 1 else ""
    parts = "Synthetic samples" if c.sample else "Methods by task", f"profile {c.profile}", f"encoder {c.encoder}"
    return ", ".join(filter(None, (*parts, study)))


def matrix(tables: Sequence[Table]) -> Grid:
    """A column for each table. The rows that compete stand first."""
    scored = (row for table in tables for row in table.scored if not row.idle)
    in_order = sorted(scored, key=lambda row: (not row.ranked, row.section, row.first.kind, row.name))
    standings = {row.name_and_standing: row.standing for row in in_order}
    columns = [["Method", "Metric", "Gold", *standings]]
    for table in tables:
        c, starred = table.conditions, [row for row, one in table.comparisons.items() if one.direction]
        cells = {r.name_and_standing: marked(f"{r.score:.3f}", r in starred, r in table.best) for r in table.scored}
        budget = str(c.budget.labels or c.budget.gold or "all")
        columns.append([c.task, table.schema.metric, budget, *(cells.get(name, "") for name in standings)])
    header, *rows = zip(*columns, strict=True)
    starts = {2 + list(standings.values()).index(standing) for standing in standings.values()}
    return Grid(_KEY, header, rows, sorted(starts), subheader=2)


def by_study(tables: Iterable[Table]) -> list[list[Table]]:
    """For each study, a table of each of its tasks. A task's own default budget counts as the plain study."""

    def study(table: Table) -> tuple[object, ...]:
        c = table.conditions
        model = c.profile != "light", c.profile, c.encoder, c.protocol
        return c.sample, c.selected, c.trials, model, table.is_budget, c.study * table.is_budget

    studies = []
    for _, alike in sorted(grouped((table for table in tables if table.scored), study).items()):
        by_task = grouped(alike, lambda table: table.conditions.task)
        # Of several versions of a task's data, the one that was run last.
        latest = [max(same, key=lambda t: max(row.first.finished for row in t.rows)) for same in by_task.values()]
        # Tasks with votes share their methods, so they stand together.
        studies.append(sorted(latest, key=lambda table: not table.labellers))
    return studies
