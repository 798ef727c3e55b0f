"""Sheets that an expert has filled: they add gold to documents that are already there, and give each its fold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.data.answers import GOLD, Answers, merged
from bench.data.documents import Document, Vote, codes_of
from bench.data.heads import Head, Place
from bench.data.schema import Schema
from bench.data.splits import FOLDS, TRAINS_ONLY, assign_folds
from bench.data.tables.asked import asked_by_tab, asked_in
from bench.data.tables.codes import parse_codes
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.gold_cells import EmptyCodes, read_codes
from bench.data.tables.join import JOIN_COLUMNS, Join, Joined
from bench.data.tables.rows import Row, read_table
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.grouping import grouped

_FOLDS = {"train": TRAINS_ONLY, **{str(fold): fold for fold in range(FOLDS)}}
_NO_CHANCE = 1e-3


def sheet_names(columns: Mapping[str, str]) -> dict[str, str]:
    """Our name of a column → the task's, unless a sheet uses that name for something else."""
    ours = (*JOIN_COLUMNS, "role", "fold", "asked")
    return {name: theirs for name, theirs in columns.items() if caseless(theirs) not in ours}


def sheet_rows(path: Path, head: Head, columns: Mapping[str, str], optional: Sequence[str]) -> list[Row]:
    required = ("document", *(["segment"] if head.unit == "segment" else []), head.name)
    dialect = Dialect(columns=sheet_names(columns), fallbacks={name: [name] for name in (*required, "text")})
    return list(read_table(path, required, (*JOIN_COLUMNS, *optional), dialect))


@dataclass(frozen=True)
class _Sheet:
    path: Path
    documents: Mapping[str, Sequence[Joined]]
    answers: Sequence[tuple[Joined, Vote]]
    tells_asked: bool


def _codes(
    documents: Mapping[str, Sequence[Joined]], head: Head, empty: EmptyCodes, in_tab: str
) -> tuple[list[tuple[Joined, Vote]], bool]:
    """The filled rows with their codes, and whether the sheet tells which codes it asked about."""
    schema, turns = Schema(codes=head.classes), []
    for rows in documents.values():
        coded = [j for j in rows if j.is_for(head, bool(parse_codes(j.row, schema, "codes", j.is_for(head, False))))]
        # A long text goes on in further rows, which are left empty.
        parts = grouped(coded, lambda joined: joined.position).values()
        turns.append([j for part in parts for j in [j for j in part if j.row["codes"]] or part[:1]])
    cells = read_codes([[joined.row for joined in rows] for rows in turns], ["codes"], schema, empty)["codes"]
    filled = [(joined, codes) for rows in turns for joined in rows if (codes := cells[joined.row.place]) is not None]
    listed = next(filter(None, (joined.row["asked"] for joined, _ in filled)), "") or in_tab
    unused = set(head.classes).difference(*(codes for _, codes in filled))
    answers: list[tuple[Joined, Vote]] = [
        (joined, codes_of(codes, unused.difference(asked_in(joined.row["asked"] or listed, head.classes))))
        for joined, codes in filled
    ]
    return answers, bool(listed)


def _read(path: Path, join: Join, head: Head, columns: Mapping[str, str], empty: EmptyCodes) -> _Sheet:
    rows = list(join.rows(sheet_rows(path, head, columns, ["fold", "asked"]), head.unit == "segment", is_sheet=True))
    documents, in_tab = grouped(rows, lambda joined: joined.document.id), asked_by_tab(path)
    if not head.exclusive:
        return _Sheet(path, documents, *_codes(documents, head, empty, in_tab))
    labels = [(j, j.row.choose(j.row[head.name], head.classes, "label")) for j in rows if j.row[head.name]]
    return _Sheet(path, documents, labels, True)


def _add_gold(sheet: _Sheet, head: Head, gold: dict[Place, Vote]) -> set[str]:
    """Only documents that are filled in whole count. Returns those that had no gold before."""
    begun, new = [], set()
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
            "left out for now. For a turn with no code, write none."
        )
    return new


def _refuse_late_codes(sheet: _Sheet, head: Head, gold: Mapping[Place, Vote]) -> None:
    """For a sheet that does not tell its codes: Fisher's exact test on each code that it never gives."""
    here = {joined.document.id for joined, _ in sheet.answers}
    coded = here | {name for name, _ in gold}
    for code in sorted(set(head.classes).difference(*(answer for _, answer in sheet.answers))):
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
    head: Head,
    columns: Mapping[str, str],
    empty: EmptyCodes,
) -> list[Document]:
    """Where folds rotate, each document comes back with its `fold`: the main table's gold keeps those that it had."""
    join, gold = Join(documents), answers.column(head, GOLD)
    sheets = [_read(path, join, head, columns, empty) for path in paths]
    new_gold = set[str]().union(*(_add_gold(sheet, head, gold) for sheet in sheets))
    for sheet in (sheet for sheet in sheets if not sheet.tells_asked):
        _refuse_late_codes(sheet, head, gold)
    listed = [joined for sheet in sheets for rows in sheet.documents.values() for joined in rows]
    # A chosen document only trains, also once its gold has been copied into the main table.
    chosen = {joined.document.id for joined in listed if "fold" in joined.row and _fold(joined) == TRAINS_ONLY}
    tested = {d.group or d.id for d in documents if head.supervised(d) and not d.split and d.id not in chosen}
    folds, batched = _folds(listed, tested, new_gold), {joined.document.id for joined in listed}
    return [
        replace(d, batched=d.id in batched, fold=None if d.split else folds.get(d.group or d.id, fold))
        for d, fold in zip(documents, assign_folds(documents), strict=True)
    ]
