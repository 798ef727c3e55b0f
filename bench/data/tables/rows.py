"""A table's row: strings that know their place. No message quotes a cell that could be a user's text or id."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

from bench.data.tables.answer_reader import named
from bench.data.tables.cells import Listed, Merged, Nested, Unreached, as_cell, fault_of
from bench.data.tables.dialects import Dialect, caseless
from bench.exceptions import InputError
from bench.storage import replacing

MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nil", "missing", "unknown", "[deleted]", "-", ".", "?")
"""How other tools write that a value is missing."""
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
    dialect: Dialect
    _table: Callable[[], Iterable["Row"]] = field(repr=False, compare=False)
    """Reads the whole table again, so that a message can list every row with the same fault."""
    _headings: Sequence[str]
    origin: str = ""
    """The file and the place of a transcript's turn."""

    def __getitem__(self, column: str) -> str:
        cell = self.raw(column)
        if fault := fault_of(cell):
            raise self.error(f"'{column}' holds {fault}.{self._rows_with(fault, column)}")
        if type(cell) is str:
            return cell.strip()
        is_text = column.partition(" (")[0] in ("text", "title")
        if isinstance(cell, Listed):
            items = [as_cell(item).strip() for item in cell.value]
            if len(items if is_text else set(map(caseless, items))) > 1:
                raise self.error(
                    f"'{column}' holds a list. Give each item a row, and a one-hot label its name. For several "
                    'experts\' answers, name each item under [columns], as in label = ["answers.0", "answers.1"].'
                )
            return items[0] if items else ""
        return "" if isinstance(cell, Merged) and is_text else cell.strip()  # it is one text, over several rows

    def _rows_with(self, fault: str, column: str) -> str:
        numbers: list[int] = []
        with suppress(InputError):  # a later fault of the file can wait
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

    def spelling_of(self, name: str) -> str:
        """One of the names in `header`, as the table writes it."""
        return self._headings[self.header.index(name)].strip()

    def name_of(self, column: str) -> str:
        """The table's own name for a column."""
        return self.header[self._columns[column]] if column in self._columns else column

    @property
    def unread(self) -> list[str]:
        """The names in `header` of the columns that nobody has asked for."""
        taken = {*map(self.name_of, self._columns), *self.dialect.taken}
        return [name for name in self.header if name not in taken]

    def parts(self, column: str) -> list[str]:
        """Where several columns stand for this one, the names by which they are read: COLUMN (ITS NAME)."""
        return [name for name in self._columns if name.startswith(f"{column} (")]

    def __contains__(self, column: str) -> bool:
        return column in self._columns or (column in self.dialect.columns and bool(self.parts(column)))

    @property
    def place(self) -> str:
        return self.origin or f"{self.file}, row {self.number}"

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
        spellings = {caseless(name): name for name in names}
        nearest = get_close_matches(caseless(value)[:100], spellings, n=1)
        # A shifted column puts ids and names here, so only a near miss or one plain word is quoted.
        shown = f" '{value}'" if nearest or re.fullmatch(r"[A-Za-z]{1,16}|-?\d", value) else ""
        hint = f"Did you mean '{spellings[nearest[0]]}'? " if nearest else ""
        raise self.error(f"unknown {kind}{shown}. {hint}Use one of: {', '.join(names) or '(none is declared)'}.")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a CSV file, making its folder."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(chain([header], rows))
