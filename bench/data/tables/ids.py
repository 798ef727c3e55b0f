"""Ids that an export has changed, so that one person would become two, or two become one. No message quotes an id."""

import re
import unicodedata
from collections.abc import Mapping
from itertools import pairwise

from bench.data.tables.dialects import FLAGS, caseless
from bench.data.tables.rows import Row, looks_missing
from bench.data.text import tidy


def _same_value(name: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", " ".join(name.split())))


def loosely(name: str) -> str:
    """Equal for ids that differ only in spelling: 3, 3.0 and 003, or P1 and p1, also in full-width letters."""
    return re.sub(r"^0+(?=\d+$)", "", caseless(_same_value(tidy(unicodedata.normalize("NFKC", name)))))


def check_ids(rows: Mapping[str, Row], column: str, strict: bool = False) -> None:
    """Refuses ids that may be one or may be two. `rows` has the first row of each id.

    Unless `strict`, ids may differ by case or leading zeros where no id has a second row, and so none can be split.
    """
    spelled: dict[str, str] = {}
    one_row_each = not strict and all(b.number - a.number == 1 or a.file != b.file for a, b in pairwise(rows.values()))
    for name, row in rows.items():
        if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", name):
            raise row.error(
                f"'{column}' is a long number that a spreadsheet has rounded, as in 1.2E+18, so different ids have "
                "become one. Export the ids again from their source, as text."
            )
        if looks_missing(name):
            apart = "leave those cells empty" if column == "group" else "give each its own id"
            raise row.error(
                f"'{column}' is '{name}', which seems to mark a missing value. If the rows that have it are of "
                f"different {column}s, {apart}. If they are of one, give it another name."
            )
        if (other := spelled.setdefault(loosely(name), name)) == name:
            continue
        cause = f"this {column} and that in {rows[other].place} differ only in spelling (as 3 and 3.0, 03, or by case)."
        fix = "Spell them alike if they are one. If they are two, rename one"
        if _same_value(name) == _same_value(other):
            raise row.error(f"{cause} {fix}.")
        if not (one_row_each or row.dialect.exact_ids):
            in_task_file = row.dialect.set_in != FLAGS and not row.dialect.entry
            raise row.error(f"{cause} {row.dialect.fix(fix, 'exact_ids', True) if in_task_file else f'{fix}.'}")
