"""The sheet in which an expert codes a batch."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

from bench.data.answers import Disputes
from bench.data.documents import Document, Segment
from bench.data.heads import LABEL, Head
from bench.data.tables.corrections import SHOWN, TO_CHECK
from bench.data.tables.gold_files import ALLOWED, CODEBOOK_TAB, CODER
from bench.data.tables.join import FORMAT
from bench.display.csv_files import csv_text
from bench.exceptions import InputError

_TEXT_WIDTH = 90
_WIDTHS = {"text": _TEXT_WIDTH, "document": 16, "turn before": 50, "segment": 11, "role": 11, "fold": 11, CODER: 11}
_TURN, _TO_SETTLE = ("document", "segment", "role", "text"), "to settle"
_LINE_HEIGHT, _MOST_LINES = 15, 27
"""No row of a workbook can be higher than 409 points."""
_NONE = {"none": "No code applies. An empty cell means that the turn has not been coded yet."}


@dataclass(frozen=True)
class _Row:
    cells: Mapping[str, Any]
    asks: Sequence[Head]
    """The heads whose cells the expert fills."""
    starts_document: bool = False


def _text(segments: Sequence[Segment]) -> str:
    return "\n".join(f"{segment.title}\n{segment.text}".strip() for segment in segments)


def _lines(text: str, width: int) -> list[str]:
    """The text as a column wraps it, with room to spare. Capitals are wide, and East Asian letters twice as wide."""
    wide = sum(0.4 * letter.isupper() + (east_asian_width(letter) in "WF") for letter in text)
    letters = int(0.9 * width * len(text) / (len(text) + wide)) if text else width
    return [
        line for paragraph in text.split("\n") for line in textwrap.wrap(paragraph, letters, break_on_hyphens=False)
    ]


def _visible(row: _Row) -> Iterator[tuple[_Row, int]]:
    """The row or, where its text is too long to be seen in one, several; each with its height in lines."""
    lines = _lines(row.cells["text"], _TEXT_WIDTH)
    before = _lines(row.cells.get("turn before", ""), _WIDTHS["turn before"])
    cut = {"turn before": " ".join(["…", *before[1 - _MOST_LINES :]])} if len(before) > _MOST_LINES else {}
    count = math.ceil(len(lines) / _MOST_LINES) or 1
    first, *rest = (lines[i * len(lines) // count : (i + 1) * len(lines) // count] for i in range(count))
    cells = {**row.cells, **cut, **({"text": " ".join(first)} if rest else {})}
    yield _Row(cells, row.asks, row.starts_document), min(max(len(first), len(before), 1), _MOST_LINES)
    for part in rest:
        yield (
            _Row({**cells, "text": " ".join(part), **dict.fromkeys(("turn before", SHOWN, _TO_SETTLE, LABEL))}, ()),
            len(part),
        )


@dataclass(frozen=True)
class Sheet:
    heads: Sequence[Head]
    names: Mapping[str, str]
    """Our name of a column → the task's."""
    codebook: Mapping[str, str]

    def column(self, name: str) -> str:
        return self.names.get(name, name)

    def _conversation(self, document: Document, about: Mapping[str, object]) -> Iterator[_Row]:
        """A row for each segment. A label is asked for on the first."""
        asked = {head: {span.start or 0 for span in head.spans(document)} for head in self.heads}
        for i, segment in enumerate(document.segments):
            cells = {"document": document.id, "segment": i, "role": segment.role, "text": _text([segment]), **about}
            yield _Row(cells, [head for head in self.heads if i in asked[head]], starts_document=not i)

    def batch(self, path: Path, documents: Sequence[Document], folds: Mapping[str, object], coder: str) -> str | bytes:
        """The content of a sheet for new gold. A cohort's documents have no `folds`, and a `coder` may be empty.

        A label that the task's table has already is filled in, unless coders are to be compared.
        """
        rows = []
        for document in documents:
            first, *rest = self._conversation(document, {"fold": folds.get(document.id), CODER: coder})
            if document.label and not coder:
                asks = [head for head in first.asks if head.name != LABEL]
                first = replace(first, cells={**first.cells, LABEL: document.label}, asks=asks)
            rows += [first, *rest]
        return self._content(path, rows, [*_TURN, *[CODER] * bool(coder)], ["fold"] * bool(folds))

    def settling(self, path: Path, documents: Sequence[Document], disputes: Disputes) -> str | bytes:
        """The content of a sheet with whole documents, which asks only where coders differ. It does not name them."""
        rows = []
        for document in documents:
            for i, row in enumerate(self._conversation(document, {})):
                places = {head: (document.id, None if head.unit == "document" else i) for head in row.asks}
                said = {head: disputes[head][place] for head, place in places.items() if place in disputes[head]}
                shown = (f"{head.name}: {' or '.join(sorted(set(map(head.cell, said[head]))))}" for head in said)
                rows.append(replace(row, cells={**row.cells, _TO_SETTLE: ". ".join(shown)}, asks=list(said)))
        return self._content(path, rows, [*_TURN, _TO_SETTLE], [])

    def recheck(self, path: Path, units: Sequence[tuple[Head, Document, int | None]]) -> str | bytes:
        """The content of a sheet of gold to check again, a row for each unit. It shows no model's guess."""
        rows = []
        for head, document, position in units:
            i = head.places([document]).index((document.id, position))
            text = _text(document.segments[head.spans(document)[i]])
            gold = {TO_CHECK: head.name, SHOWN: head.cell(head.answer(head.units([document])[i]))}
            place = {"segment": position, "turn before": _text(document.segments[: position or 0][-1:])}
            rows.append(_Row({"document": document.id, **place, "text": text, **gold}, [head]))
        shown = [TO_CHECK, SHOWN] if self.heads[1:] else [SHOWN]
        return self._content(path, rows, ["document", "segment", "turn before", "text", *shown], [])

    def _content(self, path: Path, rows: Sequence[_Row], before: Sequence[str], after: Sequence[str]) -> str | bytes:
        """The columns `before` and `after` stand around those for the answers."""
        is_csv, answers = path.suffix.lower() == ".csv", [head.name for head in self.heads]
        # A workbook has these in its tab of allowed answers.
        asked = ";".join(name for head in self.heads if not head.exclusive for name in head.full_names)
        about = {**({"asked": asked} if asked else {}), "bench_format": FORMAT} if is_csv else {}
        unused = ("segment", "role", "turn before") if self.heads[-1].unit == "document" else ()
        columns = [*(name for name in before if name not in unused), *about, *answers, *after]
        visible = [part for row in rows for part in ([(row, 1)] if is_csv else _visible(row))]
        table: list[Sequence[object]] = [list(map(self.column, columns))]
        table += [list(map({**about, **row.cells}.get, columns)) for row, _ in visible]
        if is_csv:
            return "\ufeff" + csv_text(table)
        from openpyxl import Workbook

        from bench.labelling.workbooks import as_bytes, fill_tab

        book, allowed = Workbook(), self._allowed()
        book.active.title = "Batch"
        fill_tab(book.active, table, [_WIDTHS.get(name, 30) for name in columns])
        self._mark(book.active, columns, visible)
        first, *rest = ([*answer, head.name] for head in self.heads for answer in allowed[head].items())
        codebook: list[Sequence[object]] = [[ALLOWED, "Meaning", "For", "bench_format"], [*first, FORMAT], *rest]
        fill_tab(book.create_sheet(CODEBOOK_TAB), codebook, [30, _TEXT_WIDTH, 16, 14])
        return as_bytes(book)

    def _allowed(self) -> dict[Head, dict[str, str | None]]:
        """For each head, its allowed answers with their meanings."""
        return {
            head: dict.fromkeys(head.classes) | head.described(self.codebook) | ({} if head.exclusive else _NONE)
            for head in self.heads
        }

    def _mark(self, tab: Any, columns: Sequence[str], visible: Sequence[tuple[_Row, int]]) -> None:
        """Sets the rows' heights, draws a line between documents, and offers its answers in each cell to fill."""
        from openpyxl.styles import Border, PatternFill, Side
        from openpyxl.worksheet.datavalidation import DataValidation

        lists, first = {}, 2
        for head, answers in self._allowed().items():
            cells, first = f"{CODEBOOK_TAB}!$A${first}:$A${first + len(answers) - 1}", first + len(answers)
            # Several codes are typed with semicolons, so there the list only suggests.
            prompt = "Choose one." if head.exclusive else "Choose a code, or type several with ; between them, or none."
            lists[head] = DataValidation(
                "list", cells, allow_blank=True, showErrorMessage=head.exclusive, showInputMessage=True, prompt=prompt
            )
            tab.add_data_validation(lists[head])
        for line, (row, height) in enumerate(visible, 2):
            tab.row_dimensions[line].height = _LINE_HEIGHT * height
            for column in range(len(columns)) if row.starts_document else ():
                tab.cell(line, column + 1).border = Border(top=Side("medium"))
            for head in row.asks:
                cell = tab.cell(line, columns.index(head.name) + 1)
                cell.fill, cell.number_format = PatternFill("solid", fgColor="FFF8DC"), "@"
                lists[head].add(cell)


def require_unused(path: Path) -> None:
    """Even an empty sheet may be open on someone's desk, or have a copy there."""
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"--out {path}: name an .xlsx or .csv file.")
    if path.exists():
        raise InputError(f"{path} exists, and someone may have begun to fill it. Name another file with --out.")
