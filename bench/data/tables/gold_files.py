"""Sheets that an expert has filled: they add gold to documents that are already there, and give each its fold.

An answer with no `coder` is gold. Elsewhere the coders' majority is, and where they have none there is no gold.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from bench.data.answers import GOLD, Answers, Rater, majority, merged
from bench.data.documents import Document, Vote, codes_of, unasked
from bench.data.heads import Head, Place
from bench.data.schema import Schema
from bench.data.splits import FOLDS, TRAINS_ONLY, assign_folds
from bench.data.tables.answer_reader import unasked_in
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import sheet_lines
from bench.data.tables.gold_cells import EmptyCodes, read_gold
from bench.data.tables.join import JOIN_COLUMNS, HeadColumn, Join, Joined, of_known_format
from bench.data.tables.reader import read_table
from bench.data.tables.rows import Row
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.grouping import grouped
from bench.storage import derive_seed

_FOLDS = {"train": TRAINS_ONLY, **{str(fold): fold for fold in range(FOLDS)}}
_NO_CHANCE = 1e-3
CODEBOOK_TAB, ALLOWED, CODER = "Codebook", "Allowed answer", "coder"
_Filled = Sequence[tuple[Joined, Vote]]
_OURS = (*JOIN_COLUMNS, "role", "fold", "asked", CODER)


def sheet_names(columns: Mapping[str, str]) -> dict[str, str]:
    """For writing a sheet: our name of a column → the task's, unless two of its columns would then have one name."""
    taken = [*_OURS, *map(caseless, columns.values())]
    return {name: theirs for name, theirs in columns.items() if taken.count(caseless(theirs)) == 1}


def sheet_rows(
    path: Path, heads: Sequence[Head], columns: Mapping[str, str], optional: Sequence[str]
) -> tuple[list[Row], list[HeadColumn]]:
    """A sheet's rows, and the heads that it has a column for. That is named after the head, or as in the task."""
    names = [head.name for head in heads]
    required = ("document", *(["segment"] if heads[-1].unit == "segment" else []), *([] if names[1:] else names))
    named = {name: [theirs] for name, theirs in columns.items() if caseless(theirs) not in _OURS}
    dialect = Dialect(columns=named, fallbacks={name: [name] for name in required}, heads=tuple(names))
    rows = list(read_table(path, required, (*JOIN_COLUMNS, *names, *optional), dialect))
    present = [HeadColumn(head, head.name) for head in heads if rows and head.name in rows[0]]
    if rows and not present:
        raise InputError(f"{path}: no column is named after a head. Name each column of answers: {', '.join(names)}.")
    return rows, present


def _asked_by_tab(path: Path) -> str:
    """What a workbook's tab of allowed answers lists, as a cell of `asked`. Empty where there is no such tab."""
    if path.suffix.lower() != ".xlsx" or CODEBOOK_TAB not in sheet_lines(path, str(path)):
        return ""
    rows = read_table(path, (), [ALLOWED, "bench_format"], Dialect(sheet=CODEBOOK_TAB))
    return ";".join(of_known_format(row)[ALLOWED] for row in rows)


def cohort_order(document: Document) -> int:
    """The order of a cohort's sheet. It is as good as random, and is still known once someone has sorted the rows."""
    return derive_seed("sheet", document.id)


def _passed(rows: Sequence[Joined], given: _Filled, has_tab: bool) -> list[Joined]:
    """The first row of each document before the last one with an answer. A user's own sheet has its own order."""
    firsts = [alike[0] for alike in grouped(rows, lambda one: one.document.id).values()]
    if "fold" not in rows[0].row and (has_tab or "bench_format" in rows[0].row):
        firsts.sort(key=lambda one: cohort_order(one.document))
    begun = {one.document.id for one, _ in given}
    return firsts[: max((i for i, one in enumerate(firsts) if one.document.id in begun), default=0)]


def _turns(listed: Sequence[Joined], columns: Sequence[HeadColumn]) -> list[list[Joined]]:
    """Each document's rows, without the empty ones in which a long text goes on."""
    units = grouped(listed, lambda one: one.place).values()
    filled = ([one for one in unit if any(one.row.written(name) for _, name in columns)] or unit[:1] for unit in units)
    return list(grouped(chain(*filled), lambda one: one.document.id).values())


def _add_answers(given: _Filled, head: Head, column: dict[Place, Vote], coded: Collection[Place]) -> None:
    """Only documents that are filled in whole count. The units that coders have `coded` need no answer."""
    begun = list[Row]()
    for answers in grouped(given, lambda pair: pair[0].document.id).values():
        places = head.places([answers[0][0].document])
        filled = {place: column[place] for place in places if place in column}
        before = len(filled)
        for joined, answer in answers:
            if (both := merged(filled.get(place := joined.place_in(head), answer), answer)) is None:
                raise joined.row.error(
                    f"this {head.unit} already has another answer. Keep one. If they are two experts', name each "
                    f"sheet's expert in a column `{CODER}`."
                )
            filled[place] = both
        if all(place in filled or place in coded for place in places):
            column.update(filled)
        else:
            begun += [answers[0][0].row] * (len(filled) > before)
    if begun:
        warn(
            f"{begun[0].file} has {plural(len(begun), 'conversation')} coded only in part (first: row {begun[0].number}"
            f"), left out for now. Fill every turn's '{head.name}'{', with none for no code' * (not head.exclusive)}."
        )


def _agreed(answers: Collection[Vote]) -> Vote | None:
    """The coders' majority, on the codes that all of them were asked about."""
    left = frozenset[str]().union(*map(unasked, answers))
    agreed = majority([answer if isinstance(answer, str) else answer - left for answer in answers])
    return codes_of(agreed, left) if isinstance(agreed, frozenset) else agreed


