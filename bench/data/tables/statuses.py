"""The rows of a platform's export that count: those that `where` keeps, and no rejected work."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from operator import methodcaller

from bench.data.tables.answer_reader import spelling, yes_or_no
from bench.data.tables.rows import Row, looks_missing
from bench.display.console import plural, say
from bench.exceptions import InputError
from bench.grouping import grouped
from bench.storage import digest

_STATUS = re.compile(r"status|state|review|approval|decision|verdict")
_MARK = re.compile(r"(is_?|was_?|_)?(reject(ed|iontime)?|tainted|cancell?ed|discarded|spam)")
_APPROVAL = re.compile(r"(is_?)?(approved|accepted)")
_REJECTED = re.compile(r"reject(ed)?|returned|timed.out|discarded|declined|denied|cancell?ed|expired|screened.out")
_ACCEPTED = ("approved", "accepted", "submitted", "completed", "awaiting review")


def concealed(value: str) -> str:
    """A value of `where`, in the form that a saved model keeps, since it may be a worker's name."""
    truth = yes_or_no(value)
    return digest(spelling(value) if truth is None else truth)


def kept_rows(rows: Sequence[Row], where: Mapping[str, Sequence[str]]) -> list[Row]:
    """`where` has the name by which each column is read, and its concealed values. An absent column keeps all."""
    hidden, file = cache(concealed), rows[0].file
    kept = [row for row in rows if all(hidden(row[name]) in values for name, values in where.items() if name in row)]
    if not kept:
        raise InputError(f"{file}: `where` keeps none of its {plural(len(rows), 'row')}. Check its values.")
    if len(kept) < len(rows):
        say(f"{file}: `where` keeps {len(kept):,} of {plural(len(rows), 'row')}.")
    return kept


def _rejects(column: str, cell: str) -> bool:
    if _MARK.fullmatch(column):
        return bool(cell) and yes_or_no(cell) is not False and not looks_missing(cell)
    if _APPROVAL.fullmatch(column):
        return yes_or_no(cell) is False
    return bool(_REJECTED.fullmatch(spelling(cell)))


def refuse_rejected(rows: Sequence[Row], unread: Sequence[str], entry: str) -> None:
    """`rows` are those whose votes count, and `unread` the columns that may hold their status.

    `entry` is the one of the task file that takes `where`, or empty for a saved model's labeller.
    """
    for column in (
        name for name in unread if _STATUS.search(name) or _MARK.fullmatch(name) or _APPROVAL.fullmatch(name)
    ):
        cells = grouped(rows, methodcaller("under", column))
        if bad := [row for cell in cells if _rejects(column, cell) for row in cells[cell]]:
            usual = (cell for cell in cells if spelling(cell) in ("", *_ACCEPTED) or yes_or_no(cell) is not None)
            good = [cell for cell in usual if not _rejects(column, cell)] or ["Approved"]
            where = f"where = {{ {json.dumps(column)} = {json.dumps(good if good[1:] else good[0])} }}"
            fix = f"To leave them out, add `{where}` to {entry}. To count them, list their value there too."
            raise InputError(
                f"{bad[0].file}: the column '{column}' marks {plural(len(bad), 'vote')} as rejected work (first: row "
                f"{bad[0].number}). {fix if entry else 'Remove those rows, or that column.'}"
            )
