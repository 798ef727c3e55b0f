"""Sheets that an expert has filled: they add gold to documents that are already there, and give each its fold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bench.data.documents import Document, Schema, Segment
from bench.data.heads import Head
from bench.data.splits import FOLDS, TRAINS_ONLY, assign_folds
from bench.data.tables.codes import parse_codes
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.ids import loosely
from bench.data.tables.rows import Row, read_table
from bench.data.text import matching_key, tidy
from bench.display.console import plural, warn
from bench.display.csv_files import as_text
from bench.grouping import grouped

_FOLDS = {"train": TRAINS_ONLY, **{str(fold): fold for fold in range(FOLDS)}}


def sheet_names(columns: Mapping[str, str]) -> dict[str, str]:
    """Our name of a column → the task's, unless a sheet uses that name for something else."""
    ours = ("document", "segment", "role", "text", "fold")
    return {name: theirs for name, theirs in columns.items() if caseless(theirs) not in ours}


def _text_key(segment: Segment) -> str:
    return matching_key(tidy(f"{segment.title} {segment.text}"))


class MainTable:
    """Finds the document that a sheet's rows are about."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._by_id = {str(as_text(d.id)): d for d in documents} | {d.id: d for d in documents}

    @cached_property
    def _by_loose_id(self) -> Mapping[str, Sequence[Document]]:
        return grouped(self._documents, lambda document: loosely(document.id))

    @cached_property
    def _texts(self) -> set[str]:
        return {_text_key(segment) for document in self._documents for segment in document.segments} - {""}

    def find(self, row: Row) -> str:
        """The id as the main table has it. A spreadsheet program saves 007 as 7."""
        name = row.required("document")
        alike = [self._by_id[name]] if name in self._by_id else self._by_loose_id.get(loosely(name), [])
        if len(alike) != 1:
            raise row.error("the main table has no document with this id. Has the id or the table changed?")
        self._check_text(row, alike[0].segments)
        return alike[0].id

    def _check_text(self, row: Row, segments: Sequence[Segment]) -> None:
        """A text that was edited is no fault. One that stands elsewhere would put its gold on the wrong words."""
        if "segment" in row:
            segments = segments[row.integer("segment") :][:1]
        text = _text_key(Segment(row.raw("text")))
        if text and text not in map(_text_key, segments) and text in self._texts:
            raise row.error(
                "the main table has this text in another place. If rows were added to that table or sorted, restore "
                "their order and put new rows last."
            )


def _with_label(document: Document, rows: Sequence[Row], schema: Schema) -> Document:
    for row in (row for row in rows if row["label"]):
        label = row.choose(row["label"], schema.labels, "label")
        if document.label not in (None, label):
            raise row.error("this document already has another label. Keep one.")
        document = replace(document, label=label)
    return document


def _with_codes(document: Document, rows: Sequence[Row], schema: Schema) -> Document:
    segments, positions = list(document.segments), set(schema.coded_positions(document))
    for row in rows:
        position = row.integer("segment")
        if not 0 <= position < len(segments):
            raise row.error(f"this document's segments are 0 to {len(segments) - 1}. Has the main table changed?")
        codes = parse_codes(row, schema, "codes", position in positions)
        if codes and position not in positions:
            raise row.error(f"it has codes, but only the role '{schema.coded_role}' is coded. Empty that cell.")
        if codes is not None and position in positions:
            if segments[position].codes not in (None, codes):
                raise row.error("this segment already has other codes. Keep one coding.")
            segments[position] = replace(segments[position], codes=codes)
    return replace(document, segments=tuple(segments))


def _fold(row: Row, document: Document) -> int:
    """A sheet with no such column may hold any documents, so they only train."""
    if document.split not in (None, "train"):
        raise row.error(f"this document is in the {document.split} split, and a batch only trains. Remove its rows.")
    return _FOLDS[row.choose(row.required("fold"), list(_FOLDS), "fold")] if "fold" in row else TRAINS_ONLY


def _mark(marks: dict[str, tuple[int, Row]], document: Document, rows: Sequence[Row]) -> None:
    """`marks` has each group's fold, and the first row to give it."""
    for row in rows:
        fold, earlier = marks.setdefault(document.group or document.id, (_fold(row, document), row))
        if fold != _fold(row, document):
            raise row.error(
                f"its group has another fold in {earlier.place}. Keep a person in one fold: remove the later sheet's "
                "rows for this group."
            )


def with_gold_files(
    documents: Sequence[Document], paths: Sequence[Path], schema: Schema, columns: Mapping[str, str]
) -> list[Document]:
    """Where folds rotate, each document comes back with its `fold`: the main table's gold keeps those that it had."""
    head, found = Head.of(schema)[-1], {document.id: document for document in documents}
    main, before = MainTable(documents), dict(zip(found, assign_folds(documents), strict=True))
    tested = {d.group or d.id for d in documents if schema.is_gold(d) and not d.split}
    marks: dict[str, tuple[int, Row]] = {}
    required = ("document", head.name) if head.exclusive else ("document", "segment", head.name)
    dialect = Dialect(columns=sheet_names(columns), fallbacks={name: [name] for name in required})
    for path in paths:
        begun, copied = [], []
        for name, rows in grouped(read_table(path, required, ["text", "fold"], dialect), main.find).items():
            document, first = found[name], rows[0]
            group = document.group or document.id
            filled = (_with_label if head.exclusive else _with_codes)(document, rows, schema)
            if group not in tested:
                _mark(marks, document, rows)
            elif _fold(first, document) == TRAINS_ONLY and filled != document:
                raise first.error(
                    "it may only train, but its group has gold in the main table, which is tested on. Remove its rows."
                )
            elif _fold(first, document) == TRAINS_ONLY and "fold" in first and schema.is_gold(document):
                copied.append(first)
            if all(head.gold(unit) is not None for unit in head.units([filled])):
                document = filled
            elif filled != document:
                begun.append(first)
            found[name] = replace(document, batched=True)
        if begun:
            warn(
                f"{path} has {plural(len(begun), 'conversation')} coded only in part (first: row {begun[0].number}), "
                "left out for now. For a turn with no code, write none."
            )
        if copied:
            warn(
                f"{path} has {plural(len(copied), 'chosen document')} with gold in the main table too (first: row "
                f"{copied[0].number}). That gold is tested on, which biases the scores. Keep it only in the sheet."
            )
    if documents[0].split:
        return list(found.values())
    folds = {group: fold for group, (fold, _) in marks.items()}
    return [replace(d, fold=folds.get(d.group or d.id, before[d.id])) for d in found.values()]
