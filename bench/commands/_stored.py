"""For the commands that read records: finds those that a user means."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from bench.commands._present import of_present_task
from bench.data.budgets import Budget
from bench.data.corpus import Corpus
from bench.data.sources import DataFolder
from bench.data.task import Task
from bench.display.console import warn
from bench.exceptions import InputError, unknown
from bench.model.hub import encoder_name, locate
from bench.records.folder import read_folder
from bench.records.predictions import Decided, read_decided
from bench.records.record import Record
from bench.reporting.lookup import choose_rows
from bench.reporting.rows import MethodRow
from bench.reporting.sections import table_warnings
from bench.reporting.tables import Table
from bench.runs import plugins
from bench.runs.options import LOCAL_RESULTS, Location, Names, Options, Seeds, as_list, parse_seeds
from bench.settings import Values

if TYPE_CHECKING:
    from bench.runs.composition import Composition

Stored = list[tuple[Path, Record]]


class Filters(TypedDict, total=False):
    results: Location | None
    data: Location | None
    sample: bool
    profile: str | None
    encoder: Location | None
    labels: str | int | None
    gold: str | int | None
    tuned: bool
    seeds: Seeds


class Predicted(NamedTuple):
    row: MethodRow
    seeds: Sequence[Mapping[str, Decided]]
    """Each of its records' predictions, on validation and on test documents."""


def _task_of(spec: Location) -> Task | None:
    """The task of this name; None where only records have the name."""
    is_path = Path(spec).suffix.lower() in (".toml", ".py") or ".py:" in str(spec) or plugins.is_folder(spec)
    return plugins.load_task(spec) if is_path or spec in plugins.registry(Task).classes else None


def _composition(spec: Location) -> "Composition":
    from bench.runs.composition import Composition  # it imports torch, which takes longer than a comparison

    return Composition.parse(spec)


def _recorded_as(spec: Location, records: Iterable[Record]) -> str:
    """A method's name in records. One that follows a label model is recorded with the model that it took."""
    if ".py" in (name := str(spec).strip()):
        return _composition(spec).name
    if name.isidentifier() and all(record.method != name for record in records):
        with suppress(InputError):
            return _composition(name).name
    return name


def _filtered(stored: Stored, kind: str, names: Sequence[object], fact: Callable[[Record], object]) -> Stored:
    """The records whose `fact` is one of `names`, or all if there are no names. Each name must have some."""
    wanted, present = [str(name) for name in names if name is not None], {str(fact(record)) for _, record in stored}
    for name in (name for name in wanted if name not in present):
        raise InputError(f"There is no such record. {unknown(kind, name, present)} Or name a folder with --results.")
    return [(path, record) for path, record in stored if not wanted or str(fact(record)) in wanted]


def _as_flag(budget: Budget) -> str:
    return "".join(f"--{name} {value}" for name, value in budget.flags.items()) or "all"


def _require_unchanged(spec: Location, records: Iterable[Record]) -> None:
    if ".py" in str(spec) and not any(map(_composition(spec).made, records)):
        raise InputError(f"{spec} has changed since it ran. Run it again.")


