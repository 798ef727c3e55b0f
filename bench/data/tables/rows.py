"""The one reader of tables: CSV, TSV, JSON Lines, Parquet and xlsx, as rows of strings that know their place.

No message quotes a cell that could be a user's text or id.
"""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from bench.data.tables.answer_reader import named
from bench.data.tables.cells import Listed, Merged, Nested, Unreached, as_cell, fault_of
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import Lines, read_lines, reading, sheet_lines
from bench.data.tables.frames import Table, TableLike, as_table
from bench.data.tables.headers import find_header, wanted
from bench.data.tables.short_rows import padded
from bench.exceptions import InputError
from bench.storage import replacing

MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nil", "missing", "unknown", "[deleted]", "-", ".", "?")
"""How other tools write that a value is missing."""
_TOTALS = ("total", "totals", "grand total", "sum")
_ROWS_SHOWN = 20


def looks_missing(value: str) -> bool:
    """A word or a number with which other tools mark a gap."""
    return caseless(value) in MISSING or bool(re.fullmatch(r"-(1|9+|100)([.,]0+)?", value))


@dataclass(slots=True)
class Row:
    """One row. A cell is read by its column's name, without outer spaces; an absent optional column reads as empty."""

    file: str
    number: int
    _cells: list[str]
    _columns: Mapping[str, int]
    header: Sequence[str]
    """The table's own names, in lowercase."""
    _parts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    dialect: Dialect = field(default_factory=Dialect)
    _table: Callable[[], Iterable["Row"]] = field(default=tuple, repr=False, compare=False)
    """Reads the whole table again, so that a message can list every row with the same fault."""

    def __getitem__(self, column: str) -> str:
        return self.cell(column, lists=False)

    def cell(self, column: str, lists: bool) -> str:
        """With `lists`, a list is read as its items joined by `;`, and an empty one as `none`."""
        cell = self.raw(column)
        if fault := fault_of(cell):
            raise self.error(f"'{column}' holds {fault}.{self._rows_with(fault, column)}")
        if type(cell) is str:
            return cell.strip()
        is_text = column.partition(" (")[0] in ("text", "title")
        if isinstance(cell, Listed) and not lists:
            items = [as_cell(item).strip() for item in cell.value]
            if len(items if is_text else set(map(caseless, items))) > 1:
                raise self.error(
                    f"'{column}' holds a list. Give each item a row, and a one-hot label its name. For several "
                    'experts\' answers, name each item under [columns], as in label = ["answers.0", "answers.1"].'
                )
            return items[0] if items else ""
        if isinstance(cell, Merged) and is_text:
            return ""  # it is one text, however many rows it spans
        return cell.strip()

    def _rows_with(self, fault: str, column: str) -> str:
        numbers: list[int] = []
        with suppress(InputError, UnicodeError):  # a later fault of the file can wait
            numbers.extend(row.number for row in self._table() if fault_of(row.raw(column)) == fault)
        shown = ", ".join(map(str, numbers[:_ROWS_SHOWN])) + (" and others" if numbers[_ROWS_SHOWN:] else "")
        return f" It is in {len(numbers):,} rows: {shown}." if numbers[1:] else ""

    def raw(self, column: str) -> str:
        """The cell as the file has it, which may be a list or nested."""
        index = self._columns.get(column)
        return "" if index is None else self._cells[index]

    def written(self, column: str) -> str:
        """The cell as an answer, with a list or an object as JSON. One that is `Unreached` reads as no label."""
        cell = self.raw(column)
        if isinstance(cell, Listed | Nested):
            return json.dumps(cell.value, ensure_ascii=False, default=as_cell)
        return cell if isinstance(cell, Unreached) else self[column]

    def under(self, name: str) -> str:
        """The cell under one of the names in `header`."""
        return self._cells[self.header.index(name)].strip()

    def name_of(self, column: str) -> str:
        """The table's own name for a column."""
        return self.header[self._columns[column]] if column in self._columns else column

    @property
    def unread(self) -> list[str]:
        """The names in `header` of the columns that nobody has asked for."""
        named = {*map(self.name_of, self._columns), *map(caseless, self.dialect.columns.values()), *self.dialect.unread}
        return [name for name in self.header if name not in named]

    def parts(self, column: str) -> Mapping[str, str]:
        """Where several columns stand for this one: the table's name for each → the name by which it is read."""
        return self._parts.get(column, {})

    def __contains__(self, column: str) -> bool:
        return column in self._columns or column in self._parts

    @property
    def is_nested(self) -> bool:
        return any(isinstance(cell, Nested) for cell in self._cells)

    @property
    def place(self) -> str:
        return f"{self.file}, row {self.number}"

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

    def required(self, column: str) -> str:
        if not self[column]:
            raise self.error(f"'{column}' is empty. Fill it in on every row.")
        return self[column]

    def real(self, column: str) -> float:
        try:
            return float(self[column])
        except ValueError:
            raise self.error(f"'{column}' must be a number.") from None

    def integer(self, column: str) -> int:
        if not self.real(column).is_integer():
            raise self.error(f"'{column}' must be a whole number.")
        return int(self.real(column))

    def choose(self, value: str, names: Sequence[str], kind: str) -> str:
        """The declared name that `value` spells."""
        if value in names:
            return value
        if (name := named(value, names)) is not None:
            return name
        if value[:1] in "[{" and value[-1:] in "]}":
            raise self.error(f"the {kind} is written as a JSON or Python list or object. Give plain names.")
        spellings = {caseless(name): name for name in names}
        nearest = get_close_matches(caseless(value)[:100], spellings, n=1)
        # A shifted column puts ids and names here, so only a near miss or one plain word is quoted.
        shown = f" '{value}'" if nearest or re.fullmatch(r"[A-Za-z]{1,16}|-?\d", value) else ""
        hint = f"Did you mean '{spellings[nearest[0]]}'? " if nearest else ""
        raise self.error(f"unknown {kind}{shown}. {hint}Use one of: {', '.join(names) or '(none is declared)'}.")


