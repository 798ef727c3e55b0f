"""Rows with fewer fields than the header. Some platforms leave out a row's last, empty fields; damage looks alike."""

from collections.abc import Sequence

from bench.display.console import plural, warn
from bench.exceptions import InputError

_MOST_SEEN, _SHORT = 10_000, 40


class ShortRows:
    """Watches a table's rows. Each must have `least` fields, and the first `read` fields hold all that is read."""

    def __init__(self, file: str, width: int, least: int, read: int) -> None:
        self._file, self._width, self._least, self._read = file, width, least, read
        self._runs: list[list[tuple[int, int]]] = [[]]
        """The number and the length of each short row, in runs of neighbours. Only the last run may be empty."""
        self._writes_empty_ends = False
        self._seen: set[tuple[int, str]] = set()
        """The places and the short values of the first whole rows."""
        self._ends: dict[tuple[int, str], tuple[int, int]] = {}
        """The place and the value of the last field of a short row that follows another → that other."""

    def filled(self, number: int, cells: list[str]) -> list[str]:
        if len(cells) >= self._width:
            self._writes_empty_ends |= not cells[self._width - 1]
            if len(self._seen) < _MOST_SEEN:
                self._seen.update((place, cell) for place, cell in enumerate(cells) if len(cell) < _SHORT)
            if self._runs[-1]:
                self._runs.append([])
            return cells
        if len(cells) < self._least:
            raise self._damaged(number, len(cells))
        if self._runs[-1] and len(cells[-1]) < _SHORT:
            self._ends.setdefault((len(cells) - 1, cells[-1]), self._runs[-1][-1])
        self._runs[-1].append((number, len(cells)))
        return cells + [""] * (self._width - len(cells))

    def check(self) -> None:
        """After the last row: refuses short rows that are no habit of the program that wrote them."""
        short = [row for run in self._runs for row in run]
        if not short:
            return
        if self._runs[-1] and all(length > short[-1][1] for _, length in short[:-1]):
            raise self._damaged(*short[-1])
        if all(self._is_one_row(run) for run in self._runs if run):
            raise self._damaged(*short[0])
        for (place, cell), before in self._ends.items():
            if cell and (self._width - 1, cell) in self._seen and (place, cell) not in self._seen:
                raise self._damaged(*before)  # the next line ends as whole rows do, so it is this row's rest
        if lacking := [(number, length) for number, length in short if length < self._read]:
            if self._writes_empty_ends:
                raise self._damaged(*lacking[0])
            warn(
                f"{self._file} has {plural(len(lacking), 'row')} with fewer fields than the header (first: row "
                f"{lacking[0][0]}). Their last fields are read as empty. Check that no text has lost its quotes."
            )

    def _is_one_row(self, run: Sequence[tuple[int, int]]) -> bool:
        """Broken by line ends in a text without quotes."""
        return sum(length - 1 for _, length in run) + 1 == self._width

    def _damaged(self, number: int, length: int) -> InputError:
        return InputError(
            f"{self._file}, row {number}: it has {length} of the header's {self._width} fields. The file may be "
            "truncated, or a text with a line end lacks its quotes: copy or export it again."
        )
