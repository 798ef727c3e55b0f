"""The one reader of tables: CSV, TSV, JSON Lines, Parquet and xlsx, as rows of strings that know their place.

No message quotes a cell that could be a user's text or id.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import IO

from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import (
    HEADER_SEARCH,
    Lines,
    Listed,
    Merged,
    Unreadable,
    is_header,
    read_lines,
    sheet_lines,
)
from bench.display.console import warn
from bench.exceptions import InputError
from bench.storage import replacing

MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nil", "missing", "unknown", "[deleted]", "-", ".", "?")
"""How other tools write that a value is missing."""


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

    def __getitem__(self, column: str) -> str:
        return self.cell(column, lists=column == "codes")

    def cell(self, column: str, lists: bool) -> str:
        """With `lists`, a list is read as its items joined by `;`, and an empty one as `none`."""
        index = self._columns.get(column)
        cell = "" if index is None else self._cells[index]
        if type(cell) is str:
            return cell.strip()
        if isinstance(cell, Unreadable):
            raise self.error(f"'{column}' holds {cell}.")
        if isinstance(cell, Listed) and not lists and cell.size != 1:
            if cell.size:
                raise self.error(f"'{column}' holds a list. Give each item a row, and a one-hot label its name.")
            return ""
        if isinstance(cell, Merged) and column in ("text", "title"):
            return ""  # it is one text, however many rows it spans
        return cell.strip()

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
        spellings = {caseless(name): name for name in names}
        # Spreadsheets and data frames write the label 1 as 1.0 once its column has a gap.
        # Our own files lead the label -ve with an apostrophe, so that it is no formula.
        for spelling in (
            caseless(value),
            re.sub(r"^'(?=[=+@-])", "", caseless(value)),
            re.sub(r"^(-?\d+)[.,]0+$", r"\1", value.strip()),
        ):
            if spelling in spellings:
                return spellings[spelling]
        if kind == "label" and looks_missing(value):
            raise self.error(f"'{value}' is not among the labels. To mark a row as unlabelled, leave its cell empty.")
        if value[:1] in "[{" and value[-1:] in "]}":
            raise self.error(f"the {kind} is written as a JSON or Python list or object. Give plain names.")
        nearest = get_close_matches(caseless(value)[:100], spellings, n=1)
        # A shifted column puts ids and names here, so only a near miss or one plain word is quoted.
        shown = f" '{value}'" if nearest or re.fullmatch(r"[A-Za-z]{1,16}|-?\d", value) else ""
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
        lines = read_lines(path, dialect, [caseless(dialect.columns.get(name, name)) for name in required])
        yield from _rows(str(path), lines, required, optional, dialect)
    except UnicodeError:
        raise _undecodable(path, dialect) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


def _undecodable(path: Path, dialect: Dialect) -> InputError:
    with path.open(encoding=dialect.encoding, errors="replace") as file, suppress(UnicodeError):
        line = next(
            (f" (line {number} is the first that is not)" for number, text in enumerate(file, 1) if "\ufffd" in text),
            "",
        )
        cause = f"{path}: its encoding is not {dialect.encoding.removesuffix('-sig')}{line}."
        if dialect.encoding != "utf-8-sig":
            return InputError(
                f"{cause} If it joins exports in several encodings, save each as UTF-8, and leave `encoding` out."
            )
        fix = dialect.fix("Save it as UTF-8", "encoding", "cp1252", " (for Excel's CSV; its Unicode text is utf-16)")
        return InputError(f"{cause} {fix}")
    return InputError(f"{path}: its encoding is not {dialect.encoding}. Save it as UTF-8, and leave `encoding` out.")


def read_sheets(workbook: Path | IO[bytes], name: str, required: Sequence[str]) -> Iterator[list[Row]]:
    """The rows of each sheet of a workbook."""
    for title, lines in sheet_lines(workbook, name).items():
        yield list(_rows(f"{name}, sheet {title}", iter(lines), required, (), Dialect()))


def _rows(file: str, lines: Lines, required: Sequence[str], optional: Sequence[str], dialect: Dialect) -> Iterator[Row]:
    lines = (line for line in lines if any(map(str.strip, line[1])))
    spelled = {name: caseless(dialect.columns.get(name, name)) for name in (*required, *optional)}
    needed = {name: spelled[name] for name in required}
    first = next(
        (one for one in lines if not 0 < one[0] < dialect.header_row or is_header(one[1], needed.values())), None
    )
    if first is None:
        raise InputError(f"{file}: the table is empty. It needs a header with: {', '.join(required)}.")
    header = [caseless(cell) for cell in first[1]]
    if not set(needed.values()) <= set(header):
        raise _missing_column(file, header, needed, lines, dialect)
    # Of several exports, one may have the plain name where another needs its own.
    spelled |= {name: name for name in optional if spelled[name] not in header and name not in spelled.values()}
    unread = [name for name in header if name not in spelled.values()]
    for name in (name for name in optional if spelled[name] not in header):
        for nearest in get_close_matches(spelled[name], unread, n=1, cutoff=0.85):
            fix = dialect.fix(f"To use it, rename it to {name}", name, nearest)
            warn(f"{file}: the column '{nearest}' is not read. {fix}")
    for spelling in spelled.values():
        if header.count(spelling) > 1:
            raise InputError(f"{file}: two columns are named '{spelling}'. Rename or remove one.")
    columns = {name: header.index(spelling) for name, spelling in spelled.items() if spelling in header}
    width = max(i for i, name in enumerate(header) if name) + 1
    body = (line for line in lines if line[0] >= dialect.first_row or not first[0])
    top = list(islice(body, 2))
    for number in (number for number, cells in top if any(cell.startswith('{"ImportId"') for cell in cells)):
        fix = dialect.fix("Remove those rows (as files of labels and votes must)", "first_row", number + 1)
        raise InputError(f"{file}: a survey's export has more rows of headers, as far as row {number}. {fix}")
    for number, cells in chain(top, body):
        row = Row(file, number, cells, columns, header)
        if len(cells) < width:
            raise row.error(
                f"it has {len(cells)} of the header's {width} fields. The file may be truncated, or a text with a "
                "line end lacks its quotes: copy or export it again."
            )
        if len(cells) > len(header) and any(map(str.strip, cells[len(header) :])):
            raise row.error("it has more fields than the header. Put double quotes around a cell with a separator.")
        if caseless(row[required[0]][:100]) == spelled[required[0]] and [caseless(cell) for cell in cells] == header:
            continue  # exports joined end to end repeat their header
        yield row


def _missing_column(
    file: str, header: list[str], needed: Mapping[str, str], lines: Lines, dialect: Dialect
) -> InputError:
    if any("\0" in cell for cell in header):
        fix = dialect.fix("Save it as UTF-8", "encoding", "utf-16-le")
        return InputError(f"{file}: its encoding seems to be UTF-16. {fix}")
    for number, cells in islice(lines, HEADER_SEARCH):
        if is_header(cells, needed.values()):
            fix = dialect.fix("Remove the rows above it", "header_row", number)
            return InputError(f"{file}: the header is on row {number}, below a title. {fix}")
    name, spelling = next(item for item in needed.items() if item[1] not in header)
    nearest = get_close_matches(spelling, [own for own in header if own not in needed.values()], n=1)
    hint = f" (is it '{nearest[0]}'?)" if nearest else ""
    theirs = nearest[0] if nearest else "ITS_NAME"
    fix = dialect.fix(f"The header needs {', '.join(needed.values())}: rename the column", name, theirs)
    return InputError(f"{file}: no column '{spelling}'{hint}. {fix}")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a CSV file, making its folder."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(chain([header], rows))
