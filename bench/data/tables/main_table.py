"""Documents from tables with a row for each segment: a user's own data, and pools."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import cast

from bench.data.answers import Answered, Answers
from bench.data.documents import Document, Part
from bench.data.heads import LABEL
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.tables.codes import tick_columns
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.document_rows import agreed, by_document, segment_of, with_groups
from bench.data.tables.frames import Table, TableLike, as_table, as_tables
from bench.data.tables.gold_cells import EmptyCodes, add_gold
from bench.data.tables.join import Join, Joined
from bench.data.tables.order import check_repeats, in_order
from bench.data.tables.people import refuse_unnamed_people
from bench.data.tables.rows import Row, read_rows, read_table
from bench.data.tables.table_checks import check_gold_columns, check_named_columns, check_roles
from bench.data.tables.tags import by_segment
from bench.data.tables.vote_cells import VoteColumns
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.grouping import grouped

_DOCUMENT_COLUMNS = (LABEL, "split", "group")
COLUMNS = ("document", "text", "role", "codes", "order", "title", *_DOCUMENT_COLUMNS)
_SPLITS = {"train": "train", "validation": "validation", "dev": "validation", "test": "test"}


def _rows(table: Table, schema: Schema, dialect: Dialect, code_columns: bool, votes: Mapping[str, str]) -> list[Row]:
    ticks = [tick_columns(head, dialect) for head in schema.segment_heads if code_columns]
    further = {key: column for columns in (*ticks, votes) for key, column in columns.items()}
    roles = ["role"] if schema.segment_heads else []
    optional = ("document", *roles, "order", "title", "split", "group", *(head.name for head in schema.heads))
    required = ("document", "text", *roles) if schema.coded_roles else ("document",) * ("document" in dialect.columns)
    dialect = replace(dialect, columns={**dialect.columns, **further})
    rows = read_rows(table, [*dict.fromkeys((*required, "text"))], (*optional, *further), dialect)
    if "document" not in rows[0]:
        fix = dialect.fix("If one person has several, rename the column of ids", "document", "ITS_NAME")
        warn(f"{table} has no column 'document', so each row is one, named by its number. {fix}")
    for columns in ticks:
        if 0 < len(absent := [column for key, column in columns.items() if key not in rows[0]]) < len(columns):
            raise InputError(f"{table}: no column for the code '{absent[0]}'. Add it, or name it under [columns].")
    return rows


def _id(row: Row, table: Table, tables: Sequence[Table]) -> str:
    number = f"{table.name}:{row.number}" if len(tables) > 1 else str(row.number)
    return row.required("document") if "document" in row else number


def _joined(name: str, rows: Sequence[Row], schema: Schema) -> list[Joined]:
    """A document's rows, in the order of its segments."""

    def role(row: Row) -> str | None:
        return caseless(row.required("role") if schema.coded_roles else row["role"]) or None

    alike = {further[0].number: further for further in by_segment(rows, schema)}
    firsts = in_order([further[0] for further in alike.values()])
    document = Document(name, tuple(segment_of(row, role(row)) for row in firsts))
    return [Joined(row, document, position) for position, first in enumerate(firsts) for row in alike[first.number]]


