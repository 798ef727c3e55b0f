"""Finds the gold labels and codes, and a head for each speaker. Where it cannot tell, it asks."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, compress

from bench.data.drafts.columns import Column, classes_in, level_of, overlap
from bench.data.drafts.draft import Draft, flag, listed, toml
from bench.data.drafts.names import PERSONAL
from bench.data.tables.answer_reader import NO_CODES, joined, yes_or_no
from bench.data.tables.dialects import caseless
from bench.data.tables.main_table import COLUMNS
from bench.data.tables.rows import looks_missing
from bench.grouping import grouped


def _is_weak(draft: Draft, column: Column) -> bool:
    """Whether it holds a model's or a crowd's answers. Mechanical Turk names those `Answer.NAME`."""
    differs_by_worker = draft.one("labeller") and column.varies_within(draft.one("document"))
    return bool(differs_by_worker) or column.mentions("model", "crowd") or column.name.startswith("answer.")


def _is_an_experts(column: Column) -> bool:
    """Or its name says only that it holds labels. Any other word, as in `o3_label`, may be the name of a model."""
    return column.mentions("gold", "expert") or column.mentions("label", only=True)


def _holds_codes(draft: Draft, column: Column) -> bool:
    """A few conversations with two labels are mistakes, which the reader reports."""
    has_lists = any(";" in cell for cell in column.cells) and not column.mentions("answers")
    is_of_turns = draft.has_turns and column.varies_within(draft.one("document"), share=0.1)
    return column.mentions("codes") or column.name == "code" or has_lists or is_of_turns


def _holds_classes(column: Column) -> bool:
    """Whether its values or its name rule out people's names and ids, which must stay out of records."""
    names = column.classes
    if 2 * sum(level_of(name) is not None for name in names) > len(names) or column.name == "codes":
        return True
    are_full_names = column.name != "label" and all(name.istitle() and " " in name for name in names)
    are_ids = any(re.fullmatch(PERSONAL, caseless(name)) for name in names)
    return column.mentions("label", "gold") and not (are_ids or are_full_names)


def _choose(draft: Draft, ours: str, candidates: Sequence[Column]) -> None:
    fit = [column for column in candidates if _holds_classes(column)]
    if ours == "codes" or draft.one("codes"):  # codes, and labels beside them, must be named as such
        fit = [column for column in fit if column.mentions("label", "gold", "expert")]
    best = list(filter(_is_an_experts, fit)) or fit
    rivals = [c for c in candidates if _is_an_experts(c) and any(overlap(c.classes, other.classes) for other in best)]
    likely = sorted(dict.fromkeys([*best, *rivals]), key=lambda column: not column.mentions("gold", "expert"))
    if len(likely) > 1 and ours not in draft.ours:
        raise draft.question(
            f"the gold could be in {listed(likely)}. Name the expert's column, as in {flag(ours, likely[0])}. If each "
            f"is one expert's, or one speaker's, name them all: {flag(ours, *likely)}."
        )
    draft.take(ours, likely)


def _codes_in(cell: str) -> list[str]:
    parts = (part.strip() for part in re.split("[;,]", joined(cell)))
    return [] if looks_missing(cell) else [part for part in parts if part and caseless(part) not in NO_CODES]


def _codes_of(columns: Sequence[Column]) -> list[str]:
    names = classes_in(joined(cell) for column in columns for cell in column.cells)
    return [name for name in names if caseless(name) not in NO_CODES]


def _is_ticked(column: Column) -> bool:
    """Whether it is the column of one code, with yes or no on each row."""
    cells = (cell for cell in set(column.cells) if cell and not looks_missing(cell))
    return not _is_an_experts(column) and all(yes_or_no(cell) is not None or caseless(cell) == "x" for cell in cells)


def _by_role(draft: Draft, columns: Sequence[Column], ticked: bool = False) -> dict[str, list[Column]]:
    """Each coded role → the columns of its codes, with its turns alone. Tools write n/a or 0 on the other turns."""
    roles, coded = [caseless(cell) for column in draft.ours.get("role", ()) for cell in column.cells], {}
    for role in filter(None, dict.fromkeys(roles)):
        speaks = [speaker == role for speaker in roles]
        parts = (Column(c.name, [*compress(c.cells, speaks)], [*compress(c.rows, speaks)]) for c in columns)
        coded[role] = [
            c for c in parts if any(_codes_in(x) and not (ticked and yes_or_no(x) is False) for x in c.cells)
        ]
    return {role: columns for role, columns in coded.items() if columns}


def _heads(draft: Draft, columns: Sequence[Column]) -> Iterator[tuple[str, list[Column]]]:
    """Each head's role, which is empty for all, and its columns. Columns with the same codes are several experts'."""
    codes = {column: _codes_of([column]) for column in columns}
    first = {a: next(b for b in columns if codes[b] and (not codes[a] or overlap(codes[a], codes[b]))) for a in columns}
    for alike in grouped(columns, first.__getitem__).values():
        by_role = _by_role(draft, alike)
        pairs = combinations(by_role.values(), 2)
        is_shared = all(listed(a) == listed(b) and overlap(_codes_of(a), _codes_of(b)) for a, b in pairs)
        yield from [("", alike)] if is_shared and len(by_role) != 1 else by_role.items()


