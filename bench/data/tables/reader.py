"""The one reader of tables: it finds the header and the columns that are asked for, and gives the rows below."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import chain, groupby, islice, pairwise
from pathlib import Path
from typing import IO

from bench.data.tables.cells import Unreached, reach
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import HEADER_SEARCH, Lines, is_header, read_lines, sheet_lines
from bench.data.tables.frames import Frame, Table, TableLike, as_table
from bench.data.tables.rows import Row
from bench.display.console import plural, warn
from bench.exceptions import InputError

_NOT_TO_MISS = ("document", "group", "split", "order", "role", "title", "label", "codes", "labeller", "vote", "segment")
"""Optional columns without which a table is still read, with another result."""
_TOTALS = ("total", "totals", "grand total", "sum")
_MOST_SEEN, _SHORT = 10_000, 40


def read_table(
    path: TableLike, required: Sequence[str], optional: Sequence[str] | None = (), dialect: Dialect | None = None
) -> Iterator[Row]:
    """Streams the rows that are not empty, of a file, a pandas DataFrame or a `datasets.Dataset`.

    A file's rows are numbered as a spreadsheet shows them. A dotted name reaches into nested JSON.
    With `optional=None`, every column can be read.
    """
    table, dialect = as_table(path), dialect or Dialect()
    lines = partial(read_lines, table, dialect, list(map(dialect.spellings, required)))
    return _rows(str(table), lines, required, optional, dialect)


def read_rows(table: Table, required: Sequence[str], optional: Sequence[str] | None, dialect: Dialect) -> list[Row]:
    """The rows of a table that must have some."""
    if rows := list(read_table(table, required, optional, dialect)):
        if isinstance(table, Frame) and table.origins:
            for row in rows:
                row.origin = table.origins[row.number - 1]
        return rows
    raise InputError(f"{table}: the table has a header and no rows. Export it again.")


def read_sheets(workbook: Path | IO[bytes], name: str, required: Sequence[str]) -> Iterator[list[Row]]:
    """The rows of each sheet of a workbook."""
    for title, lines in sheet_lines(workbook, name).items():
        yield list(_rows(f"{name}, sheet {title}", lines.__iter__, required, (), Dialect()))


def _rows(
    file: str, read: Callable[[], Lines], required: Sequence[str], optional: Sequence[str] | None, dialect: Dialect
) -> Iterator[Row]:
    again, lines = partial(_rows, file, read, required, optional, dialect), read()
    needed = list(map(dialect.spellings, required))
    first = next((one for one in lines if not 0 < one[0] < dialect.header_row or is_header(one[1], needed)), None)
    if first is None:
        raise InputError(
            f"{file}: the table is empty. It needs a header with: {', '.join(names[0] for names in needed)}."
        )
    names = list(map(caseless, first[1]))
    others = filter(None, names) if optional is None else optional
    ours = dict.fromkeys((*required, *(name for name in others if name not in dialect.unread)))
    asked = {theirs for name in ours for theirs in (*dialect.spellings(name), *dialect.names(name))}
    nested, lines = _nested(names, lines, sorted(asked - set(names)))
    header, headings = [*names, *nested], [*first[1], *nested]
    spelled = _spelled(header, ours, required, dialect)
    for name in required:
        if absent := [theirs for theirs in spelled[name] if theirs not in header]:
            raise InputError(f"{file}: no column '{absent[0]}'. {_how_to_find(name, needed, lines, dialect)}")
    _check_names(file, header, spelled, dialect)
    columns = {
        f"{name} ({theirs})" if listed[1:] else name: header.index(theirs)
        for name, listed in spelled.items()
        for theirs in listed
        if theirs in header
    }
    ends = {name: place + 1 for name, place in columns.items() if place < len(names)}
    least = max((ends.get(name, 0) for name in required if name not in ("label", "codes")), default=0)
    width = max((place for place, name in enumerate(names, 1) if name), default=0)
    body = _below_headers(file, lines, dialect.first_row if first[0] else 0, dialect)
    for number, cells in _padded(file, body, width, least, max(ends.values(), default=0)):
        if caseless(cells[0][:200]) == names[0][:200] and list(map(caseless, cells)) == names:
            continue  # exports joined end to end repeat their header
        fields = (cells + [""] * len(names))[: len(names)]
        fields += [by.get(number, "") for by in nested.values()]
        row = Row(file, number, fields, columns, header, dialect, again, headings)
        if any(map(str.strip, cells[len(names) :])):
            raise row.error("it has more fields than the header. Put double quotes around a cell with a separator.")
        if "text" in ends and not row.raw("text") and caseless(cells[0]).rstrip(":") in _TOTALS:
            raise row.error("it seems to be a row of totals, which is no document. Remove it.")
        yield row


def _nested(names: Sequence[str], lines: Lines, asked: Iterable[str]) -> tuple[dict[str, dict[int, str]], Lines]:
    """Each dotted name that some row has, with its cells by the row's number; and the lines again."""
    roots = [(path, i) for path in asked for i, name in enumerate(names) if path.startswith(f"{name}.")]
    if not roots:
        return {}, lines
    body, reached = list(lines), dict[str, dict[int, str]]()
    for path, i in roots:
        for number, cells in body:
            if i < len(cells) and (cell := reach(cells[i], path[len(names[i]) + 1 :])) is not None:
                reached.setdefault(path, {})[number] = cell
    return {path: cells for path, cells in reached.items() if set(map(type, cells.values())) != {Unreached}}, iter(body)


