"""The sheet in which an expert codes a batch."""

import io
import math
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any
from unicodedata import east_asian_width

from bench.data.documents import Document, Segment
from bench.data.heads import Head
from bench.data.tables.asked import ALLOWED, CODEBOOK_TAB
from bench.data.tables.corrections import SHOWN
from bench.data.tables.join import FORMAT
from bench.display.csv_files import csv_text
from bench.exceptions import InputError

_TEXT_WIDTH = 90
_WIDTHS = {"text": _TEXT_WIDTH, "document": 16, "turn before": 50, SHOWN: 30}
_LINE_HEIGHT, _MOST_LINES = 15, 27
"""No row of a workbook can be higher than 409 points."""
_SHEET = "Batch"


def _text(segments: Sequence[Segment]) -> str:
    return "\n".join(f"{segment.title}\n{segment.text}".strip() for segment in segments)


def _lines(text: str, width: int) -> list[str]:
    """The text as a column wraps it, with room to spare. Capitals are wide, and East Asian letters twice as wide."""
    wide = sum(0.4 * letter.isupper() + (east_asian_width(letter) in "WF") for letter in text)
    letters = int(0.9 * width * len(text) / (len(text) + wide)) if text else width
    return [
        line for paragraph in text.split("\n") for line in textwrap.wrap(paragraph, letters, break_on_hyphens=False)
    ]


