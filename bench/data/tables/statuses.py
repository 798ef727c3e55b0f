"""The rows of a platform's export that count: those that `where` keeps, and no rejected work."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

from bench.data.tables.answer_reader import spelling, yes_or_no
from bench.data.tables.rows import Row, looks_missing
from bench.display.console import plural
from bench.exceptions import InputError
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
    """`where` has the name by which each column is read, and its concealed values."""
    hidden = cache(concealed)
    return [row for row in rows if all(hidden(row[column]) in values for column, values in where.items())]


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
    for column in unread:
        if not (_STATUS.search(column) or _MARK.fullmatch(column) or _APPROVAL.fullmatch(column)):
            continue
        cells = Counter(row.under(column) for row in rows)
        if bad := {cell for cell in cells if _rejects(column, cell)}:
            usual = [cell for cell in cells if spelling(cell) in ("", *_ACCEPTED) or yes_or_no(cell) is not None]
            good = [cell for cell in usual if cell not in bad] or ["Approved"]
            first = next(row for row in rows if row.under(column) in bad)
            where = f"where = {{ {json.dumps(column)} = {json.dumps(good if good[1:] else good[0])} }}"
            fix = f"To leave them out, add `{where}` to {entry}. To count them, list their value there too."
            raise InputError(
                f"{first.file}: the column '{column}' marks {plural(sum(map(cells.__getitem__, bad)), 'vote')} as "
                f"rejected work (first: row {first.number}). {fix if entry else 'Remove those rows, or that column.'}"
            )
