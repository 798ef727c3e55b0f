"""For the commands that read records: finds those that a user means."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    """None for a name that only records have."""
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


def load(
    task: Names | None = None,
    method: Names | None = None,
    *,
    data: Location | None = None,
    likely: Sequence[Location] = (),
    **filters: Unpack[Filters],
) -> list[tuple[Path, Record]]:
    """The records that pass every filter given, of each named task as it is now. If there are none, says why.

    Where each of the `likely` methods has records under that very name, no other method's are read.
    """
    if unknown_filters := filters.keys() - Filters.__annotations__:
        raise InputError(unknown("argument", min(unknown_filters), Filters.__annotations__))
    results, encoder, seeds = filters.get("results"), filters.get("encoder"), filters.get("seeds")
    labels, gold, profile = filters.get("labels"), filters.get("gold"), filters.get("profile")
    if labels is not None and gold is not None:
        raise InputError("--gold and --labels are two kinds of budget, and no record has both. Give one of them.")
    folder = Path(results or LOCAL_RESULTS).expanduser()
    tasks = {spec: _task_of(spec) for spec in as_list(task or [])}
    task_names = [loaded.name if loaded else str(spec) for spec, loaded in tasks.items()]
    methods = {str(spec).strip().partition(" ")[0] for spec in likely}
    stored = read_folder(folder, tasks=task_names, methods=methods)
    if methods - {record.method for _, record in stored}:
        stored = read_folder(folder, tasks=task_names)
    if set(task_names) - {record.task for _, record in stored}:
        stored = read_folder(folder)  # so that the refusal can name the tasks that there are
    if not stored:
        raise InputError(f"{folder} has no records. Make some with `bench run`, or name their folder with --results.")
    wanted = {
        "task": task_names,
        "method": [_recorded_as(spec, (r for _, r in stored)) for spec in as_list(method or []) if spec != "all"],
        "profile": [profile] if profile else [],
        "encoder": [encoder_name(str(encoder))] if encoder else [],
        "label budget": [parse_budget(labels) or "all"] if labels else [],
        "gold budget": [] if gold is None else [str(parse_gold(gold) or "all")],
        "kind of data": ["sample"] if filters.get("sample") else [],
        "study": ["tuned"] if filters.get("tuned") else [],
        "seed": [] if seeds is None else [str(seed) for seed in parse_seeds(seeds)],
    }
    for kind, names in wanted.items():
        present = {_facts(record)[kind] for _, record in stored}
        for name in (name for name in names if name not in present):
            elsewhere = "" if results else " Or name another folder with --results."
            raise InputError(f"{folder} has no such record. {unknown(kind, name, present)}{elsewhere}")
        stored = [(path, record) for path, record in stored if not names or _facts(record)[kind] in names]
    names_only = {str(spec) for spec, loaded in tasks.items() if loaded is None}
    kept = {id(record) for _, record in stored if not tasks or record.task in names_only}
    for spec, loaded in tasks.items():
        if loaded and (records := [record for _, record in stored if record.task == loaded.name]):
            kept.update(map(id, of_present_task(spec, loaded, records, data)))
    stored = [(path, record) for path, record in stored if id(record) in kept]
    if encoder and len({record.encoder.revision for _, record in stored} - {None}) > 1:
        revision = locate(str(encoder), DataFolder(Options.of(data=data).data)).revision
        stored = [(path, record) for path, record in stored if record.encoder.revision in (None, revision)]
        if not stored:
            raise InputError(f"The encoder {encoder} has changed since these records were made. Run them again.")
    for composition in (_composition(spec) for spec in as_list(method or []) if ".py" in str(spec)):
        if not any(composition.made(r) for _, r in stored if r.method == composition.name):
            raise InputError(f"{composition.name} has changed since it ran. Run it again.")
    return stored


def _facts(record: Record) -> dict[str, str]:
    return {
        "task": record.task,
        "method": record.method,
        "profile": record.profile,
        "encoder": record.encoder.name,
        "label budget": record.labels or (f"--gold {record.gold}" if record.gold else "all"),
        "gold budget": str(record.gold or (f"--labels {record.labels}" if record.labels else "all")),
        "kind of data": "sample" if record.sample else "real",
        "study": record.study,
        "seed": str(record.seed),
    }


def choose(records: Sequence[Record], methods: Sequence[Location], settings: Values) -> tuple[Table, list[MethodRow]]:
    """The table and the rows of these methods, given by name or by file."""
    table, chosen = choose_rows(records, [_recorded_as(spec, records) for spec in methods], settings)
    for spec, row in zip(methods, chosen, strict=True):
        if ".py" in str(spec) and not _composition(spec).made(row.first):
            raise InputError(f"{spec} has changed since it ran on {table.conditions.task}. Run it again.")
    return table, chosen


def corpus_of(table: Table, task: Location, data: Location | None) -> Corpus:
    """The data that a table's records were made on."""
    from bench.runs.session import Session

    corpus = Session().corpus(task, Options.of(data=data, sample=table.conditions.sample and data is None))
    if corpus.fingerprint != table.conditions.fingerprint:
        raise InputError(
            f"These records were made on other data than {corpus.task.name} has here. Name it with --data, or run "
            "them again."
        )
    if [h.full_names for h in corpus.task.schema.heads] != [h.full_names for h in table.schema.heads]:
        raise InputError(f"These records have other labels or codes than {corpus.task.name} has now. Run them again.")
    return corpus


def predictions_of(
    row: MethodRow, stored: Sequence[tuple[Path, Record]], corpus: Corpus
) -> Iterator[tuple[Record, Mapping[str, Decided]]]:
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
