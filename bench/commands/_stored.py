"""For the commands that read records: finds those that a user means."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from bench.commands._present import of_present_task
from bench.data.budgets import parse_budget, parse_gold
from bench.data.corpus import Corpus
from bench.data.sources import DataFolder
from bench.data.task import Task
from bench.exceptions import InputError, unknown
from bench.model.hub import encoder_name, locate
from bench.records.folder import read_folder
from bench.records.predictions import Decided, read_decided
from bench.records.record import Record
from bench.reporting.lookup import choose_rows
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.runs import plugins
from bench.runs.options import LOCAL_RESULTS, Location, Names, Options, Seeds, as_list, parse_seeds
from bench.settings import Values

if TYPE_CHECKING:
    from bench.runs.composition import Composition

Stored = list[tuple[Path, Record]]


class Filters(TypedDict, total=False):
    results: Location | None
    sample: bool
    profile: str | None
    encoder: Location | None
    labels: str | int | None
    gold: str | int | None
    tuned: bool
    seeds: Seeds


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


def _budget(gold: object, labels: object) -> str:
    return f"--gold {gold}" if gold else f"--labels {labels}" if labels else "all"


def _require_unchanged(spec: Location, records: Iterable[Record]) -> None:
    if ".py" in str(spec) and not any(map(_composition(spec).made, records)):
        raise InputError(f"{spec} has changed since it ran. Run it again.")


def load(
    task: Names | None = None,
    method: Names | None = None,
    *,
    data: Location | None = None,
    likely: Sequence[Location] = (),
    **filters: Unpack[Filters],
) -> Stored:
    """The records that pass every filter given, of each named task as it is now. If there are none, says why.

    Where each of the `likely` methods has records under that very name, no other method's are read.
    """
    if unknown_filters := filters.keys() - Filters.__annotations__:
        raise InputError(unknown("argument", min(unknown_filters), Filters.__annotations__))
    encoder, seeds = filters.get("encoder"), filters.get("seeds")
    labels, gold = filters.get("labels"), filters.get("gold")
    if labels is not None and gold is not None:
        raise InputError("--gold and --labels are two kinds of budget, and no record has both. Give one of them.")
    folder = Path(filters.get("results") or LOCAL_RESULTS).expanduser()
    tasks = {spec: _task_of(spec) for spec in as_list(task or [])}
    names = [loaded.name if loaded else str(spec) for spec, loaded in tasks.items()]
    likely_names = {str(spec).strip().partition(" ")[0] for spec in likely}
    stored = read_folder(folder, tasks=names, methods=likely_names)
    if likely_names - {record.method for _, record in stored} or set(names) - {record.task for _, record in stored}:
        stored = read_folder(folder)  # so that a refusal can name what there is
    if not stored:
        raise InputError(f"{folder} has no records. Make some with `bench run`, or name their folder with --results.")
    stored = _filtered(stored, "task", names, lambda r: r.task)
    methods = {spec: _recorded_as(spec, (r for _, r in stored)) for spec in as_list(method or []) if spec != "all"}
    stored = _filtered(stored, "method", list(methods.values()), lambda r: r.method)
    stored = _filtered(stored, "profile", [filters.get("profile")], lambda r: r.profile)
    stored = _filtered(stored, "encoder", [encoder_name(str(encoder))] if encoder else [], lambda r: r.encoder.name)
    if labels is not None or gold is not None:
        budget = _budget(gold is not None and parse_gold(gold), labels is not None and parse_budget(labels))
        stored = _filtered(stored, "budget", [budget], lambda r: _budget(r.gold, r.labels))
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


def choose(records: Sequence[Record], methods: Sequence[Location], settings: Values) -> tuple[Table, list[MethodRow]]:
    """The table and the rows of these methods, given by name or by file."""
    table, chosen = choose_rows(records, [_recorded_as(spec, records) for spec in methods], settings)
    for spec, row in zip(methods, chosen, strict=True):
        _require_unchanged(spec, [row.first])
    return table, chosen


def corpus_of(table: Table, task: Location, data: Location | None) -> Corpus:
    """The data that a table's records were made on."""
    from bench.runs.session import Session

    corpus = Session().corpus(task, Options.of(data=data, sample=table.conditions.sample and data is None))
    now, then = ([head.full_names for head in schema.heads] for schema in (corpus.task.schema, table.schema))
    if corpus.fingerprint != table.conditions.fingerprint or now != then:
        raise InputError(
            f"These records were made on other data, labels or codes than {corpus.task.name} has here. Name their data "
            "with --data, or run them again."
        )
    return corpus


def predictions_of(row: MethodRow, stored: Stored, corpus: Corpus) -> Iterator[tuple[Record, Mapping[str, Decided]]]:
    """Each seed's predictions, on validation and on test documents. `stored` is what `load` gave."""
    paths = {record.key: path for path, record in stored}
    for record in row.records:
        parts = read_decided(paths[record.key], record)
        if parts is None:
            raise InputError(
                f"The predictions beside {paths[record.key]} are missing: they are never published. Make them with "
                "`bench run --force`."
            )
        yield record, parts
