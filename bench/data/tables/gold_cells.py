"""Gold in a table's cells: a class, a list of codes, or a column for each code."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Literal

from bench.data.answers import GOLD, Answers, Rater, majority
from bench.data.documents import Vote
from bench.data.heads import Head
from bench.data.tables.answer_reader import NO_CODES, is_multi_hot, joined, named
from bench.data.tables.dialects import caseless
from bench.data.tables.document_rows import Turns, by_unit
from bench.data.tables.join import HeadColumn, Joined, rows_for
from bench.data.tables.rows import Row, looks_missing
from bench.data.tables.wrapping import items_of
from bench.display.console import plural, warn
from bench.grouping import grouped

EmptyCodes = Literal["none", "uncoded"] | None
"""What the task file's `empty_codes` says of the cells that may mean either "no code" or "not coded"."""
_BLANK, _LIST, _PYTHON, _NONE, _CODES = "an empty cell", "an empty list", "None", "none", "codes"
_STRAY_NONES = 0.1
_IDLE = ("", *NO_CODES, "not applicable", "n.a.", "--", "\u2013", "\u2014")


def tick_column(code: str) -> str:
    """For `code_columns`: the name by which a code's column is read."""
    return f"code {code}"


def is_ticked(row: Row, head: Head) -> bool:
    """Whether the row has a column for each of the head's codes."""
    return tick_column(head.full_names[0]) in row


def _cells(row: Row, column: str, head: Head) -> list[str]:
    if is_ticked(row, head):
        return [row[tick_column(code)] for code in head.full_names]
    return [joined(row.written(column))]


def _class(row: Row, text: str, head: Head) -> str:
    text = text.removeprefix(head.full_name(""))
    if (name := named(text, head.classes)) is not None:
        return name
    if looks_missing(text):
        fix = "To mark a row as unlabelled," if head.exclusive else "Write 'none' for no code, and otherwise"
        raise row.error(f"'{text}' is no {head.noun} of this task. {fix} leave its cell empty.")
    if not head.exclusive and re.search(r"[#|/+&{]", text):
        raise row.error(f"codes are separated by ';', and are plain names among: {', '.join(head.classes)}.")
    return row.choose(text, head.classes, head.noun)


def _listed_codes(row: Row, cell: str, head: Head) -> frozenset[str] | None:
    declared = set(map(caseless, head.classes))
    pieces = ([piece] if caseless(piece) in declared else re.split(r"[,\n]", piece) for piece in cell.split(";"))
    names = [name.strip() for name in chain(*pieces) if name.strip()]
    if all(caseless(name) in NO_CODES for name in names):
        return frozenset() if names else None
    if any(caseless(name) in NO_CODES for name in names):
        raise row.error("'none' stands beside a code. Keep one or the other.")
    if is_multi_hot(cell, head.classes):
        raise row.error("the codes are a multi-hot list. Give their names, or a column each with `code_columns`.")
    return frozenset(_class(row, name, head) for name in names)


def gold_in(row: Row, column: str, head: Head) -> Vote | None:
    """The answer in a row, or None where it is empty. Among codes, `none` is the empty set."""
    if head.exclusive:
        cell = row[column]
        return cell if cell in head.classes else _class(row, cell, head) if cell else None
    cells = _cells(row, column, head)
    if not is_ticked(row, head):
        return frozenset(cells) if cells[0] in head.classes else _listed_codes(row, cells[0], head)
    if any(cells) and not all(cells):
        raise row.error("some code columns are empty and some are not. Fill all with 0 or 1, or leave all empty.")
    pairs = zip(head.classes, cells, strict=True)
    ticked = (c for c, cell in pairs if caseless(cell) == "x" or row.choose(cell, ("0", "1"), f"{c} value") == "1")
    return frozenset(ticked) if any(cells) else None


def _has_gold(column: HeadColumn, row: Row) -> bool:
    """Whether a row that the head is not about names a class. There, `none`, n/a and the like say nothing."""
    is_idle = all(looks_missing(cell) or caseless(cell) in _IDLE for cell in _cells(row, column.name, column.head))
    return not is_idle and bool(gold_in(row, column.name, column.head))


def gold_rows(documents: Turns, columns: Sequence[HeadColumn]) -> dict[HeadColumn, Turns]:
    """For each column, the rows that its head is about. Gold on any other row is refused."""
    return {column: rows_for(documents, column, columns, partial(_has_gold, column)) for column in columns}


def _kind(row: Row, column: HeadColumn) -> str:
    if is_ticked(row, column.head):
        codes = gold_in(row, column.name, column.head)
        return _BLANK if codes is None else _CODES if codes else _NONE
    cell = row.written(column.name)
    if cell in ("", _PYTHON):
        return cell or _BLANK
    return _LIST if items_of(cell) == [] else _NONE if caseless(joined(cell)) in NO_CODES else _CODES


