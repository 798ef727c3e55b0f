"""Finds the records that a user means."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from bench import plugins
from bench.console import warn
from bench.data.splits import parse_budget
from bench.exceptions import InputError, unknown
from bench.model.hub import encoder_name
from bench.reporting.sections import heading
from bench.reporting.tables import Row, Table, make_tables
from bench.settings import Value, Values
from bench.studies.composition import Composition
from bench.studies.options import LOCAL_RESULTS, Location, Seeds, as_list, parse_seeds
from bench.studies.records import Record, read_folder

Names = Location | Sequence[Location]


class Filters(TypedDict, total=False):
    results: Location | None
    sample: bool
    profile: str | None
    encoder: Location | None
    labels: str | int | None
    tuned: bool
    seeds: Seeds


def task_name(spec: Location) -> str:
    return plugins.load_task(spec).name if Path(spec).suffix.lower() in (".toml", ".py") else str(spec)


def method_name(spec: Location) -> str:
    return Composition.parse(spec).name if ".py" in str(spec) else str(spec).strip()


def load(
    task: Names | None = None,
    method: Names | None = None,
    *,
    results: Location | None = None,
    sample: bool = False,
    profile: str | None = None,
    encoder: Location | None = None,
    labels: str | int | None = None,
    tuned: bool = False,
    seeds: Seeds = None,
) -> list[tuple[Path, Record]]:
    """The records that pass every filter given. If there are none, says which filter is at fault."""
    folder = Path(results or LOCAL_RESULTS).expanduser()
    found = list(read_folder(folder))
    if not found:
        raise InputError(f"{folder} has no records. Make some with `bench run`, or name their folder with --results.")
    wanted = {
        "task": [task_name(spec) for spec in as_list(task)] if task else [],
        "method": [method_name(spec) for spec in as_list(method)] if method not in (None, "all") and method else [],
        "profile": [profile] if profile else [],
        "encoder": [encoder_name(str(encoder))] if encoder else [],
        "label budget": [parse_budget(labels) or "all"] if labels else [],
        "kind of data": ["sample"] if sample else [],
        "study": ["tuned"] if tuned else [],
        "seed": [] if seeds is None else [str(seed) for seed in parse_seeds(seeds)],
    }
    for kind, names in wanted.items():
        present = {_facts(record)[kind] for _, record in found}
        for name in (name for name in names if name not in present):
            raise InputError(f"{folder} has no such record. {unknown(kind, name, present)}")
        found = [(path, record) for path, record in found if not names or _facts(record)[kind] in names]
    for composition in (Composition.parse(spec) for spec in as_list(method or []) if ".py" in str(spec)):
        if all(r.method_source != composition.source for _, r in found if r.method == composition.name):
            raise InputError(f"{composition.name} has changed since it ran. Run it again.")
    return found


def _facts(record: Record) -> dict[str, str]:
    return {
        "task": record.task,
        "method": record.method,
        "profile": record.profile,
        "encoder": record.encoder.name,
        "label budget": record.labels or "all",
        "kind of data": "sample" if record.sample else "real",
        "study": record.study,
        "seed": str(record.seed),
    }


def _same(recorded: Value, typed: Value) -> bool:
    try:
        return float(recorded) == float(typed)
    except ValueError:
        return str(recorded).casefold() == str(typed).casefold()


def _rows_named(table: Table, name: str, settings: Values) -> list[Row]:
    """`name` may carry settings of its own, as a table shows it. Of the rows that fit, those changed least."""
    method, *words = name.split()
    wanted = {**settings, **dict(word.split("=", 1) for word in words if "=" in word)}
    rows = [
        row
        for row in table.rows
        if row.first.method == method
        and {word for word in words if "=" not in word} <= set(row.name.split())
        and all(_same(row.first.settings[key], value) for key, value in wanted.items() if key in row.first.settings)
    ]
    known = {key for row in table.rows for key in row.first.settings}
    for key in wanted.keys() - known:
        raise InputError(unknown("setting", key, known))
    fewest = min((len(row.name.split()) for row in rows), default=0)
    return [row for row in rows if len(row.name.split()) == fewest]


def choose(records: Sequence[Record], methods: Sequence[Location], settings: Values) -> tuple[Table, list[Row]]:
    """The one table that has all these methods, and their rows. Real data, and the plain study, are preferred."""
    names = [method_name(spec) for spec in methods]
    present = {record.method for record in records}
    for name in (name for name in names if name.partition(" ")[0] not in present):
        raise InputError(f"{records[0].task} has no record of it. {unknown('method', name, present)}")
    tables = make_tables(records)
    fitting = [table for table in tables if all(_rows_named(table, name, settings) for name in names)]
    if not fitting:
        raise InputError(f"No table has {' and '.join(names)} under the same conditions. `bench report` shows them.")

    def unusual(table: Table) -> tuple[bool, ...]:
        return table.conditions.sample, bool(table.conditions.trials), bool(table.conditions.labels)

    def newest(table: Table) -> str:
        return max(record.finished for row in table.rows for record in row.records)

    table, *others = sorted((t for t in fitting if unusual(t) == min(map(unusual, fitting))), key=newest, reverse=True)
    if others and all(heading(other) == heading(table) for other in others):
        warn("These methods have run on several versions of the data, rules or encoder. This is the latest.")
    elif others:
        titles = "".join(f"\n  {heading(one, tables).text}" for one in (table, *others))
        raise InputError(f"Several tables fit. Choose with --profile, --encoder, --labels or --results:{titles}")
    rows = [_rows_named(table, name, settings) for name in names]
    for several in (found for found in rows if len(found) > 1):
        choices = ", ".join(f"'{row.name}'" for row in several)
        raise InputError(f"Several rows fit. Choose with --set, or name one in full: {choices}.")
    chosen = [found[0] for found in rows]
    # As in a table, a bare `baseline` is the one with the other row's shared settings.
    for i, (name, row, other) in enumerate(zip(names, chosen, chosen[::-1], strict=True)):
        if row.first.kind == "baseline" != other.first.kind and " " not in name:
            chosen[i] = table.baseline(other) or row
    for spec, row in zip(methods, chosen, strict=True):
        if ".py" in str(spec) and Composition.parse(spec).source != row.first.method_source:
            raise InputError(f"{spec} has changed since it ran on {table.conditions.task}. Run it again.")
    return table, chosen
