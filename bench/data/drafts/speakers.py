"""Finds whose turns are coded, and gives each role a head where the roles have different codes."""

import re
from collections.abc import Sequence
from itertools import combinations, compress

from bench.data.drafts.state import Draft
from bench.data.drafts.table import Column
from bench.data.drafts.values import code_values, codes_in
from bench.data.heads import Head
from bench.data.tables.answer_reader import yes_or_no
from bench.data.tables.dialects import caseless


def _has_a_code(draft: Draft, cell: str) -> bool:
    """Tools write `none`, `n/a` or 0 on the rows that nobody was asked to code."""
    return bool(codes_in(cell)) and not (draft.code_columns and yes_or_no(cell) is False)


def _has_one_each(documents: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Whether every turn of a coded conversation has exactly one code. An empty cell there may mean no code."""
    counts = [max(len(codes_in(cell)) for cell in cells) for cells in zip(*columns, strict=True)]
    coded = set(compress(documents, counts))
    return all(count == 1 for document, count in zip(documents, counts, strict=True) if document in coded)


def find_coded_roles(draft: Draft, roles: Column) -> None:
    """Sets `coded_role` where one role is coded, and `heads` where several are, each in its own way."""
    speakers, heads = list(map(caseless, roles.cells)), {}
    documents, classes = (draft.one("document") or draft.ours["text"][0]).cells, {}
    for role in filter(None, dict.fromkeys(speakers)):
        speaks = [speaker == role for speaker in speakers]
        cells = {column: list(compress(column.cells, speaks)) for column in draft.ours["codes"]}
        if columns := tuple(column for column in cells if any(_has_a_code(draft, c) for c in set(cells[column]))):
            name = re.sub(r"^(?=\d|$)", "role_", re.sub(r"\W+", "_", role).strip("_"))
            classes[role] = code_values([cell for column in columns for cell in cells[column]])
            one_each = _has_one_each(list(compress(documents, speaks)), [cells[column] for column in columns])
            names = tuple(classes[role].names)
            heads[Head(name, names, exclusive=one_each and len(names) > 1, role=role)] = columns
    alike = len(set(heads.values())) == 1 and all(a.overlap(b) for a, b in combinations(classes.values(), 2))
    if len(heads) == 1:
        (draft.coded_role,) = classes
    elif not (alike or draft.code_columns) and all(head.classes for head in heads):
        draft.heads = heads
