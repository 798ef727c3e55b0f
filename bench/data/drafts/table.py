"""A table of which nothing is known yet, read column by column."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import median_low

from bench.data.drafts.values import Values, values_of
from bench.data.tables.answer_reader import spelling
from bench.data.tables.cells import Listed, Nested, as_cell, dotted_names, fault_of, has_field, reach
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import HEADER_SEARCH, read_lines, reading
from bench.data.tables.frames import Table
from bench.data.tables.main_table import COLUMNS
from bench.data.tables.rows import read_table
from bench.data.tables.wrapping import structure_in
from bench.exceptions import InputError

_USUAL_NAMES = (*COLUMNS, "id", "body", "content", "post", "message", "comment", "utterance", "speaker", "author")
_MOST_FIELDS = 200


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    raw: Sequence[str]
    """Its cells as the file has them, which may be lists."""
    rows: Sequence[int]
    """Their numbers."""

    @cached_property
    def cells(self) -> list[str]:
        """A list's items are joined by `;`, unless they are equal."""
        return [";".join(dict.fromkeys(_items(cell))) for cell in self.raw]

    @cached_property
    def values(self) -> Values:
        return values_of(self.items, len(self.raw))

    @property
    def items(self) -> list[str]:
        return [item for cell in self.raw for item in _items(cell)]

    @cached_property
    def distinct(self) -> int:
        return len(set(self.cells) - {""})

    @property
    def is_full(self) -> bool:
        return all(self.cells)

    @property
    def is_unique(self) -> bool:
        return self.distinct == len(self.cells)

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.cells))

    def varies_within(self, units: "Column | None", share: float = 0.0) -> bool:
        """Whether the rows of one value of `units` have different values here, for more than this share of them."""
        if units is None or units.is_unique:
            return False
        seen: dict[str, str] = {}
        pairs = zip(units.cells, map(spelling, self.cells), strict=True)
        varying = {unit for unit, cell in pairs if cell and seen.setdefault(unit, cell) != cell}
        return len(varying) > share * len(seen)


def _items(cell: str) -> list[str]:
    if isinstance(cell, Listed):
        return [as_cell(item).strip() for item in cell.value]
    return [] if fault_of(cell) else [cell.strip()]


def _extent(cells: Sequence[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _header(table: Table, dialect: Dialect) -> tuple[int, list[str]]:
    """Its row and its names. A title above it has one cell, or is narrower than the table."""
    hints = [*_USUAL_NAMES, *map(caseless, filter(None, dialect.columns.values()))]
    lines = (line for line in read_lines(table, dialect, [hints]) if _extent(line[1]))
    top = [line for line in islice(lines, HEADER_SEARCH + dialect.header_row) if not 0 < line[0] < dialect.header_row]
    if not top:
        raise InputError(f"{table}: the table is empty. It needs a header, and rows of text below it.")
    width = median_low(_extent(cells) for _, cells in top)
    named = [line for line in top[:2] if len(set(map(caseless, line[1])) & set(hints)) > 1]
    for number, cells in [*named, *top] if dialect.header_row == 1 and top[0][0] else ():
        names = [caseless(cell) for cell in cells if cell.strip()]
        if len(names) > 1 and (_extent(cells) >= width or set(names) & set(hints)):
            return number, names
    return top[0][0], [caseless(cell) for cell in top[0][1] if cell.strip()]


def _fields(column: Column) -> Iterator[Column]:
    """The column or, where it holds objects, their fields."""
    filled = [cell for cell in column.raw if cell]
    written = [cell for cell in filled if type(cell) is str and "{" in cell and structure_in(cell)]
    objects = [cell for cell in filled if isinstance(cell, Nested)]
    paths = Counter(path for cell in objects or written for path in dotted_names(cell, column.name))
    del paths[column.name]
    if not objects and (2 * len(written) <= len(filled) or len(paths) < 2):
        yield column
        return
    # A key that stands in one row alone may be somebody's id.
    for path in islice((path for path, count in paths.items() if count > 1), _MOST_FIELDS):
        yield Column(path, [reach(cell, path[len(column.name) + 1 :]) or "" for cell in column.raw], column.rows)


def read_columns(table: Table, dialect: Dialect) -> tuple[dict[str, Column], Dialect]:
    """The columns by their names in lowercase, and the dialect with the header's row."""
    with reading(table, dialect):
        number, header = _header(table, dialect)
    if isinstance(table, Path) and number > 1 and dialect.header_row == 1:
        dialect = replace(dialect, header_row=number)
    # Keys of our own, so that no message quotes a first row that turns out to be data.
    keys = {f"column {place}": name for place, name in enumerate(header, 1)}
    if len(set(header)) < len(header):
        twice = [str(place) for place, name in enumerate(header, 1) if header.count(name) > 1]
        raise InputError(f"{table}: the columns {', '.join(twice)} repeat a name. Give each its own, in a header.")
    rows = list(read_table(table, ["column 1"], list(keys), replace(dialect, columns=keys, several={})))
    if not rows:
        raise InputError(f"{table}: the table has a header and no rows. Export it again.")
    numbers = [row.number for row in rows]
    columns = [Column(name, [row.raw(key) for row in rows], numbers) for key, name in keys.items()]
    is_data = (column.name in map(caseless, column.cells) or len(column.name) > 300 for column in columns)
    if number and not set(header) & set(_USUAL_NAMES) and any(is_data):
        raise InputError(f"{table}: its first row seems to be data. Add a header above it, such as text,label.")
    by_name = {field.name: field for column in columns for field in _fields(column)}
    for name in map(caseless, [*dialect.columns.values(), *chain(*dialect.several.values())]):
        for root in (column for column in columns if name not in by_name and f"{name}.".startswith(f"{column.name}.")):
            cells = root.raw if name == root.name else [reach(c, name[len(root.name) + 1 :]) or "" for c in root.raw]
            if has_field(filter(None, cells)) and not any(isinstance(cell, Nested) for cell in cells):
                by_name[name] = Column(name, cells, numbers)
    return by_name, dialect
