"""One row's gold on a head: a class in a cell, codes in a cell, or a column for each code."""

import re
from itertools import chain

from bench.data.documents import Vote
from bench.data.heads import Head
from bench.data.tables.answer_reader import NO_CODES, is_multi_hot, named
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.rows import Row, looks_missing
from bench.data.tables.wrapping import items_of


def joined(cell: str) -> str:
    """A list that is written out, as pandas saves one in a CSV file, with its items joined by `;`."""
    items = items_of(cell)
    return cell if items is None else ";".join(items) or NO_CODES[0]


def tick_columns(head: Head, dialect: Dialect) -> dict[str, str]:
    """For `code_columns`: the name by which each code's column is read → the table's name for it."""
    pairs = () if head.exclusive else zip(head.classes, head.full_names, strict=True)
    return {f"code {full}": dialect.columns.get(full, name) for name, full in pairs}


def is_ticked(row: Row, head: Head) -> bool:
    """Whether the row has a column for each of the head's codes."""
    return f"code {head.full_names[0]}" in row


def _cells(row: Row, column: str, head: Head) -> list[str]:
    if is_ticked(row, head):
        return [row[f"code {name}"] for name in head.full_names]
    return [joined(row.cell(column, lists=True))]


def _class(row: Row, text: str, head: Head) -> str:
    text = text.removeprefix(head.full_name(""))
    if looks_missing(text) and named(text, head.classes) is None:
        fix = "To mark a row as unlabelled," if head.exclusive else "Write 'none' for no code, and otherwise"
        raise row.error(f"'{text}' is no {head.noun} of this task. {fix} leave its cell empty.")
    return row.choose(text, head.classes, head.noun)


def _listed_codes(row: Row, cell: str, head: Head) -> frozenset[str] | None:
    declared = set(map(caseless, head.classes))
    pieces = ([p] if caseless(p) in declared or p[:1] in "[{" else re.split(r"[,\n]", p) for p in cell.split(";"))
    names = [name.strip() for name in chain(*pieces) if name.strip()]
    nothing = [name for name in names if caseless(name) in NO_CODES]
    if nothing and len(nothing) < len(names):
        raise row.error("'none' stands beside a code. Keep one or the other.")
    if is_multi_hot(cell, head.classes):
        raise row.error(
            "the codes are a multi-hot list of 0 and 1. Give their names, or a column each with `code_columns`."
        )
    for name in (name for name in map(caseless, names) if name not in declared and name[0] not in "[{"):
        for mark in (mark for mark in "#|/+&: " if mark in name):
            if {part.strip() for part in name.split(mark)} <= declared:
                raise row.error(f"codes are separated by ';', not by '{mark}'.")
    return frozenset(_class(row, name, head) for name in names if not nothing) if names else None


def gold_in(row: Row, column: str, head: Head) -> Vote | None:
    """The answer in a row, or None where it is empty. Among codes, `none` is the empty set."""
    if head.exclusive:
        cell = row[column]
        return cell if cell in head.classes else _class(row, cell, head) if cell else None
    if row.raw(column) in head.classes and not is_ticked(row, head):
        return frozenset([str(row.raw(column))])
    cells = _cells(row, column, head)
    if not is_ticked(row, head):
        return _listed_codes(row, cells[0], head)
    if any(cells) and not all(cells):
        raise row.error("some code columns are empty and some are not. Fill all with 0 or 1, or leave all empty.")
    pairs = zip(head.classes, cells, strict=True)
    ticked = (c for c, cell in pairs if caseless(cell) == "x" or row.choose(cell, ("0", "1"), f"{c} value") == "1")
    return frozenset(ticked) if any(cells) else None


def has_gold(row: Row, column: str, head: Head) -> bool:
    """Whether a row that the head is not about names a class. There, `none`, n/a and the like say nothing."""
    idle = ("", *NO_CODES, "not applicable", "n.a.", "--", "\u2013", "\u2014")
    is_idle = all(looks_missing(cell) or caseless(cell) in idle for cell in _cells(row, column, head))
    return not is_idle and bool(gold_in(row, column, head))
