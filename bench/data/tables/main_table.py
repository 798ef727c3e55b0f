"""Documents from tables with a row for each segment: a user's own data, and pools."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain, pairwise, product
from typing import cast
from unicodedata import normalize

from bench.data.answers import Answered, Answers
from bench.data.documents import Document, Part
from bench.data.heads import CODES, LABEL
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.document_rows import (
    agreed,
    by_document,
    check_repeats,
    first_rows,
    id_of,
    joined_rows,
    segment_of,
    with_groups,
)
from bench.data.tables.frames import Table, TableLike, as_table, as_tables
from bench.data.tables.gold_cells import EmptyCodes, add_gold, is_ticked, tick_column
from bench.data.tables.ids import FEW_REPEATS, columns_of_ids, refuse_unnamed_people, refuse_unread_ids
from bench.data.tables.join import Join, Joined
from bench.data.tables.order import in_order
from bench.data.tables.reader import read_rows, read_table
from bench.data.tables.rows import Row
from bench.data.tables.transcripts import opened, read_segments
from bench.data.tables.vote_cells import add_column_votes, vote_columns
from bench.data.tables.vote_files import VOTE_COLUMNS
from bench.display.console import plural, say, warn
from bench.exceptions import InputError
from bench.grouping import grouped

COLUMNS = ("document", "text", "role", "codes", "order", "title", LABEL, "split", "group")
_SPLITS = {"train": "train", "validation": "validation", "dev": "validation", "test": "test"}
_OF_TURNS = re.compile(r"role|speaker|interlocutor|(turn|utterance)[ _.-]?(id|no|nr|num(ber)?|index)|turn")
_OTHER_WAYS = {CODES: " Or use `code_columns = true`.", LABEL: ' Or use `labels_file = "..."`.'}


def _rows(
    table: Table, schema: Schema, dialect: Dialect, code_columns: bool, voters: Mapping[str, Labeller]
) -> list[Row]:
    ticked = [head for head in schema.segment_heads if code_columns and not head.exclusive]
    further = {tick_column(h.full_name(c)): dialect.columns.get(h.full_name(c), [c]) for h in ticked for c in h.classes}
    further |= vote_columns(voters)
    roles = ["role"] if schema.segment_heads else []
    optional = ("document", *roles, "order", "title", "split", "group", *(head.name for head in schema.heads), *further)
    required = ["document", *roles] if schema.coded_roles else ["document"] * bool(dialect.columns.get("document"))
    rows = read_segments(table, [*required, "text"], optional, replace(dialect, columns={**dialect.columns, **further}))
    if "document" not in rows[0] and "document" not in dialect.unread:
        fix = dialect.fix("To join rows, rename the column of ids", "document", "ITS_NAME")
        if signs := [*filter(_OF_TURNS.fullmatch, rows[0].header), *filter(rows[0].__contains__, ("role", "order"))]:
            alone = dialect.fix("If each row stands alone, number them in such a column", "document", "")
            raise InputError(f"{table}: its rows have a '{signs[0]}', as turns do, but no 'document'. {fix} {alone}")
        say(f"{table} has no column 'document', so each row is one, named by its number. {fix}")
    for head in ticked:
        if 0 < len(absent := [c for c in head.full_names if tick_column(c) not in rows[0]]) < len(head.classes):
            raise InputError(f"{table}: no column for the code '{absent[0]}'. Add it, or name it under [columns].")
    return rows


def _joined(name: str, rows: Sequence[Row], schema: Schema) -> list[Joined]:
    def role_of(row: Row) -> str | None:
        return caseless(row.required("role") if schema.coded_roles else row["role"]) or None

    listing = (head.name for head in schema.segment_heads if not head.exclusive and not rows[0].parts(head.name))
    return joined_rows(name, rows, role_of, next(filter(rows[0].__contains__, listing), ""))


def _check_named_columns(samples: Sequence[Row], dialect: Dialect, optional: Collection[str]) -> None:
    """Some table has each column that the task file names. `samples` has a row of each table."""
    for column in (column for column in dialect.columns if column not in (*VOTE_COLUMNS, *dialect.unread)):
        for theirs in (name for name in dialect.names(column) if not any(name in row.header for row in samples)):
            if column not in optional:
                key = f"`column` under [heads.{column}]" if column in dialect.heads else f"`{column}` under [columns]"
                raise InputError(f"{samples[0].file}: no column '{theirs}'. Fix {key}.")
            say(f"{samples[0].file} has no column '{theirs}', so it gives no gold {column}.")


def _check_gold_columns(samples: Sequence[Row], schema: Schema, has_labels_file: bool) -> None:
    for head in schema.segment_heads if has_labels_file else schema.heads:
        lacking = [row for row in samples if head.name not in row and not is_ticked(row, head)]
        if head in schema.gold_heads and len(lacking) == len(samples):
            fix = samples[0].dialect.fix("Rename the column of gold", head.name, "ITS_NAME")
            raise InputError(
                f"{samples[0].file}: no column '{head.name}'. {fix}{_OTHER_WAYS.get(head.name, '')} Votes alone are "
                "not enough for scoring. With no gold yet, set `gold_files = []`."
            )
        for row in lacking:
            (say if head.unit == "segment" else warn)(
                f"{row.file} has no column '{head.name}', so it has no gold there."
            )


def _check_roles(rows: Sequence[Joined], coded_roles: Sequence[str], others: Collection[str]) -> None:
    """Each coded role speaks. A mistyped role is refused, since its rows would lose their gold and predictions."""
    roles = grouped(rows, lambda joined: joined.segment.role or "")
    if absent := [role for role in coded_roles if role not in roles]:
        raise InputError(f"{rows[0].row.file}: no row has the coded role '{absent[0]}'. Fix the role column.")
    for role, coded in product(sorted(roles.keys() - {*coded_roles, *map(caseless, others)}), coded_roles):
        is_near = get_close_matches(normalize("NFKC", role), [coded], cutoff=0.8)
        if is_near and len(roles[role]) < 0.9 * len(roles[coded]):
            raise roles[role][0].row.error(
                f"its role, in {plural(len(roles[role]), 'row')}, is nearly '{coded}'. Correct it. If it is another "
                'speaker, list it in the task file, as in `other_roles = ["ITS NAME"]`.'
            )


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
    dialect, voters, answers = dialect or Dialect(), labellers or {}, Answers()
    coded = schema.coded_roles if schema.segment_heads else None
    given = (opened(table, dialect, coded=coded, others=other_roles) for table in as_tables(files))
    tables = [_rows(table, schema, dialect, code_columns, voters) for table in given]
    rows_of = by_document(chain(*tables), not schema.has_passages, len(tables) > 1)
    joined = [_joined(name, rows, schema) for name, rows in rows_of.items()]
    documents, samples = [first.document for first, *_ in joined], [rows[0] for rows in tables]
    check_repeats(joined, not schema.has_passages)
    add_column_votes(answers, joined, schema, voters)
    labelled: list[Joined] = []
    if labels_file is not None:
        labels, keys = as_table(labels_file, " of labels"), replace(dialect, sheet=None, first_row=0)
        if lacking := [row for row in samples if "document" not in row]:
            raise InputError(
                f"{labels} is joined on the column 'document', which {lacking[0].file} lacks. Name its ids."
            )
        labelled = Join(documents).known_rows(
            read_rows(labels, ("document", LABEL), ("split", "group"), keys), False, "row"
        )
    still_to_come = [head.name for head in schema.heads if not needs_gold]
    _check_named_columns([*samples, *(one.row for one in labelled[:1])], dialect, still_to_come)
    if needs_gold:
        _check_gold_columns(samples, schema, bool(labelled))
    _check_roles(list(chain(*joined)), schema.coded_roles, other_roles)
    for one in labelled:
        rows_of[one.document.id].append(one.row)
    documents = list(_with_splits(with_groups(documents, [*rows_of.values()]), [*rows_of.values()]))
    if dialect.set_in and "group" not in dialect.columns:
        tables, sides = [*rows_of.values()], [d.split or d.group or d.id for d in documents]
        refuse_unnamed_people(tables, sides)
        classes, groups = [name for h in schema.heads for name in h.classes], {d.group for d in documents} - {None}
        refuse_unread_ids(tables, columns_of_ids(tables, classes, len(groups)), "group", FEW_REPEATS, sides)
    add_gold(answers, [*joined, *([one] for one in labelled)], schema.heads, empty_codes)
    documents = answers.onto(documents, schema.heads)
    if labelled and (lacking := [rows_of[document.id][0] for document in documents if document.label is None]):
        warn(f"{labels} gives no label for {plural(len(lacking), 'document')} (first: {lacking[0].place}).")
    moved = (a.row for rows in joined for a, b in pairwise(first_rows(rows)) if a.row.number > b.row.number)
    return Answered(documents, answers, any("order" not in row for row in moved))


def read_values(tables: Sequence[Table], labels: Table | None, column: str, dialect: Dialect) -> dict[str, set[str]]:
    """Document id → its values in `column`, each as it is first spelled."""
    dialect = replace(dialect, columns={**dialect.columns, "--by": dialect.names(column)[:1]})
    rows = [row for table in tables for row in read_segments(table, ["text"], ("document", "--by"), dialect)]
    rows += read_table(labels, ["document"], ["--by"], replace(dialect, sheet=None, first_row=0)) if labels else ()
    if not any("--by" in row for row in rows):
        raise InputError(f"{tables[0]}: no column '{column}'. Fix --by.")
    values, spellings = dict[str, set[str]](), dict[str, str]()
    for row in rows:
        if cell := row["--by"]:
            values.setdefault(id_of(row, len(tables) > 1), set()).add(spellings.setdefault(caseless(cell), cell))
    return values


def read_pool(path: TableLike, dialect: Dialect | None = None) -> list[Document]:
    """A table with `text`, and optionally `document`, `title` and `label`. Without `document`, each row is a post."""
    posts = by_document(read_table(path, ("text",), ("document", "title", LABEL), dialect), limited=False).values()
    labels = (agreed(((row, caseless(row[LABEL])) for row in rows), LABEL) for rows in posts)
    return [Document(rows[0]["document"], tuple(map(segment_of, in_order(rows))), next(labels)) for rows in posts]
