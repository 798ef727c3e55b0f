"""The tables that a paper takes: few columns, and a caption that stands alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.display.blocks import Grid
from bench.display.console import plural
from bench.reporting import sections
from bench.reporting.budgets import main_tables, make_curves
from bench.reporting.cells import BOLD, STAR
from bench.reporting.matrix import by_study, matrix, matrix_title
from bench.reporting.selector_study import selector_studies
from bench.reporting.tables import Table


def _results(table: Table) -> Grid:
    rows, metric = sorted(table.scored, key=lambda row: (not row.ranked, row.section)), table.schema.metric
    seeds = sorted({len(row.records) for row in rows})
    runs = f"{seeds[0]} to " * (len(seeds) > 1) + plural(seeds[-1], "seed")
    caption = [
        f"Test scores on {table.conditions.title}, {runs}. The score is {sections.how_scored(rows[0].summary)}.",
        BOLD if table.best else "",
        STAR if table.comparisons else "",
        # What follows a warning's first sentence is advice to the author.
        *(re.split(r"(?<=\.) ", text.text)[0] if text.lead else text.text for text in sections.caveats(table)),
    ]
    lines = [(row.name_and_standing, *sections.score_cells(row, metric, table.comparisons, table.best)) for row in rows]
    unranked = [i for i, row in enumerate(rows) if not row.ranked]
    grid = Grid(" ".join(filter(None, caption)), sections.score_header(metric), lines, unranked[:1])
    return grid.without_empty_columns()


def _narrowed(grid: Grid, caption: str) -> Grid:
    """A grid without the columns that would make it too wide: the p-value, and the score's own interval."""
    kept = [i for i, name in enumerate(grid.header) if name != "p (Holm)" and (i, name) != (3, "95% interval")]
    return replace(grid.columns(kept), title=f"{caption}. {grid.title}. A star marks a significant difference.")


def paper_tables(tables: Sequence[Table]) -> Iterator[tuple[str, Grid]]:
    """The tables with their names: methods × tasks where there are several, then each task's results and curves."""
    main = [table for table in main_tables(tables) if table.scored]
    for alike in (alike for alike in by_study(main) if alike[1:]):
        grid, c = matrix(alike), alike[0].conditions
        yield f"tasks {c.profile} {c.study}", replace(grid, title=f"{matrix_title(alike)}. {grid.title}")
    yield from ((table.title_among(main), _results(table)) for table in main)
    for study in selector_studies(tables):
        yield f"{study.conditions.task} {study.conditions.profile} selectors", _narrowed(study.grid, study.title)
    for curves in make_curves(tables):
        c = curves.tables[0].conditions
        yield f"{c.task} {c.profile} budgets" + " from a selector" * c.selected, _narrowed(curves.grid(), curves.title)
