"""The one join of a file's rows to the units that they are about: for votes, sheets, corrections and scored files.

An id and a segment's number say where a row belongs. Its text, or the hash of that, shows whether they still do.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from bench.data.documents import Document, Segment
from bench.data.heads import Head, Place
from bench.data.tables.cells import Unreadable
from bench.data.tables.ids import check_ids, loosely
from bench.data.tables.rows import Row
from bench.data.text import matching_key, tidy
from bench.display.console import plural, warn
from bench.display.csv_files import as_text
from bench.exceptions import InputError
from bench.grouping import grouped
from bench.storage import digest

FORMAT = 2
"""Of the sheets and the files of votes that are written, under `bench_format`. Format 1 lacks that column."""
JOIN_COLUMNS = ("document", "segment", "text", "text_hash", "bench_format")
_LEAST_LIKENESS, _COMPARED = 0.6, 1000
"""A text that is this like the table's, in its first characters, is the same one with a correction."""
_MOVED = "If rows were added to that table, removed or sorted, restore their order and put new rows last."


def of_known_format(row: Row) -> Row:
    if row["bench_format"].isdigit() and int(row["bench_format"]) > FORMAT:
        raise InputError(f"{row.file} was written by a later release. Upgrade weaksup-bench to read it.")
    return row


def _key(segments: Iterable[Segment]) -> str:
    return matching_key(tidy(" ".join(f"{segment.title} {segment.text}" for segment in segments)))


def text_hash(segments: Iterable[Segment]) -> str:
    """The hash of a unit's words. It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"t{digest(_key(segments))[:10]}"


def _is_edited(text: str, original: str) -> bool:
    """Whether a text is a part or a corrected form of the original. A spreadsheet may rewrite one with no letters."""
    if text in original or (original and original in text) or original.isdigit():
        return True
    return SequenceMatcher(None, text[:_COMPARED], original[:_COMPARED], autojunk=False).ratio() >= _LEAST_LIKENESS


@dataclass(frozen=True)
class Joined:
    row: Row
    document: Document
    position: int | None
    """The segment's; None where the row is about the whole document."""

    @property
    def place(self) -> Place:
        return self.document.id, self.position

    @property
    def segment(self) -> Segment:
        return self.document.segments[self.position or 0]

    def place_in(self, head: Head) -> Place:
        """The head's unit that the row is a part of."""
        return self.document.id, self.position if head.unit == "segment" else None

    def is_for(self, head: Head, answered: bool = False) -> bool:
        """Whether the head has this unit. It refuses a row that is `answered` on a segment of another role."""
        fits = self.position is None or head.role in (None, self.segment.role)
        if answered and not fits:
            raise self.row.error(f"this segment's role is not '{head.role}'. Segments count from 0, over all roles.")
        return fits


class HeadColumn(NamedTuple):
    """A column of answers on one head, by the name under which rows know it."""

    head: Head
    name: str


def rows_for(
    documents: Sequence[Sequence[Joined]],
    column: HeadColumn,
    columns: Sequence[HeadColumn],
    is_answered: Callable[[Row], object],
) -> list[list[Joined]]:
    """Each document's rows that a column's head is about. No other row `is_answered` there.

    A head of another role, among `columns`, may share the column and answer on its own rows.
    """
    for rows in filter(None, documents if column.head.role else ()):
        name_of = rows[0].row.name_of
        sharing = [other.head for other in columns if name_of(other.name) == name_of(column.name)]
        for joined in (joined for joined in rows if not any(map(joined.is_for, sharing))):
            if is_answered(row := joined.row):
                joined.is_for(column.head, answered="segment" in row)
                raise row.error(
                    f"'{row.name_of(column.name)}' has an answer, but only the role '{column.head.role}' is coded "
                    "there. Fix the row's role, or empty that cell."
                )
    return [kept for rows in documents if (kept := [joined for joined in rows if joined.is_for(column.head)])]


