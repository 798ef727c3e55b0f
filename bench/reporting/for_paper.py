"""The tables that a paper takes: few columns, and a caption that stands alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.display.blocks import Grid
from bench.display.console import plural
from bench.reporting import sections
from bench.reporting.budgets import main_tables, make_curves
from bench.reporting.cells import BOLD, STAR, marked, score_interval, with_sd
from bench.reporting.matrix import Matrix, make_matrices
from bench.reporting.rows import MethodRow
from bench.reporting.selectors import selector_grids
from bench.reporting.tables import Table


def _line(table: Table, row: MethodRow) -> list[str]:
    score = with_sd(row.score, row.summary.metrics[table.schema.metric].sd)
    return [
        f"{row.name} ({row.standing})" if row.standing else row.name,
        marked(score, False, row in table.best),
        score_interval(row.estimate) if row.estimate else "",
        *sections.difference_cells(table.differences.get(row)),
    ]


def _about(table: Table) -> str:
    c, seeds = table.conditions, sorted({len(row.records) for row in table.scored})
    runs = f"{seeds[0]} to " * (len(seeds) > 1) + plural(seeds[-1], "seed")
    return ", ".join(filter(None, (c.task_title, f"profile {c.profile}", f"encoder {c.encoder}", c.study, runs)))


def _results(table: Table) -> Grid:
    rows = sorted(table.scored, key=lambda row: (not row.ranked, row.section))
    how = "pooled over the test folds" if rows[0].summary.rotating else "the mean over seeds"
    caption = [
        f"Test scores on {_about(table)}. The score is {how}.",
        BOLD if table.best else "",
        STAR * bool(table.differences),
        *(text.text for text in sections.caveats(table) if sections.UNTRAINED not in text.text),
    ]
    header = "Method", f"{table.schema.metric} ± sd", "95% interval", "Difference", "95% interval", "p (Holm)"
    unranked = [i for i, row in enumerate(rows) if not row.ranked]
    grid = Grid(" ".join(filter(None, caption)), header, [_line(table, row) for row in rows], unranked[:1])
    return grid.without_empty_columns()


def _by_class(table: Table) -> Grid:
    classes = table.schema.codes or table.schema.labels
    spreads = [[row.summary.metrics.get(f"f1/{name}") for name in classes] for row in table.scored]
    scores = [[round(spread.score, 3) if spread else None for spread in own] for own in spreads]
    competing = [own for row, own in zip(table.scored, scores, strict=True) if row.section == 0]
    best = [max(own[i] or 0 for own in competing) if len(competing) > 1 else 0 for i in range(len(classes))]
    rows = [
        [
            row.name,
            *("" if s is None else marked(f"{s:.3f}", False, 0 < s == top) for s, top in zip(own, best, strict=True)),
        ]
        for row, own in zip(table.scored, scores, strict=True)
    ]
    return Grid(
        f"F1 of each {'code' if table.schema.codes else 'label'} on {_about(table)}.", ("Method", *classes), rows
    )


def paper_tables(tables: Sequence[Table]) -> Iterator[tuple[str, Grid]]:
    """Each with a name: methods × tasks where there are several tasks, then each task's results and curves."""
    curves = make_curves(tables)
    main = [table for table in main_tables(tables, curves) if table.scored]
    for matrix in make_matrices(main):
        # Each family has methods of its own. Together, many tasks are too wide, and mostly blank.
        parts = matrix.families if len(matrix.tables) > 5 else {"": list(matrix.tables)}
        for kind, own in parts.items():
            grid, c = Matrix(own).grid(as_differences=False), own[0].conditions
            title = matrix.title + f": tasks with {kind}" * bool(kind)
            yield f"tasks {kind} {c.profile} {c.study}", replace(grid, title=f"{title}. {grid.title}")
    for table in main:
        yield table.title, _results(table)
        if len(main) == 1:
            yield f"{table.title} by class", _by_class(table)
    for conditions, grid in selector_grids(tables):
        caption = f"Selectors on {conditions.task_title}, profile {conditions.profile}. {grid.title}. {STAR}"
        yield f"{conditions.task} {conditions.profile} selectors", replace(grid, title=caption)
    for one in curves:
        grid, c = one.grid(), one.tables[0].conditions
        # The budget, the score's own interval and the p-value would make it too wide.
        grid = grid.columns([i for i in range(len(grid.header)) if i not in (1, 4, 7)])
        caption = f"{one.title}. {grid.title}. {STAR}"
        yield f"{c.task} {c.profile} budgets", replace(grid, title=caption)
