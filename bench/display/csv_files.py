"""CSV files in which no cell becomes a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence


def as_text(cell: object) -> object:
    """Leads a cell with an apostrophe where a spreadsheet would take it for a formula."""
    risky = isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell) and not re.fullmatch(r"-\d+(\.\d+)?", cell)
    return f"'{cell}" if risky else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    return text.getvalue()
