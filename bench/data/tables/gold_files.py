"""Sheets that an expert has filled: they add gold to documents that are already there, and give each its fold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from bench.data.answers import GOLD, Answers, merged
from bench.data.documents import Document, Vote, codes_of
from bench.data.heads import Head, Place
from bench.data.schema import Schema
from bench.data.splits import FOLDS, TRAINS_ONLY, assign_folds
from bench.data.tables.asked import asked_by_tab, asked_in
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.gold_cells import EmptyCodes, read_gold
from bench.data.tables.join import JOIN_COLUMNS, HeadColumn, Join, Joined
from bench.data.tables.rows import Row, read_table
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.grouping import grouped

_FOLDS = {"train": TRAINS_ONLY, **{str(fold): fold for fold in range(FOLDS)}}
_NO_CHANCE = 1e-3
_OURS = (*JOIN_COLUMNS, "role", "fold", "asked")


def sheet_names(columns: Mapping[str, str]) -> dict[str, str]:
    """For writing a sheet: our name of a column → the task's, unless two of its columns would then have one name."""
    taken = [*_OURS, *map(caseless, columns.values())]
    return {name: theirs for name, theirs in columns.items() if taken.count(caseless(theirs)) == 1}


def sheet_rows(
    path: Path, heads: Sequence[Head], columns: Mapping[str, str], optional: Sequence[str]
) -> tuple[list[Row], list[HeadColumn]]:
    """A sheet's rows, and the heads that it has a column for. That is named after the head, or as in the task."""
    names = [head.name for head in heads]
    required = ("document", *(["segment"] if heads[0].unit == "segment" else []), *([] if names[1:] else names))
    dialect = Dialect(
        columns={name: theirs for name, theirs in columns.items() if caseless(theirs) not in _OURS},
        fallbacks={name: [name] for name in (*required, *names, "text")},
        heads=tuple(names),
    )
    rows = list(read_table(path, required, (*JOIN_COLUMNS, *names, *optional), dialect))
    present = [HeadColumn(head, head.name) for head in heads if rows and head.name in rows[0]]
    if rows and not present:
        raise InputError(f"{path}: no column is named after a head. Name each column of answers: {', '.join(names)}.")
    return rows, present


@dataclass(frozen=True)
class _Answered:
    """What one sheet says on one head."""

    path: Path
    head: Head
    answers: Sequence[tuple[Joined, Vote]]
    tells_asked: bool


def _with_unasked(path: Path, head: Head, filled: Sequence[tuple[Joined, Vote]], in_tab: str) -> _Answered:
    """A code that the sheet neither lists nor uses was not asked about."""
    if head.exclusive:
        return _Answered(path, head, filled, True)
    listed = next(filter(None, (joined.row["asked"] for joined, _ in filled)), "") or in_tab
    unused = set(head.classes).difference(*(codes for _, codes in filled))
    answers = [(j, codes_of(codes, unused.difference(asked_in(j.row["asked"] or listed, head)))) for j, codes in filled]
    return _Answered(path, head, answers, bool(listed))


def _read(
    path: Path, join: Join, heads: Sequence[Head], names: Mapping[str, str], empty: EmptyCodes
) -> tuple[list[Joined], list[_Answered]]:
    rows, columns = sheet_rows(path, heads, names, ["fold", "asked"])
    listed, in_tab = list(join.rows(rows, heads[0].unit == "segment", is_sheet=True)), asked_by_tab(path)
    # A long text goes on in further rows, which are left empty.
    units = grouped(listed, lambda joined: joined.place).values()
    filled = ([j for j in unit if any(j.row.written(name) for _, name in columns)] or unit[:1] for unit in units)
    documents = list(grouped(chain(*filled), lambda joined: joined.document.id).values())
    gold = read_gold(documents, columns, empty)
    return listed, [_with_unasked(path, column.head, answers, in_tab) for column, answers in gold.items()]


