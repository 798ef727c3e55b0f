"""Finds a table's text, documents, people, roles and order."""

import re
from collections.abc import Iterator
from itertools import groupby
from unicodedata import normalize

from bench.data.drafts.names import (
    Trust,
    is_a_property,
    is_beside_the_point,
    is_id,
    means,
    says_codes,
    trust,
    weak_source,
)
from bench.data.drafts.state import Draft, flag, listed
from bench.data.drafts.table import Column
from bench.data.drafts.values import is_number
from bench.data.splits import FOLDS
from bench.data.tables.dialects import caseless
from bench.data.tables.main_table import COLUMNS
from bench.data.tables.order import is_begin_time, moment_of

_MOST_ROLES = 8
_ROLE = (
    r"client|therapist|patient|doctor|clinician|nurse|counsell?or|helper|(help.?)?seeker|supporter|listener|speaker"
    r"|texter|caller|agent|customer|user|usr|assistant|system|sys|bot|human|gpt|interview(er|ee)|participant|moderator"
    r"|teacher|tutor|student|coach|parent|child|persuade[re]|buyer|seller|provider|other|[a-z]"
    r"|\d|speaker[ _]?(\d\d?|\w)"
)
_MEASURE = r"-?\d*[.,]\d*[1-9]\d*|\d{1,4}([-/.])\d\d?\1\d{1,4}([T ].*)?|\d+(:\d\d)+"
"""A fraction, a date or a time."""
_SPLITS = {"train", "validation", "dev", "test"}


def _named(draft: Draft, *meanings: str) -> Iterator[Column]:
    """Free columns, for each meaning in turn."""
    return (c for meaning in meanings for c in draft.free if means(c.name, meaning) and c.distinct)


def _is_prose(column: Column) -> bool:
    """It has several words in a cell, or is in a script that needs no spaces, and is no short list of values."""
    worded = any(re.search(r"[^\W\d]\W* \W*\w|[^\0-\u02ff]{4}", cell) for cell in column.cells)
    return worded and not column.values.names


def _find_text(draft: Draft) -> None:
    fit = [c for c in draft.free if c.distinct and not (weak_source(c.name) or is_beside_the_point(c.name))]
    fit.sort(key=lambda column: (not _is_prose(column), not means(column.name, "text"), -column.size))
    named = [c for c in fit if means(c.name, "text") and not all(map(is_number, filter(None, c.cells)))]
    draft.take("text", (column for column in fit if _is_prose(column) or column in named))
    if not draft.one("text"):
        raise draft.question(f"found no text among {listed(draft.free)}. Name it with {flag('text', 'NAME')}.")


def _are_roles(column: Column) -> bool:
    """Roles are saved with a model, so a column of the speakers' own names must not pass."""
    roles = {caseless(normalize("NFKC", cell)).strip(".: ") for cell in set(column.cells)} - {""}
    known = sum(bool(re.fullmatch(_ROLE, role)) for role in roles)
    return 1 < len(roles) <= _MOST_ROLES and (known == len(roles) or column.name.endswith("role"))


def _is_in_runs(column: Column) -> bool:
    return column.is_full and 1 < column.distinct == len(list(groupby(column.cells))) < len(column.cells)


def _find_documents(draft: Draft) -> None:
    speaks = bool(draft.one("role")) or any(not means(c.name, "author") for c in _named(draft, "role"))
    coded = "codes" in draft.ours or any(says_codes(column.name) for column in draft.free)
    labels = draft.ours.get("label") or [c for c in draft.free if trust(c.name) >= Trust.LABEL and c.values.names]
    for column in (column for column in _named(draft, "conversation") if column.is_full or speaks):
        # Posts of one thread, each with its own label, are documents that must share a fold.
        if speaks or coded or not any(label.varies_within(column) for label in labels):
            draft.take("document", [column])
        elif not any(_named(draft, "patient", "author")):
            draft.take("group", [column])
    if speaks:
        draft.take("document", (c for c in _named(draft, "document", "recording") if _is_in_runs(c)))
        draft.take("document", (c for c in _named(draft, "patient") if c.is_full and not c.is_unique))
        draft.take("document", (c for c in _named(draft, "author") if c.is_full and not c.is_unique))
    draft.take("document", (c for c in _named(draft, "document") if 10 * c.cells.count("") < len(c.cells)))
    draft.take("document", (c for c in draft.free if is_id(c.name) and c.is_unique and not _is_a_person(c)))
    if speaks and not draft.one("document") and "document" not in draft.given:
        raise draft.question(
            f"it has speakers, and none of {listed(draft.free)} is clearly the conversation's id. Name that with "
            f"{flag('document', 'NAME')}, or give {flag('document', '')} if each row stands alone."
        )


