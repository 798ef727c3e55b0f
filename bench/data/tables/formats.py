"""CSV, TSV, JSON Lines, Parquet and xlsx, each as numbered lines of strings."""

import csv
import json
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path
from typing import IO, Any

from bench.data.tables.cells import EXACT, SHEET_ERROR, Merged, Unreadable, as_cell
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.frames import Frame, Table
from bench.display.console import warn
from bench.exceptions import InputError

Lines = Iterator[tuple[int, list[str]]]
HEADER_SEARCH = 30
_MOST_EDGES, _SHORT = 10_000, 40
Wanted = Collection[Sequence[str]]
"""Columns, each as the names of which one will do."""
_STRAY_QUOTE = re.compile(r"""(?:^|\t) *"(?!(?:[^"\t\r\n]|"")*+(?:" *(?:[\t\r\n]|\Z)|\Z))""")
"""A quote that opens a TSV's cell, and neither closes it nor runs to the end of a truncated file."""


def is_header(cells: Iterable[str], required: Wanted) -> bool:
    """Whether these cells name the required columns, or those that they are nested in, whatever the separator."""
    names = {caseless(part).strip('"') for cell in cells for part in (cell, *re.split("[,;\t]", cell))}
    return all(any(f"{one}.".startswith(f"{name}.") for one in choice for name in names) for choice in required)


def read_lines(table: Table, dialect: Dialect, required: Wanted) -> Lines:
    """The lines that are not empty. A header that is no row of the file, as in JSON, has the number 0.

    A lone column in memory keeps its gaps, so that the results line up with it.
    """
    keeps_gaps = isinstance(table, Frame) and len(table.header) == 1
    try:
        yield from (line for line in _lines(table, dialect, required) if keeps_gaps or any(map(str.strip, line[1])))
    except UnicodeError:
        raise dialect.encoding_error(table) from None
    except OSError as error:
        raise InputError(f"{table}: cannot be read ({error.strerror}).") from None


def _lines(path: Table, dialect: Dialect, required: Wanted) -> Lines:
    if isinstance(path, Frame):
        return enumerate(map(list, [path.header, *path.rows]))
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt" | ".tab":
            return _delimited(path, dialect, required)
        case ".jsonl" | ".ndjson" | ".json":
            return _json(path, dialect)
        case ".parquet":
            return _parquet(path)
        case ".xlsx":
            return _workbook(path, dialect, required)
    raise InputError(f"{path}: not a kind of table that is read. Save it as .csv, .tsv, .jsonl, .parquet or .xlsx.")


def _delimited(path: Path, dialect: Dialect, required: Wanted) -> Lines:
    """The separator is the one that Excel's first line `sep=;` declares, or else the header's most frequent."""
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding=dialect.encoding, newline="") as file:
        start = list(islice(file, HEADER_SEARCH + dialect.header_row))
        if declared := re.fullmatch(r'"?sep=(.)"?[,;\t ]*\s*', "".join(start[:1]), re.IGNORECASE):
            start[0] = "\n"
        named = (line for line in start if line.strip() and is_header([line], required))
        header = next(chain(named, filter(re.compile("[,;\t]").search, start), start), "")
        if "\0" in header:
            raise UnicodeError
        usual = ",;\t" if path.suffix.lower() == ".csv" else "\t,;"
        separator = declared[1] if declared else max(usual, key=header.count)
        quoting: Any = csv.QUOTE_NONE if separator == "\t" and _is_unquoted(path, dialect, header) else csv.QUOTE_ALL
        reader = csv.reader(
            chain(start, file), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
        )
        number, last_line, warned, edges = 0, 0, False, set[tuple[int, str]]()
        try:
            for number, cells in enumerate(reader, 1):
                if reader.line_num > last_line + 1 and _seems_several_rows(cells, separator, header):
                    if (is_likely := _ends_like_rows(cells, separator, edges)) or not warned:
                        _check_long_row(path, dialect, number, reader.line_num, is_likely)
                    warned = True
                elif len(edges) < _MOST_EDGES:
                    edges.update((end, cells[end]) for end in (0, -1) if cells and 0 < len(cells[end]) < _SHORT)
                last_line = reader.line_num
                yield number, cells
        except csv.Error:
            raise InputError(
                f"{path}, row {number + 1}: a double quote is never closed, or text follows the closing one. "
                "If the file is truncated, copy it again; otherwise quote the whole cell and double the quotes in it."
            ) from None


def _is_unquoted(path: Path, dialect: Dialect, header: str) -> bool:
    """Whether each line of a TSV is a whole row, and some text opens with a quote that does not enclose it."""
    with path.open(encoding=dialect.encoding, newline="") as file:
        lines = filter(str.strip, dropwhile(header.__ne__, file))
        kinds = {(line.count("\t") == header.count("\t"), bool(_STRAY_QUOTE.search(line))) for line in lines}
    return all(whole for whole, _ in kinds) and any(stray for _, stray in kinds)


