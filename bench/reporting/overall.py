"""A whole report: all the tables of some records, as blocks and as JSON."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

from bench.display.blocks import Block, Details, Figure, Heading, Text
from bench.display.result import Result, warning_blocks
from bench.exceptions import InputError
from bench.records.record import Record
from bench.reporting import figures, sections
from bench.reporting.answer import answers
from bench.reporting.budgets import main_tables, make_curves
from bench.reporting.classes import classes_as_json
from bench.reporting.labellers import labellers_table
from bench.reporting.matrix import by_study, matrix, matrix_title
from bench.reporting.rows import MethodRow
from bench.reporting.selector_study import selector_studies
from bench.reporting.tables import Table, make_tables
from bench.scoring.summary import main_metrics


def main_figure(tables: Sequence[Table]) -> Figure:
    """The overview of several tasks; or one task's curves if those show every method, or else its differences."""
    main = sorted(main_tables(tables), key=lambda t: (t.conditions.sample, t.conditions.selected, -len(t.rows)))
    whole = (one for one in make_curves(tables) if main[0] in one.tables and len(one.lines) >= len(main[0].scored))
    overviews = (figure for alike in by_study(tables) if alike[1:] for figure in figures.overview(alike))
    for figure in chain(overviews, map(figures.over_budgets, whole), *map(figures.differences, main)):
        return figure
    raise InputError("These records have no test scores, so there is nothing to draw.")


def _table_blocks(table: Table) -> Iterator[Block]:
    """The ranking and its figure. The rest is folded away."""
    yield from chain(sections.ranking(table), figures.differences(table))
    folded: Mapping[str, Iterable[Block]] = {
        "Further heads": sections.further_heads(table),
        "Reliability diagrams": (f for head in main_metrics(table.schema) for f in figures.reliability(table, head)),
        "Learning curves": figures.learning_curves(table),
        "Labellers": labellers_table(table.labellers, 12),
        "Other metrics": sections.table_overview(table),
        "By class": (block for row in table.rows for block in sections.by_class(row.name, row.summary)),
    }
    yield from (Details(title, inner) for title, blocks in folded.items() if (inner := list(blocks)))


def blocks_of(tables: Sequence[Table]) -> Iterator[Block]:
    main = main_tables(tables)
    yield from answers(tables)
    for alike in (alike for alike in by_study(main) if alike[1:]):
        yield Heading(matrix_title(alike))
        yield from figures.overview(alike)
        yield matrix(alike)
    for table in main:
        yield from (sections.heading(table, tables), *_table_blocks(table))
    yield from (block for study in selector_studies(tables) for block in (Heading(study.title), study.grid))
    for curves in make_curves(tables):
        yield from (Heading(curves.title), curves.grid(), figures.over_budgets(curves))
        for table in (table for table in curves.tables if table not in main):
            inner = [replace(sections.heading(table, tables), level=3), *_table_blocks(table)]
            yield Details(f"The table for {table.conditions.study}", inner)


def _row_as_json(table: Table, row: MethodRow) -> dict[str, Any]:
    summary, score, comparison = row.summary, row.interval, table.comparisons.get(row)
    shared = ("task", "method", "kind", "profile", "sample", "study", "labels", "gold", "fingerprint", "overridden")
    return {
        **{name: getattr(row.first, name) for name in shared},
        "encoder": table.conditions.encoder,
        "protocol": table.conditions.protocol,
        "trials": table.conditions.trials,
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
        "selectors": [row for study in selector_studies(tables) for row in study.as_json],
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