def _doubtful(kinds: Sequence[Sequence[str]], file_has_none: bool, empty: EmptyCodes) -> list[str]:
    """The kinds of cell that can be read in two ways in one file's column.

    Python writes None for a missing value, and annotation tools write [] for a row that nobody has looked at. Empty
    cells beside codes may be a coder's way to say none, where that coder's conversations hardly ever say so.
    """
    present, has_turns = set(chain(*kinds)), any(len(run) > 1 for run in kinds)
    runs = kinds if has_turns else [list(chain(*kinds))]
    gappy = Counter(chain(*(run for run in runs if _BLANK in run and _CODES in run[run.index(_BLANK) :])))
    nones = gappy.total() - gappy[_BLANK] - gappy[_CODES]
    is_habit = not nones or (has_turns and (empty == "none" or nones < _STRAY_NONES * gappy[_CODES]))
    ending = sum({_BLANK, _CODES} == set(run) for run in kinds) if present == {_BLANK, _CODES} else 0
    is_unclear = (gappy and is_habit) or ending > (empty is None)  # a coder may have stopped in one conversation
    doubts = {_PYTHON: file_has_none, _LIST: _BLANK not in present or _NONE in present, _BLANK: is_unclear}
    return [kind for kind in doubts if kind in present and doubts[kind]]


def _codes(turns: Turns, column: HeadColumn, has_none: bool, empty: EmptyCodes, fix: str) -> Iterator[Vote | None]:
    """The gold of each row, on a head with any number of codes."""
    kinds = [[_kind(one.row, column) for one in rows] for rows in turns]
    if (doubts := _doubtful(kinds, has_none, empty)) and empty is None:
        unclear = [one.row for one, kind in zip(chain(*turns), chain(*kinds), strict=True) if kind == doubts[0]]
        raise unclear[0].error(
            f"the codes are {doubts[0]} ({plural(len(unclear), 'row')} in all), which may mean that there is no code "
            f"or that the turn was not coded. Write {'0' if is_ticked(unclear[0], column.head) else 'none'} for no "
            f"code, and leave only uncoded turns empty{fix}."
        )
    for rows, run in zip(turns, kinds, strict=True):
        begun = len(run) == 1 or any(kind != _BLANK for kind in run)
        for one, kind in zip(rows, run, strict=True):
            if (kind in doubts and begun) or (kind, empty) == (_LIST, "uncoded"):
                yield frozenset() if empty == "none" else None
            else:
                yield gold_in(one.row, column.name, column.head)


def read_gold(
    documents: Turns, columns: Sequence[HeadColumn], empty: EmptyCodes, has_key: bool = True
) -> Iterator[tuple[HeadColumn, list[tuple[Joined, Vote]]]]:
    """The answers in some columns of one file. Without `has_key`, no task file can set `empty_codes` for it."""
    fix = ', or put `empty_codes = "none"` or `empty_codes = "uncoded"` in the task file' * has_key
    turns = gold_rows(documents, columns)
    for head, alike in grouped(columns, lambda column: column.head).items():
        cells = grouped(((c, one.row) for c in alike for one in chain(*turns[c])), lambda at: at[1].written(at[0].name))
        if _NONE in map(caseless, head.classes) and cells.keys() >= {_PYTHON, _NONE}:
            raise cells[_PYTHON][0][1].error(
                "the label is None here, as Python writes a missing value, and none elsewhere. Leave a missing label "
                "empty, and spell the label in one way."
            )
        for column in alike:
            rows = list(chain(*turns[column]))
            if head.exclusive:
                gold = [gold_in(one.row, column.name, head) for one in rows]
            else:
                has_none = any(_kind(row, other) == _NONE for (other, row), *_ in cells.values())
                gold = list(_codes(turns[column], column, has_none, empty, fix))
            yield column, [(one, answer) for one, answer in zip(rows, gold, strict=True) if answer is not None]


def add_gold(answers: Answers, documents: Turns, heads: Sequence[Head], empty: EmptyCodes) -> None:
    """Adds the gold in a task's tables. Where a head has a column for each expert, their majority is the gold."""
    given: dict[tuple[Head, Rater], list[tuple[Joined, Vote]]] = {}
    for turns in grouped(documents, lambda rows: rows[0].row.file).values():
        first, raters = turns[0][0].row, dict[HeadColumn, Rater]()
        for head in (head for head in heads if head.name in first or is_ticked(first, head)):
            experts = {HeadColumn(head, part): Rater("expert", first.name_of(part)) for part in first.parts(head.name)}
            raters |= experts or {HeadColumn(head, head.name): GOLD}
        for column, pairs in read_gold(turns, list(raters), empty):
            given.setdefault((column.head, raters[column]), []).extend(pairs)
    for (head, rater), pairs in given.items():
        answers.column(head, rater).update(by_unit(pairs, head, head.noun))
    for head in heads:
        by_experts = answers.by_place(head, answers.raters(head, "expert"))
        agreed = {place: majority(said.values()) for place, said in by_experts.items()}
        answers.column(head, GOLD).update((place, gold) for place, gold in agreed.items() if gold is not None)
        if ties := [place for place, gold in agreed.items() if gold is None]:
            tied = next(one.row for one in chain(*documents) if one.place_in(head) == ties[0])
            units = f"{plural(len(ties), head.unit)} (first: {tied.place})"
            warn(f"The experts have no strict majority on {units}. Those have no gold, unless a sheet settles them.")
