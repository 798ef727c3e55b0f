"""CSV files in which no cell becomes a formula."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain


def as_text(cell: object) -> object:
    """Leads a cell with an apostrophe where a spreadsheet would take it for a formula."""
    risky = isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell) and not re.fullmatch(r"-\d+(\.\d+)?", cell)
    return f"'{cell}" if risky else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def csv_table(rows: Sequence[Mapping[str, object]], header: Iterable[str] = ()) -> str:
    """Rows by their keys. The columns are those of `header`, and then any others that some row has."""
    columns = list(dict.fromkeys(chain(header, *rows)))
    return csv_text([columns, *(list(map(row.get, columns)) for row in rows)])
