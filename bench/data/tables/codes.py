"""A segment's codes: in one cell, or in a column for each."""

import re

from bench.data.documents import Schema
from bench.data.tables.dialects import caseless
from bench.data.tables.rows import Row

_TICKS = {"1": True, "true": True, "yes": True, "x": True, "0": False, "false": False, "no": False}


def parse_codes(row: Row, schema: Schema, column: str = "codes") -> frozenset[str] | None:
    """A `codes` cell: `none` is annotated with no code, and empty is not annotated."""
    cell = row.cell(column, lists=True)
    names = [name.strip() for name in cell.split(";") if name.strip()]
    nothing = [name for name in names if caseless(name) in ("none", "no_code")]
    if nothing and len(nothing) < len(names):
        raise row.error("'none' stands beside a code. Keep one or the other.")
    declared, ticks = set(map(caseless, schema.codes)), re.split(r"[;,\s]+", caseless(cell).strip("[]() "))
    if (
        len(ticks) > 1
        and set(ticks) <= {"0", "1", "true", "false"}
        and (len(set(ticks)) < len(ticks) or set(ticks) - declared)
    ):
        raise row.error(
            "the codes are a multi-hot list of 0 and 1. Give their names, or a column each with `code_columns`."
        )
    for name in (name for name in map(caseless, names) if name not in declared and name[0] not in "[{"):
        for mark in (mark for mark in ",#|/+&: " if mark in name):
            if mark == "," or {part.strip() for part in name.split(mark)} <= declared:
                raise row.error(f"codes are separated by ';', not by '{mark}'.")
    return frozenset(row.choose(name, schema.codes, "code") for name in names if not nothing) if names else None


def ticked_codes(row: Row, schema: Schema) -> frozenset[str] | None:
    cells = {code: row[f"code {code}"] for code in schema.codes}
    if not any(cells.values()):
        return None
    if not all(cells.values()):
        raise row.error("some code columns are empty and some are not. Fill all with 0 or 1, or leave all empty.")
    return frozenset(code for code, cell in cells.items() if _TICKS[row.choose(cell, list(_TICKS), f"{code} value")])
