"""For `bench predict`, `next` and `label`: reads a cohort as its task's table was read, unless flags say otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from bench.data.corpus import Corpus, tidied
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.tables.cohort_roles import Roles
from bench.data.tables.cohorts import COLUMNS, Cohort, Request, read_cohort
from bench.data.tables.dialects import Dialect
from bench.data.tables.frames import Table, TableLike, as_table
from bench.data.tables.remembered import Export
from bench.data.tables.vote_files import VOTE_COLUMNS
from bench.data.task_file import OwnTask
from bench.runs.options import Location

Sheets = Location | Sequence[Location]


class Reading(TypedDict, total=False):
    """How a cohort's table is written. `roles` maps its speakers to the task's roles."""

    columns: Mapping[str, str | Sequence[str]] | None
    encoding: str
    header_row: int
    first_row: int | None
    sheet: str | None
    roles: Mapping[str, str] | None
    drop_roles: Sequence[str] | None


def flagged_dialect(reading: Reading) -> Dialect:
    keys = reading.get("encoding", "utf-8"), reading.get("header_row", 1), reading.get("first_row")
    return Dialect.of_flags(*keys, reading.get("sheet"), reading.get("columns") or {}, (*COLUMNS, *VOTE_COLUMNS))


def flagged_roles(reading: Reading, schema: Schema, known: Sequence[str] | None) -> Roles:
    return Roles.checked(schema, known, reading.get("roles") or {}, reading.get("drop_roles") or ())


def sheet_paths(sheets: Sheets | None) -> list[Path]:
    return [Path(sheet).expanduser() for sheet in ([sheets] if isinstance(sheets, str | Path) else sheets or ())]


def tidy_cohort(
    table: Table, dialect: Dialect, request: Request, labellers: Mapping[str, Labeller], votes: Mapping[str, Table]
) -> Cohort:
    cohort = read_cohort(table, request.roles.schema, dialect, request, labellers, votes)
    return replace(cohort, documents=tidied(cohort.documents))


def cohort_of(corpus: Corpus, file: TableLike, reading: Reading, sheets: Sequence[Path] = ()) -> Cohort:
    """The cohort, with the ids and the segments that a model of this task will give it."""
    task, table, dialect = corpus.task, as_table(file), flagged_dialect(reading)
    if isinstance(task, OwnTask):
        export = Export.of([] if corpus.sample else task.tables, task.dialect)
        dialect = export.applied(table, dialect, task.cohort_columns, task.dialect.header_row)
    known = sorted({s.role or "" for d in corpus.documents for s in d.segments}) if corpus.speakers else None
    nested = ["document"] * (corpus.size[1] > corpus.size[0])
    return tidy_cohort(
        table, dialect, Request(flagged_roles(reading, task.schema, known), nested=nested, sheets=sheets), {}, {}
    )
