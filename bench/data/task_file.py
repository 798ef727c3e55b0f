"""A user's own task: task.toml, and the tables that it names."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bench.data.answers import Answered
from bench.data.documents import Document
from bench.data.labellers import CROWD, Labeller
from bench.data.samples.table import with_sample_votes, write_sample_table
from bench.data.samples.text import SampleText
from bench.data.schema import Schema
from bench.data.sources import DataFolder
from bench.data.tables.corrections import add_corrections
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.gold_files import add_gold_files
from bench.data.tables.main_table import COLUMNS, read_documents, read_pool, read_values
from bench.data.tables.rows import write_table
from bench.data.tables.vote_files import VOTE_COLUMNS, add_votes
from bench.data.task import Task
from bench.data.task_entries import FORMS, LabellerEntry, VotesEntry
from bench.display.console import warn
from bench.exceptions import InputError, unknown
from bench.settings import Value, Values

_LEVELS = ("none", "low", "medium", "high")


class _TaskFile(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    format: Literal[1] = 1
    name: str
    file: str | list[str] = Field(min_length=1)
    labels: list[str] | None = None
    codes: list[str] | None = None
    coded_role: str | None = None
    other_roles: list[str] | str = []
    empty_codes: Literal["none", "uncoded"] | None = None
    labels_file: str | None = None
    gold_files: list[str] | str | None = None
    corrections_file: list[str] | str = []
    codebook: dict[str, str] = {}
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
    columns: dict[str, list[str] | str] = {}
    rules: dict[str, list[str] | str] = {}
    pools: dict[str, str] = {}
    levels: dict[str, str] = {}
    markers: dict[str, str] = {}
    settings: dict[str, Value] = {}


def _dotted(settings: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads `PART.NAME = 1` as a table."""
    for part, value in settings.items():
        yield from ((f"{part}.{n}", v) for n, v in value.items()) if isinstance(value, dict) else [(part, value)]


def _parse(path: Path) -> _TaskFile:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(content.get("settings"), dict):
            content["settings"] = dict(_dotted(content["settings"]))
        if isinstance(content.get("votes_file"), str):
            content["votes_file"] = {"file": content["votes_file"].strip()}
        return _TaskFile(**content)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeError:
        raise InputError("its encoding is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}. Put straight quotes around text, and use / in paths.") from None
    except ValidationError as error:
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        if first["loc"][0] == "labellers" and len(first["loc"]) > 1:
            name, *key = map(str, first["loc"][1:3])
            if not key and name in _TaskFile.model_fields:
                raise InputError(f"`{name}` stands under [labellers]. Move it above the first [table].") from None
            cause = unknown("key", key[0], LabellerEntry.model_fields) if first["type"] == "extra_forbidden" else ""
            cause = cause or FORMS.get("".join(key), "")
            example = 'write it as in { column = "gpt_label" } or { keywords = ["a plan"], label = "higher" }.'
            raise InputError(f"the labeller '{name}': {cause or example}") from None
        if first["loc"][0] == "votes_file" and len(first["loc"]) > 1:
            own = str(first["loc"][1])
            cause = unknown("key", own, VotesEntry.model_fields) if first["type"] == "extra_forbidden" else ""
            raise InputError(f"`votes_file`: {cause or FORMS.get(own, f'`{own}`: ' + first['msg'] + '.')}") from None
        if first["type"] == "extra_forbidden":
            raise InputError(unknown("key", str(first["loc"][0]), _TaskFile.model_fields)) from None
        raise InputError(f"`{first['loc'][0]}`: {first['msg']}.") from None


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


