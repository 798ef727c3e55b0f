"""A folder of records."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from bench.display.console import warn
from bench.exceptions import InputError
from bench.records.record import Record, read_record


def _at_odds(records: Mapping[Path, Record]) -> Iterator[Path]:
    """The records whose test documents are not those of most runs on the same fold of the same data."""
    alike: defaultdict[object, dict[Path, int]] = defaultdict(dict)
    for path, r in records.items():
        tested = tuple(r.documents.position), tuple(r.documents.group), tuple(r.documents.gold)
        data = r.task, r.sample, r.task_version, r.fingerprint, r.task_schema.labels, r.protocol
        alike[data, r.fold][path] = hash(tested)
    for tested_by in alike.values():
        sizes = Counter(tested_by.values())
        yield from (path for path, mark in tested_by.items() if 2 * sizes[mark] <= len(tested_by))


def read_folder(
    folder: Path, strict: bool = False, tasks: Collection[str] = (), methods: Collection[str] = ()
) -> list[tuple[Path, Record]]:
    """The records of `tasks` and `methods`, or of all, in a results folder or in one task's part of it.

    Unless `strict`, a damaged one is only named.
    """
    if not folder.is_dir():
        raise InputError(
            f"{folder}: no such folder of records. Make some with `bench run`, or name one with --results."
        )
    records, faults = {}, []
    for path in sorted([*folder.glob("[!.]*-seed*.json"), *folder.glob("[!.]*/[!.]*-seed*.json")]):
        try:
            if (not methods or path.name.partition("-seed")[0] in methods) and (record := read_record(path, tasks)):
                records[path] = record
        except InputError as error:
            faults.append(str(error))
    for path in list(_at_odds(records)):
        del records[path]
        faults.append(f"{path} and another record of its fold differ in their test documents. Run both again.")
    for fault in faults:
        if strict:
            raise InputError(fault)
        warn(fault)
    return list(records.items())
