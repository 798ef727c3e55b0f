"""Exports that give a segment a row for each of its codes, as Taguette and other tools for qualitative coding do."""

from collections.abc import Sequence

from bench.data.schema import Schema
from bench.data.tables.answer_reader import NO_CODES
from bench.data.tables.dialects import caseless
from bench.data.tables.rows import Row


def _names_segments(rows: Sequence[Row], column: str) -> bool:
    """Whether a column has an id or a time: one value never stands beside two texts, and it is no copy of the text."""
    texts = {row.under(column): row["text"] for row in rows}
    is_text = all(row.under(column) == row["text"] for row in rows)
    return not is_text and "" not in texts and all(texts[row.under(column)] == row["text"] for row in rows)


def by_segment(rows: Sequence[Row], schema: Schema) -> list[list[Row]]:
    """One document's rows, with those together that differ in nothing but their code.

    A short turn may be said twice. So such rows must be neighbours, unless another column tells segments apart.
    """
    listing = (head.name for head in schema.segment_heads if not head.exclusive and not rows[0].parts(head.name))
    tags = next(filter(rows[0].__contains__, listing), None)
    if tags is None or len({row["text"] for row in rows}) == len(rows):
        return [[row] for row in rows]
    others = [column for column in rows[0].header if column != caseless(rows[0].dialect.spellings(tags)[0])]
    has_ids = any(_names_segments(rows, column) for column in others)
    segments: list[list[Row]] = []
    latest: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        key, code = tuple(map(row.under, others)), caseless(row.cell(tags, lists=True))
        alike = latest.get(key, [])
        codes = {caseless(other.cell(tags, lists=True)) for other in alike}
        is_further_code = alike and code not in codes and {code, *codes}.isdisjoint(("", *NO_CODES))
        if is_further_code and (has_ids or alike is segments[-1]):
            alike.append(row)
        else:
            latest[key] = [row]
            segments.append(latest[key])
    return segments