def _is_a_person(column: Column) -> bool:
    return means(column.name, "patient", "author", "worker", "annotator")


def _find_group(draft: Draft) -> None:
    document = draft.one("document")
    for column in _named(draft, "patient", "author") if "group" not in draft.ours else ():
        if not column.varies_within(document):
            if column.distinct >= FOLDS or draft.one("split"):
                draft.take("group", [column])
            else:
                raise draft.question(
                    f"'{column.name}' has too few people for {FOLDS} folds. Add a column `split` that keeps each in "
                    f"one part, or give {flag('group', '')} if scores on people that were trained on will do."
                )
        elif document and "document" not in draft.given and means(column.name, "patient") and _is_in_runs(column):
            raise draft.question(
                f"one '{document.name}' has several values of '{column.name}', as if each person's were numbered from "
                f"1. Give each an id of its own in the table, or choose with {flag('document', column)} or "
                f"{flag('document', document)}."
            )


def _may_be_people(column: Column, document: Column | None) -> bool:
    """Whether it has short values that several documents share, and enough of them to fill the folds."""
    values = set(column.cells) - {""}
    pairs = {pair for pair in zip(document.cells if document else column.rows, column.cells, strict=True) if pair[1]}
    if not FOLDS <= len(values) < len(pairs) or column.varies_within(document) or is_a_property(column.name):
        return False
    return 2 * sum(len(value.split()) <= 4 and not re.fullmatch(_MEASURE, value) for value in values) > len(values)


def ask_about_people(draft: Draft) -> None:
    """Asks about a column of repeating ids that is left over, since no list of names for people is complete."""
    if "group" in draft.ours or draft.one("split"):
        return
    if columns := [column for column in draft.free if _may_be_people(column, draft.one("document"))]:
        raise draft.question(
            f"several documents share a value of {listed(columns)}. If that says whose they are, give "
            f"{flag('group', max(columns, key=lambda column: column.distinct))}, so that each person stays in one "
            f"fold. If no column does, give {flag('group', '')}."
        )


def _find_order(draft: Draft, document: Column) -> None:
    named = [*_named(draft, "turn"), *(c for c in draft.free if is_begin_time(c.name)), *_named(draft, "time")]
    varying = [column for column in named if column.varies_within(document)]
    for share in (1, 0.5):  # the reader names the row of a gap
        draft.take("order", (c for c in varying if sum(map(bool, map(moment_of, c.cells))) >= share * len(c.cells)))
    if varying and "order" not in draft.ours:
        draft.notes.append(f"'{varying[0].name}' holds no numbers or ISO times, so the file's order holds.")


def find_layout(draft: Draft) -> None:
    for ours in (ours for ours in COLUMNS if ours not in ("label", "codes")):
        draft.take(ours, (column for column in draft.free if column.name == ours))  # the reader takes these unasked
    _find_text(draft)
    draft.take("split", (c for c in _named(draft, "split") if set(map(caseless, c.cells)) <= _SPLITS))
    draft.take("role", filter(_are_roles, (c for c in _named(draft, "role") if not means(c.name, "author"))))
    _find_documents(draft)
    _find_group(draft)
    if document := draft.one("document"):
        draft.has_turns = draft.ours["text"][0].varies_within(document)
        _find_order(draft, document)
        for column in _named(draft, "role") if "role" not in draft.ours else ():
            if column.varies_within(document):
                draft.notes.append(
                    f"'{column.name}' may hold people's names, which must stay out of records. If it holds roles, "
                    f"add {flag('role', column)}."
                )


def find_workers(draft: Draft) -> None:
    """A platform's export has a row for each worker's answer on a text."""
    text = draft.ours["text"][0]
    units = draft.one("document") or text
    for column in _named(draft, "worker", "annotator"):
        if not column.varies_within(units):
            continue
        if not draft.has_turns:
            if units is not text or 4 * units.distinct <= 3 * len(units.cells):
                draft.take("labeller", [column])
        elif (order := draft.one("order")) and len(set(zip(units.cells, order.cells, strict=True))) < len(units.cells):
            draft.notes.append(f"Some turns have a row for each '{column.name}'. Give each of them a column instead.")
    if draft.one("labeller") and not draft.one("document"):
        raise draft.question(
            "it has a row for each labeller's answer, and no id that says which rows are of one text. Name that "
            f"column with {flag('document', 'NAME')}, or add one."
        )
