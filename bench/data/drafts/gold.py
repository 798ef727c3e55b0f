"""Finds the gold labels and codes. Where two columns could hold them, it asks."""

from collections.abc import Sequence

from bench.data.drafts.names import (
    Trust,
    is_beside_the_point,
    may_name_people,
    means,
    says_a_person,
    says_answers,
    says_codes,
    says_only_label,
    trust,
    weak_source,
)
from bench.data.drafts.speakers import find_coded_roles
from bench.data.drafts.state import Draft, flag, listed
from bench.data.drafts.table import Column
from bench.data.drafts.values import MOST_CODES, MOST_LABELS, Values, agree, code_values, values_of
from bench.data.tables.answer_reader import spelling, yes_or_no
from bench.data.tables.cells import Listed, reach
from bench.data.tables.codes import joined
from bench.data.tables.dialects import caseless
from bench.data.tables.rows import looks_missing

_PEOPLE = ("patient", "author", "worker", "annotator", "role")
_BY_SPEAKER = f"If each speaker's codes have a column of their own, name them all, as in {flag('codes', 'A', 'B')}."


def _code_values(columns: Sequence[Column]) -> Values:
    return code_values(cell for column in columns for cell in column.cells)


def _is_written_list(cell: str) -> bool:
    """Of several names. One of numbers may be a label, such as the range [0, 9]."""
    return ";" in joined(cell) and cell.startswith(("['", '["'))


def _lists_codes(column: Column) -> bool:
    return not says_answers(column.name) and any(";" in cell or _is_written_list(cell) for cell in column.cells)


def _is_of_turns(draft: Draft, column: Column) -> bool:
    """A few documents with two labels are mistakes, which the reader reports."""
    return draft.has_turns and column.varies_within(draft.one("document"), share=0.1)


def _holds_codes(draft: Draft, column: Column) -> bool:
    return says_codes(column.name) or _lists_codes(column) or _is_of_turns(draft, column)


def _values(draft: Draft, column: Column) -> Values:
    return _code_values([column]) if _holds_codes(draft, column) else column.values


def _source(draft: Draft, column: Column) -> str | None:
    if draft.one("labeller") and column.varies_within(draft.one("document")):
        return "a crowd"
    return weak_source(column.name)


def _could_be_gold(draft: Draft, column: Column) -> bool:
    enough = len(_values(draft, column).names) > (0 if says_codes(column.name) else 1)
    is_person = means(column.name, *_PEOPLE) and trust(column.name) is Trust.NONE
    return enough and not (is_beside_the_point(column.name) or is_person or _source(draft, column))


def _holds_labels(draft: Draft, column: Column) -> bool:
    """Whether its name and values together rule out people's names and ids."""
    values = _values(draft, column)
    if values.are_a_scale or column.name == "codes":
        return True
    if values.are_ids or (values.may_be_full_names and column.name != "label"):
        return False
    if column.name == "target":  # of a stance, it is a person
        return all(name.isdigit() for name in values.names)
    if not may_name_people(column.name):
        return True
    voters = (other for other in draft.free if _source(draft, other) and not is_beside_the_point(other.name))
    return any(agree(_pairs(column, other)) for other in voters if not means(other.name, *_PEOPLE))


def _pairs(first: Column, second: Column) -> list[tuple[str, str]]:
    return [(spelling(a), spelling(b)) for a, b in zip(first.cells, second.cells, strict=True) if a and b]


def _likeliest(draft: Draft, candidates: Sequence[Column], ours: str) -> list[Column]:
    """Those with the best claim, less copies. A column with our own name has as good a claim as any."""
    fit = [column for column in candidates if _holds_labels(draft, column)]
    best = max((trust(column.name) for column in fit), default=Trust.NONE)
    likely = [column for column in fit if column.name == ours]
    if best > Trust.LABEL or not likely:
        likely += [column for column in fit if trust(column.name) == best]
    unclear = best <= Trust.LABEL and not any(says_only_label(column.name) for column in likely)
    for column in candidates:
        rivals = trust(column.name) > best or (unclear and column in fit)
        if rivals and any(_values(draft, column).overlap(_values(draft, other)) for other in likely):
            likely.append(column)
    by_content: dict[tuple[str, ...], Column] = {}
    for column in likely:
        by_content.setdefault(tuple(map(spelling, column.cells)), column)
    return list(by_content.values())


def _choose(draft: Draft, candidates: Sequence[Column], ours: str) -> None:
    likely = _likeliest(draft, candidates, ours)
    if len(likely) > 1:
        alike = all(_values(draft, likely[0]).overlap(_values(draft, column)) for column in likely)
        several = f" If each is one expert's, {flag(ours, *likely)} takes their majority." if alike else ""
        example = max(likely, key=lambda column: trust(column.name))
        raise draft.question(
            f"the gold could be in {listed(likely)}. Name the expert's column, as in {flag(ours, example)}.{several}"
        )
    draft.take(ours, likely)


def _ask_for_gold(draft: Draft, candidates: Sequence[Column]) -> str:
    weak = [c for c in draft.free if _source(draft, c) and c.distinct > 1 and not is_beside_the_point(c.name)]
    parts = ["found no column that clearly holds gold labels."]
    for ours, what, on_codes in (("label", "a document's label", False), ("codes", "each row's codes", True)):
        if fitting := [column for column in candidates if _holds_codes(draft, column) == on_codes]:
            parts.append(f"If {what} stands in one of {listed(fitting)}, name it, as in {flag(ours, fitting[0])}.")
    if len(ticks := [column for column in candidates if _is_ticked(column)]) > 1:
        parts.append(f"If each column is one code, give {flag('codes', *ticks)}.")
    if draft.one("role") and sum(_is_of_turns(draft, column) for column in candidates) > 1:
        parts.append(_BY_SPEAKER)
    if weak:
        parts.append(f"The answers in {listed(weak)} seem to be a model's or a crowd's, which are votes and not gold.")
    if not candidates:
        parts.append(
            "A task needs an expert's labels on some rows to score against: add such a column, with 2 to "
            f"{MOST_LABELS} labels, or name it with {flag('label', 'NAME')} or {flag('codes', 'NAME')}."
        )
    return " ".join([*parts, "If there is no gold yet, list the answers with `--labels A,B` or `--codes A,B`."])