def _add_gold(sheet: _Answered, gold: dict[Place, Vote]) -> set[str]:
    """Only documents that are filled in whole count. Returns those that had no gold before."""
    head, begun, new = sheet.head, [], set()
    for name, answers in grouped(sheet.answers, lambda pair: pair[0].document.id).items():
        places = head.places([answers[0][0].document])
        filled = {place: gold[place] for place in places if place in gold}
        before = len(filled)
        for joined, answer in answers:
            if (both := merged(filled.get(joined.place, answer), answer)) is None:
                raise joined.row.error(f"this {head.unit} already has another answer. Keep one.")
            filled[joined.place] = both
        if len(filled) < len(places):
            begun += [answers[0][0].row] * (len(filled) > before)
        else:
            gold.update(filled)
            new |= {name} if len(filled) > before else set()
    if begun:
        warn(
            f"{sheet.path} has {plural(len(begun), 'conversation')} coded only in part (first: row {begun[0].number}), "
            f"left out for now. Fill every turn's '{head.name}'{'' if head.exclusive else ', with none for no code'}."
        )
    return new


def _refuse_late_codes(sheet: _Answered, gold: Mapping[Place, Vote]) -> None:
    """For a sheet that does not tell its codes: Fisher's exact test on each code that it never gives."""
    here = {joined.document.id for joined, _ in sheet.answers}
    coded = here | {name for name, _ in gold}
    for code in sorted(set(sheet.head.classes).difference(*(answer for _, answer in sheet.answers))):
        having = len({name for (name, _), answer in gold.items() if code in answer} - here)
        if math.comb(len(coded - here), having) / math.comb(len(coded), having) < _NO_CHANCE:
            raise InputError(
                f"{sheet.path} never has the code '{code}', which {plural(having, 'other document')} have. Was it "
                "added later? Give the sheet a column `asked`, with the codes that its expert knew of, joined by ';'."
            )


def _fold(joined: Joined) -> int:
    """A sheet with no such column may hold any documents, so they only train."""
    row, split = joined.row, joined.document.split
    if split not in (None, "train"):
        raise row.error(f"this document is in the {split} split, and a batch only trains. Remove its rows.")
    return _FOLDS[row.choose(row.required("fold"), list(_FOLDS), "fold")] if "fold" in row else TRAINS_ONLY


def _folds(listed: Sequence[Joined], tested: set[str], new_gold: set[str]) -> dict[str, int]:
    """Each group's fold, but for the groups whose gold in the main table is `tested` on."""
    marks: dict[str, tuple[int, Row]] = {}
    for joined in listed:
        group, fold = joined.document.group or joined.document.id, _fold(joined)
        if group in tested and fold == TRAINS_ONLY and joined.document.id in new_gold:
            raise joined.row.error(
                "it may only train, but its group has gold in the main table, which is tested on. Remove its rows."
            )
        if group not in tested and marks.setdefault(group, (fold, joined.row))[0] != fold:
            raise joined.row.error(
                f"its group has another fold in {marks[group][1].place}. Keep a person in one fold: remove the later "
                "sheet's rows for this group."
            )
    return {group: fold for group, (fold, _) in marks.items()}


def add_gold_files(
    documents: Sequence[Document],
    answers: Answers,
    paths: Sequence[Path],
    schema: Schema,
    columns: Mapping[str, str],
    empty: EmptyCodes,
) -> list[Document]:
    """Where folds rotate, each document comes back with its `fold`: the main table's gold keeps those that it had."""
    join, heads = Join(documents), schema.gold_heads
    read = [_read(path, join, heads, columns, empty) for path in paths]
    listed, sheets = (
        [joined for rows, _ in read for joined in rows],
        [sheet for _, of_heads in read for sheet in of_heads],
    )
    new_gold = set[str]().union(*(_add_gold(sheet, answers.column(sheet.head, GOLD)) for sheet in sheets))
    for sheet in (sheet for sheet in sheets if not sheet.tells_asked):
        _refuse_late_codes(sheet, answers.column(sheet.head, GOLD))
    # A chosen document only trains, also once its gold has been copied into the main table.
    chosen = {joined.document.id for joined in listed if "fold" in joined.row and _fold(joined) == TRAINS_ONLY}
    tested = {d.group or d.id for d in documents if schema.is_gold(d) and not d.split and d.id not in chosen}
    folds, batched = _folds(listed, tested, new_gold), {joined.document.id for joined in listed}
    return [
        replace(d, batched=d.id in batched, fold=None if d.split else folds.get(d.group or d.id, fold))
        for d, fold in zip(documents, assign_folds(documents), strict=True)
    ]
