"""`bench report`: tables and figures from records."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack

from bench.exceptions import InputError, unknown
from bench.reporting import figures, formats, sections
from bench.reporting.blocks import Block, Details, Text
from bench.reporting.budgets import make_curves
from bench.reporting.result import Result
from bench.reporting.selection import Filters, Names, load
from bench.reporting.tables import Table, make_tables
from bench.storage import require_replaceable, write_text
from bench.studies.options import Location
from bench.studies.predictions import csv_text

_SUFFIXES = {"txt": "terminal", "md": "markdown", "csv": "csv", "json": "json", "tex": "latex", "html": "html"}


def blocks_of(tables: Sequence[Table], by_class: bool = True) -> Iterator[Block]:
    for table in tables:
        yield sections.heading(table, tables)
        yield from sections.ranking(table)
        yield from figures.of_table(table)
        yield from sections.table_overview(table)
        if by_class and (details := list(sections.table_by_class(table))):
            yield Details("By class, with confusion matrices", details)
    for curves in make_curves(tables):
        yield from curves.blocks()
        yield figures.budget_curves(curves)


def summary_of(tables: Sequence[Table]) -> list[dict[str, Any]]:
    return [row for table in tables for row in table.as_json()]


def _flat(row: dict[str, Any]) -> dict[str, object]:
    return {
        **{name: value for name, value in row.items() if not isinstance(value, dict | list)},
        "overridden": " ".join(f"{name}={value}" for name, value in row["overridden"].items()),
        "seeds": " ".join(map(str, row["seeds"])),
        "trained": " ".join(row["trained"]),
        **{f"{name} {part}": spread[part] for name, spread in row["metrics"].items() for part in spread},
        **{f"violations/{group}": count for group, count in row["violations"].items()},
        **row["notes"],
    }


def _csv(summary: Sequence[dict[str, Any]]) -> str:
    rows = [_flat(row) for row in summary]
    header = list(dict.fromkeys(name for row in rows for name in row))
    return csv_text([header, *([row.get(name) for name in header] for row in rows)])


def report(
    task: Names | None = None,
    method: Names | None = None,
    *,
    format: str | None = None,
    out: Location | None = None,
    **filters: Unpack[Filters],
) -> Result:
    """Reports on a folder of records. `format`, or `out`'s suffix, is terminal, markdown, csv, json, latex or html."""
    kind = (format or (Path(out).suffix[1:] if out else "terminal")).lower()
    kind = _SUFFIXES.get(kind, kind)
    if kind not in _SUFFIXES.values():
        raise InputError(f"{unknown('format', kind, _SUFFIXES.values())} Name one with --format.")
    tables = make_tables(record for _, record in load(task, method, **filters))
    values = {"summary": summary_of(tables), "budgets": [row for c in make_curves(tables) for row in c.as_json()]}
    blocks = list(blocks_of(tables))
    if kind == "terminal" and out is None:
        return Result(values, blocks)
    text = {
        "terminal": lambda: formats.terminal(blocks),
        "markdown": lambda: formats.markdown(blocks),
        "latex": lambda: formats.latex(blocks),
        "html": lambda: formats.html_page(blocks),
        "csv": lambda: _csv(values["summary"]),
        "json": lambda: json.dumps(values) + "\n",
    }[kind]()
    if out is None:
        return Result(values, blocks, verbatim=text)
    if kind == "csv":
        require_replaceable(Path(out).expanduser(), "task,method,")
    write_text(Path(out).expanduser(), text)
    return Result(values, [Text(f"Wrote {out}.")])
