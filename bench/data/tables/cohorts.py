"""An unlabelled table to predict on. Its labels and codes are read only for `--random-gold`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bench.data.documents import Document, Segment
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.tables.codes import parse_codes
from bench.data.tables.cohort_roles import Roles
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.frames import Table
from bench.data.tables.gold_cells import read_codes, refuse_two_nones
from bench.data.tables.ids import check_ids
from bench.data.tables.main_table import MAX_SEGMENTS, text_of
from bench.data.tables.order import check_repeats, in_order, ordering
from bench.data.tables.people import refuse_unnamed_people
from bench.data.tables.rows import Row, read_table
from bench.data.tables.vote_cells import VoteColumns
from bench.data.tables.vote_files import VOTE_COLUMNS, join_votes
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
    """The column of random gold: labels or, on a task with none, codes."""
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


def _gold_codes(row: Row, request: Request, schema: Schema) -> frozenset[str] | None:
    if not request.gold or schema.labels or request.roles.drops(row):
        return None
    coded = schema.coded_role in (None, request.roles.of(row))
    codes = parse_codes(row, schema, request.gold, coded)
    if codes and not coded:
        raise row.error(f"it has gold codes, but only the role '{schema.coded_role}' is coded. Fix its role or codes.")
    return codes if coded else None


def _gold_label(rows: Sequence[Row], column: str | None, schema: Schema) -> str | None:
    if not (column and schema.labels):
        return None
    labels = {row.choose(row[column], schema.labels, "label") for row in rows if row[column]}
    if len(labels) > 1:
        raise rows[0].error(f"this document has several labels in '{column}'. Keep one.")
    return next(iter(labels), None)


def _check_gold_codes(documents: Sequence[Sequence[tuple[Row, Segment]]], column: str, request: Request) -> None:
    """Refuses cells that may mean "no code" or "not coded". `documents` have the coded role's rows that count."""
    begun = [document for document in documents if any(segment.codes is not None for _, segment in document)]
    blank = [row for pairs in begun for row, segment in pairs if segment.codes is None]
    if blank and not request.gold_by_segment:
        raise blank[0].error(
            f"'{column}' is empty in {plural(len(blank), 'row')} of documents that have gold. If those segments have "
            "no code, write 'none' there. If single segments were drawn at random and coded, add --gold-by-segment."
        )
    read_codes([[row for row, _ in pairs] for pairs in documents], [column], request.roles.schema, None, has_key=False)


def _person(rows: Sequence[Row], column: str) -> str | None:
    names = {row[column] for row in rows} - {""}
    if len(names) > 1:
        raise rows[0].error("this document's rows name several groups. A document has one group.")
    return next(iter(names), None)


def _check_nesting(path: Table, documents: Sequence[Sequence[Row]], absent: str, read: Collection[str]) -> None:
    """Stops where a column that is not `read` may be the `absent` one, which is `document` or `group`."""
    unit = "row" if absent == "document" else "document"
    for column in (column for column in documents[0][0].header if column and column not in read):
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
    needed = list(dict.fromkeys(["text", *(["role"] if schema.coded_role else []), *named, *asked]))
    dialect = replace(dialect, columns={**dialect.columns, **voters.columns})
    optional = (*COLUMNS, person, *voters.columns)
    drafts: defaultdict[str, list[tuple[Row, Segment]]] = defaultdict(list)
    for row in read_table(path, needed, optional, dialect):
        has_id = "document" in row and "document" not in dialect.unread
        draft, role = drafts[row.required("document") if has_id else str(row.number)], roles.of(row)
        if schema.codes and len(draft) == MAX_SEGMENTS:
            raise row.error(f"this document has over {MAX_SEGMENTS:,} segments. Split it into several.")
        codes = _gold_codes(row, request, schema)
        draft.append((row, replace(text_of(row), role=role, codes=codes, votes=voters.on_codes(row, role))))
    if not drafts:
        raise InputError(f"{path}: the table has a header and no rows. Export it again.")
    if not has_id:
        say(f"Each row of {path} is a document, named by its number. To join rows, give --column document=ITS_NAME.")
    check_ids({name: draft[0][0] for name, draft in drafts.items()}, "document")
    check_repeats(drafts.values(), bool(schema.codes))
    tables = [[row for row, _ in draft] for draft in drafts.values()]
    tables = [[rows[i] for i in ordering(rows)] for rows in tables]
    spelled = ((*dialect.several.get(name, ()), *dialect.spellings(name)) for name in (*needed, *optional))
    read = {caseless(theirs) for names in spelled for theirs in names}
    if person not in tables[0][0]:
        refuse_unnamed_people(tables, read, _FEW_REPEATS)
    for name, column in (("document", "document"), ("group", person)):
        if name in request.unsettled and name in request.nested and column not in tables[0][0]:
            _check_nesting(path, tables, name, read)
            break
    people = [_person(rows, person) if "group" not in dialect.unread else None for rows in tables]
    check_ids({name: rows[0] for name, rows in zip(people, tables, strict=True) if name}, "group", strict=True)
    documents = [
        Document(name, in_order(draft), _gold_label(rows, request.gold, schema), group, votes=voters.on_label(rows))
        for (name, draft), rows, group in zip(drafts.items(), tables, people, strict=True)
    ]
    if "group" in request.unsettled:
        _check_groups(path, documents)
    voters.check(tables[0][:1], saved=True)
    for name, file in vote_files.items():
        documents = join_votes(documents, file, schema, dialect, labellers, name)
    values = _values(path, tables, request)
    kept = [i for i, cells in enumerate(values) if any(cell is not None for cell in cells)]
    roles.check([row for i in kept for row in tables[i]])
    if request.gold and schema.labels:
        refuse_two_nones((row, row[request.gold]) for rows in tables for row in rows)
    elif request.gold:
        counted = [[n for n in schema.coded_positions(documents[i]) if values[i][n] is not None] for i in kept]
        pairs = [[(tables[i][n], documents[i].segments[n]) for n in ns] for i, ns in zip(kept, counted, strict=True)]
        _check_gold_codes(pairs, request.gold, request)
    return Cohort([documents[i] for i in kept], [values[i] for i in kept], [tables[i][0].number for i in kept])
