"""Sheets in which an expert has checked gold again. A filled cell replaces it, and an empty one keeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bench.data.documents import Document, Schema
from bench.data.heads import Head
from bench.data.splits import assign_folds
from bench.data.tables.codes import parse_codes
from bench.data.tables.dialects import Dialect
from bench.data.tables.gold_files import MainTable, sheet_names
from bench.data.tables.rows import Row, read_table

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


def _changes(before: Document, after: Document) -> int:
    pairs = zip(before.segments, after.segments, strict=True)
    return (before.label != after.label) + sum(old.codes != new.codes for old, new in pairs)


def with_corrections(
    documents: Sequence[Document], paths: Sequence[Path], schema: Schema, columns: Mapping[str, str]
) -> list[Document]:
    """A later sheet wins. Folds are cut by label, so each document keeps the one that it had before."""
    head, main, found = Head.of(schema)[-1], MainTable(documents), {d.id: d for d in documents}
    required = ("document", head.name) if head.exclusive else ("document", "segment", head.name)
    dialect = Dialect(columns=sheet_names(columns), fallbacks={name: [name] for name in required})
    for path in paths:
        seen: dict[tuple[str, int], Row] = {}
        for row in (row for row in read_table(path, required, ["text"], dialect) if row[head.name]):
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
