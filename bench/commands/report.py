"""`bench report`: tables and figures from records."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from bench.commands._arguments import checked
from bench.commands._stored import Filters, load
from bench.data.task_file import OwnTask
from bench.display import drawing, formats, latex
from bench.display.blocks import Text
from bench.display.console import listening, warn
from bench.display.csv_files import csv_table
from bench.display.outputs import Outputs
from bench.display.result import Result, keeps_warnings, warning_blocks
from bench.exceptions import InputError, unknown
from bench.grouping import grouped
from bench.reporting.budgets import make_curves
from bench.reporting.for_paper import paper_tables
from bench.reporting.labellers import labellers_as_json
from bench.reporting.overall import blocks_of, main_figure, values_of
from bench.reporting.subgroups import Subgroups
from bench.reporting.tables import Table, make_tables
from bench.runs.options import Location, Names, Options, as_list
from bench.runs.session import Session

_SUFFIXES = {"txt": "terminal", "md": "markdown", "csv": "csv", "json": "json", "tex": "latex", "html": "html"}
_REPORTS = Outputs("report")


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


def _subgroups(task: Names | None, tables: Sequence[Table], column: str) -> list[Subgroups]:
    """Each table's scores by the values of a column."""
    specs, session = as_list(task or []), Session()
    if len(specs) != 1 or not isinstance(declared := session.task(specs[0]), OwnTask):
        raise InputError("--by reads a column of your table, so name one task.toml with --task.")
    corpus, values = session.corpus(specs[0], Options.of()), declared.values_of(column)
    if not (tables := [table for table in tables if not table.conditions.sample]):
        raise InputError("--by reads a column of your table, and these records are of a synthetic sample.")
    pairs = sorted((v, i) for i, document in enumerate(corpus.documents) for v in values.get(document.id, ["(empty)"]))
    if len(pairs) > len(corpus.documents):
        warn(f"'{column}' has several values in some documents. Such a document counts under each.")
    members = {value: [i for _, i in alike] for value, alike in grouped(pairs, lambda pair: pair[0]).items()}
    return [Subgroups.of(table, members) for table in tables]


def _write(out: Location, content: str | bytes, overwrite: bool) -> None:
    _REPORTS.prepare(path := Path(out).expanduser(), overwrite, content=content)
    _REPORTS.write(path, content)


@keeps_warnings
@checked
def report(
    task: Names | None = None,
    method: Names | None = None,
    *,
    format: str | None = None,
    out: Location | None = None,
    overwrite: bool = False,
    by: str | None = None,
    **filters: Unpack[Filters],
) -> Result:
    """Reports on a folder of records.

    `format`, or `out`'s suffix, is terminal, markdown, csv, json, latex or html; or pdf, png or svg for a figure.
    `out` replaces only an unedited report. With `overwrite`, any other file there is kept as a .bak.
    `by` is a column of the task's table, for scores by subgroup.
    """
    kind = (format or (Path(out).suffix[1:] if out else "terminal")).lower()
    kind = _SUFFIXES.get(kind, kind)
    if kind not in (known := [*_SUFFIXES.values(), *drawing.FORMATS]):
        raise InputError(f"{unknown('format', kind, known)} Name one with --format.")
    if kind in drawing.FORMATS and out is None:
        raise InputError(f"A figure needs a file: add --out figure.{kind}.")
    if by is not None and kind in ("csv", "latex", *drawing.FORMATS):
        raise InputError(f"--by has no {kind} form. Choose terminal, markdown, html or json.")
    with listening() as heard:
        tables = make_tables(record for _, record in load(task, method, filters))
    subgroups = [] if by is None else _subgroups(task, tables, by)
    values: dict[str, Any] = values_of(tables) | {
        "budgets": [row for curves in make_curves(tables) for row in curves.as_json()],
        "labellers": {t.conditions.task: labellers_as_json(t.labellers) for t in tables if t.labellers},
        "subgroups": [row for one in subgroups for row in one.scores],
        "subgroup_differences": [row for one in subgroups for row in one.differences],
    }
    values["warnings"] = list(dict.fromkeys([*heard, *values["warnings"]]))
    if out is not None and kind in drawing.FORMATS:
        figure = main_figure(tables)
        _write(out, drawing.drawn(figure, kind), overwrite)
        return Result(values, [Text(f"Wrote {out}. {figure.caption}")])
    blocks = [*blocks_of(tables), *(b for one in subgroups for b in one.blocks(str(by))), *warning_blocks(heard)]
    if kind == "terminal" and out is None:
        return Result(values, blocks)
    text = {
        "terminal": lambda: formats.terminal(blocks),
        "markdown": lambda: formats.markdown(blocks),
        "latex": lambda: latex.floats(paper_tables(tables)),
        "html": lambda: formats.html_page(blocks),
        "csv": lambda: csv_table(list(map(_flat, values["summary"]))),
        "json": lambda: json.dumps(values) + "\n",
    }[kind]()
    if out is None:
        return Result(values, blocks, verbatim=text)
    _write(out, text, overwrite)
    return Result(values, [Text(f"Wrote {out}.")])