def _with_splits(documents: Sequence[Document], rows: Sequence[Sequence[Row]]) -> Iterator[Document]:
    def split_of(row: Row) -> str:
        return row["split"] and _SPLITS[row.choose(row["split"], list(_SPLITS), "split")]

    splits = [agreed(((row, split_of(row)) for row in its_rows), "split") for its_rows in rows]
    is_fixed, groups = any(splits), dict[str, tuple[str | None, Row]]()
    for document, (first, *_), split in zip(documents, rows, splits, strict=True):
        if is_fixed and split is None:
            raise first.error("this document has no split, and others have one. Give it train, validation or test.")
        other_split, other = groups.setdefault(document.group or document.id, (split, first))
        if other_split != split:
            raise first.error(f"its group is in another split in {other.place}. Keep a group in one split.")
        yield replace(document, split=cast(Part, split))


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
    read = [_rows(table, schema, dialect, code_columns, voters.columns) for table in tables]
    named_rows = ((_id(row, table, tables), row) for table, rows in zip(tables, read, strict=True) for row in rows)
    rows_of = by_document(named_rows, limited=not schema.has_passages)
    joined = [_joined(name, rows, schema) for name, rows in rows_of.items()]
    documents, samples, answers = [first.document for first, *_ in joined], [rows[0] for rows in read], Answers()
    check_repeats(joined, not schema.has_passages)
    voters.add(answers, joined)
    label_rows: list[Joined] = []
    if labels_file is not None:
        labels = as_table(labels_file, " of labels")
        if not all("document" in row for row in samples):
            raise InputError(f"{labels} is joined on the column 'document', which {tables[0]} lacks. Name its ids.")
        rows = read_rows(labels, ("document", LABEL), _DOCUMENT_COLUMNS, replace(dialect, sheet=None, first_row=0))
        label_rows = Join(documents).known_rows(rows, False, "row")
    of_labels = [one.row for one in label_rows[:1]]
    check_named_columns([*samples, *of_labels], dialect, [head.name for head in schema.heads if not needs_gold])
    if needs_gold:
        check_gold_columns(samples, of_labels, schema, dialect, bool(labellers))
    check_roles(list(chain(*joined)), schema.coded_roles, other_roles)
    for one in label_rows:
        rows_of[one.document.id].append(one.row)
    documents = with_groups(documents, list(rows_of.values()), "group")
    documents = list(_with_splits(documents, list(rows_of.values())))
    if dialect.set_in and not any(document.group or document.split for document in documents):
        for alike in grouped(joined, lambda rows: rows[0].row.file).values():
            refuse_unnamed_people([[one.row for one in rows] for rows in alike])
    add_gold(answers, [*joined, *([one] for one in label_rows)], schema.heads, empty_codes)
    documents = answers.onto(documents, schema.heads)
    if label_rows and (lacking := [rows_of[document.id][0] for document in documents if document.label is None]):
        warn(f"{labels} gives no label for {plural(len(lacking), 'document')} (first: {lacking[0].place}).")
    firsts = ([alike[0].row for alike in grouped(rows, lambda one: one.position).values()] for rows in joined)
    moved = (a for rows in firsts for a, b in pairwise(rows) if a.number > b.number)
    return Answered(documents, answers, any("order" not in row for row in moved))


def read_values(tables: Sequence[Table], labels: Table | None, column: str, dialect: Dialect) -> dict[str, set[str]]:
    """Document id → its values in `column`, each as it is first spelled."""
    dialect = replace(dialect, columns={**dialect.columns, "by": dialect.columns.get(column, column)})
    rows = [(table, row) for table in tables for row in read_table(table, ["text"], ("document", "by"), dialect)]
    if labels:
        rows += [
            (labels, row) for row in read_table(labels, ["document"], ["by"], replace(dialect, sheet=None, first_row=0))
        ]
    if not any("by" in row for _, row in rows):
        raise InputError(f"{tables[0]}: no column '{column}'. Fix --by.")
    values, spellings = dict[str, set[str]](), dict[str, str]()
    for table, row in rows:
        if cell := row["by"]:
            values.setdefault(_id(row, table, tables), set()).add(spellings.setdefault(caseless(cell), cell))
    return values


def read_pool(path: TableLike, dialect: Dialect | None = None) -> list[Document]:
    """A table with `text`, and optionally `document`, `title` and `label`. Without `document`, each row is a post."""
    table = read_table(path, ("text",), ("document", "title", LABEL), dialect)
    named_rows = ((row.required("document") if "document" in row else str(row.number), row) for row in table)
    return [
        Document(
            rows[0]["document"],
            tuple(map(segment_of, in_order(rows))),
            agreed(((row, caseless(row[LABEL])) for row in rows), LABEL),
        )
        for rows in by_document(named_rows, limited=False).values()
    ]