def _spelled(
    header: Sequence[str], ours: Iterable[str], required: Sequence[str], dialect: Dialect
) -> dict[str, list[str]]:
    """Our name → the table's: those that were given, or else a fallback that the table has and no other name takes.

    An optional column falls back on its plain name, since of several exports only some may need their own.
    """
    spelled = {name: dialect.names(name) for name in ours}
    taken = set(chain(*spelled.values()))
    for name, given in spelled.items():
        if not (all if name in required else any)(theirs in header for theirs in given):
            others = [*dialect.spellings(name)[1:], *[name] * (name not in required)]
            spelled[name] = [other for other in others if other in header and other not in taken - set(given)][
                :1
            ] or given
    return spelled


def _how_to_find(name: str, needed: Sequence[Sequence[str]], lines: Lines, dialect: Dialect) -> str:
    """The advice for a required column that the first line lacks."""
    for number, cells in islice(lines, HEADER_SEARCH):
        if is_header(cells, needed):
            return dialect.fix(f"The header is on row {number}. Remove the rows above it", "header_row", number)
    fix = dialect.fix(f"The header needs {', '.join(names[0] for names in needed)}: rename one", name, "ITS_NAME")
    return f"{fix} A nested field is named with dots, as in data.text."


def _check_names(file: str, header: Sequence[str], spelled: Mapping[str, Sequence[str]], dialect: Dialect) -> None:
    """Refuses a column that is named twice, and one that narrowly misses a name which matters."""
    others = sorted(set(header).difference(dialect.taken, *spelled.values()))
    for name, listed in spelled.items():
        if twice := [theirs for theirs in listed if header.count(theirs) > 1]:
            raise InputError(f"{file}: two columns are named '{twice[0]}'. Rename or remove one.")
        if name in (*_NOT_TO_MISS, *dialect.heads) and set(listed).isdisjoint(header):
            ids = [other for other in others if name in ("document", "group") and re.fullmatch(f"{name}.?id", other)]
            if nearest := ids or get_close_matches(listed[0], others, n=1, cutoff=0.85):
                use = dialect.fix(f"To use it, rename it to {name}", name, nearest[0])
                skip = dialect.fix("To leave it out, give it quite another name", name, "")
                raise InputError(f"{file}: the column '{nearest[0]}' may be meant as '{name}'. {use} {skip}")


def _below_headers(file: str, lines: Lines, first_row: int, dialect: Dialect) -> Lines:
    """The lines from `first_row` on. Qualtrics marks the last of its three headers."""
    body = (line for line in lines if line[0] >= first_row)
    top = list(islice(body, 2))
    if marked := [number for number, cells in top if any(cell.startswith('{"ImportId"') for cell in cells)]:
        fix = dialect.fix("Remove those rows (as a file of labels must)", "first_row", marked[0] + 1)
        raise InputError(f"{file}: a survey's export has more rows of headers, as far as row {marked[0]}. {fix}")
    return chain(top, body)


def _padded(file: str, lines: Lines, width: int, least: int, read: int) -> Lines:
    """The lines, each with `width` fields. Short ones that are no habit of the program that wrote them are refused.

    Some platforms leave out a row's last, empty fields, and damage looks alike. Each row must have `least` fields,
    and the first `read` fields hold all that is read.
    """
    runs: list[list[tuple[int, list[str]]]] = []  # of neighbouring short rows
    seen: set[tuple[int, str]] = set()  # the places and the short values of the first whole rows
    is_short = writes_empty_ends = False

    def damaged(number: int, cells: list[str]) -> InputError:
        return InputError(
            f"{file}, row {number}: it has {len(cells)} of the header's {width} fields. The file may be truncated, or "
            "a text with a line end lacks its quotes: copy or export it again."
        )

    for is_short, neighbours in groupby(lines, lambda line: len(line[1]) < width):
        runs += [[]] * is_short
        for number, cells in neighbours:
            if len(cells) < least:
                raise damaged(number, cells)
            if is_short:
                runs[-1].append((number, cells))
            elif not cells[width - 1]:
                writes_empty_ends = True
            elif len(seen) < _MOST_SEEN:
                seen.update((place, cell) for place, cell in enumerate(cells) if 0 < len(cell) < _SHORT)
            yield number, cells + [""] * (width - len(cells))
    short = [line for run in runs for line in run]
    if is_short and all(len(cells) > len(short[-1][1]) for _, cells in short[:-1]):
        raise damaged(*short[-1])
    if short and all(sum(len(cells) - 1 for _, cells in run) + 1 == width for run in runs):
        raise damaged(*short[0])  # each run adds up to one row
    for (number, cells), (_, rest) in (pair for run in runs for pair in pairwise(run)):
        if (width - 1, rest[-1]) in seen and (len(rest) - 1, rest[-1]) not in seen:
            raise damaged(number, cells)  # the next line ends as whole rows do, so it is this row's rest
    if lacking := [line for line in short if len(line[1]) < read]:
        if writes_empty_ends:
            raise damaged(*lacking[0])
        warn(f"{file}: fields missing from {plural(len(lacking), 'row')} (first: {lacking[0][0]}) are read as empty.")
