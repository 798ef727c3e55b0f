"""An unlabelled table to predict on. Its labels and codes are read only for `--random-gold`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from bench.data.documents import Document, Schema, Segment
from bench.data.labellers import Labeller, columns_of
from bench.data.tables.codes import parse_codes
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.ids import check_ids
from bench.data.tables.order import in_order, ordering, warn_of_midnight, warn_of_repeats
from bench.data.tables.rows import Row, read_table
from bench.data.tables.segments import MAX_SEGMENTS, text_of
from bench.data.tables.vote_files import VOTE_COLUMNS, Kept, join_votes
from bench.data.tables.votes import code_votes_of, require_vote_columns, vote_columns, votes_of
from bench.display.console import plural, say, warn
from bench.exceptions import InputError
from bench.grouping import grouped

COLUMNS = ("document", "text", "title", "role", "order")


def _kept(path: Path, rows: Sequence[Row], where: Mapping[str, Sequence[str]]) -> Sequence[Row]:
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


def _positions(every: Sequence[Row], kept: Sequence[Row]) -> Kept:
    """A file of votes counts a document's segments before any are filtered out."""
    numbers, found = {row.number for row in kept}, {}
    for name, rows in grouped(every, _id).items():
        places = count()
        found[name] = [next(places) if rows[i].number in numbers else None for i in ordering(rows)]
    return found


def _gold_codes(row: Row, column: str | None, schema: Schema) -> frozenset[str] | None:
    return parse_codes(row, schema, column) if column and not schema.labels else None


def _gold_label(draft: Sequence[tuple[Row, Segment]], column: str | None, schema: Schema) -> str | None:
    if not (column and schema.labels):
        return None
    labels = {row.choose(row[column], schema.labels, "label") for row, _ in draft if row[column]}
    if len(labels) > 1:
        raise draft[0][0].error(f"this document has several labels in '{column}'. Keep one.")
    return next(iter(labels), None)


def read_cohort(
    path: Path,
    schema: Schema,
    dialect: Dialect,
    by: str | None,
    where: Mapping[str, Sequence[str]],
    labellers: Mapping[str, Labeller],
    gold: str | None = None,
    vote_files: Mapping[str, Path] | None = None,
) -> tuple[list[Document], dict[str, list[str]]]:
    """The documents, and for each id the values that its rows have in the column `by`.

    They have the votes in the columns of the `labellers`, and those in the `vote_files`. The column `gold` has labels
    or, on a task with none, codes.
    """
    voters = columns_of(labellers)
    needed = [
        "text",
        *(["role"] if schema.coded_role else []),
        *(name for name in dialect.columns if name not in VOTE_COLUMNS),
        *filter(None, [by, gold]),
        *where,
    ]
    votes = vote_columns(voters)
    dialect = replace(dialect, columns={**dialect.columns, **votes})
    every = list(read_table(path, list(dict.fromkeys(needed)), (*COLUMNS, *votes), dialect))
    rows = _kept(path, every, where)
    require_vote_columns(rows[:1], voters)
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
        cast = code_votes_of(row, role or None, voters, schema)
        draft.append((row, replace(text_of(row), role=role or None, codes=_gold_codes(row, gold, schema), votes=cast)))
    check_ids({name: draft[0][0] for name, draft in drafts.items()}, "document")
    warn_of_repeats(drafts.values())
    warn_of_midnight(drafts.values())
    documents = [
        Document(
            name,
            in_order(draft),
            _gold_label(draft, gold, schema),
            votes=votes_of([row for row, _ in draft], voters, schema),
        )
        for name, draft in drafts.items()
    ]
    kept: Kept = _positions(every, rows) if where and vote_files and schema.codes else {}
    for name, file in (vote_files or {}).items():
        documents = join_votes(documents, file, schema, dialect, labellers, name, kept)
    if schema.coded_role and not any(map(schema.coded_positions, documents)):
        raise InputError(f"{path}: no row has the coded role '{schema.coded_role}'. Fix the role column.")
    if not by:
        return documents, {name: ["all"] for name in drafts}
    spellings = {caseless(row[by]): row[by] for row in reversed(rows)}
    found = {name: {spellings[caseless(row[by])] for row, _ in draft if row[by]} for name, draft in drafts.items()}
    if several := sum(len(values) > 1 for values in found.values()):
        warn(f"'{by}' has several values in {plural(several, 'document')}. Such a document counts under each.")
    return documents, {name: sorted(values) or ["(empty)"] for name, values in found.items()}