def _seems_several_rows(cells: Sequence[str], separator: str, header: str) -> bool:
    """Whether each line of a row has a whole row's separators. Those of prose and of 1,000 do not count."""
    spaced = header.count(f"{separator} ") == header.count(separator)
    between = re.escape(separator) + ("" if spaced else r"(?! |(?<=\d,)\d{3}(?!\d))")
    lines = separator.join(cells).splitlines()
    return len(lines) > 1 and all(0 < len(cells) - 1 <= len(re.findall(between, line)) for line in lines)


def _ends_like_rows(cells: Sequence[str], separator: str, edges: Collection[tuple[int, str]]) -> bool:
    """Whether each line break in a row stands beside a value with which an earlier row starts (0) or ends (−1)."""
    lines = [[field.strip() for field in line.split(separator)] for line in separator.join(cells).splitlines()]
    return all((-1, above[-1]) in edges or (0, below[0]) in edges for above, below in pairwise(lines))


def _check_long_row(path: Path, dialect: Dialect, number: int, last_line: int, is_likely: bool) -> None:
    """Two stray quotes make one cell of the rows between them. Where quotes are doubled, only a hand adds such."""
    doubt = (
        f"{path}, row {number}: a text that starts with a double quote swallows the rows after it, as far as line "
        f"{last_line}, unless those lines are one text. If they are rows, quote that text and double its quotes."
    )
    with path.open(encoding=dialect.encoding) as file:
        if is_likely or not any(re.search(r'[^,;\s]""|""[^,;\t\n]', line) for line in file):
            raise InputError(f"{doubt} If they are one text, save the table as xlsx.")
    warn(doubt)


def _json(path: Path, dialect: Dialect) -> Lines:
    """One array of objects, or an object on each line."""
    text = path.read_text(encoding=dialect.encoding)
    is_array, objects = text.lstrip().startswith("["), {}
    for line, piece in enumerate([text] if is_array else text.split("\n"), 1):
        try:
            values = json.loads(piece) if is_array else [json.loads(piece.strip() or "{}")]
            for number, value in enumerate(values, line):
                objects[number] = {caseless(key): cell for key, cell in value.items()}
        except (ValueError, RecursionError, AttributeError) as error:
            raise InputError(
                f"{path}, line {line + getattr(error, 'lineno', 1) - 1}: not valid JSON for a table. Give a JSON "
                "object on each line, or one array of them, with nothing around it."
            ) from None
    header = list(dict.fromkeys(chain.from_iterable(objects.values())))
    yield 0, header
    for number, value in objects.items():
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
    if cell.data_type == "e":
        return Unreadable(SHEET_ERROR)
    if as_typed.data_type == "f" and cell.data_type == "n" and cell.value is None:
        return Unreadable("a formula with no saved value. Format the cell as text, or open the workbook and save it")
    if isinstance(cell.value, time) and not cell.value.second and "s" not in cell.number_format.lower():
        return f"{cell.value.hour}:{cell.value.minute:02}"  # as it was typed, which may have meant mm:ss
    if isinstance(cell.value, datetime) and cell.value.year == 1900:
        return as_cell(cell.value - datetime(1899, 12, 31))  # a time of 24:00 or more
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # 7, shown as 007
    if isinstance(cell.value, int) and abs(cell.value) >= EXACT:
        return str(float(cell.value))  # Excel keeps 15 digits of a number
    if "_x" not in (text := as_cell(cell.value)):
        return text
    from openpyxl.utils.escape import unescape

    return str(unescape(text))  # Excel stores a carriage return as _x000D_


def sheet_lines(workbook: Path | IO[bytes], name: str) -> dict[str, list[tuple[int, list[str]]]]:
    import openpyxl

    try:
        values = formulas = openpyxl.load_workbook(workbook)
        if any(cell.data_type == "f" for sheet in formulas.worksheets for row in sheet.rows for cell in row):
            values = openpyxl.load_workbook(workbook, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        raise InputError(f"{name}: not a whole xlsx workbook. Save or copy it again, without a password.") from None
    sheets = {}
    for sheet, typed in zip(values.worksheets, formulas.worksheets, strict=True):
        lines = [list(map(_sheet_cell, *rows)) for rows in zip(sheet.rows, typed.rows, strict=True)]
        for merged in sheet.merged_cells.ranges:
            top, *below = lines[merged.min_row - 1 : merged.max_row]
            for line in (line for line in below if any(line)):
                line[merged.min_col - 1] = Merged(top[merged.min_col - 1])
        sheets[sheet.title] = [line for line in enumerate(lines, 1) if any(map(str.strip, line[1]))]
    return sheets


def _workbook(path: Path, dialect: Dialect, required: Wanted) -> Lines:
    sheets = sheet_lines(path, str(path))
    if dialect.sheet not in (None, *sheets):
        raise InputError(f"{path}: no sheet '{dialect.sheet}'. It has: {', '.join(sheets)}.")
    headed = (title for title in sheets if any(is_header(row, required) for _, row in sheets[title][:HEADER_SEARCH]))
    tables = [dialect.sheet] if dialect.sheet else list(headed)
    if len(tables) > 1:
        fix = dialect.fix("Keep one", "sheet", tables[0])
        raise InputError(f"{path}: {len(tables)} sheets hold such a table. {fix}")
    return iter(sheets[tables[0]] if tables else next(iter(sheets.values())))