class Join:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        # Our own files lead an id that starts like a formula with an apostrophe.
        self._by_id = {str(as_text(d.id)): d for d in documents} | {d.id: d for d in documents}

    @cached_property
    def _by_loose_id(self) -> Mapping[str, Sequence[Document]]:
        return grouped(self._documents, lambda document: loosely(document.id))

    @cached_property
    def _texts(self) -> set[str]:
        return {_key(part) for d in self._documents for part in (d.segments, *([s] for s in d.segments))}

    def rows(
        self, rows: Iterable[Row], by_segment: bool, strays: list[Row] | None = None, is_sheet: bool = False
    ) -> Iterator[Joined]:
        """Each row with its unit. One for an unknown document is refused, unless there is a list of `strays`.

        In a file that is no sheet, a column `text` may hold something else. It counts once it has matched a unit.
        """
        unlike, holds_texts = None, is_sheet
        for row in map(of_known_format, rows):
            name = row.required("document")
            alike = [self._by_id[name]] if name in self._by_id else self._by_loose_id.get(loosely(name), [])
            if not alike:
                check_ids({name: row}, "document")
                if strays is None:
                    raise row.error("the main table has no document with this id. Has the id or the table changed?")
                strays.append(row)
                continue
            joined, size = Joined(row, alike[0], row.integer("segment") if by_segment else None), len(alike[0].segments)
            if joined.position is not None and not 0 <= joined.position < size:
                raise row.error(f"this document's segments are 0 to {size - 1}, counted over all roles. {_MOVED}")
            same = self._has_same_text(joined)
            # A spreadsheet saves 007 as 7, but only the text can show that they are one document.
            if name not in self._by_id and not (same and len(alike) == 1):
                raise row.error(
                    "this id differs from a document's only in spelling, as by leading zeros or .0. Export ids as text."
                )
            holds_texts, unlike = holds_texts or bool(same), unlike or (row if same is False else None)
            if unlike and holds_texts:
                raise unlike.error(
                    f"the main table has another text in this place. {_MOVED} If it is the same text and was "
                    "rewritten, empty this row's cell `text`."
                )
            yield joined

    def known_rows(self, rows: Sequence[Row], by_segment: bool, noun: str) -> list[Joined]:
        """The rows of known documents, with a warning that counts the others. Each row is one `noun`."""
        strays: list[Row] = []
        joined = list(self.rows(rows, by_segment, strays))
        if strays and not joined:
            raise strays[0].error("no row has the id of one of the documents. Is this the right file and column?")
        for row in (row for row in strays if row["document"] in ("0", "1") and not (row["text"] or row["text_hash"])):
            if all(map(str.isdigit, self._by_id)):
                raise row.error(
                    f"no document has the id {row['document']}, so this file may count from another start than the "
                    "main table. Give both the same column of ids. If that document was left out, remove this row."
                )
        if strays:
            left_out = f"{plural(len(strays), noun)} for unknown documents (first: row {strays[0].number})"
            warn(f"{strays[0].file} has {left_out}, left out.")
        return joined

    def _has_same_text(self, joined: Joined) -> bool | None:
        """None where the row does not tell. It refuses a row that is surely about another text."""
        row, segments = joined.row, joined.document.segments
        segments = segments if joined.position is None else segments[joined.position : joined.position + 1]
        if row["text_hash"]:
            if row["text_hash"].lower() != text_hash(segments):
                raise row.error(
                    f"this answer was given on another text than the main table now has in its place. {_MOVED} Or run "
                    "`bench label` again, which asks only about what has changed."
                )
            return True
        cell = row.raw("text")
        if isinstance(cell, Unreadable) or not (text := _key([Segment(cell)])):
            return None
        originals = {_key(segments), *(_key([segment]) for segment in segments)}
        if text not in originals and text in self._texts:
            raise row.error(f"the main table has this text in another place. {_MOVED}")
        return text in originals or any(_is_edited(text, original) for original in originals)
