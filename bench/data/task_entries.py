"""The form of task.toml: its keys, its entries for heads, labellers and files of votes, and what is wrong with one."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bench.data.heads import Head
from bench.data.labellers import Labeller, Layout
from bench.data.tables.dialects import Doubt, caseless, checked_encoding
from bench.data.tables.statuses import concealed
from bench.data.tables.vote_files import FILE_COLUMNS
from bench.exceptions import InputError, unknown
from bench.settings import Value

_Cell = str | bool | int | float


class VotesEntry(BaseModel):
    """`votes_file`, and what a labeller with `file` has in common with it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    file: str | None = None
    on: str | None = None
    values: dict[str, str] = {}
    otherwise: Literal["abstain"] | None = None
    document: str | None = None
    labeller: str | None = None
    vote: str | None = None
    segment: str | None = None
    codes: str | None = None
    where: dict[str, _Cell | list[_Cell]] = {}
    encoding: str | None = None
    header_row: int = Field(1, ge=1)
    first_row: int | None = Field(None, ge=2)
    sheet: str | None = None

    def as_labeller(self, columns: Mapping[str, str]) -> Labeller:
        """`columns` are the names that hold unless it has its own."""
        where = {
            column: tuple(concealed(str(value)) for value in (values if isinstance(values, list) else [values]))
            for column, values in self.where.items()
        }
        layout = Layout(
            {**columns, **self.model_dump(include=set(FILE_COLUMNS), exclude_none=True)},
            where,
            self.encoding and checked_encoding(self.encoding),
            self.header_row,
            self.first_row or 0,
            self.sheet,
        )
        return Labeller(on=self.on, file=self.file, values=self.values, otherwise=self.otherwise, layout=layout)


class LabellerEntry(VotesEntry):
    column: str | None = None
    keywords: list[str] | str = []
    pattern: str | None = None
    label: str | None = None
    descriptions: dict[str, str] = {}
    encoder: str = Labeller.encoder
    code: str | None = None


class HeadEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    one_of: list[str] = []
    any_of: list[str] = []
    role: str = ""
    column: list[str] | str | None = None

    def as_head(self, name: str) -> Head:
        if bool(self.one_of) == bool(self.any_of):
            raise InputError(
                f"[heads.{name}]: list its classes under `one_of`, if a segment has exactly one, or under `any_of`, "
                "if it has any number. Give one of the two."
            )
        return Head(name, tuple(self.one_of or self.any_of), bool(self.one_of), caseless(self.role) or None)


class TaskFile(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    format: Literal[1] = 1
    name: str
    file: str | list[str] = Field(min_length=1)
    labels: list[str] | None = None
    codes: list[str] | None = None
    coded_role: str | None = None
    heads: dict[str, HeadEntry] = {}
    other_roles: list[str] | str = []
    empty_codes: Literal["none", "uncoded"] | None = None
    labels_file: str | None = None
    gold_files: list[str] | str | None = None
    corrections_file: list[str] | str = []
    codebook: dict[str, str] = {}
    scores: dict[str, str] = {}
    votes_file: VotesEntry | None = None
    labellers: dict[str, LabellerEntry] = {}
    code_columns: bool = False
    extends: str | None = None
    metric: str | None = None
    ordered: bool | None = None
    positive_sets: dict[str, list[str] | str] = {}
    encoding: str = "utf-8"
    header_row: int = Field(1, ge=1)
    first_row: int | None = Field(None, ge=2)
    sheet: str | None = None
    exact_ids: bool = False
    confirmed: list[Doubt] = []
    columns: dict[str, list[str] | str] = {}
    rules: dict[str, list[str] | str] = {}
    pools: dict[str, str] = {}
    levels: dict[str, str] = {}
    markers: dict[str, str] = {}
    settings: dict[str, Value] = {}


_ENTRIES: dict[str, tuple[type[BaseModel], str, str]] = {
    "votes_file": (VotesEntry, "`votes_file`", '{ file = "votes.csv", vote = "Answer" }'),
    "labellers": (
        LabellerEntry,
        "the labeller '{}'",
        '{ column = "gpt_label" } or { keywords = ["a plan"], label = "higher" }',
    ),
    "heads": (HeadEntry, "[heads.{}]", '{ role = "client", one_of = ["change", "neutral", "sustain"] }'),
}
"""The keys that hold entries → the form of one, what a message calls it, and an example."""
_FORMS = {
    "otherwise": '`otherwise` can only be "abstain".',
    "values": 'write `values` as in { "-1" = "low", "0.5" = "" }, with quotes on both sides.',
    "where": 'write `where` as in { "Assignment.Status" = "Approved" }, with quotes around a name that has dots.',
}
"""What to say of a key whose value has the wrong form."""
_FREE_TABLES = ("rules", "columns", "pools", "levels", "markers", "settings", "positive_sets", "codebook", "scores")


def listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _misplaced(key: str, table: str) -> str:
    return f"`{key}` stands under [{table}]. Move it above the first [table]."


def _fault(error: ValidationError) -> str:
    first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    is_unknown, (table, *inner) = first["type"] == "extra_forbidden", map(str, first["loc"])
    if table not in _ENTRIES or not inner:
        return unknown("key", table, TaskFile.model_fields) if is_unknown else f"`{table}`: {first['msg']}."
    entry, title, example = _ENTRIES[table]
    name, key, *_ = ("", *inner) if entry is VotesEntry else (*inner, "")
    if (is_unknown or not key) and (key or name) in TaskFile.model_fields.keys() - {"labels", "codes"} and name:
        return _misplaced(key or name, f"{table}.{name}" if key else table)
    cause = unknown("key", key, entry.model_fields) if is_unknown else _FORMS.get(key)
    return f"{title.format(name)}: {cause or f'write it as in {example}.'}"


def _dotted(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads `PART.NAME = 1` as a table."""
    for part, value in table.items():
        yield from ((f"{part}.{n}", v) for n, v in value.items()) if isinstance(value, dict) else [(part, value)]


def parse_task_file(path: Path) -> TaskFile:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for table in (table for table in ("settings", "codebook") if isinstance(content.get(table), dict)):
            content[table] = dict(_dotted(content[table]))
        if isinstance(content.get("votes_file"), str):
            content["votes_file"] = {"file": content["votes_file"].strip()}
        file = TaskFile(**content)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeError:
        raise InputError("its encoding is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}. Put straight quotes around text, and use / in paths.") from None
    except ValidationError as error:
        raise InputError(_fault(error)) from None
    classes = [*(file.labels or ()), *(file.codes or ())]
    classes += [name for head in file.heads.values() for name in head.one_of + head.any_of]
    for table in _FREE_TABLES:
        allowed = {"codes", "labels", *{"settings": ["labellers"], "codebook": classes}.get(table, ())}
        if strays := getattr(file, table).keys() & TaskFile.model_fields.keys() - allowed:
            raise InputError(_misplaced(min(strays), table))
    return file