def _is_ticked(column: Column) -> bool:
    cells = (cell for cell in set(column.cells) if cell and not looks_missing(cell))
    return all(yes_or_no(cell) is not None or caseless(cell) == "x" for cell in cells)


def _experts(column: Column) -> list[Column]:
    """A list with each expert's answer is a column for each, where they ever differ."""
    if not (any(";" in cell for cell in column.cells) and says_answers(column.name)):
        return [column]
    most = max((len(cell.value) for cell in column.raw if isinstance(cell, Listed)), default=0)
    each = ([reach(cell, str(place)) or "" for cell in column.raw] for place in range(most))
    return [Column(f"{column.name}.{place}", cells, column.rows) for place, cells in enumerate(each)] or [column]


def _declare(draft: Draft, ours: str, values: Values, plural: str, least: int, most: int) -> list[str]:
    columns = draft.ours[ours]
    if len(values.names) < least:
        raise draft.question(
            f"{listed(columns)} must hold {least} to {most} {plural}, short and repeated. Name another with --column."
        )
    draft.notes.append(f"The gold {plural} are read from {listed(columns)}.")
    for column in columns:
        if source := _source(draft, column):
            draft.notes.append(f"'{column.name}' seems to hold the answers of {source}: scores are against those.")
        elif ours not in draft.given and not says_a_person(column.name):
            draft.notes.append(
                f"The name '{column.name}' does not say whose answers it holds. If a model's or a crowd's, they are "
                f"not gold: name an expert's column with {flag(ours, 'NAME')}."
            )
        odd = set(map(spelling, values.odd))
        cells = zip(column.rows, column.cells, strict=True)
        if rows := [row for row, cell in cells if odd.intersection(map(spelling, cell.split(";")))]:
            draft.notes.append(f"Row {rows[0]} of '{column.name}' is unlike the others: fix it, or declare its value.")
    return values.names


def _declare_labels(draft: Draft) -> None:
    columns = draft.ours["label"]
    values = values_of((item for column in columns for item in column.items), len(columns[0].rows))
    draft.labels = _declare(draft, "label", values, "labels", 2, MOST_LABELS)
    draft.notes += [f'In `labels`, add "{gap}" if it is a label, and else empty its cells.' for gap in values.gaps]
    if {"-1", "0"} <= set(values.names):
        draft.notes.append("-1 is taken for a label. If it marks a row with no label, remove it and empty those cells.")
    if len(columns) == 1 and len(experts := _experts(columns[0])) > 1:
        draft.columns = {name: column for name, column in draft.columns.items() if column is not columns[0]}
        draft.ours["label"] = experts


def _declare_codes(draft: Draft) -> None:
    columns = draft.ours["codes"]
    experts = all(trust(column.name) is not Trust.NONE for column in columns)
    draft.code_columns = all(map(_is_ticked, columns)) and not experts
    if draft.code_columns:
        draft.codes = [column.name for column in columns]
        draft.notes.append(f"The gold codes are read from {listed(columns)}, with a column for each.")
    else:
        draft.codes = _declare(draft, "codes", _code_values(columns), "codes", 1, MOST_CODES)
    if role := draft.one("role"):
        find_coded_roles(draft, role)


def find_gold(draft: Draft) -> None:
    candidates = [column for column in draft.free if _could_be_gold(draft, column)]
    # A message's example is the first: so one with names, and on many rows.
    candidates.sort(key=lambda c: (_is_ticked(c) and _holds_codes(draft, c), sum(map(looks_missing, c.cells))))
    of_codes = [column for column in candidates if _holds_codes(draft, column)]
    of_labels = [column for column in candidates if column not in of_codes]
    named = [column for column in of_codes if trust(column.name) is not Trust.NONE]
    if "codes" not in draft.ours:
        _choose(draft, [column for column in named if column.name == "codes" or not draft.one("label")], "codes")
    if "label" not in draft.ours:
        # Beside codes, a column of labels must be named as one, and not be a labeller's single codes.
        codes = _code_values(draft.ours.get("codes", ()))
        beside = [c for c in of_labels if trust(c.name) >= Trust.LABEL and not codes.overlap(c.values)]
        _choose(draft, beside if draft.one("codes") else of_labels, "label")
    if not (draft.one("label") or draft.one("codes")):
        raise draft.question(_ask_for_gold(draft, candidates))
    if draft.one("label"):
        _declare_labels(draft)
    if draft.one("codes"):
        _declare_codes(draft)
    elif turns := [column for column in of_codes if column in draft.free and _is_of_turns(draft, column)]:
        draft.notes.append(
            f"{listed(turns)} may hold each turn's codes. To predict them, add, say, {flag('codes', turns[0])}."
        )
        draft.notes += [_BY_SPEAKER] * bool(draft.one("role") and turns[1:])
    for column in (column for column in draft.free if means(column.name, "worker") or column.name == "model"):
        draft.notes.append(f"It has a column '{column.name}': check that the gold is no crowd's or model's answer.")
