"""CSV, TSV, JSON Lines, Parquet and xlsx, each as numbered lines of strings."""

import csv
import json
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import IO, Any

from bench.data.tables.cells import EXACT, Merged, Unreadable, as_cell
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.frames import Frame, Table
from bench.display.console import warn
from bench.exceptions import InputError

Lines = Iterator[tuple[int, list[str]]]
HEADER_SEARCH = 30
Wanted = Collection[str | Sequence[str]]
"""Columns, each as its name or as several of which one will do."""


def is_header(cells: Iterable[str], required: Wanted) -> bool:
    """Whether these cells name the required columns, or those that they are nested in, whatever the separator."""
    names = {caseless(part).strip('"') for cell in cells for part in (cell, *re.split("[,;\t]", cell))}
    choices = ([own] if isinstance(own, str) else own for own in required)
    return all(any(f"{one}.".startswith(f"{name}.") for one in own for name in names) for own in choices)


def read_lines(path: Table, dialect: Dialect, required: Wanted) -> Lines:
    if isinstance(path, Frame):
        return enumerate(map(list, [path.header, *path.rows]))
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt" | ".tab":
            return _delimited(path, dialect, required)
        case ".jsonl" | ".ndjson" | ".json":
            return _json_lines(path, dialect)
        case ".parquet":
            return _parquet(path)
        case ".xlsx":
            return _workbook(path, dialect, required)
    raise InputError(
        f"{path}: not a kind of table that is read. Save it as .csv, .tsv, .json, .jsonl, .parquet or .xlsx."
    )


def _delimited(path: Path, dialect: Dialect, required: Wanted) -> Lines:
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding=dialect.encoding, newline="") as file:
        start = list(islice(file, HEADER_SEARCH + dialect.header_row))
        header = next(
            chain((line for line in start if line.strip() and is_header([line], required)), filter(str.strip, start)),
            "",
        )
        separator = max("\t,;" if path.suffix.lower() != ".csv" else ",;\t", key=header.count)
        # Prose has a space after its commas, so those do not count, unless the header's have one too.
        between = separator if header.count(f"{separator} ") == header.count(separator) else f"{separator}(?! )"
        unquoted = separator == "\t" and _is_unquoted(path, dialect, header)
        quoting: Any = csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL
        number, warned = 0, False
        try:
            reader = csv.reader(
                chain(start, file), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
            )
            for number, cells in enumerate(reader, 1):
                if separator == "\t" and any(map(partial(_holds_rows, width=len(cells)), cells)):
                    raise InputError(
                        f"{path}, row {number}: a text that starts with a double quote swallows the rows after it. "
                        "Export the table with quoting, or as CSV or xlsx."
                    )
                if separator != "\t" and not warned and any(_seems_rows(cell, between, len(cells)) for cell in cells):
                    warned = True
                    warn(
                        f"{path}, row {number}: a quoted cell seems to hold the rows after it, as far as line "
                        f"{reader.line_num}. If a stray double quote opens it, quote the text and double that quote."
                    )
                yield number, cells
        except csv.Error:
            raise InputError(
                f"{path}, row {number + 1}: a double quote is never closed, or text follows the closing one. "
                "If the file is truncated, copy it again; otherwise quote the whole cell and double the quotes in it."
            ) from None


def _is_unquoted(path: Path, dialect: Dialect, header: str) -> bool:
    """TSV is often written with no quoting: each line is a whole row, and a quote that opens a text is part of it."""
    stray = False
    with path.open(encoding=dialect.encoding, newline="") as file:
        for line in filter(str.strip, dropwhile(header.__ne__, file)):
            cells = [cell.strip() for cell in line.split("\t")]
            if len(cells) != header.count("\t") + 1:
                return False
            for cell in (cell for cell in cells if cell.startswith('"')):
                closed = cell[1:].endswith('"') and '"' not in cell[1:-1].replace('""', "")
                cut_off = not line.endswith(("\n", "\r")) and '"' not in cell[1:].replace('""', "")
                stray |= not closed and not cut_off
    return stray


def _holds_rows(cell: str, width: int) -> bool:
    """In a TSV with no quoting, two stray quotes make one cell, with a row's tabs to each line end."""
    return 0 < cell.count("\t") == cell.count("\n") * (width - 1)


