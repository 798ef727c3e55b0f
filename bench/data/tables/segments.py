"""Documents from tables with a row per segment: a user's own data, pools and cohorts."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import chain
from typing import cast

from bench.data.documents import Document, Part, Schema, Segment
from bench.data.labellers import Labeller
from bench.data.tables.answers import NO_CODES
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.frames import Table, TableLike, as_table, as_tables
from bench.data.tables.gold import gold_codes, majority_label, warn_of_empty_lists, warn_of_ties
from bench.data.tables.ids import check_ids, loosely
from bench.data.tables.order import check_repeats, in_order
from bench.data.tables.rows import Row, read_table
from bench.data.tables.vote_files import VOTE_COLUMNS
from bench.data.tables.votes import VoteColumns
from bench.display.console import plural, say, warn
from bench.exceptions import InputError

MAX_SEGMENTS = 10_000
"""In a document with codes, since its segments attend to each other."""
MAX_CHARACTERS = 1_000_000

DOCUMENT_COLUMNS = ("label", "split", "group")
COLUMNS = ("document", "text", "role", "codes", "order", "title", *DOCUMENT_COLUMNS)
_SPLITS = {"train": "train", "validation": "validation", "dev": "validation", "test": "test"}


@dataclass
class _Draft:
    """A document as its rows arrive."""

    first: Row
    segments: list[tuple[Row, Segment]] = field(default_factory=list)
    facts: dict[str, tuple[str, Row]] = field(default_factory=dict)
    experts: dict[str, str] = field(default_factory=dict)

    def state(self, column: str, value: str, row: Row) -> None:
        known, earlier = self.facts.setdefault(column, (value, row))
        if known != value:
            raise row.error(f"this document has another {column} in {earlier.place}. A document has one {column}.")

    def fact(self, column: str) -> str | None:
        return self.facts[column][0] if column in self.facts else None

    def settle_label(self) -> None:
        """Where several experts give it."""
        if label := majority_label(self.experts.values()):
            self.state("label", label, self.first)


def _note_facts(draft: _Draft, row: Row, schema: Schema) -> None:
    if row["label"] and schema.labels:
        draft.state("label", row.choose(row["label"], schema.labels, "label"), row)
    for expert, column in row.parts("label").items():
        if row[column]:
            draft.experts[expert] = row.choose(row[column], schema.labels, "label")
            draft.state(column, draft.experts[expert], row)
    if row["split"]:
        draft.state("split", _SPLITS[row.choose(row["split"], list(_SPLITS), "split")], row)
    if row["group"]:
        draft.state("group", row["group"], row)


def text_of(row: Row) -> Segment:
    text = "\n".join(filter(None, (row[column] for column in row.parts("text").values()))) or row["text"]
    if len(text) + len(row["title"]) > MAX_CHARACTERS:
        raise row.error(f"the text is longer than {MAX_CHARACTERS:,} characters. Split it over several rows.")
    return Segment(text, title=row["title"])


def _segment(row: Row, schema: Schema, voters: VoteColumns) -> Segment:
    if not schema.codes:
        return text_of(row)
    role = caseless(row.required("role") if schema.coded_role else row["role"]) or None
    codes, experts = gold_codes(row, schema, role)
    return replace(text_of(row), role=role, codes=codes, votes=voters.on_codes(row, role), experts=experts)


def _rows(path: Table, schema: Schema, dialect: Dialect, code_columns: bool, votes: Mapping[str, str]) -> Iterator[Row]:
    ticks = {f"code {code}": dialect.columns.get(code, code) for code in schema.codes if code_columns}
    unused = {"label": not schema.labels, "codes": not schema.codes, "role": not schema.codes}
    optional = [column for column in COLUMNS if not unused.get(column)]
    named = schema.coded_role or "document" in dialect.columns
    required = (*(["document"] if named else []), "text", *(["role"] if schema.coded_role else []))
    rows = read_table(
        path, required, (*optional, *ticks, *votes), replace(dialect, columns={**dialect.columns, **ticks, **votes})
    )
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path}: the table has a header and no rows. Export it again.")
    if "document" not in first:
        fix = dialect.fix("If one person has several, rename the column of ids", "document", "ITS_NAME")
        warn(f"{path} has no column 'document', so each row is one, named by its number. {fix}")
    absent = [column for name, column in ticks.items() if name not in first]
    if 0 < len(absent) < len(ticks):
        raise InputError(f"{path}: no column for the code '{absent[0]}'. Add it, or name it under [columns].")
    return chain([first], rows)


def _id(row: Row, path: Table, tables: Sequence[Table]) -> str:
    number = f"{path.name}:{row.number}" if len(tables) > 1 else str(row.number)
    return row.required("document") if "document" in row else number


def read_values(tables: Sequence[Table], labels: Table | None, column: str, dialect: Dialect) -> dict[str, set[str]]:
    """Document id → its values in `column`, each as it is first spelled."""
    found: dict[str, set[str]] = {}
    spellings, present = dict[str, str](), False
    dialect = replace(dialect, columns={**dialect.columns, "by": dialect.columns.get(column, column)})
    sources = [
        *((path, dialect) for path in tables),
        *([(labels, replace(dialect, sheet=None, first_row=0))] if labels else []),
    ]
    for path, own in sources:
        for row in read_table(path, ("document" if path is labels else "text",), ("document", "by"), own):
            present |= "by" in row
            if row["by"]:
                found.setdefault(_id(row, path, tables), set()).add(
                    spellings.setdefault(caseless(row["by"]), row["by"])
                )
    if not present:
        raise InputError(f"{tables[0]}: no column '{column}'. Fix --by.")
    return found


def read_documents(
    files: TableLike | Sequence[TableLike],
    schema: Schema,
    *,
    dialect: Dialect | None = None,
    labels_file: TableLike | None = None,
    code_columns: bool = False,
    labellers: Mapping[str, Labeller] | None = None,
    needs_gold: bool = True,
) -> list[Document]:
    """Reads tables in the own-data format, with the votes of those `labellers` that have a column.

    Each is a path, a pandas DataFrame or a `datasets.Dataset`.
    """
    tables, dialect, voters = as_tables(files), dialect or Dialect(), VoteColumns(labellers or {}, schema)
    drafts: dict[str, _Draft] = {}
    samples: list[Row] = []
    for path in tables:
        for row in _rows(path, schema, dialect, code_columns, voters.columns):
            name = _id(row, path, tables)
            draft = drafts.get(name) or drafts.setdefault(name, _Draft(row))
            if draft.first.file != row.file:
                raise row.error(f"this document is also in {draft.first.place}. Keep each document in one file.")
            if schema.codes and len(draft.segments) == MAX_SEGMENTS:
                raise row.error(f"this document has over {MAX_SEGMENTS:,} segments. Split it into several.")
            draft.segments.append((row, _segment(row, schema, voters)))
            _note_facts(draft, row, schema)
        samples.append(row)
    votes = {name: voters.on_label([row for row, _ in draft.segments]) for name, draft in drafts.items()}
    voters.check(samples)
    check_ids({name: draft.first for name, draft in drafts.items()}, "document")
    check_repeats((draft.segments for draft in drafts.values()), bool(schema.codes))
    if labels_file is not None:
        labels = as_table(labels_file, " of labels")
        if not all("document" in row for row in samples):
            raise InputError(f"{labels} is joined on the column 'document', which {tables[0]} lacks. Name its ids.")
        samples += _join_labels(drafts, labels, schema, dialect)
    for draft in drafts.values():
        draft.settle_label()
    _check_names(samples, dialect, () if needs_gold else ("label", "codes"))
    if needs_gold:
        _check_gold_columns(samples, schema, dialect, len(tables), bool(labellers))
    if schema.coded_role:
        _warn_of_roles(drafts.values(), schema.coded_role)
    _warn_of_gold(drafts.values(), schema)
    _separate_groups(drafts)
    _check_splits(drafts)
    return [
        Document(
            name,
            in_order(draft.segments),
            draft.fact("label"),
            draft.fact("group"),
            cast(Part, draft.fact("split")),
            votes=votes[name],
            experts=draft.experts,
        )
        for name, draft in drafts.items()
    ]


def _join_labels(drafts: dict[str, _Draft], path: Table, schema: Schema, dialect: Dialect) -> list[Row]:
    """Returns a row of the file, if it has one."""
    strays = []
    rows = list(read_table(path, ("document", "label"), DOCUMENT_COLUMNS, replace(dialect, sheet=None, first_row=0)))
    check_ids({row["document"]: row for row in rows if row["document"] not in drafts}, "document")
    bare = set(map(loosely, drafts))
    for row in rows:
        if row.required("document") in drafts:
            _note_facts(drafts[row["document"]], row, schema)
        elif loosely(row["document"]) in bare:
            raise row.error(
                "this id differs from a document's only in spelling, as by leading zeros or .0. Export the ids as text."
            )
        else:
            strays.append(row)
    if strays:
        warn(f"{path} has {plural(len(strays), 'row')} for documents with no segments (first: row {strays[0].number}).")
    if lacking := [draft.first for draft in drafts.values() if not (draft.fact("label") or draft.experts)]:
        warn(f"{path} gives no label for {plural(len(lacking), 'document')} (first: {lacking[0].place}).")
    return rows[:1]


def _check_names(samples: Sequence[Row], dialect: Dialect, optional: Collection[str]) -> None:
    listed = [(column, theirs) for column, several in dialect.several.items() for theirs in several]
    for column, theirs in [*dialect.columns.items(), *listed]:
        if column not in VOTE_COLUMNS and not any(caseless(theirs) in row.header for row in samples):
            if column not in optional:
                raise InputError(f"{samples[0].file}: no column '{theirs}'. Fix `{column}` under [columns].")
            say(f"{samples[0].file} has no column '{theirs}', so it gives no gold {column}.")


def _check_gold_columns(
    samples: Sequence[Row], schema: Schema, dialect: Dialect, exports: int, has_votes: bool
) -> None:
    """`samples` has a row of each of the `exports` tables of segments, and then one of the labels file."""
    coded = [row for row in samples[:exports] if "codes" in row or (schema.codes and f"code {schema.codes[0]}" in row)]
    labelled = [row for row in samples if "label" in row]
    if not (coded if schema.codes else labelled):
        column, other = ("codes", "code_columns = true") if schema.codes else ("label", 'labels_file = "..."')
        fix = dialect.fix("Rename the column that holds them", column, "ITS_NAME", f"; or use `{other}`")
        if samples[0].is_nested:
            fix += " A nested field is named with dots, as in annotations.0.result.0.value.choices."
        fix += " Votes alone are not enough: scoring needs some gold labels." if has_votes else ""
        raise InputError(f"{samples[0].file}: no column '{column}'. {fix} With no gold yet, set `gold_files = []`.")
    for row in samples[:exports]:
        if schema.codes and row not in coded:
            say(f"{row.file} has no columns of codes, so its documents are uncoded.")
        if schema.labels and row not in labelled and len(samples) == exports:
            warn(f"{row.file} has no column 'label', so its documents have no label.")


def _warn_of_gold(drafts: Collection[_Draft], schema: Schema) -> None:
    warn_of_ties([draft.first for draft in drafts if draft.experts and not draft.fact("label")], "document")
    coded = [(row, s) for draft in drafts for row, s in draft.segments if schema.coded_role in (None, s.role)]
    warn_of_ties([row for row, segment in coded if segment.experts and segment.codes is None], "segment")
    warn_of_empty_lists(row for row, _ in coded)


def _warn_of_roles(drafts: Iterable[_Draft], coded_role: str) -> None:
    """A mistyped role would lose its rows' annotations and predictions."""
    rows = [(row, segment.role or "") for draft in drafts for row, segment in draft.segments]
    sizes = Counter(role for _, role in rows)
    if not sizes[coded_role]:
        raise InputError(f"{rows[0][0].file}: no row has the coded role '{coded_role}'. Fix the role column.")
    annotated = Counter(role for row, role in rows if caseless(row["codes"]) in NO_CODES)
    for role in sorted(sizes.keys() - {coded_role}):
        alike = sizes[role] < 0.9 * sizes[coded_role] and get_close_matches(role, [coded_role], cutoff=0.8)
        if alike or annotated[role]:
            first = next(row for row, own in rows if own == role and (alike or caseless(row["codes"]) in NO_CODES))
            warn(
                f"{first.place}: its role, in {plural(sizes[role], 'row')}, is not '{coded_role}', so their codes are "
                "neither read nor predicted."
            )