def _visible(row: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The row or, where its text is too long to be seen in one, several. The first of them takes the answer."""
    lines, before = _lines(row["text"], _TEXT_WIDTH), _lines(row.get("turn before") or "", _WIDTHS["turn before"])
    cut = {"turn before": " ".join(["…", *before[1 - _MOST_LINES :]])} if len(before) > _MOST_LINES else {}
    count = math.ceil(len(lines) / _MOST_LINES) or 1
    for i in range(count):
        part = lines[i * len(lines) // count : (i + 1) * len(lines) // count]
        text = {"text": " ".join(part)} if count > 1 else {}
        further = {"to fill": False, "turn before": None, SHOWN: None} if i else {}
        yield {**row, **cut, **text, **further, "lines": min(max(len(part), 0 if i else len(before), 1), _MOST_LINES)}


@dataclass(frozen=True)
class Sheet:
    head: Head
    names: Mapping[str, str]
    """Our name of a column → the task's."""
    codebook: Mapping[str, str]

    @property
    def _columns(self) -> list[str]:
        roles = ["role"] if self.head.unit == "segment" else []
        return ["document", *([] if self.head.exclusive else ["segment"]), *roles, "text", self.head.name, "fold"]

    def _rows(self, documents: Sequence[Document], folds: Sequence[int | None]) -> list[dict[str, Any]]:
        rows = []
        for number, (document, fold) in enumerate(zip(documents, folds, strict=True)):
            asked = [span.start or 0 for span in self.head.spans(document)]
            for i, segment in enumerate(document.segments):
                cells = {
                    "document": document.id,
                    "segment": i,
                    "role": segment.role,
                    "text": _text([segment]),
                    self.head.name: None,
                }
                rows.append(
                    {**cells, "fold": "train" if fold is None else fold, "number": number, "to fill": i in asked}
                )
        return rows

    def content(self, path: Path, documents: Sequence[Document], folds: Sequence[int | None]) -> str | bytes:
        """A fold of None only trains."""
        return self._saved(path, self._rows(documents, folds))

    def _saved(self, path: Path, rows: Sequence[Mapping[str, Any]]) -> str | bytes:
        header = [self.names.get(name, name) for name in self._columns]
        if path.suffix.lower() == ".csv":
            # A workbook has these in its tab of allowed answers.
            about = {**({} if self.head.exclusive else {"asked": ";".join(self.head.classes)}), "bench_format": FORMAT}
            at = self._columns.index(self.head.name)
            columns = [*self._columns[:at], *about, *self._columns[at:]]
            lines = ([{**about, **row}[name] for name in columns] for row in rows)
            return "\ufeff" + csv_text([[*header[:at], *about, *header[at:]], *lines])
        import openpyxl

        book, file = openpyxl.Workbook(), io.BytesIO()
        self._fill(book.active, header, [part for row in rows for part in _visible(row)])
        self._fill_codebook(book.create_sheet(CODEBOOK_TAB))
        book.save(file)
        return file.getvalue()

    def _fill(self, sheet: Any, header: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> None:
        from openpyxl.styles import Border, PatternFill, Side
        from openpyxl.worksheet.datavalidation import DataValidation

        columns, one = self._columns, self.head.exclusive
        sheet.title = _SHEET
        _write(sheet, header, [[row[name] for name in columns] for row in rows])
        _widen(sheet, [{**_WIDTHS, self.head.name: 30}.get(name, 11) for name in columns])
        # Several codes are typed with semicolons, so there the list only suggests.
        allowed = f"{CODEBOOK_TAB}!$A$2:$A${len(self.head.outputs) + 1}"
        choices = DataValidation("list", allowed, allow_blank=True, showErrorMessage=one, showInputMessage=True)
        choices.prompt = "Choose one label." if one else "Choose a code, or type several with ; between them, or none."
        sheet.add_data_validation(choices)
        for line, (row, before) in enumerate(zip(rows, [rows[0], *rows], strict=False), 2):
            sheet.row_dimensions[line].height = _LINE_HEIGHT * row["lines"]
            if row["number"] != before["number"]:
                for column in range(1, len(columns) + 1):
                    sheet.cell(line, column).border = Border(top=Side("medium"))
            if row["to fill"]:
                cell = sheet.cell(line, columns.index(self.head.name) + 1)
                cell.fill, cell.number_format = PatternFill("solid", fgColor="FFF8DC"), "@"
                choices.add(cell)

    def _fill_codebook(self, sheet: Any) -> None:
        rows = [[name, self.codebook.get(name)] for name in self.head.classes]
        if not self.head.exclusive:
            rows.append(["none", "No code applies. An empty cell means that the turn has not been coded yet."])
        _write(sheet, [ALLOWED, "Meaning", "bench_format"], [[*rows[0], FORMAT], *rows[1:]])
        _widen(sheet, [30, _TEXT_WIDTH, 14])


class Recheck(Sheet):
    """Gold to check again, a row for each document or segment. It shows no model's guess."""

    @property
    def _columns(self) -> list[str]:
        place = [] if self.head.exclusive else ["segment", "turn before"]
        return ["document", *place, "text", SHOWN, self.head.name]

    def of_units(self, path: Path, units: Sequence[tuple[Document, int | None]]) -> str | bytes:
        rows = []
        for document, position in units:
            cells: dict[str, Any] = {"text": _text(document.segments), SHOWN: document.label}
            if position is not None:
                segment, before = document.segments[position], document.segments[:position][-1:]
                gold = ";".join(code for code in self.head.classes if code in (segment.codes or ())) or "none"
                cells = {
                    "segment": position,
                    "turn before": _text(before),
                    "text": _text([segment]),
                    SHOWN: gold,
                }
            rows.append({"document": document.id, **cells, self.head.name: None, "number": 0, "to fill": True})
        return self._saved(path, rows)


def _write(sheet: Any, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    from openpyxl.styles import Alignment, Font

    wrapped = Alignment(wrap_text=True, vertical="top")
    for line, row in enumerate([header, *rows], 1):
        for column, value in enumerate(row, 1):
            cell = sheet.cell(line, column, _escaped(value) if isinstance(value, str) else value)
            cell.alignment = wrapped
            if isinstance(value, str):
                cell.data_type, cell.quotePrefix = "s", True  # never a formula, even once it is edited
            if line == 1:
                cell.font = Font(bold=True)
    sheet.freeze_panes = "A2"


def _escaped(text: str) -> str:
    """As a workbook stores the characters that XML forbids, and text that looks like one of those."""
    return re.sub(
        r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)", lambda found: f"_x{ord(found[0]):04X}_", text
    )


def _widen(sheet: Any, widths: Sequence[int]) -> None:
    for letter, width in zip(ascii_uppercase, widths, strict=False):
        sheet.column_dimensions[letter].width = width


def require_unused(path: Path) -> None:
    """Even an empty sheet may be open on someone's desk, or have a copy there."""
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"--out {path}: name an .xlsx or .csv file.")
    if path.exists():
        raise InputError(f"{path} exists, and someone may have begun to fill it. Name another file with --out.")
