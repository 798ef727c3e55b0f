"""A user's own task: task.toml, and the tables that it names."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from bench.data.answers import Answered
from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.labellers import CROWD, Labeller
from bench.data.samples.table import with_sample_votes, write_sample_table
from bench.data.samples.text import SampleText
from bench.data.schema import Schema
from bench.data.scores import fitting
from bench.data.sources import DataFolder
from bench.data.tables import cohorts
from bench.data.tables.corrections import add_corrections
from bench.data.tables.dialects import FILE_KEYS, Dialect, caseless, checked_columns, checked_encoding
from bench.data.tables.gold_files import add_gold_files
from bench.data.tables.main_table import COLUMNS, read_documents, read_pool, read_values
from bench.data.tables.rows import write_table
from bench.data.tables.vote_files import VOTE_COLUMNS, VoteFiles
from bench.data.task import Task
from bench.data.task_entries import LabellerEntry, listed, parse_task_file
from bench.display.console import warn
from bench.exceptions import InputError, unknown
from bench.settings import Values
from bench.storage import digest

_LEVELS = ("none", "low", "medium", "high")


def _class_named(name: str, heads: Sequence[Head], where: str) -> str | None:
    """The full name of the class that is named alone or as HEAD.CLASS."""
    spelled = caseless(re.sub(r"^(-?\d+)\.0$", r"\1", name))
    meant = {
        head.full_name(declared): f"{head.name}.{declared}"
        for head in heads
        for declared in head.classes
        if spelled in (caseless(declared), caseless(f"{head.name}.{declared}"))
    }
    if len(meant) > 1:
        raise InputError(f"{where}: several heads have the class '{name}'. Write {' or '.join(meant.values())}.")
    return next(iter(meant), None)


class OwnTask(Task):
    """A user's own data."""

    def __init__(self, path: Path, built_in: Callable[[str], Task]) -> None:
        self._folder = path.parent
        try:
            self._file = file = parse_task_file(path)
            self._base = base = built_in(file.extends) if file.extends else Task()
            self.name, self.speakers, self.markers = file.name, base.speakers, {**base.markers, **file.markers}
            self.pools, self.confirmed = dict.fromkeys(file.pools), tuple(file.confirmed)
            self.schema = self._schema(base.schema)
            self.levels, self.codebook = self._levels(), self._codebook()
            self.scores = {**fitting(base.scores, self.schema.segment_heads), **file.scores}
            self.gold_may_come = file.gold_files is not None or bool(file.codebook)
            self.labellers = {name: self._labeller(name, entry) for name, entry in file.labellers.items()}
            self.crowd = file.votes_file is not None
            self.dialect = self._table_dialect(path)
            self.crowd_file = self._crowd_file()
            gold = self.dialect.names(self.schema.ranked.name)
            self.origins = tuple(digest(table.name, column) for table in self.tables for column in gold)
            named = {name: self.dialect.columns.get(name, ()) for name in (*COLUMNS, *self.dialect.heads)}
            self.sheet_columns = {name: theirs[0] for name, theirs in named.items() if len(theirs) == 1}
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _schema(self, base: Schema) -> Schema:
        file = self._file
        codes = base.codes if file.codes is None else tuple(file.codes)
        heads = tuple(entry.as_head(name) for name, entry in file.heads.items()) or base.named_heads
        if file.coded_role and heads and not codes:
            raise InputError("`coded_role` is the role of `codes`. Remove it, and give each head its own `role`.")
        if not (codes or heads) and (file.rules or file.coded_role or file.code_columns):
            raise InputError("rules, coded_role and code_columns need `codes`. Declare the codes, or remove those.")
        labels = base.labels if file.labels is None else tuple(file.labels)
        spelled = {caseless(label): label for label in labels}
        sets = {
            name: tuple(spelled.get(caseless(label), label) for label in listed(members))
            for name, members in file.positive_sets.items()
        }
        if sets and (codes or heads):
            raise InputError("[positive_sets] are for a task without codes. Remove them, or the codes.")
        is_alike = file.extends and (bool(codes), heads) == (bool(base.codes), base.named_heads)
        return replace(
            base,
            labels=labels,
            codes=codes,
            named_heads=heads,
            coded_role=caseless(file.coded_role or "") or base.coded_role,
            rules=self._rules(base),
            metric=file.metric or (base.metric if is_alike else ""),
            positive_sets={**(base.positive_sets if labels == base.labels else {}), **sets},
            ordered=base.ordered and labels == base.labels if file.ordered is None else file.ordered,
            counts_absent=False,  # the official form of one release's score, and no property of its labels
        )

    def _rules(self, base: Schema) -> dict[str, tuple[str, ...]]:
        """Its rules join those of the task that it extends. An empty list drops that task's group."""
        groups = dict(base.rules)
        for group, rules in self._file.rules.items():
            groups[caseless(group)] = (*groups.get(caseless(group), ()), *listed(rules)) if rules else ()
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
        names = [name for head in self.schema.heads for name in head.full_names]
        codebook = {name: words for name, words in self._base.codebook.items() if name in names}
        for name, words in self._file.codebook.items():
            if (full_name := _class_named(name, self.schema.heads, "[codebook]")) is None:
                raise InputError(f"[codebook]: {unknown('label or code', name, names)}")
            codebook |= {full_name: words} if words else {}
        return codebook

    def before_gold(self, votes: bool) -> None:
        """From now on its table needs no column of gold. Without `votes`, it has no labellers."""
        self.gold_may_come = True
        files = {name: self._path(labeller.file) for name, labeller in self.labellers.items() if labeller.file}
        late = [name for name, file in files.items() if not file.exists()]
        if late and votes:
            warn(f"The file of {', '.join(late)} does not exist yet, so its votes are left out.")
        self.labellers = {name: labeller for name, labeller in self.labellers.items() if votes and name not in late}
        if not votes:
            self.crowd, self.crowd_file = False, None

    def _labeller(self, name: str, entry: LabellerEntry) -> Labeller:
        def declared(given: str, heads: Sequence[Head] = (self.schema.label,)) -> str:
            return _class_named(given, heads, f"the labeller '{name}'") or given

        chosen = [head for head in self.schema.segment_heads if head.name == entry.on] or self.schema.segment_heads
        return replace(
            entry.as_labeller({}),
            keywords=tuple(listed(entry.keywords)),
            label=entry.label and declared(entry.label),
            code=entry.code and declared(entry.code, chosen),
            descriptions={declared(label): words for label, words in entry.descriptions.items()},
            encoder=str(self._path(entry.encoder)) if self._path(entry.encoder).is_dir() else entry.encoder,
            **entry.model_dump(include={"column", "pattern"}),
        )

    def _crowd_file(self) -> Labeller | None:
        entry, named = self._file.votes_file, self.dialect.columns
        if entry is None:
            return None
        if not entry.file:
            raise InputError('`votes_file` needs its file, as in { file = "votes.csv", vote = "Answer" }.')
        heads = {name for head in self.schema.heads for name in (head.name, head.loss)}
        if entry.on and entry.on not in heads:
            raise InputError(f"`votes_file`: the task has no {entry.on} to vote on. Fix `on`, or leave it out.")
        return entry.as_labeller({name: named[name][0] for name in VOTE_COLUMNS if named.get(name)})

    def _table_dialect(self, path: Path) -> Dialect:
        file, heads, named = self._file, self.schema.segment_heads, tuple(h.name for h in self.schema.named_heads)
        names = (*(self.schema.segment_classes if file.code_columns else ()), *COLUMNS, *VOTE_COLUMNS)
        given = file.columns | {name: head.column for name, head in file.heads.items() if head.column is not None}
        set_in = dict.fromkeys((*FILE_KEYS, "exact_ids"), f"to {path.name}")
        set_in |= dict.fromkeys(names, f"under `[columns]` in {path.name}")
        set_in |= {name: f"under `[heads.{name}]` in {path.name}" for name in named}
        keys = checked_encoding(file.encoding), file.header_row, file.first_row or 0, file.sheet
        dialect = Dialect(
            *keys, checked_columns(given, names, named), {}, file.exact_ids, named, set_in, self.confirmed
        )
        for first, second in combinations(() if file.code_columns else heads, 2):
            if first.overlaps(second) and (shared := set(dialect.names(first.name)) & set(dialect.names(second.name))):
                raise InputError(
                    f"the heads '{first.name}' and '{second.name}' both read the column '{min(shared)}'. Only heads of "
                    "different roles can share a column: give each its own `column`, or its own `role`."
                )
        return dialect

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
            other_roles=listed(file.other_roles),
        )
        documents, answers, heads = list(read), read.answers, self.schema.heads
        if sheets := self.sheets:
            documents = add_gold_files(documents, answers, sheets, self.schema, self.sheet_columns, file.empty_codes)
        if sheets := self.corrections:
            documents = add_corrections(documents, answers, sheets, self.schema, self.sheet_columns)
        voters = {**self.labellers, **({CROWD: self.crowd_file} if self.crowd_file else {})}
        files = VoteFiles(documents, self.schema, self.dialect, voters, self.codebook, read.resorted)
        for name, labeller in voters.items():
            if labeller.file:
                files.add(answers, name, self._path(labeller.file))
        return Answered(answers.onto(documents, heads), answers)

    @property
    def sheets(self) -> list[Path]:
        return [self._path(name) for name in listed(self._file.gold_files or [])]

    @property
    def tables(self) -> list[Path]:
        return [self._path(name) for name in listed(self._file.file)]

    @property
    def cohort_columns(self) -> dict[str, Sequence[str]]:
        """Our name → those in its table, for the columns that a cohort has too."""
        shared = set(cohorts.COLUMNS).difference(() if self.schema.segment_heads else ["role"])
        return {name: theirs for name, theirs in self.dialect.columns.items() if theirs and name in shared}

    @property
    def corrections(self) -> list[Path]:
        return [self._path(name) for name in listed(self._file.corrections_file or [])]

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
