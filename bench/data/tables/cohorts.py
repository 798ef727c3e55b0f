"""An unlabelled table to predict on. Its labels and codes are read only for `--random-gold`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bench.data.documents import Document, Schema, Segment
from bench.data.labellers import Labeller
from bench.data.tables.codes import parse_codes
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.frames import Table
from bench.data.tables.ids import check_ids
from bench.data.tables.order import check_repeats, in_order, ordering
from bench.data.tables.rows import Row, read_table
from bench.data.tables.segments import MAX_SEGMENTS, text_of
from bench.data.tables.vote_files import VOTE_COLUMNS, join_votes
from bench.data.tables.votes import VoteColumns
from bench.display.console import plural, say, warn
from bench.exceptions import InputError

COLUMNS = ("document", "text", "title", "role", "order", "group")
_PERSON = "group of one person"


@dataclass(frozen=True)
class Cohort:
    documents: Sequence[Document]
    values: Sequence[Sequence[str]]
    """For each document's segments, their value in the column `by`. An empty cell takes its document's first."""
    cut: int
    """The documents that have lost some of their rows to a filter."""
    has_groups: bool


def like_training(flags: Dialect, columns: Mapping[str, Sequence[str]], header_row: int) -> Dialect:
    """With the names of the table that a model was trained on. Flags win, and the plain names still serve."""
    kept = {name: own for name, own in columns.items() if name not in (*flags.columns, *flags.several)}
    return replace(
        flags,
        header_row=flags.header_row if flags.header_row > 1 else header_row,
        columns={**{name: own[0] for name, own in kept.items() if len(own) == 1}, **flags.columns},
        several={**{name: own for name, own in kept.items() if len(own) > 1}, **flags.several},
        fallbacks={name: [name] for name in kept},
    )


def _kept(path: Table, rows: Sequence[Row], where: Mapping[str, Sequence[str]]) -> Sequence[Row]:
    kept = rows
    for column, values in where.items():
        wanted = set(map(caseless, [values] if isinstance(values, str) else values))
        if absent := wanted - {caseless(row[column]) for row in rows}:
            raise InputError(f"{path}: no row has '{min(absent)}' in the column '{column}'. Fix --where.")
        kept = [row for row in kept if caseless(row[column]) in wanted]
    if not kept:
        raise InputError(f"{path}: no row is left to predict on. Check the table{' and --where' if where else ''}.")
    if where:
        say(f"--where keeps {len(kept):,} of {plural(len(rows), 'row')}.")
    return kept


def _id(row: Row) -> str:
    return row["document"] if "document" in row else str(row.number)


def _gold_codes(row: Row, column: str | None, schema: Schema, role: str) -> frozenset[str] | None:
    return parse_codes(row, schema, column, schema.coded_role in (None, role)) if column and not schema.labels else None


def _gold_label(draft: Sequence[tuple[Row, Segment]], column: str | None, schema: Schema) -> str | None:
    if not (column and schema.labels):
        return None
    labels = {row.choose(row[column], schema.labels, "label") for row, _ in draft if row[column]}
    if len(labels) > 1:
        raise draft[0][0].error(f"this document has several labels in '{column}'. Keep one.")
    return next(iter(labels), None)


def _with_people_apart(dialect: Dialect) -> Dialect:
    """Where another column has the people, --by and --where may still name a table's own `group`, such as its arms."""
    columns, fallbacks = dict(dialect.columns), dict(dialect.fallbacks)
    columns[_PERSON] = columns.pop("group")
    if "group" in fallbacks:
        fallbacks[_PERSON] = fallbacks.pop("group")
    return replace(dialect, columns=columns, fallbacks=fallbacks)


def read_cohort(
    path: Table,
    schema: Schema,
    dialect: Dialect,
    by: str | None,
    where: Mapping[str, Sequence[str]],
    labellers: Mapping[str, Labeller],
    gold: str | None = None,
    vote_files: Mapping[str, Table] | None = None,
) -> Cohort:
    """Its documents have the votes in the columns of the `labellers`, and those in the `vote_files`.

    The column `gold` has labels or, on a task with none, codes.
    """
    voters, person = VoteColumns(labellers, schema), "group"
    if "group" in dialect.columns and "group" in map(caseless, [by or "", *where]):
        dialect, person = _with_people_apart(dialect), _PERSON
    needed = [
        "text",
        *(["role"] if schema.coded_role else []),
        *(name for name in dialect.columns if name not in (*VOTE_COLUMNS, *dialect.fallbacks)),
        *filter(None, [by, gold]),
        *where,
    ]
    dialect = replace(dialect, columns={**dialect.columns, **voters.columns})
    every = list(read_table(path, list(dict.fromkeys(needed)), (*COLUMNS, person, *voters.columns), dialect))
    rows = _kept(path, every, where)
    if "document" not in rows[0]:
        warn(
            f"{path} has no column 'document', so each row is one, named by its number. To join rows, give "
            "--column document=ITS_NAME."
        )
    drafts: defaultdict[str, list[tuple[Row, Segment]]] = defaultdict(list)
    for row in rows:
        role = caseless(row.required("role") if schema.coded_role else row["role"]) if schema.codes else ""
        draft = drafts[row.required("document") if "document" in row else _id(row)]
        if schema.codes and len(draft) == MAX_SEGMENTS:
            raise row.error(f"this document has over {MAX_SEGMENTS:,} segments. Split it into several.")
        cast = voters.on_codes(row, role or None)
        draft.append(
            (row, replace(text_of(row), role=role or None, codes=_gold_codes(row, gold, schema, role), votes=cast))
        )
    check_ids({name: draft[0][0] for name, draft in drafts.items()}, "document")
    check_repeats(drafts.values(), bool(schema.codes))
    documents = [
        Document(
            name,
            in_order(draft),
            _gold_label(draft, gold, schema),
            next((row[person] for row, _ in draft if row[person]), None),
            votes=voters.on_label([row for row, _ in draft]),
        )
        for name, draft in drafts.items()
    ]
    voters.check(rows[:1], saved=True)
    for name, file in (vote_files or {}).items():
        documents = join_votes(documents, file, schema, dialect, labellers, name)
    if schema.coded_role and not any(map(schema.coded_positions, documents)):
        raise InputError(f"{path}: no row has the coded role '{schema.coded_role}'. Fix the role column.")
    whole = Counter(map(_id, every))
    cut = sum(len(draft) < whole[name] for name, draft in drafts.items())
    values = _values([[row for row, _ in draft] for draft in drafts.values()], by)
    return Cohort(documents, values, cut, any(document.group for document in documents))


def _values(documents: Sequence[Sequence[Row]], by: str | None) -> list[list[str]]:
    if not by:
        return [["all"] * len(rows) for rows in documents]
    spellings: dict[str, str] = {}
    found = []
    for rows in documents:
        own = [spellings.setdefault(caseless(rows[i][by]), rows[i][by]) for i in ordering(rows)]
        first = next(filter(None, own), "(empty)")
        found.append([value or first for value in own])
    if several := sum(len(set(values)) > 1 for values in found):
        warn(f"'{by}' has several values in {plural(several, 'document')}. Such a document counts under each.")
    return found