def load(task: Names | None, method: Names | None, filters: Filters, likely: Sequence[Location] = ()) -> Stored:
    """The records that pass every filter given, of each named task as it is now. If there are none, says why.

    Where each of the `likely` methods has records under that very name, no other method's are read.
    """
    encoder, seeds, data = filters.get("encoder"), filters.get("seeds"), filters.get("data")
    folder = Path(filters.get("results") or LOCAL_RESULTS).expanduser()
    tasks = {spec: _task_of(spec) for spec in as_list(task or [])}
    names = [loaded.name if loaded else str(spec) for spec, loaded in tasks.items()]
    likely_names = {str(spec).strip().partition(" ")[0] for spec in likely}
    stored = read_folder(folder, tasks=names, methods=likely_names)
    if likely_names - {record.method for _, record in stored}:
        stored = read_folder(folder, tasks=names)
    if set(names) - {record.task for _, record in stored}:
        stored = read_folder(folder)  # so that a refusal can name what there is
    if not stored:
        raise InputError(f"{folder} has no records. Make some with `bench run`, or name their folder with --results.")
    stored = _filtered(stored, "task", names, lambda r: r.task)
    methods = {spec: _recorded_as(spec, (r for _, r in stored)) for spec in as_list(method or []) if spec != "all"}
    stored = _filtered(stored, "method", list(methods.values()), lambda r: r.method)
    stored = _filtered(stored, "profile", [filters.get("profile")], lambda r: r.profile)
    stored = _filtered(stored, "encoder", [encoder_name(str(encoder))] if encoder else [], lambda r: r.encoder.name)
    if budget := Budget.parse(filters.get("labels"), filters.get("gold")):
        stored = _filtered(stored, "budget", [_as_flag(budget)], lambda r: _as_flag(r.budget))
    if filters.get("sample"):
        stored = _filtered(stored, "kind of data", ["sample"], lambda r: "sample" if r.sample else "real")
    stored = _filtered(stored, "study", ["tuned"] if filters.get("tuned") else [], lambda r: r.study)
    stored = _filtered(stored, "seed", [] if seeds is None else parse_seeds(seeds), lambda r: r.seed)
    kept = {id(record) for _, record in stored if not tasks or tasks.get(record.task, True) is None}
    for spec, loaded in tasks.items():
        if loaded and (records := [record for _, record in stored if record.task == loaded.name]):
            kept.update(map(id, of_present_task(spec, loaded, records, data)))
    stored = [(path, record) for path, record in stored if id(record) in kept]
    if encoder and len({record.encoder.revision for _, record in stored} - {None}) > 1:
        revision = locate(str(encoder), DataFolder(Options.of(data=data).data)).revision
        stored = [(path, record) for path, record in stored if record.encoder.revision in (None, revision)]
        if not stored:
            raise InputError(f"The encoder {encoder} has changed since these records were made. Run them again.")
    for spec, name in methods.items():
        _require_unchanged(spec, (record for _, record in stored if record.method == name))
    return stored


def choose(stored: Stored, methods: Sequence[Location], settings: Values | None) -> tuple[Table, list[MethodRow]]:
    """The table and the rows of these methods, given by name or by file. Their runs' warnings are given again."""
    records = [record for _, record in stored]
    table, chosen = choose_rows(records, [_recorded_as(spec, records) for spec in methods], settings or {})
    for spec, row in zip(methods, chosen, strict=True):
        _require_unchanged(spec, [row.first])
    for message in table_warnings(replace(table, rows=tuple(chosen))):
        warn(message)
    return table, chosen


def load_predictions(
    task: Location, methods: Sequence[Location], settings: Values | None, filters: Filters
) -> tuple[Table, Corpus, list[Predicted]]:
    """These methods' table, the data that its records were made on, and each method's predictions."""
    from bench.runs.session import Session

    stored, data = load([task], None, filters), filters.get("data")
    table, rows = choose(stored, methods, settings)
    corpus = Session().corpus(task, Options.of(data=data, sample=table.conditions.sample and data is None))
    now, then = ([head.full_names for head in schema.heads] for schema in (corpus.task.schema, table.schema))
    if corpus.fingerprint != table.conditions.fingerprint or now != then:
        raise InputError(
            f"These records were made on other data, labels or codes than {corpus.task.name} has here. Name their data "
            "with --data, or run them again."
        )
    paths = {record.key: path for path, record in stored}

    def beside(record: Record) -> Mapping[str, Decided]:
        if parts := read_decided(path := paths[record.key], record):
            return parts
        raise InputError(f"{path} has no predictions: they are never published. Make them with `bench run --force`.")

    return table, corpus, [Predicted(row, list(map(beside, row.records))) for row in rows]
