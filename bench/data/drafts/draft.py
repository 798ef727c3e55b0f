"""A task file as it is worked out: which column is what, the lines so far, and what the user must be told."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from bench.data.drafts.columns import Column, read_columns
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.frames import Table
from bench.data.tables.main_table import COLUMNS
from bench.display.console import printable
from bench.exceptions import InputError

_MEANINGS = {"document": "rows with one id are one document", "group": "one person's documents stay in one fold"}


def listed(columns: Iterable[Column]) -> str:
    return ", ".join(f"'{column.name}'" for column in columns)


def flag(ours: str, *theirs: Column | str) -> str:
    names = ",".join(column if isinstance(column, str) else column.name for column in theirs)
    return f"`--column {shlex.quote(f'{ours}={names}')}`"


def toml(value: object) -> str:
    """A value as TOML writes it on one line. Columns are written by their names, and one alone without brackets."""
    if isinstance(value, Mapping):
        pairs = ((key if re.fullmatch(r"[\w-]+", key, re.ASCII) else toml(key), toml(value[key])) for key in value)
        return "{ " + ", ".join(map(" = ".join, pairs)) + " }"
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], Column):
        value = value[0]
    return json.dumps(value, ensure_ascii=False, default=lambda column: column.name).replace("\x7f", r"\u007f")


def seen_from(folder: Path, file: Path) -> str:
    """How a task file in `folder` names this file."""
    relative = os.path.relpath(file, folder)
    if not (folder / relative).exists():  # `..` leads elsewhere from a linked folder
        relative = os.path.relpath(file.resolve(), folder.resolve())
    return re.sub(r"^~", "./~", Path(relative).as_posix())


class Draft:
    """A column of the dialect may be a comma list, or empty to say that the table has no such column."""

    def __init__(self, table: Table, dialect: Dialect, file: str) -> None:
        self.table, self.file = table, file
        given = {ours: dialect.names(ours) for ours, names in dialect.columns.items() if names}
        parts = [caseless(part) for names in given.values() for name in names for part in (name, *name.split(","))]
        self.columns, read = read_columns(table, dialect, parts)
        self.ours: dict[str, list[Column]] = {ours: [] for ours in dialect.unread}
        """A use, such as a key of [columns] → its columns, which are none where the user wants it left out."""
        for ours, names in given.items():
            if names[0] not in self.columns and not names[1:] and ours in ("text", "label", "codes"):
                names = list(dict.fromkeys(map(caseless, names[0].split(","))))
            if absent := [name for name in names if name not in self.columns]:
                raise self.question(f"no column '{absent[0]}', for --column {ours}. It has {listed(self.free)}.")
            self.ours[ours] = [self.columns[name] for name in names]
        self.given = set(self.ours)
        self.labels: Sequence[str] = ()
        self.codes: Sequence[str] = ()
        self.notes: list[str] = []
        reading = ("encoding", "sheet", "header_row", "first_row")
        self.keys = [f"{k} = {toml(getattr(read, k))}" for k in reading if getattr(read, k) != getattr(Dialect, k)]
        """The lines above [columns]."""
        self.tables: list[str] = []
        """The lines below it."""

    def one(self, ours: str) -> Column | None:
        return next(iter(self.ours.get(ours, ())), None)

    @property
    def free(self) -> list[Column]:
        """The columns that have values, and no use yet."""
        return [c for c in self.columns.values() if c.distinct and not any(c in taken for taken in self.ours.values())]

    def named(self, *meanings: str) -> list[Column]:
        """The free columns with each of these meanings in turn."""
        return [column for meaning in meanings for column in self.free if column.is_named(meaning)]

    @property
    def has_turns(self) -> bool:
        return self.ours["text"][0].varies_within(self.one("document"))

    def take(self, ours: str, candidates: Iterable[Column]) -> None:
        """Takes the first candidate, unless the matter is settled."""
        if ours not in self.ours and (column := next(iter(candidates), None)):
            self.ours[ours] = [column]

    def question(self, text: str) -> InputError:
        return InputError(f"{self.table}: {text}")

    def _column_lines(self) -> Iterator[str]:
        for ours in COLUMNS:
            if ours in self.ours and (names := toml(self.ours[ours] or "")) != toml(ours):
                meaning = _MEANINGS.get(ours, f"this holds the {'gold ' if ours in ('label', 'codes') else ''}{ours}")
                yield f"{ours} = {names}" + ("" if ours in self.given else f"  # CONFIRM: {meaning}")
            elif ours not in self.ours and ours in _MEANINGS:
                yield f'# {ours} = "..."  # CONFIRM: name such a column if there is one; {_MEANINGS[ours]}'

    def text(self, name: str) -> str:
        lines = ["# Check each line marked CONFIRM. Every key is described in docs/task-file.md."]
        lines += [f"# CONFIRM: {printable(note)}" for note in self.notes]
        lines += ["", f"name = {toml(name)}", f"file = {toml(self.file)}", *self.keys]
        return "\n".join([*lines, "", "[columns]", *self._column_lines(), *self.tables, ""])