def _refuse_late_code(path: Path, code: str, given: _Filled, gold: Mapping[Place, Vote]) -> None:
    """For a sheet that does not tell its codes, and never gives this one: Fisher's exact test."""
    here = {joined.document.id for joined, _ in given}
    coded, having = here | {name for name, _ in gold}, len({name for (name, _), a in gold.items() if code in a} - here)
    if math.comb(len(coded - here), having) / math.comb(len(coded), having) < _NO_CHANCE:
        raise InputError(
            f"{path} never has the code '{code}', which {plural(having, 'other document')} have. Was it added later? "
            "Give the sheet a column `asked`, with the codes that its expert knew of, joined by ';'."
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
                f"its group has another fold in {marks[group][1].place}. Keep a person in one fold: give all the "
                "group's rows the `fold` of its first, or 'train' if any of them has that."
            )
    return {group: fold for group, (fold, _) in marks.items()}


class _Part(NamedTuple):
    """The rows of one sheet that have one coder, or none."""

    path: Path
    coder: str
    rows: Sequence[Joined]
    columns: Sequence[HeadColumn]


def _parts(path: Path, join: Join, heads: Sequence[Head], names: Mapping[str, str]) -> Iterator[_Part]:
    rows, columns = sheet_rows(path, heads, names, ["fold", "asked", CODER])
    joined = join.rows(rows, heads[-1].unit == "segment", is_sheet=True)
    return (_Part(path, *part, columns) for part in grouped(joined, lambda one: caseless(one.row[CODER])).items())


def add_sheets(
    documents: Sequence[Document],
    answers: Answers,
    paths: Sequence[Path],
    heads: Sequence[Head],
    names: Mapping[str, str],
    empty: EmptyCodes,
    has_key: bool = True,
) -> list[Joined]:
    """Adds the sheets' answers. Returns the rows that list documents, and not those that only settle coders' answers.

    `empty` and `has_key` are as in `read_gold`.
    """
    join, listed, doubts, passed = Join(documents), list[Joined](), [], {head: list[Joined]() for head in heads}
    parts = [part for path in paths for part in _parts(path, join, heads, names)]
    coders = [Rater("expert", name) for name in dict.fromkeys(part.coder for part in parts if part.coder)]
    shared_out = {one.document.id for part in parts if part.coder for one in part.rows}
    shared_out |= {name for places in answers.disputes(heads).values() for name, _ in places}
    for path, coder, rows, columns in sorted(parts, key=lambda part: not part.coder):
        settles = not coder and shared_out.issuperset(one.document.id for one in rows)
        listed += [] if settles else rows
        in_tab = _asked_by_tab(path)
        for (head, _), given in read_gold(_turns(rows, columns), columns, "uncoded" if settles else empty, has_key):
            asked = next(filter(None, (j.row["asked"] for j, _ in given)), in_tab)
            if not head.exclusive:  # a code that the sheet neither lists nor uses was not asked about
                unused = set(head.classes).difference(*(codes for _, codes in given))
                given = [(j, codes_of(codes, unused & unasked_in(j.row["asked"] or asked, head))) for j, codes in given]
                doubts += [
                    (path, code, given, answers.column(head, GOLD)) for code in sorted(unused) if not (asked or settles)
                ]
            coded = {} if coder else answers.by_place(head, answers.raters(head, "expert"))
            _add_answers(given, head, answers.column(head, Rater("expert", coder) if coder else GOLD), coded)
            # Beside codes, a sheet comes with the labels that the table has.
            by_hand = [pair for pair in given if head.unit == heads[-1].unit or not pair[0].document.label]
            passed[head] += [] if settles else _passed(rows, by_hand, bool(in_tab))
    for head in heads:
        gold, by_coders = answers.column(head, GOLD), answers.by_place(head, coders)
        for place, said in by_coders.items():
            if (agreed := _agreed(said.values())) is not None:
                gold.setdefault(place, agreed)
        for one in passed[head]:
            if not all(place in gold or place in by_coders for place in head.places([one.document])):
                answers.skipped.setdefault(one.document.id, one.row.place)
    for doubt in doubts:
        _refuse_late_code(*doubt)
    return listed


def add_gold_files(
    documents: Sequence[Document],
    answers: Answers,
    paths: Sequence[Path],
    schema: Schema,
    names: Mapping[str, str],
    empty: EmptyCodes,
) -> list[Document]:
    """Where folds rotate, each document comes back with its `fold`: the main table's gold keeps those that it had."""
    before = {head: set(answers.column(head, GOLD)) for head in schema.gold_heads}
    listed = add_sheets(documents, answers, paths, schema.heads, names, empty)
    new_gold = {name for head in before for name, _ in answers.column(head, GOLD).keys() - before[head]}
    # A chosen document only trains, also once its gold has been copied into the main table.
    chosen = {joined.document.id for joined in listed if "fold" in joined.row and _fold(joined) == TRAINS_ONLY}
    tested = {d.group or d.id for d in documents if schema.is_gold(d) and not d.split and d.id not in chosen}
    folds, batched = _folds(listed, tested, new_gold), {joined.document.id for joined in listed}
    if disputed := sum(name in batched for places in answers.disputes(schema.heads).values() for name, _ in places):
        count = plural(disputed, "answer")
        warn(f"The coders differ on {count}, left without gold until a sheet of `bench next --settle` is filled.")
    return [
        replace(d, batched=d.id in batched, fold=None if d.split else folds.get(d.group or d.id, fold))
        for d, fold in zip(documents, assign_folds(documents), strict=True)
    ]
