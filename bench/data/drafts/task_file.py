"""A first task.toml for a user's table. It marks each guess, and asks where it cannot tell."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bench.data.drafts.gold import find_gold
from bench.data.drafts.layout import ask_about_people, find_layout, find_workers
from bench.data.drafts.state import Draft, listed
from bench.data.drafts.table import Column, read_columns
from bench.data.drafts.votes import find_votes
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.frames import Table
from bench.data.tables.main_table import COLUMNS
from bench.display.console import printable
from bench.exceptions import InputError

_MEANINGS = {"document": "rows with one id are one document", "group": "one person's documents stay in one fold"}


def _given(table: Table, columns: Mapping[str, Column], dialect: Dialect) -> dict[str, list[Column]]:
    given: dict[str, list[Column]] = {ours: [] for ours in sorted(dialect.unread)}
    for ours, theirs in {**{ours: [name] for ours, name in dialect.columns.items()}, **dialect.several}.items():
        names = [caseless(name) for name in theirs if name]
        if len(names) == 1 and names[0] not in columns and ours in ("text", "label", "codes"):
            names = list(dict.fromkeys(map(caseless, names[0].split(","))))
        if absent := [name for name in names if name not in columns]:
            raise InputError(
                f"{table}: no column '{absent[0]}', for --column {ours}. It has {listed(columns.values())}."
            )
        given[ours] = [columns[name] for name in names]
    return given


def draft_of(table: Table, dialect: Dialect, labels: Sequence[str] = (), codes: Sequence[str] = ()) -> Draft:
    """A column of the dialect may be a comma list, or empty to say that the table has no such column.

    Given `labels` or `codes`, the table has no gold yet.
    """
    columns, dialect = read_columns(table, dialect)
    draft = Draft(str(table), columns, replace(dialect, columns={}, several={}), _given(table, columns, dialect))
    find_layout(draft)
    find_workers(draft)
    if labels or codes:
        draft.labels, draft.codes, draft.gold_to_come = labels, codes, True
        draft.notes.append("No gold is read. Describe each answer under [codebook], then use `bench next`.")
    else:
        find_gold(draft)
    find_votes(draft)
    ask_about_people(draft)
    if draft.free:
        draft.notes.append(f"Left out: {listed(draft.free)}.")
    return draft


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_toml(cell)}" for key, cell in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _names(columns: Sequence[Column]) -> str:
    return _toml(columns[0].name if len(columns) == 1 else [column.name for column in columns])


def _keys(draft: Draft, file: str) -> Iterator[str]:
    dialect, plain = draft.dialect, Dialect()
    for key in ("encoding", "sheet", "header_row", "first_row"):
        if getattr(dialect, key) != getattr(plain, key):
            yield f"{key} = {_toml(getattr(dialect, key))}"
    if draft.labels:
        yield f"labels = {_toml(draft.labels)}  # CONFIRM: these are all the labels, lowest first"
        yield "# ordered = true  # CONFIRM: remove the # if they are levels of one scale"
    if draft.codes and not draft.heads:
        yield f"codes = {_toml(draft.codes)}  # CONFIRM: these are all the codes"
    if draft.code_columns:
        yield "code_columns = true"
    if draft.coded_role:
        yield f"coded_role = {_toml(draft.coded_role)}  # CONFIRM: only this role is coded"
    elif draft.gold_to_come and draft.codes and draft.one("role"):
        yield '# coded_role = "..."  # CONFIRM: name the role, if only one is coded'
    if draft.gold_to_come:
        yield "gold_files = []  # each sheet from `bench next`, filled or not"
    if draft.votes_file:
        yield f"votes_file = {_toml({'file': file, **draft.votes_file})}  # CONFIRM: a row for each worker's answer"


def _columns(draft: Draft) -> Iterator[str]:
    declared_elsewhere = ["codes"] if draft.code_columns or draft.heads else []
    for ours in COLUMNS:
        columns = draft.ours.get(ours, ())
        if ours in draft.dialect.unread:
            yield f'{ours} = ""'
        elif not columns and ours in _MEANINGS:
            yield f'# {ours} = "..."  # CONFIRM: name such a column if there is one; {_MEANINGS[ours]}'
        elif columns and _names(columns) != _toml(ours) and ours not in declared_elsewhere:
            meaning = _MEANINGS.get(ours, f"this holds the {'gold ' if ours in ('label', 'codes') else ''}{ours}")
            yield f"{ours} = {_names(columns)}" + ("" if ours in draft.given else f"  # CONFIRM: {meaning}")


def _heads(draft: Draft) -> Iterator[str]:
    for head, columns in draft.heads.items():
        key, count = ("one_of", "exactly one") if head.exclusive else ("any_of", "any number")
        other = "" if head.exclusive else "; for exactly one, write one_of"
        yield from ("", f"[heads.{_key(head.name)}]", f"role = {_toml(head.role)}")
        yield f"{key} = {_toml(head.classes)}  # CONFIRM: each turn of this role has {count} of these{other}"
        yield f"column = {_names(columns)}"


def task_file(draft: Draft, name: str, file: str) -> str:
    """`file` is the table's path as the task file has it."""
    lines = ["# Check each line marked CONFIRM. Every key is described in docs/own-data.md."]
    lines += [f"# CONFIRM: {printable(note)}" for note in draft.notes]
    lines += ["", f"name = {_toml(name)}", f"file = {_toml(file)}", *_keys(draft, file)]
    lines += ["", "[columns]", *_columns(draft), *_heads(draft)]
    if draft.gold_to_come:
        lines += ["", "[codebook]", *(f'{_toml(name)} = ""' for name in dict.fromkeys([*draft.labels, *draft.codes]))]
    if draft.voters:
        lines += ["", "[labellers]  # CONFIRM: these columns hold weak labels, and none is a copy of the gold"]
    for column, voter in draft.voters.items():
        lines.append(f"{'' if voter.used else '# '}{_toml(column)} = {_toml(voter.keys)}")
    return "\n".join(lines) + "\n"


def seen_from(folder: Path, file: Path) -> str:
    """How a task file in `folder` names this file."""
    relative = os.path.relpath(file, folder)
    if not (folder / relative).is_file():  # `..` leads elsewhere from a linked folder
        relative = os.path.relpath(file.resolve(), folder.resolve())
    return re.sub(r"^~", "./~", Path(relative).as_posix())
