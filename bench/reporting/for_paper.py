"""The tables that a paper takes: few columns, and a caption that stands alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.data.heads import Head
from bench.display.blocks import Grid
from bench.display.console import plural
from bench.reporting import sections
from bench.reporting.budgets import main_tables, make_curves
from bench.reporting.cells import BOLD, STAR, marked
from bench.reporting.matrix import Matrix, make_matrices
from bench.reporting.rows import MethodRow
from bench.reporting.selector_study import MATCHES, selector_studies
from bench.reporting.tables import Table


def _in_order(table: Table) -> list[MethodRow]:
    return sorted(table.scored, key=lambda row: (not row.ranked, row.section))


def _apart(rows: Sequence[MethodRow]) -> list[int]:
    """Where the rows that do not compete begin."""
    return [i for i, row in enumerate(rows) if not row.ranked][:1]


def _about(table: Table) -> str:
    seeds = sorted({len(row.records) for row in table.scored})
    runs = f"{seeds[0]} to " * (len(seeds) > 1) + plural(seeds[-1], "seed")
    return f"{table.conditions.title}, {runs}"


def _results(table: Table) -> Grid:
    rows = _in_order(table)
    how = "pooled over the test folds" if rows[0].summary.rotating else "the mean over seeds"
    caption = [
        f"Test scores on {_about(table)}. The score is {how}.",
        BOLD if table.best else "",
        STAR * bool(table.comparisons),
        # What follows a warning's first sentence is advice to the author.
        *(re.split(r"(?<=\.) ", text.text)[0] if text.lead else text.text for text in sections.caveats(table)),
    ]
    metric = table.schema.metric
    lines = [(row.name_and_standing, *sections.score_cells(row, metric, table.comparisons, table.best)) for row in rows]
    return Grid(
        " ".join(filter(None, caption)), sections.score_header(metric), lines, _apart(rows)
    ).without_empty_columns()


def _by_class(table: Table, head: Head) -> Grid:
    rows, columns = _in_order(table), []
    for metric in (f"{table.schema.prefix(head)}f1/{name}" for name in head.classes):
        scores = {row: round(row.summary.metrics[metric].score, 3) for row in rows if metric in row.summary.metrics}
        competing = [score for row, score in scores.items() if row.section == 0]
        best = max(competing) if competing[1:] else 0
        columns.append([marked(f"{scores[r]:.3f}", False, 0 < scores[r] == best) if r in scores else "" for r in rows])
    lines = list(zip((row.name_and_standing for row in rows), *columns, strict=True))
    return Grid(
        f"F1 of each class of '{head.name}' on {_about(table)}.", ("Method", *head.classes), lines, _apart(rows)
    )


def _narrowed(grid: Grid, caption: str, dropped: Sequence[int], key: str) -> Grid:
    grid = grid.columns([i for i in range(len(grid.header)) if i not in dropped])
    header = [name.removesuffix(" documents") for name in grid.header]
    return replace(grid, title=f"{caption}. {grid.title}. {key}", header=header)


def paper_tables(tables: Sequence[Table]) -> Iterator[tuple[str, Grid]]:
    """Each with a name: methods × tasks where there are several tasks, then each task's results and curves."""
    curves = make_curves(tables)
    main = [table for table in main_tables(tables, curves) if table.scored]
    for matrix in make_matrices(main):
        # Each family has methods of its own. Together, many tasks are too wide, and mostly blank.
        parts = matrix.families if len(matrix.tables) > 5 else {"": list(matrix.tables)}
        for kind, family in parts.items():
            grid, c = Matrix(family).grid(as_differences=False), family[0].conditions
            title = matrix.title + f": tasks with {kind}" * bool(kind)
            yield f"tasks {kind} {c.profile} {c.study}", replace(grid, title=f"{title}. {grid.title}")
    for table in main:
        yield table.title_among(main), _results(table)
        for head in (table.schema.segment_heads or table.schema.heads) if len(main) == 1 else ():
            yield f"{table.title} by class", _by_class(table, head)
    # The p-value would make these too wide, as would a curve's budget and its score's own interval.
    for study in selector_studies(tables):
        c = study.conditions
        caption = f"Selectors on {c.task_title}, profile {c.profile}"
        key = f"{MATCHES} {STAR.replace(' from the baseline', '')}"
        yield f"{c.task} {c.profile} selectors", _narrowed(study.grid(), caption, (5,), key)
    for one in curves:
        c = one.tables[0].conditions
        name = f"{c.task} {c.profile} budgets" + " from a selector" * c.selected
        yield name, _narrowed(one.grid(), one.title, (1, 4, 7), STAR)
