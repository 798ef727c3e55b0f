"""Which codes the rows of a sheet or a file of votes were asked about. A code that was added later is not absent."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from bench.data.heads import Head
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import sheet_lines
from bench.data.tables.join import of_known_format
from bench.data.tables.rows import read_table
from bench.storage import digest

CODEBOOK_TAB, ALLOWED = "Codebook", "Allowed answer"


@lru_cache(64)
def _names(cell: str) -> frozenset[str]:
    return frozenset(caseless(name).removeprefix("'") for name in cell.split(";"))


def asked_in(cell: str, head: Head) -> list[str]:
    """The head's classes that a cell of the column `asked` lists. One that lists none of them says nothing."""
    listed = [name for name in head.classes if _names(cell) & {caseless(name), caseless(head.full_name(name))}]
    return listed or list(head.classes)


def asked_by_tab(path: Path) -> str:
    """What a workbook's tab of allowed answers lists, as a cell of `asked`. Empty where there is no such tab."""
    if path.suffix.lower() != ".xlsx" or CODEBOOK_TAB not in sheet_lines(path, str(path)):
        return ""
    rows = read_table(path, (), [ALLOWED, "bench_format"], Dialect(sheet=CODEBOOK_TAB))
    return ";".join(of_known_format(row)[ALLOWED] for row in rows)


def codebook_hash(codebook: Mapping[str, str], classes: Sequence[str]) -> str:
    """The hash of what these classes mean. It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"c{digest({name: codebook.get(name) for name in classes})[:8]}"
