"""The tables that a paper takes: few columns, and a caption that stands alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.data.heads import Head
from bench.display.blocks import Grid
from bench.display.console import plural
from bench.reporting import sections
from bench.reporting.budgets import main_tables, make_curves
from bench.reporting.cells import BOLD, STAR
from bench.reporting.matrix import by_study, matrix, matrix_title
from bench.reporting.rows import MethodRow
from bench.reporting.selector_study import selector_studies
from bench.reporting.tables import Table
from bench.scoring.summary import main_metrics


def _in_order(table: Table) -> tuple[list[MethodRow], list[int]]:
    """A table's rows, and where those that do not compete begin."""
    rows = sorted(table.scored, key=lambda row: (not row.ranked, row.section))
    return rows, [i for i, row in enumerate(rows) if not row.ranked][:1]


def _results(table: Table, metric: str) -> Grid:
    (rows, breaks), comparisons = _in_order(table), table.compared(metric)
    best = table.best if metric == table.schema.metric else []
    seeds = sorted({len(row.records) for row in rows})
    runs = f"{seeds[0]} to " * (len(seeds) > 1) + plural(seeds[-1], "seed")
    caption = [
        f"Test scores on {table.conditions.title}, {runs}. The score is {sections.how_scored(rows[0].summary)}.",
        BOLD if best else "",
        STAR if comparisons else "",
        # What follows a warning's first sentence is advice to the author.
        *(re.split(r"(?<=\.) ", text.text)[0] if text.lead else text.text for text in sections.caveats(table)),
    ]
    lines = [(row.name_and_standing, *sections.score_cells(row, metric, comparisons, best)) for row in rows]
    return Grid(" ".join(filter(None, caption)), sections.score_header(metric), lines, breaks).without_empty_columns()


def _by_class(table: Table, head: Head) -> Grid:
    (rows, breaks), metrics = _in_order(table), [f"{table.schema.prefix(head)}f1/{name}" for name in head.classes]
    lines = [
        (row.name_and_standing, *(f"{row.summary.metrics[m].score:.3f}" if row.has(m) else "" for m in metrics))
        for row in rows
    ]
    return Grid(f"F1 of each {head.noun} on {table.conditions.title}.", ("Method", *head.classes), lines, breaks)


def _narrowed(grid: Grid, caption: str) -> Grid:
    """A grid without the columns that would make it too wide: the p-value, and the score's own interval."""
    kept = [i for i, name in enumerate(grid.header) if name != "p (Holm)" and (i, name) != (3, "95% interval")]
    header = [grid.header[i].removesuffix(" documents") for i in kept]
    key = STAR.replace(" from the baseline", "")
    return replace(grid.columns(kept), header=header, title=f"{caption}. {grid.title}. {key}")


def paper_tables(tables: Sequence[Table]) -> Iterator[tuple[str, Grid]]:
    """The tables with their names: methods × tasks where there are several, then each task's results and curves."""
    main = [table for table in main_tables(tables) if table.scored]
    for alike in (alike for alike in by_study(main) if alike[1:]):
        grid, c = matrix(alike), alike[0].conditions
        yield f"tasks {c.profile} {c.study}", replace(grid, title=f"{matrix_title(alike)}. {grid.title}")
    for table in main:
        metrics = {head: name for head, name in main_metrics(table.schema).items() if head in table.schema.gold_heads}
        for i, (head, metric) in enumerate(metrics.items()):
            name = table.title_among(main) + f" {head.name}" * bool(i)
            yield name, _results(table, metric)
            if not main[1:]:
                yield f"{name} by class", _by_class(table, head)
    for study in selector_studies(tables):
        yield f"{study.conditions.task} {study.conditions.profile} selectors", _narrowed(study.grid, study.title)
    for curves in make_curves(tables):
        c = curves.tables[0].conditions
        yield f"{c.task} {c.profile} budgets" + " from a selector" * c.selected, _narrowed(curves.grid(), curves.title)
