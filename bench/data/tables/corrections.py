"""Sheets in which an expert has checked gold again. A filled cell replaces it, and an empty one keeps it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bench.data.answers import GOLD, Answers
from bench.data.documents import Document, Vote, codes_of, unasked
from bench.data.heads import Head, Place
from bench.data.schema import Schema
from bench.data.splits import assign_folds
from bench.data.tables.answer_reader import AnswerReader
from bench.data.tables.codes import parse_codes
from bench.data.tables.gold_files import sheet_rows
from bench.data.tables.join import Join, Joined
from bench.data.tables.rows import Row
from bench.display.console import plural
from bench.exceptions import InputError

SHOWN = "gold so far"
_ROWS_SHOWN = 10


def _rows(path: Path, head: Head, columns: Mapping[str, str]) -> list[Row]:
    return sheet_rows(path, head, columns, ["label", SHOWN])


def checked_units(
    documents: Sequence[Document], paths: Sequence[Path], head: Head, columns: Mapping[str, str]
) -> set[Place]:
    """The documents and segments that these sheets list, whether their gold was changed or kept."""
    join = Join(documents)
    return {j.place for path in paths for j in _joined(join, _rows(path, head, columns), head)}


def _joined(join: Join, rows: Sequence[Row], head: Head) -> list[Joined]:
    joined: list[Joined] = []
    for row in rows:
        # A row that corrects nothing may be a note, or be out of date.
        with suppress(*() if row[head.name] else [InputError]):
            joined += join.rows([row], head.unit == "segment", is_sheet=True)
    return joined


def _correct(sheet: Sequence[Joined], schema: Schema, gold: dict[Place, Vote]) -> None:
    corrected: dict[Place, Row] = {}
    for joined in sheet:
        row, labels, head = joined.row, schema.labels, schema.ranked
        is_label = head.unit == "segment" and labels and row["label"]
        if is_label and row.choose(row["label"], labels, "label") != joined.document.label:
            raise row.error("on a task with codes, a sheet corrects only codes. Change the label in your own table.")
        if not row[head.name]:
            continue
        if (before := gold.get(joined.place)) is None:
            raise row.error("there is no gold here to correct. New gold belongs in `gold_files`.")
        if head.exclusive:
            gold[joined.place] = row.choose(row[head.name], head.classes, "label")
        else:
            gold[joined.place] = codes_of(parse_codes(row, schema) or (), unasked(before))
        if corrected.setdefault(joined.place, row) is not row and before != gold[joined.place]:
            raise row.error(f"row {corrected[joined.place].number} gives this {head.unit} another answer. Keep one.")


def _refuse_typed_over(sheet: Sequence[Joined], head: Head, versions: Mapping[Place, set[object]]) -> None:
    """`versions` has every gold that a unit has had. Anything else under `SHOWN` was typed there."""
    reader, filled = AnswerReader(head.classes, not head.exclusive), {j.place for j in sheet if j.row[head.name]}
    shown = (j for j in sheet if j.row[SHOWN] and j.place in versions and j.place not in filled)
    if rows := [j.row for j in shown if reader.read(j.row[SHOWN]) not in versions[j.place]]:
        numbers = ", ".join(str(row.number) for row in rows[:_ROWS_SHOWN])
        raise InputError(
            f"{rows[0].file}: '{SHOWN}' is not the task's gold in {plural(len(rows), 'row')} ({numbers}), and nothing "
            f"is read from there. If those are corrections, move them to the column '{head.name}'. If the main table "
            "has changed since, empty those cells."
        )


def add_corrections(
    documents: Sequence[Document], answers: Answers, paths: Sequence[Path], schema: Schema, columns: Mapping[str, str]
) -> list[Document]:
    """A later sheet wins. Folds are cut by label, so each document keeps the one that it had before."""
    head = schema.ranked
    join, gold = Join(documents), answers.column(head, GOLD)
    sheets = [_joined(join, _rows(path, head, columns), head) for path in paths]
    original, versions = dict(gold), defaultdict[Place, set[object]](set)
    listed = [joined.place for sheet in sheets for joined in sheet if joined.place in gold]
    for sheet in ([], *sheets):
        _correct(sheet, schema, gold)
        for place in listed:
            versions[place].add(gold[place] if head.exclusive else frozenset(gold[place]))
    for sheet in sheets:
        _refuse_typed_over(sheet, head, versions)
    changes = Counter(name for name, position in gold if gold[name, position] != original[name, position])
    fixed = documents[0].split or documents[0].fold is not None
    folds = [document.fold for document in documents] if fixed else assign_folds(documents)
    return [replace(d, fold=fold, corrected=changes[d.id]) for d, fold in zip(documents, folds, strict=True)]