def _separate_groups(drafts: Mapping[str, _Draft]) -> None:
    """A document with no group is one of its own, even where its id is also some group's name."""
    groups = dict(reversed([draft.facts["group"] for draft in drafts.values() if "group" in draft.facts]))
    check_ids(dict(reversed(groups.items())), "group", strict=True)
    for name in drafts.keys() & groups.keys():
        drafts[name].facts.setdefault("group", (f" {name}", drafts[name].first))  # no cell starts with a space


def _check_splits(drafts: Mapping[str, _Draft]) -> None:
    if not any(draft.fact("split") for draft in drafts.values()):
        return
    groups: dict[str, _Draft] = {}
    for name, draft in drafts.items():
        if draft.fact("split") is None:
            raise draft.first.error(
                "this document has no split, and others have one. Give it train, validation or test."
            )
        other = groups.setdefault(draft.fact("group") or name, draft)
        if other.fact("split") != draft.fact("split"):
            raise draft.first.error(f"its group is in another split in {other.first.place}. Keep a group in one split.")


def read_pool(path: TableLike, dialect: Dialect | None = None) -> list[Document]:
    """A table with `text`, and optionally `document`, `title` and `label`. Without `document`, each row is a post."""
    drafts: dict[str, _Draft] = {}
    for position, row in enumerate(read_table(path, ("text",), ("document", "title", "label"), dialect)):
        key = row.required("document") if "document" in row else str(position)
        draft = drafts.setdefault(key, _Draft(row))
        draft.segments.append((row, text_of(row)))
        if row["label"]:
            draft.state("label", caseless(row["label"]), row)
    check_ids({key: draft.first for key, draft in drafts.items()}, "document")
    return [
        Document(draft.first["document"], in_order(draft.segments), draft.fact("label")) for draft in drafts.values()
    ]
