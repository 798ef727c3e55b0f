"""How a task's table was exported, as a saved model remembers it for a cohort from the same source."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, islice, takewhile

from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import HEADER_SEARCH, is_header, read_lines
from bench.data.tables.frames import Table
from bench.data.tables.headers import wanted
from bench.exceptions import InputError
from bench.storage import digest


def _top(table: Table, dialect: Dialect) -> list[tuple[int, set[str]]]:
    """The header and the first rows below it: each one's number, and digests of its cells.

    It is empty for a table that cannot be read, and reading that table's rows then says why.
    """
    with suppress(InputError, OSError, UnicodeError):
        needed = wanted(["text"], dialect)
        lines = (line for line in read_lines(table, dialect, needed) if any(map(str.strip, line[1])))
        top = islice(dropwhile(lambda line: not is_header(line[1], needed), lines), HEADER_SEARCH)
        return [(number, {digest(caseless(cell)) for cell in cells if cell.strip()}) for number, cells in top]
    return []


@dataclass(frozen=True)
class Export:
    headings: tuple[str, ...] = ()
    """Digests of the cells that `first_row` skips below the header, such as a survey's questions."""
    unread: tuple[str, ...] = ()
    exact_ids: bool = False

    @classmethod
    def of(cls, tables: Sequence[Table], dialect: Dialect) -> "Export":
        tops = [top for table in tables if dialect.first_row and (top := _top(table, dialect)) and top[0][0]]
        skipped = {cell for top in tops for number, cells in top[1:] if number < dialect.first_row for cell in cells}
        return cls(tuple(sorted(skipped)), tuple(sorted(dialect.unread)), dialect.exact_ids)

    def applied(self, table: Table, flags: Dialect) -> Dialect:
        """The flags, and each remembered key that they leave open. A key that the table does not need is left out."""
        unread = flags.unread.union(self.unread).difference(flags.columns, flags.several)
        dialect = replace(flags, unread=unread, exact_ids=self.exact_ids)
        if self.headings and not flags.first_row:
            return replace(dialect, first_row=self._first_row(table, dialect))
        return dialect

    def _first_row(self, table: Table, dialect: Dialect) -> int:
        top = _top(table, dialect)
        if len(top) < 2:
            return 0
        known = list(takewhile(lambda line: 2 * len(line[1].intersection(self.headings)) >= len(line[1]), top[1:]))
        (header, _), (below, _) = top[:2]
        if known and not header:  # a DataFrame, Parquet or JSON, which has no `first_row`
            raise InputError(f"{table}, row {below}: it is a second header, as in the model's table. Remove that row.")
        if header and not known:
            raise InputError(
                f"{table}: the model's table had more headers below the first, and row {below} is unlike them. If the "
                f"data starts in that row, add `--first-row {below}`. If not, give its first row with --first-row."
            )
        return known[-1][0] + 1 if known else 0


def like_training(flags: Dialect, columns: Mapping[str, Sequence[str]], header_row: int) -> Dialect:
    """With the names of the table that a model was trained on. Flags win, and the plain names still serve."""
    kept = {
        name: theirs for name, theirs in columns.items() if name not in (*flags.columns, *flags.several, *flags.unread)
    }
    return replace(
        flags,
        header_row=flags.header_row if flags.header_row > 1 else header_row,
        columns={**{name: theirs[0] for name, theirs in kept.items() if len(theirs) == 1}, **flags.columns},
        several={**{name: theirs for name, theirs in kept.items() if len(theirs) > 1}, **flags.several},
        fallbacks={name: [name] for name in kept},
    )