def _declare_heads(draft: Draft, heads: Sequence[tuple[str, list[Column]]]) -> None:
    """A head is `one_of` if every turn of a coded conversation has one code. An empty cell there may mean no code."""
    documents = draft.one("document") or draft.ours["text"][0]
    document_of = dict(zip(documents.rows, documents.cells, strict=True))
    taken = [*COLUMNS]
    for role, columns in sorted(heads, key=lambda head: not head[0]):
        counts = [max(map(len, map(_codes_in, cells))) for cells in zip(*(c.cells for c in columns), strict=True)]
        turns, codes = [document_of[row] for row in columns[0].rows], _codes_of(columns)
        coded = set(compress(turns, counts))
        is_single = len(codes) > 1 and all(n == 1 for turn, n in zip(turns, counts, strict=True) if turn in coded)
        name = re.sub(r"^(?=\d|$)", "role_", re.sub(r"\W+", "_", role or columns[0].name).strip("_"))
        taken.append(name)
        name += f"_{taken.count(name)}" * (taken.count(name) > 1)
        draft.tables += ["", f"[heads.{name if name.isascii() else toml(name)}]"]
        draft.tables += [f"role = {toml(role)}"] if role else []
        meaning = "CONFIRM: one_of if each of its turns has exactly one of these, and else any_of"
        draft.tables += [
            f"{'one_of' if is_single else 'any_of'} = {toml(codes)}  # {meaning}",
            f"column = {toml(columns)}",
        ]


def _declare_codes(draft: Draft) -> None:
    columns = draft.ours["codes"]
    ticked = all(map(_is_ticked, columns))
    draft.codes = [c.name for c in columns] if ticked else _codes_of(columns)
    if not ticked and len(heads := list(_heads(draft, columns))) > 1:
        _declare_heads(draft, heads)
        draft.ours["heads"] = draft.ours.pop("codes")
        return
    draft.keys.append(f"codes = {toml(draft.codes)}  # CONFIRM: these are all the codes")
    if ticked:
        draft.keys.append("code_columns = true")
        draft.ours["heads"] = draft.ours.pop("codes")
    if len(by_role := _by_role(draft, columns, ticked)) == 1:
        draft.keys.append(f"coded_role = {toml(min(by_role))}  # CONFIRM: only this role is coded")


def _declare_labels(draft: Draft, labels: Sequence[str]) -> None:
    draft.labels = labels
    draft.keys.append(f"labels = {toml(labels)}  # CONFIRM: these are all the labels, lowest first")
    draft.keys.append("# ordered = true  # CONFIRM: remove the # if they are levels of one scale")


def await_gold(draft: Draft, labels: Sequence[str], codes: Sequence[str]) -> None:
    """Declares the answers of a table that has no gold yet."""
    if labels or draft.one("label"):
        _declare_labels(draft, labels or classes_in(cell for column in draft.ours["label"] for cell in column.cells))
    if codes:
        draft.codes = codes
        draft.keys += [f"codes = {toml(codes)}", '# coded_role = "..."  # CONFIRM: name the role, if only one is coded']
    draft.keys.append("gold_files = []  # each sheet from `bench next`, filled or not")
    draft.tables += ["", "[codebook]", *(f'{toml(name)} = ""' for name in dict.fromkeys([*labels, *codes]))]
    unread = "No gold codes are read" if draft.one("label") else "No gold is read"
    draft.notes.append(f"{unread}. Describe each answer under [codebook], then use `bench next`.")


def find_gold(draft: Draft) -> None:
    answers = [c for c in draft.free if len(c.classes) > 1 or c.name == "codes"]
    answers = [c for c in answers if not (c.mentions("no answer") or c.is_named("patient", "author", "role"))]
    candidates = [column for column in answers if not _is_weak(draft, column)]
    of_codes = [column for column in candidates if _holds_codes(draft, column)]
    _choose(draft, "codes", [column for column in of_codes if column.name == "codes" or not draft.one("label")])
    _choose(draft, "label", [column for column in candidates if column not in of_codes])
    if not (draft.one("label") or draft.one("codes")):
        weak = listed(column for column in answers if column not in candidates)
        raise draft.question(
            f"found no column that clearly holds gold labels among {listed(draft.columns.values())}. "
            + (f"The answers in {weak} seem to be a model's or a crowd's, which are not gold. " if weak else "")
            + f"A task needs an expert's labels: name their column with {flag('label', 'NAME')}, or that of each row's "
            f"codes with {flag('codes', 'NAME')}. If each code or each speaker has a column, give "
            f"{flag('codes', 'A', 'B')}. With no gold yet, list the answers with `--labels A,B` or `--codes A,B`."
        )
    for ours in filter(draft.one, ("label", "codes")):
        if not _codes_of(draft.ours[ours]):
            raise draft.question(f"{listed(draft.ours[ours])} must hold short values that repeat. Fix --column.")
        draft.notes.append(f"The gold {ours.removesuffix('s')}s are read from {listed(draft.ours[ours])}.")
        for column in draft.ours[ours]:
            if _is_weak(draft, column):
                draft.notes.append(f"'{column.name}' seems to hold the answers of a model or a crowd, and not gold.")
            elif ours not in draft.given and not _is_an_experts(column):
                draft.notes.append(
                    f"The name '{column.name}' does not say whose answers it holds. If a model's or a crowd's, they "
                    f"are not gold: name an expert's column with {flag(ours, 'NAME')}."
                )
    if draft.one("label"):
        _declare_labels(draft, classes_in(cell for column in draft.ours["label"] for cell in column.cells))
    if draft.one("codes"):
        _declare_codes(draft)
    elif of_codes:
        draft.notes.append(f"{listed(of_codes)} may hold codes. To predict them, add {flag('codes', of_codes[0])}.")
