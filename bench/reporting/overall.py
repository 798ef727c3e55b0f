"""A whole report: all the tables of some records, as blocks and as JSON."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from bench.display.blocks import Block, Details, Figure, FigureNote, Heading
from bench.display.console import plural
from bench.display.result import Result
from bench.exceptions import InputError
from bench.records.record import Record
from bench.reporting import sections
from bench.reporting.answer import answers
from bench.reporting.budgets import Curves, main_tables, make_curves
from bench.reporting.figures import comparisons, diagnostics
from bench.reporting.figures.curves import over_budgets, sweeps
from bench.reporting.labellers import labellers_table
from bench.reporting.matrix import Matrix, make_matrices
from bench.reporting.selector_study import compare_selectors, selector_blocks
from bench.reporting.summary import summary_of
from bench.reporting.tables import Table, make_tables

_MOST_FIGURES = 40
_Owner = Matrix | Curves | Table


def _figures(owner: _Owner) -> Iterator[Figure]:
    """The main one first."""
    if isinstance(owner, Matrix):
        yield from comparisons.overview(owner)
    elif isinstance(owner, Curves):
        yield over_budgets(owner)
    else:
        yield from comparisons.differences(owner) if owner.differences else comparisons.scores(owner)
        more = (
            diagnostics.reliability,
            sweeps,
            comparisons.violations,
            diagnostics.learning_curves,
            diagnostics.confusions,
        )
        yield from chain.from_iterable(kind(owner) for kind in more)


def main_figure(tables: Sequence[Table]) -> Figure:
    """Of several tasks, their overview. Of one, its curves if those show every method, or else its differences."""
    curves = make_curves(tables)
    main = sorted(main_tables(tables, curves), key=lambda t: (t.conditions.sample, t.conditions.selected, -len(t.rows)))
    whole = [one for one in curves if main[0] in one.tables and len(one.lines) >= len(main[0].scored)]
    owners: list[_Owner] = [*make_matrices(tables)[:1], *whole, *main]
    for figure in chain.from_iterable(map(_figures, owners)):
        return figure
    raise InputError("These records have no test scores, so there is nothing to draw.")


def _within_limit(owners: Sequence[_Owner]) -> tuple[dict[_Owner, list[Figure]], int]:
    """Each one's figures, and how many are left out. A figure takes a while to draw; each one's first comes first."""
    wanted = sorted(((i, o, f) for o in owners for i, f in enumerate(_figures(o))), key=lambda item: item[0])
    kept: dict[_Owner, list[Figure]] = {owner: [] for owner in owners}
    for _, owner, figure in wanted[:_MOST_FIGURES]:
        kept[owner].append(figure)
    return kept, len(wanted[_MOST_FIGURES:])


def table_blocks(table: Table, figures: Sequence[Figure], by_class: bool = True) -> Iterator[Block]:
    """The ranking and the first figure. The rest is folded away."""
    yield from sections.ranking(table)
    yield from figures[:1]
    folded: Mapping[str, Iterable[Block]] = {
        "Reliability diagram and further figures": figures[1:],
        "Labellers": labellers_table(table.labellers, 12),
        "Other metrics": sections.table_overview(table),
        "By class, with confusion matrices": sections.table_by_class(table) if by_class else (),
    }
    yield from (Details(title, inner) for title, blocks in folded.items() if (inner := list(blocks)))


def blocks_of(tables: Sequence[Table], by_class: bool = True) -> Iterator[Block]:
    curves, matrices = make_curves(tables), make_matrices(tables)
    main = main_tables(tables, curves)
    matrices = [matrix for matrix in matrices if matrix.tables[0] in main]
    drawn, left_out = _within_limit([*matrices, *main, *curves])
    yield from answers(tables)
    if left_out:
        yield FigureNote(f"To keep this page quick, it leaves out {plural(left_out, 'figure')}. Narrow it with --task.")
    for matrix in matrices:
        yield Heading(matrix.title)
        yield from drawn[matrix]
        yield matrix.grid(as_differences=True)
    for table in main:
        yield from (sections.heading(table, tables), *table_blocks(table, drawn[table], by_class))
    yield from selector_blocks(tables)
    for one in curves:
        yield from (*one.blocks(), *drawn[one])
        for table in (table for table in one.tables if table not in main):
            inner = [replace(sections.heading(table, tables), level=3), *table_blocks(table, (), by_class)]
            yield Details(f"The table for {table.conditions.study}", inner)


def result_of(records: Sequence[Record], closing: Iterable[Block] = (), by_class: bool = True, **more: Any) -> Result:
    tables = make_tables(records)
    values = {
        "runs": [record.model_dump(mode="json") for record in records],
        "summary": summary_of(tables),
        "answer": [answer.text for answer in answers(tables)],
        "selectors": [one.as_json() for one in compare_selectors(tables)],
        "warnings": [message for table in tables for message in sections.table_warnings(table)],
        **more,
    }
    return Result(values, [*blocks_of(tables, by_class), *closing])
