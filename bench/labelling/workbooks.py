"""Writes workbooks that hold users' text."""

import io
import re
from collections.abc import Sequence
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter

_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
"""The characters that XML forbids, and text that looks like the escape of one."""


def fill_tab(tab: Any, rows: Sequence[Sequence[object]], widths: Sequence[int]) -> None:
    """The first row is the header. No text becomes a formula, even once it is edited."""
    wrapped = Alignment(wrap_text=True, vertical="top")
    for line, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            is_text = isinstance(value, str)
            escaped = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value)) if is_text else value
            cell = tab.cell(line, column, escaped)
            cell.alignment = wrapped
            if is_text:
                cell.data_type, cell.quotePrefix = "s", True
    for cell, width in zip(tab[1], widths, strict=True):
        cell.font, tab.column_dimensions[get_column_letter(cell.column)].width = Font(bold=True), width
    tab.freeze_panes = "A2"


class _InMemory(ExcelWriter):  # type: ignore[misc]
    """openpyxl's own writer puts each tab in the system's temporary folder, where a killed command leaves it."""

    def write_worksheet(self, tab: Any) -> None:
        writer = WorksheetWriter(tab, io.BytesIO())
        writer.write()
        self._archive.writestr(tab.path[1:], writer.read())
        self.manifest.append(tab)


def as_bytes(book: Any) -> bytes:
    file = io.BytesIO()
    _InMemory(book, ZipFile(file, "w", ZIP_DEFLATED)).save()
    return file.getvalue()
