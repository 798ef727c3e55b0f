"""Sheets in which an expert has checked gold again. A filled cell replaces it, and an empty one keeps it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bench.data.documents import Document, Schema
from bench.data.heads import Head
from bench.data.splits import assign_folds
from bench.data.tables.codes import parse_codes
from bench.data.tables.dialects import Dialect
from bench.data.tables.gold_files import MainTable, sheet_names
from bench.data.tables.rows import Row, read_table
from bench.exceptions import InputError

_NO_GOLD = "there is no gold here to correct. New gold belongs in `gold_files`."


def _corrected(document: Document, row: Row, schema: Schema) -> Document:
    if not schema.codes:
        if document.label is None:
            raise row.error(_NO_GOLD)
        return replace(document, label=row.choose(row["label"], schema.labels, "label"))
    segments, position = list(document.segments), row.integer("segment")
    if not 0 <= position < len(segments) or segments[position].codes is None:
        raise row.error(_NO_GOLD)
    segments[position] = replace(segments[position], codes=parse_codes(row, schema, "codes", True))
    return replace(document, segments=tuple(segments))


def _require_same_label(document: Document, row: Row, schema: Schema) -> None:
    if row.choose(row["label"], schema.labels, "label") != document.label:
        raise row.error("on a task with codes, a sheet corrects only codes. Change the label in your own table.")


def _changes(before: Document, after: Document) -> int:
    pairs = zip(before.segments, after.segments, strict=True)
    return (before.label != after.label) + sum(old.codes != new.codes for old, new in pairs)


def _rows(path: Path, head: Head, columns: Mapping[str, str]) -> Iterator[Row]:
    required = ("document", head.name) if head.exclusive else ("document", "segment", head.name)
    dialect = Dialect(columns=sheet_names(columns), fallbacks={name: [name] for name in required})
    yield from read_table(path, required, ["text", "label"], dialect)


def checked_units(
    documents: Sequence[Document], paths: Sequence[Path], schema: Schema, columns: Mapping[str, str]
) -> set[tuple[str, int | None]]:
    """The documents and segments that these sheets list, whether their gold was changed or kept."""
    head, main, found = Head.of(schema)[-1], MainTable(documents), set()
    for row in (row for path in paths for row in _rows(path, head, columns)):
        # A row that corrects nothing may be a note, or be out of date.
        with suppress(InputError):
            found.add((main.find(row), None if head.exclusive else row.integer("segment")))
    return found


def with_corrections(
    documents: Sequence[Document], paths: Sequence[Path], schema: Schema, columns: Mapping[str, str]
) -> list[Document]:
    """A later sheet wins. Folds are cut by label, so each document keeps the one that it had before."""
    head, main, found = Head.of(schema)[-1], MainTable(documents), {d.id: d for d in documents}
    for path in paths:
        seen: dict[tuple[str, int], Row] = {}
        for row in _rows(path, head, columns):
            if schema.codes and schema.labels and row["label"]:
                _require_same_label(found[main.find(row)], row, schema)
            if not row[head.name]:
                continue
            name = main.find(row)
            before, found[name] = found[name], _corrected(found[name], row, schema)
            earlier = seen.setdefault((name, 0 if head.exclusive else row.integer("segment")), row)
            if earlier is not row and before != found[name]:
                raise row.error(f"row {earlier.number} gives this {head.unit} another answer. Keep one.")
    fixed = documents[0].split or documents[0].fold is not None
    folds = [document.fold for document in documents] if fixed else assign_folds(documents)
    return [
        replace(found[d.id], fold=fold, corrected=_changes(d, found[d.id]))
        for d, fold in zip(documents, folds, strict=True)
    ]