def _seems_rows(cell: str, between: str, width: int) -> bool:
    """It has a row's separators for each line end. Prose has empty lines between its paragraphs, and a table none."""
    one_run = "\n" in cell and all(map(str.strip, cell.splitlines()[1:-1]))
    return one_run and width > 1 and len(re.findall(between, cell)) >= cell.count("\n") * (width - 1)


def _json_values(path: Path, dialect: Dialect) -> Iterator[tuple[int, object]]:
    """The lines of JSON Lines, or the items of one array. One that does not parse is None."""
    text = path.read_text(encoding=dialect.encoding)
    if text.lstrip().startswith("["):
        with suppress(ValueError):
            yield from enumerate(json.loads(text), 1)
            return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            value = None
            with suppress(ValueError):
                value = json.loads(line)
            yield number, value


def _json_lines(path: Path, dialect: Dialect) -> Lines:
    objects: list[tuple[int, dict[str, Any]]] = []
    for number, value in _json_values(path, dialect):
        if not isinstance(value, dict):
            raise InputError(
                f"{path}, row {number}: not a whole JSON object. Give one on each line, or one array of them."
            )
        objects.append((number, {caseless(key): cell for key, cell in value.items()}))
    header = list(dict.fromkeys(key for _, value in objects for key in value))
    yield 0, header
    for number, value in objects:
        yield number, [as_cell(value.get(key)) for key in header]


def _parquet(path: Path) -> Lines:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(path)
    except pyarrow.ArrowException:
        raise InputError(f"{path}: not a whole Parquet file. Export or copy it again.") from None
    yield 0, table.column_names
    for number, values in enumerate(zip(*(column.to_pylist() for column in table.columns), strict=True), 1):
        yield number, [as_cell(value) for value in values]


def _sheet_cell(cell: Any, as_typed: Any) -> str:
    from openpyxl.utils.escape import unescape

    if cell.data_type == "e" or (as_typed.data_type == "f" and cell.data_type == "n" and cell.value is None):
        return Unreadable(
            "a spreadsheet error, or a formula with no saved value. Format the cell as text, or save the table as CSV"
        )
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # 7, shown as 007
    if isinstance(cell.value, int) and abs(cell.value) >= EXACT:
        return str(float(cell.value))  # Excel keeps 15 digits of a number
    text: str = unescape(as_cell(cell.value))  # Excel stores a carriage return as _x000D_
    return text


def sheet_lines(workbook: Path | IO[bytes], name: str) -> dict[str, list[tuple[int, list[str]]]]:
    import openpyxl

    try:
        values, formulas = (openpyxl.load_workbook(workbook, data_only=only) for only in (True, False))
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        raise InputError(f"{name}: not a whole xlsx workbook. Save or copy it again, without a password.") from None
    sheets = {}
    for sheet, typed in zip(values.worksheets, formulas.worksheets, strict=True):
        lines = [list(map(_sheet_cell, *rows)) for rows in zip(sheet.rows, typed.rows, strict=True)]
        for merged in sheet.merged_cells.ranges:
            top, *below = lines[merged.min_row - 1 : merged.max_row]
            for line in (line for line in below if any(line)):
                line[merged.min_col - 1] = Merged(top[merged.min_col - 1])
        sheets[sheet.title] = list(enumerate(lines, 1))
    return sheets


def _workbook(path: Path, dialect: Dialect, required: Wanted) -> Lines:
    sheets = sheet_lines(path, str(path))
    if dialect.sheet is not None:
        if dialect.sheet not in sheets:
            raise InputError(f"{path}: no sheet '{dialect.sheet}'. It has: {', '.join(sheets)}.")
        return iter(sheets[dialect.sheet])
    tables = [
        title
        for title, lines in sheets.items()
        if any(is_header(cells, required) for _, cells in lines[:HEADER_SEARCH])
    ]
    if len(tables) > 1:
        fix = dialect.fix("Keep one", "sheet", tables[0])
        raise InputError(f"{path}: {len(tables)} sheets hold such a table. {fix}")
    return iter(sheets[tables[0]] if tables else next(iter(sheets.values())))
