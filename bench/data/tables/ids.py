"""Ids that would make one person two, or two people one. No message quotes an id."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, pairwise

from bench.data.splits import FOLDS
from bench.data.tables.answer_reader import spelling
from bench.data.tables.dialects import caseless
from bench.data.tables.rows import Row, looks_missing
from bench.data.text import tidy

_PERSON = (
    r"(user|author|patient|participant|person|subj(ect)?|client|student|respondent|caller|member)"
    r"[ _.-]?(id|name|no|nr|num(ber)?|code|key)?|(.*[ _.-])?(mrn|pid|ptid|usubjid)|(study|record|pt|pat)[ _.-]?id"
)
_ID = r"(.*[ _.-])?(\w?id|uuid)"
_PROPERTY = (
    r"age|years?|months?|weeks?|days?|hours?|\w*(score|count|length|votes)|len|words|tokens|duration|likes|ups|downs"
    r"|retweets|replies|comments|followers|stars|rating|topic|category|subreddit|language|lang|country|fold"
    r"|annotator|coder|rater|state|date|time|timestamp|chars|characters"
)
"""Counts, scores and topics repeat, and are nobody's id."""
_NO_ID = r"-?\d*[.,]\d*[1-9]\d*|\d{1,4}([-/.])\d\d?\1\d{1,4}([T ].*)?|\d+(:\d\d)+|[\[{].*"
"""A fraction, a date, a time or JSON."""
FEW_REPEATS = 0.02
"""So small a share of documents from people who have another hardly changes a score or an interval."""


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


def may_be_ids(name: str, values: Collection[str]) -> bool:
    """Whether a column's distinct values are mostly short, and its name is not that of a property."""
    words = re.findall(r"[^\W\d_]+", name)
    short = sum(len(value.split()) <= 4 and not re.fullmatch(_NO_ID, value) for value in values)
    is_property = any(re.fullmatch(_PROPERTY, word) for word in words) and {"id", "ids", "uuid"}.isdisjoint(words)
    return 2 * short > len(values) and not is_property


def columns_of_ids(documents: Sequence[Sequence[Row]], classes: Iterable[str], groups: int) -> Iterator[str]:
    """The unread columns that may name people, whatever they are called: more of them than there are `groups`."""
    rows, answers = list(chain(*documents)), {*map(spelling, classes), "none"}
    for column in dict.fromkeys(name for row in {row.file: row for row in rows}.values() for name in row.unread):
        cells = Counter(filter(None, (row.under(column) for row in rows if column in row.header)))
        if column and len(cells) > groups and may_be_ids(column, cells):
            answered = sum(count for cell, count in cells.items() if spelling(re.split("[;,]", cell)[0]) in answers)
            yield from [column] * (2 * answered < cells.total())


def refuse_unread_ids(
    documents: Sequence[Sequence[Row]],
    columns: Iterable[str],
    ours: str,
    tolerated: float,
    sides: Sequence[object] = (),
) -> None:
    """Stops at columns with ids that more than the share `tolerated` of the documents repeat. One may be `ours`.

    A repeat does no harm among documents with the same one of `sides`, such as a group.
    """
    doubtful = {}
    for column in columns:
        values = [{row.under(column) for row in rows if column in row.header} - {""} for rows in documents]
        placed = {(value, side) for cells, side in zip(values, sides or count(), strict=False) for value in cells}
        distinct = len(set[str]().union(*values))
        if max(map(len, values)) == 1 and FOLDS <= distinct < (1 - tolerated) * len(placed):
            doubtful[column] = distinct
    if doubtful:  # all are named, since one key dismisses them all
        likeliest, *others = sorted(doubtful, key=lambda column: -doubtful[column])
        first = next(row for row in chain(*documents) if likeliest in row.header)
        named = " or ".join(f"'{column}'" for column in (likeliest, *others))
        use = first.dialect.fix(f"If {'one' if others else 'it'} names them, rename it `{ours}`", ours, likeliest)
        remove = "If none does, remove them" if others else "If it does not, remove it"
        skip = first.dialect.fix(remove, ours, ours if ours in first else "")
        raise first.error(f"several documents share a value of {named}, which may be their {ours}. {use} {skip}")


def named_like_people(columns: Iterable[str]) -> list[str]:
    """Those of the columns whose name is a person's or an id's."""
    return [name for name in columns if re.fullmatch(f"{_PERSON}|{_ID}", name)]


def refuse_unnamed_people(documents: Sequence[Sequence[Row]], sides: Sequence[object]) -> None:
    """A person's documents would fall on both sides of a fold."""
    tables = {row.file: row for row in chain(*documents)}.values()
    likely = re.compile(_PERSON if all("document" in row for row in tables) else f"{_PERSON}|{_ID}")
    columns = dict.fromkeys(name for row in tables for name in row.unread)
    refuse_unread_ids(documents, filter(likely.fullmatch, columns), "group", 0, sides)
