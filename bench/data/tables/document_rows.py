"""From a table's rows to its documents: which rows belong together, and what they say of their document."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from bench.data.documents import Document, Segment, Vote
from bench.data.heads import Head, Place
from bench.data.tables.answer_reader import NO_CODES
from bench.data.tables.dialects import caseless
from bench.data.tables.ids import FEW_REPEATS, check_ids
from bench.data.tables.join import Joined
from bench.data.tables.order import in_order, time_of
from bench.data.tables.rows import Row
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.grouping import grouped

MAX_SEGMENTS = 10_000
"""In a document whose segments are coded, since they attend to each other."""
MAX_CHARACTERS = 1_000_000
_LONG_TEXT = 40
Value = TypeVar("Value")
Turns = Sequence[Sequence[Joined]]
"""For each document, its rows in order."""


def id_of(row: Row, several_tables: bool = False) -> str:
    """The id of a row's document. Without that column, each row is one."""
    if "document" in row:
        return row.required("document")
    return f"{Path(row.file).name}:{row.number}" if several_tables else str(row.number)


def by_document(rows: Iterable[Row], limited: bool, several_tables: bool = False) -> dict[str, list[Row]]:
    """Each document's id → its rows, of which a `limited` one has at most `MAX_SEGMENTS`."""
    documents = grouped(rows, lambda row: id_of(row, several_tables))
    for first, *later in documents.values():
        if later and later[-1].file != first.file:
            raise later[-1].error(f"this document is also in {first.place}. Keep each document in one file.")
        if limited and len(later) >= MAX_SEGMENTS:
            raise first.error(f"this document has over {MAX_SEGMENTS:,} segments. Split it into several.")
    check_ids({name: alike[0] for name, alike in documents.items()}, "document")
    return documents


def segment_of(row: Row, role: str | None = None) -> Segment:
    text = row["text"] or "\n".join(filter(None, (row[column] for column in row.parts("text"))))
    if len(text) + len(row["title"]) > MAX_CHARACTERS:
        raise row.error(f"the text is longer than {MAX_CHARACTERS:,} characters. Split it over several rows.")
    return Segment(text, role, title=row["title"])


def _names_segments(rows: Sequence[Row], column: str) -> bool:
    """Whether a column has an id or a time: one value never stands beside two texts, and it is no copy of the text."""
    texts = {row.under(column): row["text"] for row in rows}
    is_text = all(row.under(column) == row["text"] for row in rows)
    return not is_text and "" not in texts and all(texts[row.under(column)] == row["text"] for row in rows)


def _by_segment(rows: Sequence[Row], tags: str) -> list[list[Row]]:
    """One document's rows, with those together that differ only in the column `tags`, as Taguette exports them.

    A short turn may be said twice. So such rows must be neighbours, unless another column tells segments apart.
    """
    if not tags or len({row["text"] for row in rows}) == len(rows):
        return [[row] for row in rows]
    others = [column for column in rows[0].header if column != rows[0].name_of(tags)]
    has_ids = any(_names_segments(rows, column) for column in others)
    segments, latest = list[list[Row]](), dict[tuple[str, ...], list[Row]]()
    for row in rows:
        alike = latest.get(key := tuple(map(row.under, others)), [])
        codes = {caseless(one.raw(tags)) for one in (*alike, row)}
        if alike and len(codes - {"", *NO_CODES}) > len(alike) and (has_ids or alike is segments[-1]):
            alike.append(row)
        else:
            latest[key] = [row]
            segments.append(latest[key])
    return segments


def joined_rows(name: str, rows: Sequence[Row], role_of: Callable[[Row], str | None], tags: str = "") -> list[Joined]:
    """One document's rows, in the order of its segments."""
    alike = {further[0].number: further for further in _by_segment(rows, tags)}
    firsts = in_order([further[0] for further in alike.values()])
    document = Document(name, tuple(segment_of(row, role_of(row)) for row in firsts))
    return [Joined(row, document, position) for position, first in enumerate(firsts) for row in alike[first.number]]


def first_rows(rows: Sequence[Joined]) -> list[Joined]:
    """The first row of each of a document's segments."""
    return [alike[0] for alike in grouped(rows, lambda one: one.position).values()]


def _repeated(first: Row, later: Row) -> InputError:
    return later.error(
        f"it repeats row {first.number} of its document. If they are one segment, keep one row, with a column for each "
        "annotator's codes. If it was said twice, give each row its own `order`."
    )


def check_repeats(documents: Turns, has_codes: bool) -> None:
    """Refuses rows that make two segments of one, as an export with a row for each annotator does.

    People also repeat themselves, so a few repeats, or scattered ones with no `order`, draw a warning. So does any
    repeat on a task without codes, where segments are neither scored nor counted.
    """
    repeats, doubled = [], list[tuple[Row, Row]]()
    for rows in documents:
        same = grouped(first_rows(rows), lambda one: (time_of(one.row), one.segment.role, one.segment.text))
        all_twice = min(map(len, same.values())) > 1
        for (time, _, text), (first, *later) in same.items():
            signs = bool(time) + all_twice + (len(text) > _LONG_TEXT) + (all_twice and len(same) > 1)
            if text and later and signs > 1 and has_codes:
                raise _repeated(first.row, later[0].row)
            if text and signs and has_codes:
                pairs = pairwise([first, *later])
                doubled += [(a.row, b.row) for a, b in pairs if time or b.position == (a.position or 0) + 1]
            repeats += [f"{one.row.place} repeats row {first.row.number}" for one in later if text and signs]
    if len(doubled) > max(2, FEW_REPEATS * sum(map(len, documents))):
        raise _repeated(*doubled[0])
    if repeats:
        warn(f"{repeats[0]} of its document ({plural(len(repeats), 'repeated row')} in all). Each is another segment.")


def agreed(stated: Iterable[tuple[Row, Value]], what: str) -> Value | None:
    """The one value that a document's rows give. An empty one says nothing."""
    firsts: dict[Value, Row] = {}
    for row, value in stated:
        if value and firsts.setdefault(value, row) and len(firsts) > 1:
            raise row.error(f"this document has another {what} in {next(iter(firsts.values())).place}. Keep one.")
    return next(iter(firsts), None)


def by_unit(given: Iterable[tuple[Joined, Vote]], head: Head, what: str) -> dict[Place, Vote]:
    """One rater's answers. A label may stand on any or all of a document's rows, and each code on a row of its own."""
    units = grouped(given, lambda pair: pair[0].place_in(head)).items()
    if head.exclusive:
        return {place: agreed(((one.row, answer) for one, answer in pairs), what) or "" for place, pairs in units}
    return {place: frozenset[str]().union(*(answer for _, answer in pairs)) for place, pairs in units}


def with_groups(documents: Sequence[Document], rows: Sequence[Sequence[Row]]) -> list[Document]:
    """The documents, each with the group that its `rows` name."""
    groups = [agreed(((row, row["group"]) for row in its_rows), "group") for its_rows in rows]
    named = grouped((row for its_rows in rows for row in its_rows if row["group"]), lambda row: row["group"])
    check_ids({name: alike[0] for name, alike in named.items()}, "group")
    # A document with no group stays apart from a group that has its id as a name. No cell starts with a space.
    return [
        replace(document, group=group or (f" {document.id}" if document.id in named else None))
        for document, group in zip(documents, groups, strict=True)
    ]