def read_table(
    path: TableLike, required: Sequence[str], optional: Sequence[str] = (), dialect: Dialect | None = None
) -> Iterator[Row]:
    """Streams the rows that are not empty, of a file, a pandas DataFrame or a `datasets.Dataset`.

    A file's rows are numbered as a spreadsheet shows them. A dotted name reaches into nested JSON.
    """
    table, dialect = as_table(path), dialect or Dialect()
    lines = partial(read_lines, table, dialect, wanted(required, dialect))
    with reading(table, dialect):
        yield from _rows(str(table), lines, required, optional, dialect)


def read_rows(table: Table, required: Sequence[str], optional: Sequence[str], dialect: Dialect) -> list[Row]:
    """The rows of a table that must have some."""
    if rows := list(read_table(table, required, optional, dialect)):
        return rows
    raise InputError(f"{table}: the table has a header and no rows. Export it again.")


def read_sheets(workbook: Path | IO[bytes], name: str, required: Sequence[str]) -> Iterator[list[Row]]:
    """The rows of each sheet of a workbook."""
    for title, lines in sheet_lines(workbook, name).items():
        yield list(_rows(f"{name}, sheet {title}", lines.__iter__, required, (), Dialect()))


def _rows(
    file: str, read: Callable[[], Lines], required: Sequence[str], optional: Sequence[str], dialect: Dialect
) -> Iterator[Row]:
    again = partial(_rows, file, read, required, optional, dialect)
    filled = (line for line in read() if any(map(str.strip, line[1])))
    header, lines = find_header(file, filled, required, optional, dialect)
    names, columns = header.names, header.columns
    body = (line for line in lines if line[0] >= dialect.first_row or not header.number)
    top = list(islice(body, 2))
    if marked := [number for number, cells in top if any(cell.startswith('{"ImportId"') for cell in cells)]:
        fix = dialect.fix("Remove those rows (as a file of labels must)", "first_row", marked[0] + 1)
        raise InputError(f"{file}: a survey's export has more rows of headers, as far as row {marked[0]}. {fix}")
    ends = {name: place + 1 for name, place in columns.items() if place < len(names)}
    least = max((ends.get(name, 0) for name in required if name not in ("label", "codes")), default=0)
    width = max((i + 1 for i, name in enumerate(names) if name), default=0)
    present = [*names, *header.nested]
    for number, cells in padded(file, chain(top, body), width, least, max(ends.values(), default=0)):
        if len(cells) > len(names) and any(map(str.strip, cells[len(names) :])):
            raise InputError(
                f"{file}, row {number}: it has more fields than the header. Put double quotes around a cell with a "
                "separator."
            )
        if caseless(cells[0][:200]) == names[0][:200] and [caseless(cell) for cell in cells] == names:
            continue  # exports joined end to end repeat their header
        if "text" in ends and not cells[columns["text"]] and caseless(cells[0]).rstrip(":") in _TOTALS:
            raise InputError(f"{file}, row {number}: it seems to be a row of totals, which is no document. Remove it.")
        if header.nested:
            cells = [*(cells + [""] * len(names))[: len(names)], *(by.get(number, "") for by in header.nested.values())]
        yield Row(file, number, cells, columns, present, header.parts, dialect, again)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a CSV file, making its folder."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(chain([header], rows))
