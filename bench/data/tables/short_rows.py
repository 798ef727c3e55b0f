"""Rows with fewer fields than the header. Some platforms leave out a row's last, empty fields; damage looks alike."""

from itertools import groupby, pairwise

from bench.data.tables.formats import Lines
from bench.display.console import plural, warn
from bench.exceptions import InputError

_MOST_SEEN, _SHORT = 10_000, 40


def padded(file: str, lines: Lines, width: int, least: int, read: int) -> Lines:
    """The lines, each with `width` fields. Short ones that are no habit of the program that wrote them are refused.

    Each must have `least` fields, and the first `read` fields hold all that is read.
    """
    runs: list[list[tuple[int, list[str]]]] = []  # of neighbouring short rows
    seen: set[tuple[int, str]] = set()  # the places and the short values of the first whole rows
    is_short = writes_empty_ends = False

    def damaged(number: int, cells: list[str]) -> InputError:
        return InputError(
            f"{file}, row {number}: it has {len(cells)} of the header's {width} fields. The file may be truncated, or "
            "a text with a line end lacks its quotes: copy or export it again."
        )

    for is_short, neighbours in groupby(lines, lambda line: len(line[1]) < width):
        runs += [[]] * is_short
        for number, cells in neighbours:
            if len(cells) < least:
                raise damaged(number, cells)
            if is_short:
                runs[-1].append((number, cells))
            elif not cells[width - 1]:
                writes_empty_ends = True
            elif len(seen) < _MOST_SEEN:
                seen.update((place, cell) for place, cell in enumerate(cells) if 0 < len(cell) < _SHORT)
            yield number, cells + [""] * (width - len(cells))
    short = [line for run in runs for line in run]
    if is_short and all(len(cells) > len(short[-1][1]) for _, cells in short[:-1]):
        raise damaged(*short[-1])
    if short and all(sum(len(cells) - 1 for _, cells in run) + 1 == width for run in runs):
        raise damaged(*short[0])  # each run adds up to one row
    for (number, cells), (_, rest) in (pair for run in runs for pair in pairwise(run)):
        if (width - 1, rest[-1]) in seen and (len(rest) - 1, rest[-1]) not in seen:
            raise damaged(number, cells)  # the next line ends as whole rows do, so it is this row's rest
    if lacking := [line for line in short if len(line[1]) < read]:
        if writes_empty_ends:
            raise damaged(*lacking[0])
        warn(f"{file}: fields missing from {plural(len(lacking), 'row')} (first: {lacking[0][0]}) are read as empty.")
