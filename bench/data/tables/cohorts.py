"""An unlabelled table to predict on. Its labels and codes are read only for `--random-gold`."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bench.data.answers import GOLD, Answers
from bench.data.documents import Document
from bench.data.heads import sharing_a_column
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.tables.cohort_roles import Roles
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.document_rows import by_document, by_unit, segment_of, with_groups
from bench.data.tables.frames import Table
from bench.data.tables.gold_cells import read_gold
from bench.data.tables.join import HeadColumn, Joined
from bench.data.tables.order import check_repeats, in_order
from bench.data.tables.people import refuse_unnamed_people
from bench.data.tables.rows import Row, read_rows
from bench.data.tables.vote_cells import VoteColumns
from bench.data.tables.vote_files import VOTE_COLUMNS, add_votes
from bench.display.console import plural, say, warn
from bench.exceptions import InputError

COLUMNS = ("document", "text", "title", "role", "order", "group")
_PERSON = "group of one person"
_FEWEST_PEOPLE = 5
_SIZE_OF_AN_ARM = 10
_FEW_REPEATS = 0.02
"""So small a share of documents from people who have another hardly changes an interval."""
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b")


@dataclass(frozen=True)
class Request:
    """What the flags of `bench predict` ask of a cohort's table."""

    roles: Roles
    by: str | None = None
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    gold: str | None = None
    """The column of random gold: labels or, on a task with none, the classes of its heads on segments."""
    gold_by_segment: bool = False
    """Whether single segments were drawn for it, so that an empty cell beside a filled one was not coded."""
    unsettled: Collection[str] = ()
    """Those of `document` and `group` that no flag names."""
    nested: Collection[str] = ()
    """Those of `document` and `group` that joined several rows or documents in the model's own table."""


@dataclass(frozen=True)
class Cohort:
    documents: Sequence[Document]
    """Whole, since a prediction reads a segment's context. Each has some row that the filters keep."""
    values: Sequence[Sequence[str | None]]
    """For each document's segments, their value in the column `by`; None where a filter leaves the segment out."""
    first_rows: Sequence[int]

    def kept(self, position: int) -> Document:
        """A document with only the segments that count."""
        pairs = zip(self.documents[position].segments, self.values[position], strict=True)
        return replace(self.documents[position], segments=tuple(s for s, value in pairs if value is not None))


def _spelling(value: str) -> str:
    """The form in which the values of --by and --where are compared: "North." is "north", and 2.0 is 2."""
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0+$", "", caseless(unicodedata.normalize("NFKC", value)))


def _cells(rows: Sequence[Row], column: str) -> list[str]:
    """One document's cells. Where it has a single value, as on its first row alone, that fills its empty cells."""
    cells = [row[column] for row in rows]
    values = {_spelling(cell): cell for cell in cells if cell}
    return [cell or next(iter(values.values())) for cell in cells] if len(values) == 1 else cells


def _values(path: Table, documents: Sequence[Sequence[Row]], request: Request) -> list[list[str | None]]:
    """See `Cohort.values`. Each value is spelled as on its first row."""
    spellings, by = {"": "(empty)"}, request.by
    values: list[list[str | None]] = []
    for rows in documents:
        cells = (
            [spellings.setdefault(_spelling(cell), cell) for cell in _cells(rows, by)] if by else ["all"] * len(rows)
        )
        values.append([None if request.roles.drops(row) else cell for row, cell in zip(rows, cells, strict=True)])
    for column, listed in request.where.items():
        wanted = set(map(_spelling, [listed] if isinstance(listed, str) else listed))
        present = [list(map(_spelling, _cells(rows, column))) for rows in documents]
        if absent := wanted.difference(*present):
            raise InputError(f"{path}: no row has '{min(absent)}' in the column '{column}'. Fix --where.")
        for kept, cells in zip(values, present, strict=True):
            kept[:] = [value if cell in wanted else None for value, cell in zip(kept, cells, strict=True)]
    count, total = sum(value is not None for kept in values for value in kept), sum(map(len, values))
    if not count:
        raise InputError(f"{path}: no row is left to predict on. Check --where and --drop-role.")
    if request.where or count < total:
        flag = "--where" if request.where else "--drop-role"
        say(f"{flag} keeps {count:,} of {plural(total, 'row')}. The model still reads each of their documents whole.")
    return values


