"""A whole report: all the tables of some records, as blocks and as JSON."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

from bench.display.blocks import Block, Details, Figure, Heading, Text
from bench.display.result import Result, warning_blocks
from bench.exceptions import InputError
from bench.records.record import Record
from bench.reporting import sections
from bench.reporting.answer import answers
from bench.reporting.budgets import Curves, main_tables, make_curves
from bench.reporting.classes import classes_as_json
from bench.reporting.figures import comparisons, diagnostics
from bench.reporting.figures.curves import over_budgets, sweeps
from bench.reporting.labellers import labellers_table
from bench.reporting.matrix import Matrix, make_matrices
from bench.reporting.rows import MethodRow
from bench.reporting.selector_study import selector_studies
from bench.reporting.tables import Table, make_tables
from bench.scoring.summary import main_metrics

_MOST_FIGURES = 40
_Owner = Matrix | Curves | Table


def _figures(owner: _Owner) -> Iterator[Figure]:
    """The main one first."""
    if isinstance(owner, Matrix):
        yield from comparisons.overview(owner)
    elif isinstance(owner, Curves):
        yield over_budgets(owner)
    else:
        yield from comparisons.differences(owner)
        for head in main_metrics(owner.schema):
            yield from chain(diagnostics.reliability(owner, head), diagnostics.confusions(owner, head))
        yield from chain(sweeps(owner), diagnostics.learning_curves(owner))


def main_figure(tables: Sequence[Table]) -> Figure:
    """Of several tasks, their overview. Of one, its curves if those show every method, or else its differences."""
    curves = make_curves(tables)
    main = sorted(main_tables(tables, curves), key=lambda t: (t.conditions.sample, t.conditions.selected, -len(t.rows)))
    whole = [one for one in curves if main[0] in one.tables and len(one.lines) >= len(main[0].scored)]
    owners: list[_Owner] = [*make_matrices(tables)[:1], *whole, *main]
    for figure in chain.from_iterable(map(_figures, owners)):
        return figure
    raise InputError("These records have no test scores, so there is nothing to draw.")


def _within_limit(owners: Sequence[_Owner]) -> dict[_Owner, list[Figure]]:
    """The figures to draw. One takes a while, so each owner's first comes before any second."""
    wanted = sorted(((i, o, f) for o in owners for i, f in enumerate(_figures(o))), key=lambda item: item[0])
    kept: dict[_Owner, list[Figure]] = {owner: [] for owner in owners}
    note = f" To keep this page quick, it has {_MOST_FIGURES} of {len(wanted)} figures. Narrow it with --task."
    for i, (_, owner, figure) in enumerate(wanted[:_MOST_FIGURES]):
        kept[owner].append(replace(figure, caption=figure.caption + note * (i == 0 and len(wanted) > _MOST_FIGURES)))
    return kept


def table_blocks(table: Table, figures: Sequence[Figure], by_class: bool = True) -> Iterator[Block]:
    """The ranking and the first figure. The rest is folded away."""
    yield from sections.ranking(table)
    yield from figures[:1]
    classes = (block for row in table.rows if by_class for block in sections.by_class(row.name, row.summary))
    folded: Mapping[str, Iterable[Block]] = {
        "Further heads": sections.further_heads(table),
        "Reliability diagram and further figures": figures[1:],
        "Labellers": labellers_table(table.labellers, 12),
        "Other metrics": sections.table_overview(table),
        "By class, with confusion matrices": classes,
    }
    yield from (Details(title, inner) for title, blocks in folded.items() if (inner := list(blocks)))


def blocks_of(tables: Sequence[Table]) -> Iterator[Block]:
    curves = make_curves(tables)
    main = main_tables(tables, curves)
    matrices = [matrix for matrix in make_matrices(tables) if matrix.tables[0] in main]
    drawn = _within_limit([*matrices, *main, *curves])
    yield from answers(tables)
    for matrix in matrices:
        yield from list[Block]([Heading(matrix.title), *drawn[matrix], matrix.grid(as_differences=True)])
    for table in main:
        yield from (sections.heading(table, tables), *table_blocks(table, drawn[table]))
    yield from (block for study in selector_studies(tables) for block in study.blocks())
    for one in curves:
        yield from (*one.blocks(), *drawn[one])
        for table in (table for table in one.tables if table not in main):
            inner = [replace(sections.heading(table, tables), level=3), *table_blocks(table, ())]
            yield Details(f"The table for {table.conditions.study}", inner)


def _row_as_json(table: Table, row: MethodRow) -> dict[str, Any]:
    summary, score, comparison = row.summary, row.interval, table.comparisons.get(row)
    shared = ("task", "method", "kind", "profile", "sample", "study", "labels", "gold", "fingerprint", "overridden")
    return {
        **{name: getattr(row.first, name) for name in shared},
        "encoder": table.conditions.encoder,
        "gold_total": row.mean_of("gold_total"),
        "unread_share": row.mean_of("unread_share"),
        "seeds": sorted(summary.seeds),
        "metric": table.schema.metric,
        "score": score and score.value,
        "sd": score and summary.metrics[table.schema.metric].sd,
        "low": score and score.low,
        "high": score and score.high,
        "against": comparison and comparison.against.name,
        "difference": comparison and comparison.gain,
        "difference_low": comparison and comparison.interval.low,
        "difference_high": comparison and comparison.interval.high,
        "p_holm": comparison and comparison.p_holm,
        "seconds": row.seconds,
        "trained": row.first.trained,
        "notes": row.notes,
        "metrics": {name: asdict(spread) for name, spread in summary.metrics.items()},
        **classes_as_json(summary.by_code if table.schema.ranked.name in row.first.trained else {}),
        "confusion": summary.confusion,
        "violations": summary.violations,
        "rule_violations": summary.rule_violations,
    }


def summary_of(tables: Sequence[Table]) -> list[dict[str, Any]]:
    return [_row_as_json(table, row) for table in tables for row in table.rows]


def values_of(tables: Sequence[Table]) -> dict[str, Any]:
    """The JSON that `report` and the commands that train have in common."""
    return {
        "summary": summary_of(tables),
        "answer": [answer.text for answer in answers(tables)],
        "selectors": [row for study in selector_studies(tables) for row in study.as_json()],
        "warnings": [message for table in tables for message in sections.table_warnings(table)],
    }


def result_of(records: Sequence[Record], closing: Iterable[Block], verbose: bool, **more: Any) -> Result:
    """The result of a command that trains. Unless `verbose`, it leaves out what a report folds away, but no warning."""
    tables = make_tables(records)
    values = {"runs": [record.model_dump(mode="json") for record in records], **values_of(tables), **more}
    blocks = list(blocks_of(tables))
    if blocks and not verbose:
        blocks = [block for block in blocks if not isinstance(block, Details)]
        blocks += [block for block in warning_blocks(dict.fromkeys(values["warnings"])) if block not in blocks]
        blocks.append(Text("For other metrics, each class's scores and confusions, add --verbose."))
    return Result(values, [*blocks, *closing])
