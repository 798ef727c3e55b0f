"""Sheets in which an expert has checked gold again. A filled cell replaces it, and an empty one keeps it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

from bench.data.answers import GOLD, Answers
from bench.data.documents import Document, Vote, codes_of, unasked
from bench.data.heads import LABEL, Head, Place
from bench.data.schema import Schema
from bench.data.splits import assign_folds
from bench.data.tables.answer_reader import AnswerReader
from bench.data.tables.gold_cells import gold_in, gold_rows
from bench.data.tables.gold_files import sheet_rows
from bench.data.tables.join import HeadColumn, Join, Joined
from bench.data.tables.rows import Row
from bench.display.console import plural
from bench.exceptions import InputError

SHOWN, TO_CHECK = "gold so far", "to check"
"""The columns of a sheet with a unit's gold and, where there are several heads, the head whose gold that is."""
_ROWS_SHOWN = 10
_Gold = Mapping[Head, dict[Place, Vote]]


def _read(
    path: Path, join: Join, heads: Sequence[Head], names: Mapping[str, str]
) -> tuple[list[Joined], list[HeadColumn]]:
    rows, columns = sheet_rows(path, heads, names, [LABEL, SHOWN, TO_CHECK])
    joined: list[Joined] = []
    for row in rows:
        # A row that corrects nothing may be a note, or be out of date.
        with suppress(*() if any(row.written(name) for _, name in columns) else [InputError]):
            joined += join.rows([row], heads[0].unit == "segment", is_sheet=True)
    return joined, columns


def checked_units(
    documents: Sequence[Document], paths: Sequence[Path], schema: Schema, columns: Mapping[str, str]
) -> dict[Head, set[Place]]:
    """For each head, the documents or segments that these sheets list, whether their gold was changed or kept."""
    join, checked = Join(documents), {head: set[Place]() for head in schema.gold_heads}
    for sheet, present in (_read(path, join, schema.gold_heads, columns) for path in paths):
        for head, _ in present:
            checked[head] |= {one.place for one in sheet if one.is_for(head) and one.row[TO_CHECK] in ("", head.name)}
    return checked


def _correct(rows: Iterable[Joined], column: HeadColumn, gold: dict[Place, Vote]) -> None:
    head, corrected = column.head, dict[Place, Row]()
    for joined in rows:
        if (answer := gold_in(row := joined.row, column.name, head)) is None:
            continue
        if (before := gold.get(joined.place)) is None:
            raise row.error("there is no gold here to correct. New gold belongs in `gold_files`.")
        gold[joined.place] = answer if isinstance(answer, str) else codes_of(answer, unasked(before))
        if corrected.setdefault(joined.place, row) is not row and before != gold[joined.place]:
            raise row.error(f"row {corrected[joined.place].number} gives this {head.unit} another answer. Keep one.")


def _refuse_typed_over(sheet: Sequence[Joined], columns: Sequence[HeadColumn], versions: Sequence[_Gold]) -> None:
    """`SHOWN` has a gold that the row's unit has had, on one of the sheet's heads. Anything else was typed there."""
    filled = {joined.place for joined in sheet if any(joined.row.written(name) for _, name in columns)}
    readers, rows = {head: AnswerReader.of(head) for head, _ in columns}, list[Row]()
    for one in (one for one in sheet if one.row[SHOWN] and one.place not in filled):
        had = [(head, gold[head][one.place]) for gold in versions for head in readers if one.place in gold[head]]
        if had and all(readers[h].read(one.row[SHOWN]) != (a if h.exclusive else frozenset(a)) for h, a in had):
            rows.append(one.row)
    if rows:
        numbers = ", ".join(str(row.number) for row in rows[:_ROWS_SHOWN])
        raise InputError(
            f"{rows[0].file}: '{SHOWN}' is not the task's gold in {plural(len(rows), 'row')} ({numbers}), and nothing "
            f"is read from there. If those are corrections, move them to: {', '.join(name for _, name in columns)}. If "
            "the main table has changed since, empty those cells."
        )


def add_corrections(
    documents: Sequence[Document], answers: Answers, paths: Sequence[Path], schema: Schema, names: Mapping[str, str]
) -> list[Document]:
    """A later sheet wins. Folds are cut by label, so each document keeps the one that it had before."""
    join, gold = Join(documents), {head: answers.column(head, GOLD) for head in schema.gold_heads}
    sheets = [_read(path, join, schema.gold_heads, names) for path in paths]
    versions = [{head: dict(gold[head]) for head in gold}]
    for sheet, columns in sheets:
        for one, head in product(sheet, set(schema.heads).difference(schema.gold_heads)):
            if gold_in(one.row, head.name, head) not in (None, head.answer(one.document)):
                raise one.row.error("on a task with codes, a sheet corrects only codes. Change the label in its table.")
        for column, rows in gold_rows([sheet], columns).items():
            _correct(chain(*rows), column, gold[column.head])
        versions.append({head: dict(gold[head]) for head in gold})
    for sheet, columns in sheets:
        _refuse_typed_over(sheet, columns, versions)
    changed = {place for head in gold for place, answer in gold[head].items() if answer != versions[0][head][place]}
    changes, fixed = Counter(name for name, _ in changed), documents[0].split or documents[0].fold is not None
    folds = [document.fold for document in documents] if fixed else assign_folds(documents)
    return [replace(d, fold=fold, corrected=changes[d.id]) for d, fold in zip(documents, folds, strict=True)]
