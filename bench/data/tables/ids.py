"""Ids that would make one person two, or two people one. No message quotes an id."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from bench.data.splits import FOLDS
from bench.data.tables.dialects import caseless
from bench.data.tables.rows import Row, looks_missing
from bench.data.text import tidy

_PERSON = (
    r"(user|author|patient|participant|person|subject|client|student|respondent|caller|member)[ _.-]?(id|name|no)?"
)
_ID = r"(.*[ _.-])?(\w?id|uuid)"


def _same_value(name: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", " ".join(name.split())))


def loosely(name: str) -> str:
    """Equal for ids that differ only in spelling: 3, 3.0 and 003, or P1 and p1, also in full-width letters."""
    return re.sub(r"^0+(?=\d+$)", "", caseless(_same_value(tidy(unicodedata.normalize("NFKC", name)))))


def check_ids(rows: Mapping[str, Row], column: str) -> None:
    """Refuses ids that may be one or may be two. `rows` has the first row of each id.

    Documents' ids may differ by case or leading zeros where none has a second row, and so none can be split.
    """
    spelled: dict[str, str] = {}
    one_row_each = all(b.number - a.number == 1 or a.file != b.file for a, b in pairwise(rows.values()))
    for name, row in rows.items():
        if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", name):
            raise row.error(f"'{column}' is a number that a spreadsheet has rounded, as 1.2E+18. Export ids as text.")
        if looks_missing(name):
            apart = "leave those cells empty" if column == "group" else "give each its own id"
            raise row.error(f"'{column}' is '{name}', like a gap. If its rows are unrelated, {apart}. Else rename it.")
        if (other := spelled.setdefault(loosely(name), name)) == name:
            continue
        may_be_two = _same_value(name) != _same_value(other)
        if not (may_be_two and (row.dialect.exact_ids or (one_row_each and column == "document"))):
            fix = "Spell them alike if they are one. If they are two, rename one"
            fix = row.dialect.fix(fix, "exact_ids", True) if may_be_two else f"{fix}."
            raise row.error(f"this {column} and that in {rows[other].place} differ only in spelling. {fix}")


def refuse_unread_ids(documents: Sequence[Sequence[Row]], columns: Iterable[str], ours: str, tolerated: float) -> None:
    """Stops at a column with ids that more than the share `tolerated` of the documents repeat. It may be `ours`."""
    for column in columns:
        values = [{row.under(column) for row in rows} - {""} for rows in documents]
        distinct, filled = len(set[str]().union(*values)), sum(map(len, values))
        if max(map(len, values)) == 1 and FOLDS <= distinct < (1 - tolerated) * filled:
            first = documents[0][0]
            use = first.dialect.fix(f"If it names them, rename it `{ours}`", ours, column)
            skip = first.dialect.fix("If it does not, remove it", ours, "")
            raise first.error(f"several documents share a value of '{column}', which may be their {ours}. {use} {skip}")


def refuse_unnamed_people(documents: Sequence[Sequence[Row]], tolerated: float = 0) -> None:
    """For one table's documents. A person's would fall on both sides of a fold, and make an interval too narrow."""
    first = documents[0][0]
    if "group" not in first.dialect.unread:
        likely = re.compile(_PERSON if "document" in first else f"{_PERSON}|{_ID}")
        refuse_unread_ids(documents, filter(likely.fullmatch, first.unread), "group", tolerated)
