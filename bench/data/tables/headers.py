"""Finds a table's header, and in it the columns that are asked for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import islice

from bench.data.tables.cells import dotted_names, has_field, reach
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import HEADER_SEARCH, Lines, is_header
from bench.exceptions import InputError

_NOT_TO_MISS = ("document", "group", "split", "order", "role", "title", "label", "codes", "labeller", "vote", "segment")
"""Optional columns without which a table is still read, with another result."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    """The table's own, in lowercase."""
    nested: Mapping[str, Mapping[int, str]]
    """A dotted name → its cell in each row that has one. These columns follow the table's own."""
    columns: Mapping[str, int]
    """Our name → its place."""
    parts: Mapping[str, Mapping[str, str]]
    """Our name for several columns → the table's name for each → its key in `columns`."""
    number: int


def wanted(required: Sequence[str], dialect: Dialect) -> list[tuple[str, ...]]:
    """For each required column, the names of which a header must have one."""
    return [tuple(map(caseless, dialect.spellings(name))) for name in required]


def _nested(names: Sequence[str], lines: Lines, asked: Iterable[str]) -> tuple[dict[str, dict[int, str]], Lines]:
    """The dotted names that some row has, and the lines again."""
    roots = [(path, i) for path in asked for i, name in enumerate(names) if path.startswith(f"{name}.")]
    if not roots:
        return {}, lines
    body, reached = list(lines), dict[str, dict[int, str]]()
    for path, i in roots:
        for number, cells in body:
            if i < len(cells) and (cell := reach(cells[i], path[len(names[i]) + 1 :])) is not None:
                reached.setdefault(path, {})[number] = cell
    return {path: cells for path, cells in reached.items() if has_field(cells.values())}, iter(body)


def _chosen(name: str, dialect: Dialect, present: Sequence[str], taken: Iterable[str]) -> str:
    """The first spelling that the table has. A later one never takes a column that is `taken` by another name."""
    first, *others = map(caseless, dialect.spellings(name))
    free = (other for other in others if other in present and other not in taken)
    return first if first in present else next(free, first)


def find_header(
    file: str, lines: Lines, required: Sequence[str], optional: Sequence[str], dialect: Dialect
) -> tuple[Header, Lines]:
    """And the lines below it. `lines` has no empty ones."""
    needed = wanted(required, dialect)
    ours = list(dict.fromkeys((*required, *(name for name in optional if name not in dialect.unread))))
    first = next((one for one in lines if not 0 < one[0] < dialect.header_row or is_header(one[1], needed)), None)
    if first is None:
        raise InputError(f"{file}: the table is empty. It needs a header with: {', '.join(required)}.")
    names = [caseless(cell) for cell in first[1]]
    asked = {caseless(theirs) for name in ours for theirs in (*dialect.spellings(name), *dialect.several.get(name, ()))}
    nested, lines = _nested(names, lines, sorted(asked - set(names)))
    present = [*names, *nested]
    spelled, parts = dict[str, str](), dict[str, dict[str, str]]()
    taken = {caseless(dialect.spellings(name)[0]) for name in ours}
    for name in ours:
        listed = [caseless(theirs) for theirs in dialect.several.get(name, ())]
        absent = [theirs for theirs in listed if theirs not in present]
        if absent and name in present and (name in dialect.fallbacks or absent == listed):
            spelled[name] = name
        elif absent and name in required:
            raise _missing_column(file, names, name, absent[0], needed, lines, dialect)
        elif listed:
            parts[name] = {theirs: f"{name} ({theirs})" for theirs in listed if theirs in present}
            spelled |= {key: theirs for theirs, key in parts[name].items()}
        else:
            spelled[name] = _chosen(name, dialect, present, taken)
            # Of several exports, one may have the plain name where another needs its own.
            if spelled[name] not in present and name not in required and name not in taken:
                spelled[name] = name
            if spelled[name] not in present and name in required:
                raise _missing_column(file, names, name, spelled[name], needed, lines, dialect)
    _check_names(file, names, spelled, present, dialect)
    columns = {name: present.index(theirs) for name, theirs in spelled.items() if theirs in present}
    return Header(names, nested, columns, {name: theirs for name, theirs in parts.items() if theirs}, first[0]), lines


def _check_names(
    file: str, names: Sequence[str], spelled: Mapping[str, str], present: Sequence[str], dialect: Dialect
) -> None:
    """Refuses a column that is named twice, and one that narrowly misses a name which matters."""
    used = {*spelled.values(), *map(caseless, dialect.columns.values()), *dialect.unread}
    others = [name for name in names if name not in used]
    for name, theirs in spelled.items():
        if names.count(theirs) > 1:
            raise InputError(f"{file}: two columns are named '{theirs}'. Rename or remove one.")
        if theirs in present or name not in (*_NOT_TO_MISS, *dialect.heads):
            continue
        with_id = [other for other in others if name in ("document", "group") and re.fullmatch(f"{name}.?id", other)]
        if nearest := with_id or get_close_matches(theirs, others, n=1, cutoff=0.85):
            use = dialect.fix(f"To use it, rename it to {name}", name, nearest[0])
            skip = replace(dialect, set_in="", entry="") if dialect.entry else dialect
            raise InputError(
                f"{file}: the column '{nearest[0]}' may be meant as '{name}'. {use} "
                + skip.fix("To leave it out, give it quite another name", name, "")
            )


def _missing_column(
    file: str,
    names: Sequence[str],
    name: str,
    spelling: str,
    needed: Sequence[Sequence[str]],
    lines: Lines,
    dialect: Dialect,
) -> InputError:
    top = list(islice(lines, HEADER_SEARCH))
    for number, cells in top:
        if is_header(cells, needed):
            fix = dialect.fix("Remove the rows above it", "header_row", number)
            return InputError(f"{file}: the header is on row {number}, below a title. {fix}")
    firsts = [theirs[0] for theirs in needed]
    inner = [path for _, cells in top[:1] for pair in zip(cells, names, strict=False) for path in dotted_names(*pair)]
    nearest = [path for path in inner if path.endswith(f".{spelling.rpartition('.')[2]}")]
    nearest += get_close_matches(spelling, [theirs for theirs in names if theirs not in firsts], n=1)
    hint = f" (is it '{nearest[0]}'?)" if nearest else ""
    theirs = nearest[0] if nearest else "ITS_NAME"
    fix = dialect.fix(f"The header needs {', '.join(firsts)}: rename the column", name, theirs)
    return InputError(f"{file}: no column '{spelling}'{hint}. {fix}")
