"""Finds the table and the rows that some names mean."""

from collections.abc import Sequence

from bench.exceptions import InputError, unknown
from bench.records.record import Record
from bench.reporting.rows import MethodRow
from bench.reporting.sections import heading
from bench.reporting.tables import Table, make_tables
from bench.settings import DEFAULTS, Value, Values
from bench.storage import digest


def _same(recorded: Value, typed: Value) -> bool:
    try:
        return float(recorded) == float(typed)
    except ValueError:
        return str(recorded).casefold() == str(typed).casefold()


def _has(row: MethodRow, wanted: Values) -> bool:
    """Whether a row ran with those of these settings that it reads. One that it lacks was at its default."""
    read = {key: value for key, value in {**DEFAULTS, **row.first.settings}.items() if key not in row.first.ignored}
    return all(_same(read[key], value) for key, value in wanted.items() if key in read)


def _rows_named(table: Table, name: str, settings: Values) -> list[MethodRow]:
    """The least changed of the rows that fit a name, which may carry settings, as a table shows it."""
    method, *words = name.split()
    wanted = {**settings, **dict(word.split("=", 1) for word in words if "=" in word)}
    rows = [
        row
        for row in table.rows
        if row.first.method == method
        and {word for word in words if "=" not in word} <= set(row.name.split())
        and _has(row, wanted)
    ]
    known = {*DEFAULTS, *(key for row in table.rows for key in row.first.settings)}
    if strange := wanted.keys() - known:
        raise InputError(unknown("setting", min(strange), known))
    fewest = min((len(row.name.split()) for row in rows), default=0)
    return [row for row in rows if len(row.name.split()) == fewest]


def _require_one_version(records: Sequence[Record], table: Table) -> None:
    """Refuses records of several versions of a task: only the task itself can say which is the present one."""
    alike = [record for record in records if record.protocol == table.conditions.protocol]
    if len({digest(r.fingerprint, r.task_schema.declared()) for r in alike}) > 1:
        raise InputError(
            f"{table.conditions.task} has run on several versions of its data, labels, rules or metric. Name its file "
            "with --task, or its data with --data, and the present one is chosen."
        )


def choose_rows(records: Sequence[Record], names: Sequence[str], settings: Values) -> tuple[Table, list[MethodRow]]:
    """The one table that has all these methods, and their rows. Real data and the plain study are preferred."""
    present = {record.method for record in records}
    if absent := [name for name in names if name.partition(" ")[0] not in present]:
        raise InputError(f"{records[0].task} has no record of it. {unknown('method', absent[0], present)}")
    tables = make_tables(records)
    fitting = [table for table in tables if all(_rows_named(table, name, settings) for name in names)]
    if not fitting:
        raise InputError(f"No table has {' and '.join(names)} under the same conditions. `bench report` shows them.")

    def unusual(table: Table) -> tuple[bool, ...]:
        c = table.conditions
        return c.sample, c.selected, bool(c.trials), table.is_budget

    usual = [table for table in fitting if unusual(table) == min(map(unusual, fitting))]
    latest = max((table.conditions.task_version, table.conditions.protocol) for table in usual)
    table, *others = (t for t in usual if (t.conditions.task_version, t.conditions.protocol) == latest)
    _require_one_version([record for record in records if record.sample == table.conditions.sample], table)
    if others:
        titles = "".join(f"\n  {heading(one, tables).text}" for one in (table, *others))
        raise InputError(
            f"Several tables fit. Choose with --profile, --encoder, --gold, --labels or --results:{titles}"
        )
    rows = [_rows_named(table, name, settings) for name in names]
    if several := next((named for named in rows if len(named) > 1), None):
        choices = ", ".join(f"'{row.name}'" for row in several)
        raise InputError(f"Several rows fit. Choose with --set, or name one in full: {choices}.")
    chosen = [named[0] for named in rows]
    # As in a table, a bare `baseline` is the one with the other row's shared settings.
    for i, (name, row, other) in enumerate(zip(names, chosen, chosen[::-1], strict=True)):
        if row.first.kind == "baseline" != other.first.kind and " " not in name:
            alike = table.baseline(other)
            chosen[i] = alike if alike and _has(alike, settings) else row
    return table, chosen
