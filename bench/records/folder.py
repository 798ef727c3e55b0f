"""A folder of records."""

from collections.abc import Collection
from pathlib import Path

from bench.display.console import warn
from bench.exceptions import InputError
from bench.records.record import Record, read_record


def read_folder(
    folder: Path, strict: bool = False, tasks: Collection[str] = (), methods: Collection[str] = ()
) -> list[tuple[Path, Record]]:
    """The records of `tasks` and `methods`, or of all, in a results folder or in one task's part of it.

    Unless `strict`, a damaged one is only named.
    """
    records = []
    for path in sorted([*folder.glob("[!.]*-seed*.json"), *folder.glob("[!.]*/[!.]*-seed*.json")]):
        try:
            if (not methods or path.name.partition("-seed")[0] in methods) and (record := read_record(path, tasks)):
                records.append((path, record))
        except InputError as error:
            if strict:
                raise
            warn(str(error))
    return records
