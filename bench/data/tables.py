"""The one reader of tables: CSV, TSV, JSON Lines, Parquet and xlsx, as rows of strings that know their place.

No message quotes a cell that could be a user's text or id.
"""

import codecs
import csv
import json
import re
import shlex
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from bench.exceptions import InputError, unknown

_Lines = Iterator[tuple[int, list[str]]]
_HEADER_SEARCH = 30
FLAGS = "--"


def fold(name: str) -> str:
    """The form in which names are compared: regardless of case and of outer or doubled spaces."""
    return " ".join(name.replace("\ufeff", "").split()).casefold()


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say about itself."""

    encoding: str = "utf-8-sig"
    header_row: int = 1
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name → the table's."""
    set_in: str = ""
    """Where the user can set these: a task file's name, FLAGS, or empty where they cannot."""

    @classmethod
    def checked(
        cls,
        encoding: str,
        header_row: int,
        sheet: str | None,
        columns: Mapping[str, str],
        names: Iterable[str],
        set_in: str,
    ) -> "Dialect":
        """From a user's words. `names` are the columns that may be renamed."""
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"Unknown encoding '{encoding}'. Try utf-8, cp1252 or utf-16.") from None
        ours = {fold(name): name for name in names}
        for column in (column for column in columns if fold(column) not in ours):
            raise InputError(unknown("column", column, ours))
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        return cls(encoding, header_row, sheet, {ours[fold(name)]: theirs for name, theirs in columns.items()}, set_in)

    def mend(self, otherwise: str, key: str, value: str | int, comment: str = "") -> str:
        """Advice that ends in the line or flag which sets `key`: one of this class's fields, or a column's name."""
        is_column = key not in ("encoding", "header_row", "sheet")
        if self.set_in == FLAGS:
            flag = (
                f"--column {shlex.quote(f'{key}={value}')}"
                if is_column
                else f"--{key.replace('_', '-')} {shlex.quote(str(value))}"
            )
            return f"{otherwise}, or add `{flag}`{comment}."
        line = f"`{key} = {json.dumps(value, ensure_ascii=False)}`{' under `[columns]`' if is_column else ''}"
        return f"{otherwise}, or put {line} in {self.set_in}{comment}." if self.set_in else f"{otherwise}."


@dataclass(slots=True)
class Row:
    """One row. A cell is read by its column's name, without outer spaces; an absent optional column reads as empty."""

    file: str
    number: int
    _cells: list[str]
    _columns: Mapping[str, int]

    def __getitem__(self, column: str) -> str:
        index = self._columns.get(column)
        return "" if index is None else self._cells[index].strip()

    def __contains__(self, column: str) -> bool:
        return column in self._columns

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
        spellings = {fold(name): name for name in names}
        # Spreadsheets and data frames write the label 1 as 1.0 once its column has a gap.
        for spelling in (fold(value), re.sub(r"^(-?\d+)[.,]0+$", r"\1", value.strip())):
            if spelling in spellings:
                return spellings[spelling]
        shown = f" '{value}'" if re.fullmatch(r"[\w.,/-]{1,32}( [\w-]{1,12})?", value) else ""
        nearest = get_close_matches(fold(value)[:100], spellings, n=1)
        hint = f"Did you mean '{spellings[nearest[0]]}'? " if nearest else ""
        raise self.error(f"unknown {kind}{shown}. {hint}Use one of: {', '.join(names) or '(none is declared)'}.")


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), dialect: Dialect | None = None
) -> Iterator[Row]:
    """Streams the rows of a table that are not empty. Rows are numbered as a spreadsheet shows them."""
    dialect = dialect or Dialect()
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        lines = _lines(path, dialect, [fold(dialect.columns.get(name, name)) for name in required])
        yield from _rows(str(path), lines, required, optional, dialect)
    except UnicodeError:
        mend = dialect.mend("Save it as UTF-8", "encoding", "cp1252", " (for Excel's CSV; its Unicode text is utf-16)")
        raise InputError(f"{path}: its encoding is not {dialect.encoding.removesuffix('-sig')}. {mend}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


def read_sheets(workbook: Path | IO[bytes], name: str, required: Sequence[str]) -> Iterator[list[Row]]:
    """The rows of each sheet of a workbook."""
    for title, lines in _sheets(workbook, name).items():
        yield list(_rows(f"{name}, sheet {title}", iter(lines), required, (), Dialect()))


def _rows(
    file: str, lines: _Lines, required: Sequence[str], optional: Sequence[str], dialect: Dialect
) -> Iterator[Row]:
    lines = (line for line in lines if any(map(str.strip, line[1])))
    first = next(lines, None)
    if first is None:
        raise InputError(f"{file}: the table is empty. It needs a header with: {', '.join(required)}.")
    header = [fold(cell) for cell in first[1]]
    spelled = {name: fold(dialect.columns.get(name, name)) for name in (*required, *optional)}
    needed = {name: spelled[name] for name in required}
    if not set(needed.values()) <= set(header):
        raise _missing_column(file, header, needed, lines, dialect)
    for spelling in spelled.values():
        if header.count(spelling) > 1:
            raise InputError(f"{file}: two columns are named '{spelling}'. Rename or remove one.")
    columns = {name: header.index(spelling) for name, spelling in spelled.items() if spelling in header}
    width = max(i for i, name in enumerate(header) if name) + 1
    for number, cells in lines:
        row = Row(file, number, cells, columns)
        if len(cells) < width:
            raise row.error(
                f"it has {len(cells)} of the header's {width} fields. The file may be truncated, or a text with a "
                "line end lacks its quotes: copy or export it again."
            )
        if len(cells) > len(header) and any(map(str.strip, cells[len(header) :])):
            raise row.error("it has more fields than the header. Put double quotes around a cell with a separator.")
        if fold(row[required[0]][:100]) == spelled[required[0]] and [fold(cell) for cell in cells] == header:
            continue  # exports joined end to end repeat their header
        yield row


def _missing_column(
    file: str, header: list[str], needed: Mapping[str, str], lines: _Lines, dialect: Dialect
) -> InputError:
    if any("\0" in cell for cell in header):
        mend = dialect.mend("Save it as UTF-8", "encoding", "utf-16-le")
        return InputError(f"{file}: its encoding seems to be UTF-16. {mend}")
    for number, cells in islice(lines, _HEADER_SEARCH):
        names = {fold(part).strip('"') for cell in cells for part in re.split("[,;\t]", cell)}
        if set(needed.values()) <= names:
            mend = dialect.mend("Remove the rows above it", "header_row", number)
            return InputError(f"{file}: the header is on row {number}, below a title. {mend}")
    name, spelling = next(item for item in needed.items() if item[1] not in header)
    nearest = get_close_matches(spelling, header, n=1)
    hint = f" (is it '{nearest[0]}'?)" if nearest else ""
    theirs = nearest[0] if nearest else "ITS_NAME"
    mend = dialect.mend(f"The header needs {', '.join(needed.values())}: rename the column", name, theirs)
    return InputError(f"{file}: no column '{spelling}'{hint}. {mend}")


def _lines(path: Path, dialect: Dialect, required: Sequence[str]) -> _Lines:
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt" | ".tab":
            return islice(_delimited(path, dialect), dialect.header_row - 1, None)
        case ".jsonl" | ".ndjson":
            return _json_lines(path, dialect)
        case ".parquet":
            return _parquet(path)
        case ".xlsx":
            return islice(_workbook(path, dialect, required), dialect.header_row - 1, None)
    raise InputError(f"{path}: not a kind of table that is read. Save it as .csv, .tsv, .jsonl, .parquet or .xlsx.")


def _delimited(path: Path, dialect: Dialect) -> _Lines:
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding=dialect.encoding, newline="") as file:
        start = list(islice(file, _HEADER_SEARCH + dialect.header_row))
        header = next((line for line in start[dialect.header_row - 1 :] if line.strip()), "")
        separator = max("\t,;" if path.suffix.lower() != ".csv" else ",;\t", key=header.count)
        number = 0
        try:
            reader = csv.reader(chain(start, file), delimiter=separator, skipinitialspace=True, strict=True)
            for number, cells in enumerate(reader, 1):
                yield number, cells
        except csv.Error:
            raise InputError(
                f"{path}, row {number + 1}: a double quote is never closed, or text follows the closing one. "
                "If the file is truncated, copy it again; otherwise quote the whole cell and double the quotes in it."
            ) from None