class OwnTask(Task):
    """A user's own data."""

    def __init__(self, path: Path, built_in: Callable[[str], Task]) -> None:
        self._folder = path.parent
        try:
            self._file = file = _parse(path)
            self._base = base = built_in(file.extends) if file.extends else Task()
            self.name, self.speakers, self.markers = file.name, base.speakers, {**base.markers, **file.markers}
            self.pools = dict.fromkeys(file.pools)
            self.schema = self._schema(base.schema)
            self.levels, self.codebook = self._levels(), self._codebook()
            self.gold_may_come = file.gold_files is not None or bool(file.codebook)
            self.labellers = {name: self._labeller(entry) for name, entry in file.labellers.items()}
            self.crowd = file.votes_file is not None
            self.dialect = self._table_dialect(path)
            self.crowd_file = self._crowd_file()
            self.sheet_columns = {ours: theirs for ours, theirs in self.dialect.columns.items() if ours in COLUMNS}
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _schema(self, base: Schema) -> Schema:
        file = self._file
        for table in ("rules", "columns", "pools", "levels", "markers", "settings", "positive_sets", "codebook"):
            allowed = {"codes", "labels", "labellers"} if table == "settings" else {"codes", "labels"}
            allowed |= {*(file.labels or ()), *(file.codes or ())} if table == "codebook" else set()
            if strays := getattr(file, table).keys() & _TaskFile.model_fields.keys() - allowed:
                raise InputError(f"`{min(strays)}` stands under [{table}]. Move it above the first [table].")
        codes = base.codes if file.codes is None else tuple(file.codes)
        if not codes and (file.rules or file.coded_role or file.code_columns):
            raise InputError("rules, coded_role and code_columns need `codes`. Declare the codes, or remove those.")
        labels = base.labels if file.labels is None else tuple(file.labels)
        spelled = {caseless(label): label for label in labels}
        sets = {
            name: tuple(spelled.get(caseless(label), label) for label in _listed(members))
            for name, members in file.positive_sets.items()
        }
        if sets and codes:
            raise InputError("[positive_sets] are for a task without codes. Remove them, or the codes.")
        return replace(
            base,
            labels=labels,
            codes=codes,
            coded_role=caseless(file.coded_role or "") or base.coded_role,
            rules=self._rules(base),
            metric=file.metric or (base.metric if file.extends and bool(codes) == bool(base.codes) else ""),
            positive_sets={**(base.positive_sets if labels == base.labels else {}), **sets},
            ordered=base.ordered and labels == base.labels if file.ordered is None else file.ordered,
        )

    def _rules(self, base: Schema) -> dict[str, tuple[str, ...]]:
        """Its rules join those of the task that it extends. An empty list drops that task's group."""
        groups = dict(base.rules)
        for group, rules in self._file.rules.items():
            groups[caseless(group)] = (*groups.get(caseless(group), ()), *_listed(rules)) if rules else ()
        return {group: rules for group, rules in groups.items() if rules}

    def _levels(self) -> dict[str, str]:
        labels = {caseless(label): label for label in self.schema.labels}
        levels = {level: label for level, label in self._base.levels.items() if label in self.schema.labels}
        for level, label in self._file.levels.items():
            if caseless(level) not in _LEVELS:
                raise InputError(f"[levels]: {unknown('level', level, _LEVELS)}")
            if caseless(label) not in labels:
                raise InputError(f"[levels] {level}: {unknown('label', label, self.schema.labels)}")
            levels[caseless(level)] = labels[caseless(label)]
        return levels

    def _codebook(self) -> dict[str, str]:
        names = {caseless(name): name for name in (*self.schema.labels, *self.schema.codes)}
        if strays := [name for name in self._file.codebook if caseless(name) not in names]:
            raise InputError(f"[codebook]: {unknown('label or code', strays[0], list(names.values()))}")
        own = {names[caseless(name)]: words for name, words in self._file.codebook.items() if words}
        return {name: words for name, words in {**self._base.codebook, **own}.items() if name in names.values()}

    def before_gold(self, votes: bool) -> None:
        """From now on its table needs no column of gold. Without `votes`, it has no labellers."""
        self.gold_may_come = True
        late = [name for name, own in self.labellers.items() if own.file and not self._path(own.file).exists()]
        if late and votes:
            warn(f"The file of {', '.join(late)} does not exist yet, so its votes are left out.")
        self.labellers = {name: own for name, own in self.labellers.items() if votes and name not in late}
        if not votes:
            self.crowd, self.crowd_file = False, None

    def _labeller(self, entry: LabellerEntry) -> Labeller:
        def declared(name: str, among: Sequence[str] = self.schema.labels) -> str:
            return {caseless(own): own for own in among}.get(caseless(re.sub(r"^(-?\d+)\.0$", r"\1", name)), name)

        encoder = str(self._path(entry.encoder)) if self._path(entry.encoder).is_dir() else entry.encoder
        descriptions = {declared(label): words for label, words in entry.descriptions.items()}
        label, code = entry.label and declared(entry.label), entry.code and declared(entry.code, self.schema.codes)
        keywords = tuple(_listed(entry.keywords))
        return replace(
            entry.as_labeller({}),
            column=entry.column,
            keywords=keywords,
            pattern=entry.pattern,
            label=label,
            descriptions=descriptions,
            encoder=encoder,
            code=code,
        )

    def _crowd_file(self) -> Labeller | None:
        entry, named = self._file.votes_file, self.dialect.columns
        if entry is None:
            return None
        if not entry.file:
            raise InputError('`votes_file` needs its file, as in { file = "votes.csv", vote = "Answer" }.')
        if entry.on and not (self.schema.codes if entry.on == "codes" else self.schema.labels):
            raise InputError(f"`votes_file`: the task has no {entry.on} to vote on. Leave `on` out.")
        return entry.as_labeller({name: named[name] for name in VOTE_COLUMNS if name in named})

    def _table_dialect(self, path: Path) -> Dialect:
        file = self._file
        names = (*(self.schema.codes if file.code_columns else ()), *COLUMNS, *VOTE_COLUMNS)
        dialect = Dialect.checked(
            file.encoding, file.header_row, file.sheet, file.columns, names, path.name, file.first_row
        )
        return replace(dialect, exact_ids=file.exact_ids)

    def _path(self, name: str) -> Path:
        return self._folder / Path(name).expanduser()

    def read(self, data: DataFolder) -> Iterable[Document]:
        file = self._file
        if data.sample:
            sample = read_documents([data.places[0] / "segments.csv"], self.schema)
            return with_sample_votes(sample, self.schema, self.labellers, self.crowd)
        paths = self.tables
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError(f"{self.name}: `file` names one table twice. List each once.")
        read = read_documents(
            paths,
            self.schema,
            dialect=self.dialect,
            labels_file=self._path(file.labels_file) if file.labels_file else None,
            code_columns=file.code_columns,
            labellers=self.labellers,
            needs_gold=not self.gold_may_come,
            empty_codes=file.empty_codes,
            other_roles=_listed(file.other_roles),
        )
        documents, answers, heads = list(read), read.answers, self.schema.heads
        if sheets := self.sheets:
            documents = add_gold_files(
                documents, answers, sheets, self.schema.ranked, self.sheet_columns, file.empty_codes
            )
        if sheets := self.corrections:
            documents = add_corrections(documents, answers, sheets, self.schema, self.sheet_columns)
        voters = {**self.labellers, **({CROWD: self.crowd_file} if self.crowd_file else {})}
        for name, own in voters.items():
            if own.file:
                table = self._path(own.file)
                add_votes(
                    documents, answers, table, self.schema, self.dialect, voters, name, self.codebook, read.resorted
                )
        return Answered(answers.onto(documents, heads), answers)

    @property
    def sheets(self) -> list[Path]:
        return [self._path(name) for name in _listed(self._file.gold_files or [])]

    @property
    def tables(self) -> list[Path]:
        return [self._path(name) for name in _listed(self._file.file)]

    @property
    def corrections(self) -> list[Path]:
        return [self._path(name) for name in _listed(self._file.corrections_file or [])]

    def values_of(self, column: str) -> dict[str, set[str]]:
        """Document id → its values in one more column of the table, or of `labels_file`."""
        labels = self._path(self._file.labels_file) if self._file.labels_file else None
        return read_values(self.tables, labels, column, self.dialect)

    def has_pool(self, name: str, data: DataFolder) -> bool:
        return data.sample or self._path(self._file.pools[name]).is_file()

    def read_pool(self, name: str, data: DataFolder) -> Iterable[Document]:
        if data.sample:
            return read_pool(data.places[0] / "pool.csv")
        return read_pool(self._path(self._file.pools[name]), Dialect(self.dialect.encoding))

    def write_sample(self, folder: Path) -> None:
        write_sample_table(folder / "segments.csv", self.schema)
        text = SampleText("pool")
        write_table(folder / "pool.csv", ("text",), [(text.post(None),) for _ in range(40)])

    def settings(self, profile: str) -> Values:
        return {**self._base.settings(profile), **self._file.settings}

    def method_settings(self, profile: str, method: str) -> Values:
        inherited = self._base.method_settings(profile, method)
        return {name: value for name, value in inherited.items() if name not in self._file.settings}
