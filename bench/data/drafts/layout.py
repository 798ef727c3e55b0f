"""Finds a table's text, documents, people, roles and order."""

import re
from itertools import groupby

from bench.data.drafts.columns import Column
from bench.data.drafts.draft import Draft, flag, listed
from bench.data.splits import FOLDS
from bench.data.tables.dialects import caseless
from bench.data.tables.ids import may_be_ids
from bench.data.tables.main_table import COLUMNS
from bench.data.tables.order import is_begin_time, moment_of
from bench.data.tables.turns import NUMBERED, ROLES

_PROSE = re.compile(r"[^\W\d]\W* \W*\w|[^\0-\u02ff]{4}")
"""Several words, or a script that needs no spaces."""


def _find_text(draft: Draft) -> None:
    fit = [c for c in draft.free if not c.mentions("model", "crowd", "no answer") and any(map(_PROSE.search, c.cells))]
    fit.sort(key=lambda column: (bool(column.classes), not column.is_named("text"), -sum(map(len, column.cells))))
    draft.take("text", (column for column in fit if column.is_named("text") or not column.classes))
    if not draft.one("text"):
        raise draft.question(
            f"found no text among {listed(draft.columns.values())}. Name it with {flag('text', 'NAME')}. A nested "
            "field is named with dots, as in data.text."
        )


def _are_roles(column: Column) -> bool:
    """Roles are saved with a model, so a column of the speakers' own names must not pass."""
    names = {caseless(cell).strip(".: ") for cell in set(column.cells) if cell}
    known = all(ROLES.fullmatch(name) or NUMBERED.fullmatch(name) for name in names)
    return column.distinct > 1 and (known or column.name.endswith("role"))


def _find_documents(draft: Draft) -> None:
    speaks = bool(draft.one("role") or draft.named("role"))
    coded = "codes" in draft.ours or any(column.mentions("codes") for column in draft.free)
    labels = draft.ours.get("label") or [c for c in draft.free if c.mentions("label", "gold") and c.classes]
    # Without speakers or codes, rows that have labels of their own are documents.
    whole = (c for c in draft.named("conversation") if speaks or coded or not any(a.varies_within(c) for a in labels))
    draft.take("document", whole)
    if speaks:
        draft.take("document", (c for c in draft.named("document", "recording") if c.distinct < len(c.cells)))
    else:
        draft.take("document", (c for c in draft.named("document") if 10 * c.cells.count("") < len(c.cells)))
        ids = (c for c in draft.free if c.mentions("id") and not c.is_named("patient", "author", "labeller"))
        draft.take("document", (column for column in ids if column.distinct == len(column.cells)))
    workers = [c for c in draft.named("labeller") if c.varies_within(draft.one("document") or draft.one("text"))]
    draft.take("labeller", workers if not draft.has_turns else ())
    if (speaks or draft.one("labeller")) and "document" not in draft.ours:
        raise draft.question(
            f"it has speakers or labellers, and none of {listed(draft.free)} clearly says which rows are one document. "
            f"Name that id with {flag('document', 'NAME')}, or give {flag('document', '')} if each row stands alone."
        )


def find_layout(draft: Draft) -> None:
    for ours in (ours for ours in COLUMNS if ours not in ("label", "codes")):
        draft.take(ours, (column for column in draft.free if column.name == ours))  # the reader takes these unasked
    _find_text(draft)
    splits = {"train", "validation", "dev", "test"}
    draft.take("split", (column for column in draft.named("split") if set(map(caseless, column.cells)) <= splits))
    draft.take("role", filter(_are_roles, draft.named("role")))
    _find_documents(draft)
    document = draft.one("document")
    draft.take("group", (c for c in draft.named("patient", "author") if not c.varies_within(document)))
    for column in draft.named("patient") if document and "document" not in draft.given else ():
        if column.varies_within(document) and column.distinct == len(list(groupby(column.cells))):
            raise draft.question(
                f"one document has several values of '{column.name}', as if each person's were numbered from 1. Give "
                f"each an id of its own in the table, or name the column of ids with {flag('document', 'NAME')}."
            )
    times = [*draft.named("turn"), *(c for c in draft.free if is_begin_time(c.name)), *draft.named("time")]
    for share in (1, 0.5):  # the reader names the row of a gap
        readable = (c for c in times if sum(map(bool, map(moment_of, c.cells))) >= share * len(c.cells))
        draft.take("order", (column for column in readable if column.varies_within(document)))


def _may_be_people(column: Column, document: Column | None) -> bool:
    """Whether it has short values that several documents share, and enough of them to fill the folds."""
    pairs = {pair for pair in zip(document.cells if document else column.rows, column.cells, strict=True) if pair[1]}
    is_shared = FOLDS <= column.distinct < len(pairs) and not column.varies_within(document)
    return is_shared and may_be_ids(column.name, set(column.cells) - {""})


def ask_about_people(draft: Draft) -> None:
    """Asks about a column of repeating ids that is left over, since no list of names for people is complete.

    Beside a guessed group, such as the notes' author, it asks about one with more values, which may be the patients.
    """
    group, columns = draft.one("group"), [c for c in draft.free if _may_be_people(c, draft.one("document"))]
    if side := draft.one("split") or group:
        columns = [c for c in columns if side.varies_within(c) and c.distinct > (group or side).distinct]
    if columns and "group" not in draft.given:
        raise draft.question(
            f"several documents share a value of {listed(columns)}. If that says whose they are, give "
            f"{flag('group', max(columns, key=lambda column: column.distinct))}, so that each person stays in one "
            f"fold. If not, give {flag('group', group or '')}."
        )