def _cell(value: object) -> str:
    if value is None or value != value:  # NaN is how data frames write a gap
        return ""
    if isinstance(value, list):
        return ";".join(map(_cell, value)) if value else "none"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value)


def _json_lines(path: Path, dialect: Dialect) -> _Lines:
    objects: list[tuple[int, dict[str, Any]]] = []
    with path.open(encoding=dialect.encoding) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                value = json.loads(line)
            except ValueError:
                value = None
            if not isinstance(value, dict):
                raise InputError(f"{path}, row {number}: not a whole JSON object. Each line must hold exactly one.")
            objects.append((number, {fold(key): cell for key, cell in value.items()}))
    header = list(dict.fromkeys(key for _, value in objects for key in value))
    yield 0, header
    for number, value in objects:
        yield number, [_cell(value.get(key)) for key in header]


def _parquet(path: Path) -> _Lines:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(path)
    except pyarrow.ArrowException:
        raise InputError(f"{path}: not a whole Parquet file. Export or copy it again.") from None
    yield 0, table.column_names
    for number, values in enumerate(zip(*(column.to_pylist() for column in table.columns), strict=True), 1):
        yield number, [_cell(value) for value in values]


def _sheets(workbook: Path | IO[bytes], name: str) -> dict[str, list[tuple[int, list[str]]]]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(workbook, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        raise InputError(f"{name}: not a whole xlsx workbook. Save or copy it again, without a password.") from None
    unescape = openpyxl.utils.escape.unescape  # Excel stores a carriage return as _x000D_
    return {
        sheet.title: [(i, [unescape(_cell(value)) for value in values]) for i, values in enumerate(sheet.values, 1)]
        for sheet in book.worksheets
    }


def _workbook(path: Path, dialect: Dialect, required: Sequence[str]) -> _Lines:
    sheets = _sheets(path, str(path))
    if dialect.sheet is not None:
        if dialect.sheet not in sheets:
            raise InputError(f"{path}: no sheet '{dialect.sheet}'. It has: {', '.join(sheets)}.")
        return iter(sheets[dialect.sheet])
    tables = [
        title
        for title, lines in sheets.items()
        if any(set(required) <= set(map(fold, cells)) for _, cells in lines[:_HEADER_SEARCH])
    ]
    if len(tables) > 1:
        mend = dialect.mend("Keep one", "sheet", tables[0])
        raise InputError(f"{path}: {len(tables)} sheets hold such a table. {mend}")
    return iter(sheets[tables[0]] if tables else next(iter(sheets.values())))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a CSV file, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(chain([header], rows))
