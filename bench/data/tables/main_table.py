"""Documents from tables with a row per segment: a user's own data, pools and cohorts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import chain, pairwise, product
from typing import cast
from unicodedata import normalize

from bench.data.answers import GOLD, Answered, Answers, Rater
from bench.data.documents import Document, Part, Segment
from bench.data.heads import Head
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.tables.codes import parse_codes, ticked_codes
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.frames import Table, TableLike, as_table, as_tables
from bench.data.tables.gold_cells import EmptyCodes, read_codes, refuse_two_nones
from bench.data.tables.ids import check_ids
from bench.data.tables.join import Join
from bench.data.tables.order import check_repeats, ordering
from bench.data.tables.people import refuse_unnamed_people
from bench.data.tables.rows import Row, read_table
from bench.data.tables.tags import by_segment
from bench.data.tables.vote_cells import VoteColumns
from bench.data.tables.vote_files import VOTE_COLUMNS
from bench.display.console import plural, say, warn
from bench.exceptions import InputError
from bench.grouping import grouped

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
    rows: list[Row] = field(default_factory=list)
    facts: dict[str, tuple[str, Row]] = field(default_factory=dict)
    further: dict[str, list[Row]] = field(default_factory=dict)
    """The place of a row → those that give the same segment further codes."""

    def state(self, column: str, value: str, row: Row) -> None:
        known, earlier = self.facts.setdefault(column, (value, row))
        if known != value:
            raise row.error(f"this document has another {column} in {earlier.place}. A document has one {column}.")

    def fact(self, column: str) -> str | None:
        return self.facts[column][0] if column in self.facts else None


def _gold_columns(row: Row, head: Head) -> dict[str, Rater]:
    """The name by which each is read → whose answers it has."""
    return {column: Rater("expert", name) for name, column in row.parts(head.name).items()} or {head.name: GOLD}


def _note_facts(draft: _Draft, row: Row, schema: Schema) -> None:
    for column in _gold_columns(row, schema.label) if schema.labels else ():
        if row[column]:
            draft.state(column, row.choose(row[column], schema.labels, "label"), row)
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
    return replace(text_of(row), role=role, votes=voters.on_codes(row, role))


def _add_codes(
    answers: Answers, documents: Mapping[str, tuple[Document, _Draft]], schema: Schema, empty: EmptyCodes
) -> None:
    """Of the documents of one table."""
    head, first = schema.ranked, next(iter(documents.values()))[1].first
    ticked, columns = f"code {schema.codes[0]}" in first, _gold_columns(first, head)
    turns = [[draft.rows[span.start] for span in head.spans(document)] for document, draft in documents.values()]
    cells = read_codes(turns, [] if ticked else list(columns), schema, empty)
    for document, draft in documents.values():
        for (position, row), (column, rater) in product(enumerate(draft.rows), columns.items()):
            coded = head.role in (None, document.segments[position].role)
            if ticked:
                codes = ticked_codes(row, schema, coded)
            else:
                codes = cells[column][row.place] if coded else parse_codes(row, schema, column, coded)
            if codes and not coded:
                raise row.error(f"it has codes, but only the role '{head.role}' is coded. Fix its role or codes.")
            if codes is not None and coded:
                further = (parse_codes(other, schema) or () for other in draft.further.get(row.place, ()))
                answers.column(head, rater)[document.id, position] = codes.union(*further)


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
    empty_codes: EmptyCodes = None,
    other_roles: Collection[str] = (),
) -> Answered:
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
            if schema.codes and len(draft.rows) == MAX_SEGMENTS:
                raise row.error(f"this document has over {MAX_SEGMENTS:,} segments. Split it into several.")
            draft.rows.append(row)
            _note_facts(draft, row, schema)
        samples.append(row)
    check_ids({name: draft.first for name, draft in drafts.items()}, "document")
    documents = [_document(name, draft, schema, dialect, voters) for name, draft in drafts.items()]
    check_repeats((list(zip(drafts[d.id].rows, d.segments, strict=True)) for d in documents), bool(schema.codes))
    voters.check(samples)
    labelled = [row for draft in drafts.values() for row in draft.rows]
    if labels_file is not None:
        labels = as_table(labels_file, " of labels")
        if not all("document" in row for row in samples):
            raise InputError(f"{labels} is joined on the column 'document', which {tables[0]} lacks. Name its ids.")
        rows = _join_labels(drafts, documents, labels, schema, dialect)
        samples, labelled = samples + rows[:1], labelled + rows
    _check_names(samples, dialect, () if needs_gold else ("label", "codes"))
    if needs_gold:
        _check_gold_columns(samples, schema, dialect, len(tables), bool(labellers))
    if schema.coded_role:
        _check_roles(documents, drafts, schema.coded_role, other_roles)
    if "none" in map(caseless, schema.labels):
        refuse_two_nones((row, row[column]) for row in labelled for column in _gold_columns(row, schema.label))
    if dialect.set_in and not any(draft.fact("group") or draft.fact("split") for draft in drafts.values()):
        named = (*dialect.columns.values(), *chain(*dialect.several.values()), *voters.columns.values())
        for alike in grouped(drafts.values(), lambda draft: draft.first.file).values():
            refuse_unnamed_people([draft.rows for draft in alike], set(map(caseless, named)))
    _separate_groups(drafts)
    _check_splits(drafts)
    answers = _answers(documents, drafts, samples, schema, empty_codes)
    documents = [
        replace(d, group=drafts[d.id].fact("group"), split=cast(Part, drafts[d.id].fact("split")))
        for d in answers.onto(documents, schema.heads)
    ]
    moved = (d for d in drafts.values() if any(a.number > b.number for a, b in pairwise(d.rows)))
    return Answered(documents, answers, any("order" not in draft.first for draft in moved))


def _document(name: str, draft: _Draft, schema: Schema, dialect: Dialect, voters: VoteColumns) -> Document:
    """With its votes, and no gold. It leaves the draft with one row for each segment, in their order."""
    if schema.codes and "codes" in draft.first and not draft.first.parts("codes"):
        alike = by_segment(draft.rows, dialect.spellings("codes")[0])
        draft.rows, draft.further = [rows[0] for rows in alike], {rows[0].place: rows[1:] for rows in alike if rows[1:]}
    draft.rows = [draft.rows[i] for i in ordering(draft.rows)]
    return Document(name, tuple(_segment(row, schema, voters) for row in draft.rows), votes=voters.on_label(draft.rows))


def _answers(
    documents: Sequence[Document],
    drafts: Mapping[str, _Draft],
    samples: Sequence[Row],
    schema: Schema,
    empty: EmptyCodes,
) -> Answers:
    answers, label = Answers.of(documents, schema.heads), schema.label
    for column, rater in {c: rater for row in samples for c, rater in _gold_columns(row, label).items()}.items():
        answers.column(label, rater).update(
            {(n, None): d.facts[column][0] for n, d in drafts.items() if d.fact(column)}
        )
    for alike in grouped(documents, lambda d: drafts[d.id].first.file).values() if schema.codes else ():
        _add_codes(answers, {d.id: (d, drafts[d.id]) for d in alike}, schema, empty)
    for head in schema.heads:
        if ties := [drafts[name].rows[position or 0] for name, position in answers.settle_gold(head)]:
            warn(
                f"The experts have no strict majority on {plural(len(ties), head.unit)} (first: {ties[0].place}). "
                f"Such a {head.unit} has no gold."
            )
    return answers


def _join_labels(
    drafts: Mapping[str, _Draft], documents: Sequence[Document], path: Table, schema: Schema, dialect: Dialect
) -> list[Row]:
    rows = list(read_table(path, ("document", "label"), DOCUMENT_COLUMNS, replace(dialect, sheet=None, first_row=0)))
    strays: list[Row] = []
    for joined in Join(documents).rows(rows, False, strays):
        _note_facts(drafts[joined.document.id], joined.row, schema)
    if strays:
        warn(f"{path} has {plural(len(strays), 'row')} for documents with no segments (first: row {strays[0].number}).")
    if lacking := [draft.first for draft in drafts.values() if not draft.facts.keys() - {"split", "group"}]:
        warn(f"{path} gives no label for {plural(len(lacking), 'document')} (first: {lacking[0].place}).")
    return rows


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


def _check_roles(
    documents: Sequence[Document], drafts: Mapping[str, _Draft], coded_role: str, others: Collection[str]
) -> None:
    """A mistyped role would lose its rows' annotations and predictions."""
    pairs = (zip(drafts[document.id].rows, document.segments, strict=True) for document in documents)
    roles = grouped(chain.from_iterable(pairs), lambda pair: pair[1].role or "")
    if coded_role not in roles:
        file = drafts[documents[0].id].first.file
        raise InputError(f"{file}: no row has the coded role '{coded_role}'. Fix the role column.")
    for role in sorted(roles.keys() - {coded_role, *map(caseless, others)}):
        is_near = get_close_matches(normalize("NFKC", role), [coded_role], cutoff=0.8)
        if is_near and len(roles[role]) < 0.9 * len(roles[coded_role]):
            raise roles[role][0][0].error(
                f"its role, in {plural(len(roles[role]), 'row')}, is nearly '{coded_role}'. Correct it. If it is "
                'another speaker, list it in the task file, as in `other_roles = ["ITS NAME"]`.'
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
        draft.rows.append(row)
        if row["label"]:
            draft.state("label", caseless(row["label"]), row)
    check_ids({key: draft.first for key, draft in drafts.items()}, "document")
    return [
        Document(d.first["document"], tuple(text_of(d.rows[i]) for i in ordering(d.rows)), d.fact("label"))
        for d in drafts.values()
    ]
