"""A segment's codes: in one cell, or in a column for each."""

import re
from itertools import chain

from bench.data.schema import Schema
from bench.data.tables.answer_reader import NO_CODES, is_multi_hot, named
from bench.data.tables.dialects import caseless
from bench.data.tables.rows import Row, looks_missing
from bench.data.tables.wrapping import items_of


def _not_applicable(cell: str) -> bool:
    return looks_missing(cell) or caseless(cell) in ("not applicable", "n.a.", "--", "\u2013", "\u2014")


def joined(cell: str) -> str:
    """A list that is written out, as pandas saves one in a CSV file, with its items joined by `;`."""
    items = items_of(cell)
    return cell if items is None else ";".join(items) or NO_CODES[0]


def parse_codes(row: Row, schema: Schema, column: str = "codes", coded: bool = True) -> frozenset[str] | None:
    """A `codes` cell: `none` is annotated with no code, and empty is not annotated.

    On a row whose role is not `coded`, n/a and the like are empty too.
    """
    cell = row.cell(column, lists=True)
    if cell not in schema.codes:
        cell = joined(cell)
    if not coded and _not_applicable(cell) and named(cell, schema.codes) is None:
        return None
    declared = set(map(caseless, schema.codes))
    pieces = ([p] if caseless(p) in declared or p[:1] in "[{" else re.split(r"[,\n]", p) for p in cell.split(";"))
    names = [name.strip() for name in chain(*pieces) if name.strip()]
    nothing = [name for name in names if caseless(name) in NO_CODES]
    if nothing and len(nothing) < len(names):
        raise row.error("'none' stands beside a code. Keep one or the other.")
    if is_multi_hot(cell, schema.codes):
        raise row.error(
            "the codes are a multi-hot list of 0 and 1. Give their names, or a column each with `code_columns`."
        )
    for name in (name for name in map(caseless, names) if name not in declared and name[0] not in "[{"):
        for mark in (mark for mark in "#|/+&: " if mark in name):
            if {part.strip() for part in name.split(mark)} <= declared:
                raise row.error(f"codes are separated by ';', not by '{mark}'.")
    return frozenset(row.choose(name, schema.codes, "code") for name in names if not nothing) if names else None


def ticked_codes(row: Row, schema: Schema, coded: bool = True) -> frozenset[str] | None:
    cells = {code: row[f"code {code}"] for code in schema.codes}
    if not any(cell and (coded or not _not_applicable(cell)) for cell in cells.values()):
        return None
    if not all(cells.values()):
        raise row.error("some code columns are empty and some are not. Fill all with 0 or 1, or leave all empty.")
    ticked = (
        c for c, cell in cells.items() if caseless(cell) == "x" or row.choose(cell, ("0", "1"), f"{c} value") == "1"
    )
    return frozenset(ticked)
