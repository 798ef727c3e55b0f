"""The columns of a table of which nothing is known yet, and what their names and values say about them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

from bench.data.drafts.names import LEVELS, NAMES, WORDS
from bench.data.tables.answer_reader import joined, spelling, yes_or_no
from bench.data.tables.cells import Listed, as_cell, fault_of
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import HEADER_SEARCH, read_lines
from bench.data.tables.frames import Table
from bench.data.tables.main_table import COLUMNS
from bench.data.tables.reader import read_rows
from bench.data.tables.rows import looks_missing
from bench.exceptions import InputError

USUAL_NAMES = (*COLUMNS, "id", "body", "content", "post", "message", "comment", "utterance", "speaker", "author")
_MOST_CLASSES, _LONGEST_CLASS = 200, 60


def is_number(value: str) -> bool:
    return bool(re.fullmatch(r"-?\d{1,3}(\.\d+)?", spelling(value)))


def level_of(value: str) -> float | None:
    """The place of a word such as low, high or yes on its scale."""
    word = re.sub(r" risk$", "", caseless(value).replace("_", " "))
    word = {True: "yes", False: "no", None: word}[yes_or_no(word) if word[1:].isalpha() else None]
    return LEVELS.index(word) if word in LEVELS else None


def _place(value: str) -> float:
    place = float(spelling(value)) if is_number(value) else level_of(value)
    return float("inf") if place is None else place


def classes_in(cells: Iterable[str]) -> list[str]:
    """The labels or codes in some cells, lowest first, and none where they are too many or too long.

    It leaves out gaps such as NA, and words that stand once, which may be a remark. The reader then names their rows.
    """
    parts = Counter(part.strip() for cell in cells for part in cell.split(";") if part.strip())
    counts, written = Counter[str](), dict[str, str]()
    for part, count in parts.items():
        pieces = re.split(", ?", part)  # "a, b" beside "a" is two codes, and otherwise one
        for name in pieces if parts.keys() & pieces and not is_number(part) else [part]:
            counts[spelling(name)] += count
            written.setdefault(spelling(name), spelling(name) if is_number(name) else " ".join(name.split()))
    meant = ("none", "-1") if "-2" in counts or counts.keys() == {"-1", "1"} else ("none",)
    usual = (key for key, count in counts.most_common() if count > 1 or _place(key) < float("inf"))
    names = [written[key] for key in usual if key in meant or not looks_missing(key)]
    if len(counts) > min(_MOST_CLASSES, max(2, counts.total() // 2)) or any(len(n) > _LONGEST_CLASS for n in names):
        return []
    if set(map(yes_or_no, names)) == {True, False}:
        names = list({yes_or_no(name): name for name in reversed(names)}.values())
    return sorted(sorted(names), key=_place)


def overlap(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether most classes of the shorter list are in the other too."""
    return 2 * len(set(map(spelling, first)) & set(map(spelling, second))) > min(len(first), len(second))


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Sequence[str]
    """A list's items are joined by `;`."""
    rows: Sequence[int]

    def is_named(self, *meanings: str) -> bool:
        """Whether its name has one of these meanings in `NAMES`. A prefix, as in `Input.text`, does not count."""
        last = " ".join(re.findall(r"[^\W\d_]+", re.split(r"[.:]", self.name)[-1]))
        return any(re.fullmatch(NAMES[meaning], last) for meaning in meanings)

    def mentions(self, *kinds: str, only: bool = False) -> bool:
        """Whether its name has a word of these kinds in `WORDS` or, with `only`, no other word."""
        words, pattern = re.findall(r"[^\W\d_]+", self.name) or [""], "|".join(map(WORDS.__getitem__, kinds))
        return (all if only else any)(re.fullmatch(pattern, word) for word in words)

    @cached_property
    def classes(self) -> list[str]:
        return classes_in(self.cells)

    @cached_property
    def distinct(self) -> int:
        return len(set(self.cells) - {""})

    def varies_within(self, units: "Column | None", share: float = 0.0) -> bool:
        """Whether the rows of one value of `units` have different values here, for more than this share of them."""
        seen: dict[str, str] = {}
        pairs = zip(units.cells if units else (), map(spelling, self.cells), strict=False)
        varying = {unit for unit, cell in pairs if cell and seen.setdefault(unit, cell) != cell}
        return len(varying) > share * len(seen)


def _plain(cell: str) -> str:
    if isinstance(cell, Listed):
        return ";".join(dict.fromkeys(map(as_cell, cell.value)))
    # A list of numbers may be a label, such as the range [0, 9].
    return "" if fault_of(cell) else joined(cell) if cell.startswith(("['", '["', "[]")) else cell.strip()


def _header(table: Table, dialect: Dialect, given: Sequence[str]) -> tuple[int, list[str]]:
    """The header's row and its names. A title above it has one cell, or lacks the usual names that the next row has."""
    usual = {*USUAL_NAMES, *given}
    lines = ((number, list(map(caseless, cells))) for number, cells in read_lines(table, dialect, [list(usual)]))
    top = [*islice((one for one in lines if not 0 < one[0] < dialect.header_row), HEADER_SEARCH)]
    if not top:
        raise InputError(f"{table}: the table is empty. It needs a header, and rows of text below it.")
    named = (line for line in top[:2] if len(usual.intersection(line[1])) > 1)
    wide = (line for line in top if sum(map(bool, line[1])) > 1)
    number, names = next(chain(named, wide, top)) if dialect.header_row == 1 and top[0][0] else top[0]
    below = {cell for other, cells in top if other > number for cell in enumerate(cells) if cell[1]}
    if number and usual.isdisjoint(names) and (below.intersection(enumerate(names)) or max(map(len, names)) > 100):
        raise InputError(f"{table}: its first row seems to be data. Add a header above it, such as text,label.")
    return number, list(filter(None, names))


def read_columns(table: Table, dialect: Dialect, given: Sequence[str]) -> tuple[dict[str, Column], Dialect]:
    """The columns by their names in lowercase, with any dotted name in `given`; and the dialect with its header row."""
    number, names = _header(table, dialect, given)
    dialect = replace(dialect, header_row=max(number, dialect.header_row), columns={})
    rows = read_rows(table, names[:1], [*names, *given], dialect)
    numbers, present = [row.number for row in rows], filter(rows[0].__contains__, [*names, *given])
    return {name: Column(name, [_plain(row.raw(name)) for row in rows], numbers) for name in present}, dialect