def _add_gold(answers: Answers, documents: Sequence[Sequence[Joined]], column: str, request: Request) -> None:
    """Adds the random gold in these rows. A column that is named after a head has that head's gold alone."""
    schema = request.roles.schema
    named = [head for head in schema.segment_heads if caseless(head.name) == caseless(column)]
    heads = [schema.label] if schema.labels else named or sharing_a_column(schema.segment_heads)
    coded = ([one.row for one in rows if any(map(one.is_for, heads))] for rows in documents if not schema.labels)
    blank = [row for rows in coded if any(r.written(column) for r in rows) for row in rows if not row.written(column)]
    if blank and not request.gold_by_segment:
        raise blank[0].error(
            f"'{column}' is empty in {plural(len(blank), 'row')} of documents that have gold. If those segments have "
            "no code, write 'none' there. If single segments were drawn at random and coded, add --gold-by-segment."
        )
    gold = read_gold(documents, [HeadColumn(head, column) for head in heads], None, has_key=False)
    for (head, _), pairs in gold.items():
        answers.column(head, GOLD).update(by_unit(pairs, head, head.noun))


def _check_nesting(path: Table, documents: Sequence[Sequence[Row]], absent: str) -> None:
    """Stops where a column that is not read may be the `absent` one, which is `document` or `group`."""
    unit = "row" if absent == "document" else "document"
    for column in filter(None, documents[0][0].unread):
        cells = [{row.under(column) for row in rows} - {""} for rows in documents]
        ids = [min(values) for values in cells if len(values) == 1 and not _DATE.match(min(values))]
        if len(ids) == len(documents) and _FEWEST_PEOPLE <= len(set(ids)) < (1 - _FEW_REPEATS) * len(ids):
            raise InputError(
                f"{path} has no column '{absent}', and in the model's table one {absent} had several {unit}s. If "
                f"'{column}' or another column names them, add `--column '{absent}={column}'`. If each {unit} stands "
                f"alone, add `--column {absent}=`."
            )
    warn(f"{path} has no column '{absent}', nor one of repeating ids, so each {unit} is taken for another person's.")


def _check_groups(path: Table, documents: Sequence[Document]) -> None:
    """A study's table often has its arms in a column named `group`."""
    groups = len({document.group or (document.id,) for document in documents})
    if 1 < groups < _FEWEST_PEOPLE and len(documents) >= _SIZE_OF_AN_ARM * groups:
        raise InputError(
            f"{path}: its {len(documents):,} documents are in only {groups} groups, and a group is taken for one "
            "person. If they are arms or sites, name the column of people with `--column group=ITS_NAME`, or add "
            "`--column group=` if each document is another person's. If they are people, add `--column group=group`."
        )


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
    request: Request,
    labellers: Mapping[str, Labeller],
    vote_files: Mapping[str, Table],
) -> Cohort:
    """Its documents have the votes in the columns of the `labellers`, and those in the `vote_files`."""
    voters, roles, person = VoteColumns(labellers, schema), request.roles, "group"
    asked = [*filter(None, [request.by, request.gold]), *request.where]
    if "group" in dialect.columns and "group" in map(caseless, asked):
        dialect, person = _with_people_apart(dialect), _PERSON
    named = (name for name in dialect.columns if name not in (*VOTE_COLUMNS, *dialect.fallbacks))
    needed = list(dict.fromkeys(["text", *(["role"] if schema.coded_roles else []), *named, *asked]))
    dialect = replace(dialect, columns={**dialect.columns, **voters.columns})
    table = read_rows(path, needed, (*COLUMNS, person, *voters.columns), dialect)
    has_ids = "document" in table[0] and "document" not in dialect.unread
    if not has_ids:
        say(f"Each row of {path} is a document, named by its number. To join rows, give --column document=ITS_NAME.")
    named_rows = ((row.required("document") if has_ids else str(row.number), row) for row in table)
    rows_of = {name: in_order(rows) for name, rows in by_document(named_rows, not schema.has_passages).items()}
    documents = [
        Document(name, tuple(segment_of(row, roles.of(row)) for row in rows)) for name, rows in rows_of.items()
    ]
    joined = [[Joined(row, document, i) for i, row in enumerate(rows_of[document.id])] for document in documents]
    tables, answers = list(rows_of.values()), Answers()
    check_repeats(joined, not schema.has_passages)
    if person not in table[0]:
        refuse_unnamed_people(tables, _FEW_REPEATS)
    for name, column in (("document", "document"), ("group", person)):
        if name in request.unsettled and name in request.nested and column not in table[0]:
            _check_nesting(path, tables, name)
            break
    if "group" not in dialect.unread:
        documents = with_groups(documents, tables, person)
    if "group" in request.unsettled:
        _check_groups(path, documents)
    voters.add(answers, joined, saved=True)
    for name, file in vote_files.items():
        add_votes(documents, answers, file, schema, dialect, labellers, name)
    values = _values(path, tables, request)
    kept = [i for i, cells in enumerate(values) if any(cell is not None for cell in cells)]
    roles.check([row for i in kept for row in tables[i]])
    if request.gold:
        counted = ([one for one in joined[i] if schema.labels or values[i][one.position or 0]] for i in kept)
        _add_gold(answers, list(counted), request.gold, request)
    documents = answers.onto([documents[i] for i in kept], schema.heads)
    return Cohort(documents, [values[i] for i in kept], [tables[i][0].number for i in kept])
