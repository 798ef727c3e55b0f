"""How a task's table was exported, as a saved model remembers it for a cohort from the same source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice, takewhile
from pathlib import Path

from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import HEADER_SEARCH, is_header, read_lines
from bench.data.tables.frames import Table
from bench.data.tables.ids import named_like_people
from bench.data.tables.transcripts import holds_transcripts
from bench.exceptions import InputError
from bench.storage import digest


def _top(table: Table, dialect: Dialect) -> list[tuple[int, set[str]]]:
    """The header and the first rows below it: each one's number, and its cells. Transcripts have none."""
    if isinstance(table, Path) and holds_transcripts(table, dialect):
        return []
    needed = [dialect.spellings("text")]
    lines = dropwhile(lambda line: not is_header(line[1], needed), read_lines(table, dialect, needed))
    top = islice(lines, HEADER_SEARCH)
    return [(number, {caseless(cell) for cell in cells if cell.strip()}) for number, cells in top]


def _seems_to_name_people(top: Sequence[tuple[int, set[str]]], dialect: Dialect) -> bool:
    """Whether it has a column that a cohort's reader would take for people's, or ask about. Transcripts may."""
    return not top or "group" in top[0][1] or bool(named_like_people(top[0][1] - dialect.taken))


@dataclass(frozen=True)
class Export:
    headings: tuple[str, ...] = ()
    """Digests of the cells that `first_row` skips below the header, such as a survey's questions."""
    unread: tuple[str, ...] = ()
    exact_ids: bool = False

    @classmethod
    def of(cls, tables: Sequence[Table], dialect: Dialect) -> "Export":
        unread = set(dialect.unread)
        tops = [_top(table, dialect) for table in tables if dialect.first_row or "group" in unread]
        below = (row for top in tops if top and top[0][0] for row in top[1:])
        skipped = {cell for number, cells in below if number < dialect.first_row for cell in cells}
        if not any(_seems_to_name_people(top, dialect) for top in tops):
            unread.discard("group")  # it dismissed some other column, and says nothing of a cohort's people
        return cls(tuple(sorted(map(digest, skipped))), tuple(sorted(unread)), dialect.exact_ids)

    def applied(self, table: Table, flags: Dialect, columns: Mapping[str, Sequence[str]], header_row: int) -> Dialect:
        """The flags, with what they leave open as in the model's table. The plain names still serve."""
        dialect = replace(
            flags,
            header_row=flags.header_row if flags.header_row > 1 else header_row,
            columns={**columns, **dict.fromkeys(self.unread, ()), **flags.columns},
            fallbacks={name: [name] for name in columns if name not in flags.columns},
            exact_ids=self.exact_ids,
        )
        if not self.headings or flags.first_row or len(top := _top(table, dialect)) < 2:
            return dialect
        rows = [(number, set(map(digest, cells))) for number, cells in top[1:]]
        known = list(takewhile(lambda line: 2 * len(line[1].intersection(self.headings)) >= len(line[1]), rows))
        (header, _), (below, _) = top[:2]
        if known and not header:  # a DataFrame, Parquet or JSON, which has no `first_row`
            raise InputError(f"{table}, row {below}: it is a second header, as in the model's table. Remove that row.")
        if header and not known:
            raise InputError(
                f"{table}: the model's table had more headers below the first, and row {below} is unlike them. If the "
                f"data starts in that row, add `--first-row {below}`. If not, give its first row with --first-row."
            )
        return replace(dialect, first_row=known[-1][0] + 1 if known else 0)
