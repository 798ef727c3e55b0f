"""Columns of gold, and their cells that may mean either "no code" or "not coded"."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Literal

from bench.data.answers import GOLD, Answers, Rater
from bench.data.documents import Vote
from bench.data.heads import Head
from bench.data.tables.answer_reader import NO_CODES
from bench.data.tables.codes import gold_in, has_gold, is_ticked
from bench.data.tables.dialects import caseless
from bench.data.tables.document_rows import by_unit
from bench.data.tables.join import HeadColumn, Joined, rows_for
from bench.data.tables.rows import Row
from bench.data.tables.wrapping import items_of
from bench.display.console import plural, warn
from bench.grouping import grouped

EmptyCodes = Literal["none", "uncoded"] | None
"""What the task file's `empty_codes` says of those cells."""
Turns = Sequence[Sequence[Joined]]
"""For each document, its rows in order."""
_BLANK, _LIST, _PYTHON, _NONE, _CODES = "an empty cell", "an empty list", "None", "none", "codes"


def _kind(row: Row, column: str) -> str:
    cell = row.written(column)
    items = items_of(cell)
    if items is not None and not items:
        return _LIST
    if cell in ("", _PYTHON):
        return cell or _BLANK
    return _NONE if caseless(cell if items is None else items[0]) in NO_CODES else _CODES


def _doubtful(kinds: Sequence[Sequence[str]], file_has_none: bool) -> dict[str, str]:
    """The kinds of cell that can be read in two ways in one file's column, each with the reason."""
    present, doubts = set(chain(*kinds)), {}
    if _PYTHON in present and file_has_none:
        doubts[_PYTHON] = "The file also has 'none', and Python writes None for a missing value."
    if _LIST in present and (_BLANK not in present or _NONE in present):
        doubts[_LIST] = "Annotation tools also write that for a row that nobody has looked at."
    runs = [list(chain(*kinds))] if all(len(run) <= 1 for run in kinds) else kinds
    skipped = any(_BLANK in run and _CODES in run[run.index(_BLANK) :] for run in runs)
    if skipped and present <= {_BLANK, _CODES}:
        doubts[_BLANK] = "Later turns have codes, and no cell says 'none'."
    return doubts


def _codes(
    turns: Turns, column: HeadColumn, file_has_none: bool, empty: EmptyCodes, has_key: bool
) -> Iterator[tuple[Joined, Vote | None]]:
    kinds = [[_kind(joined.row, column.name) for joined in rows] for rows in turns]
    doubts = _doubtful(kinds, file_has_none)
    if doubts and empty is None:
        kind, reason = next(iter(doubts.items()))
        unclear = [joined.row for joined, its in zip(chain(*turns), chain(*kinds), strict=True) if its == kind]
        key = ', or put `empty_codes = "none"` or `empty_codes = "uncoded"` in the task file' * has_key
        raise unclear[0].error(
            f"the codes are {kind} ({plural(len(unclear), 'row')} in all), which may mean that there is no code or "
            f"that the turn was not coded. {reason} Write none where there is no code, and leave only uncoded turns "
            f"empty{key}."
        )
    for rows, run in zip(turns, kinds, strict=True):
        begun = len(run) == 1 or any(kind != _BLANK for kind in run)
        for joined, kind in zip(rows, run, strict=True):
            if (kind in doubts and begun) or (kind, empty) == (_LIST, "uncoded"):
                yield joined, frozenset() if empty == "none" else None
            else:
                yield joined, gold_in(joined.row, column.name, column.head)


def _refuse_two_nones(cells: Sequence[tuple[Row, str]]) -> None:
    """For a head with the class `none`, which Python's None for a missing value would pass for."""
    spellings = {cell: row for row, cell in reversed(cells)}
    if spellings.keys() >= {_PYTHON, _NONE}:
        raise spellings[_PYTHON].error(
            f"the label is None here, as Python writes a missing value, and none in row {spellings[_NONE].number}. "
            "Leave a missing label empty, and spell the label in one way."
        )


def read_gold(
    documents: Turns, columns: Sequence[HeadColumn], empty: EmptyCodes, has_key: bool = True
) -> dict[HeadColumn, list[tuple[Joined, Vote]]]:
    """The answers in some columns of one file. Without `has_key`, no task file can set `empty_codes` for it."""
    turns = {
        column: rows_for(documents, column, columns, partial(has_gold, column=column.name, head=column.head))
        for column in columns
    }
    gold = {}
    for head, alike in grouped(columns, lambda column: column.head).items():
        cells = [(joined.row, column.name) for column in alike for joined in chain(*turns[column])]
        is_plain = head.exclusive or any(is_ticked(row, head) for row, _ in cells[:1])
        if _NONE in map(caseless, head.classes):
            _refuse_two_nones([(row, row[name]) for row, name in cells])
        has_none = not is_plain and any(_kind(*cell) == _NONE for cell in cells)
        for column in alike:
            plain = ((joined, gold_in(joined.row, column.name, head)) for joined in chain(*turns[column]))
            read: Iterable[tuple[Joined, Vote | None]]
            read = plain if is_plain else _codes(turns[column], column, has_none, empty, has_key)
            gold[column] = [(joined, answer) for joined, answer in read if answer is not None]
    return gold


def add_gold(answers: Answers, documents: Turns, heads: Sequence[Head], empty: EmptyCodes) -> None:
    """Adds the gold in a task's tables. Where a head has a column for each expert, their majority is the gold."""
    given: dict[tuple[Head, Rater], list[tuple[Joined, Vote]]] = {}
    for turns in grouped(documents, lambda rows: rows[0].row.file).values():
        first, raters = turns[0][0].row, dict[HeadColumn, Rater]()
        for head in (head for head in heads if head.name in first or is_ticked(first, head)):
            experts = {HeadColumn(head, key): Rater("expert", name) for name, key in first.parts(head.name).items()}
            raters |= experts or {HeadColumn(head, head.name): GOLD}
        for column, pairs in read_gold(turns, list(raters), empty).items():
            given.setdefault((column.head, raters[column]), []).extend(pairs)
    for (head, rater), pairs in given.items():
        answers.column(head, rater).update(by_unit(pairs, head, head.noun))
    for head in heads:
        if ties := answers.settle_gold(head):
            tied = next(joined.row for joined in chain(*documents) if joined.place_in(head) == ties[0])
            warn(
                f"The experts have no strict majority on {plural(len(ties), head.unit)} (first: {tied.place}). "
                f"Such a {head.unit} has no gold."
            )
