"""An unlabelled table to predict on. Its gold is read only from `--random-gold` and `--gold-sheet`."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from bench.data.answers import GOLD, Answers, Disputes
from bench.data.documents import Document
from bench.data.heads import sharing_a_column
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.tables.cohort_roles import Roles
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.document_rows import Turns, by_document, by_unit, check_repeats, joined_rows, with_groups
from bench.data.tables.frames import Table
from bench.data.tables.gold_cells import read_gold
from bench.data.tables.gold_files import add_sheets
from bench.data.tables.ids import FEW_REPEATS, named_like_people, refuse_unread_ids
from bench.data.tables.join import HeadColumn
from bench.data.tables.rows import Row
from bench.data.tables.transcripts import SESSIONS, read_segments
from bench.data.tables.vote_cells import add_column_votes, vote_columns
from bench.data.tables.vote_files import VoteFiles
from bench.display.console import plural, say
from bench.exceptions import InputError

COLUMNS = ("document", "text", "title", "role", "order", "group")
_BY, _GOLD, _WHERE = "--by {}", "--random-gold", "--where {}"
"""The names by which the columns that these flags ask for are read."""
BETWEEN_VALUES = " / "
"""Joins a row's values in several columns of --by."""
_FEWEST_PEOPLE, _SIZE_OF_AN_ARM = 5, 10
_NEEDED_FOR = {
    "document": ("the model's documents had several rows, which it reads together", "each row is a whole document"),
    "group": (
        "the model's people had several documents, and an interval that counts them as many people is too narrow",
        "each document is another person's",
    ),
}
"""Why a cohort needs a column of ids, and when it does not."""
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b")


@dataclass(frozen=True)
class Request:
    """What the flags of `bench predict` ask of a cohort's table."""

    roles: Roles
    by: Sequence[str] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    gold: str | None = None
    """The column of random gold: of the head with its name, or else labels or, with none, classes on segments."""
    gold_by_segment: bool = False
    """Whether single segments were drawn for it, so that an empty cell beside a filled one was not coded."""
    nested: Collection[str] = ()
    """Those of `document` and `group` that joined several rows or documents in the model's own table."""
    sheets: Sequence[Path] = ()
    keeps_columns: bool = False


@dataclass(frozen=True)
class Cohort:
    documents: Sequence[Document]
    """Whole, since a prediction reads a segment's context. Each has some row that the filters keep."""
    values: Sequence[Sequence[str | None]]
    """For each document's segments, their value in the columns `by`; None where a filter leaves the segment out."""
    first_rows: Sequence[int]
    columns: Mapping[str, Sequence[str]]
    """If they were asked for, the table's own columns that have one value in each document."""
    chosen: Collection[str]
    """The documents whose gold is no random sample of the cohort: it is from a sheet that was drawn to train on."""
    disputes: Disputes
    skipped: Sequence[str]
    """Where a random sheet has a document that its expert has passed over."""
    of_transcripts: bool = False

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
    spellings, values = {column: {"": "(empty)"} for column in request.by}, list[list[str | None]]()
    for rows in documents:
        spelled = (
            [spellings[column].setdefault(_spelling(cell), cell) for cell in _cells(rows, _BY.format(column))]
            for column in request.by
        )
        cells = [BETWEEN_VALUES.join(row) for row in zip(*spelled, strict=True)] or ["all"] * len(rows)
        values.append([None if request.roles.drops(row) else cell for row, cell in zip(rows, cells, strict=True)])
    for column, listed in request.where.items():
        wanted = set(map(_spelling, [listed] if isinstance(listed, str) else listed))
        present = [list(map(_spelling, _cells(rows, _WHERE.format(column)))) for rows in documents]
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


def _own_columns(documents: Sequence[Sequence[Row]], voters: Collection[str]) -> dict[str, list[str]]:
    """See `Cohort.columns`. They hold no text, gold or votes, and each value is spelled as on its first row."""
    first, columns = documents[0][0], dict[str, list[str]]()
    ours = (*(name for name in COLUMNS if name != "group"), *first.parts("text"), _GOLD, *voters)
    others = [name for name in first.header if name and name not in {first.name_of(n) for n in ours if n in first}]
    for name in others:
        cells, spellings = [{row.under(name) for row in rows} - {""} for rows in documents], dict[str, str]()
        if all(len(set(map(_spelling, values))) < 2 for values in cells):
            firsts = [min(values, default="") for values in cells]
            is_id = name == first.name_of("group")  # which are told apart as they are written
            columns[name] = firsts if is_id else [spellings.setdefault(_spelling(cell), cell) for cell in firsts]
    if varying := [name for name in others if name not in columns]:
        say(f"--sessions leaves out the columns that vary within a document: {', '.join(varying)}.")
    return {first.spelling_of(name): cells for name, cells in columns.items()}


def _add_gold(answers: Answers, documents: Turns, values: Sequence[Sequence[str | None]], request: Request) -> None:
    """Adds the random gold of the units that count. A column that is named after a head has that head's gold alone."""
    every, column, blank = request.roles.schema.heads, str(request.gold), list[Row]()
    named = [head for head in every if caseless(head.name) == caseless(column)]
    heads = named or sharing_a_column([head for head in every if head.unit == every[0].unit])
    if heads[0].unit == "segment":  # a document's gold may stand on any of its rows, also one that is left out
        documents = [[one for one in rows if values[i][one.position or 0]] for i, rows in enumerate(documents)]
        coded = ([one.row for one in rows if any(map(one.is_for, heads))] for rows in documents)
        blank = [row for rows in coded if any(r.written(_GOLD) for r in rows) for row in rows if not row.written(_GOLD)]
    if blank and not request.gold_by_segment:
        raise blank[0].error(
            f"'{column}' is empty in {plural(len(blank), 'row')} of documents that have gold. If those segments have "
            "no code, write 'none' there. If single segments were drawn at random and coded, add --gold-by-segment."
        )
    for (head, _), pairs in read_gold(documents, [HeadColumn(head, _GOLD) for head in heads], None, has_key=False):
        answers.column(head, GOLD).update(by_unit(pairs, head, head.noun))


def _check_people(tables: Sequence[Sequence[Row]], unsettled: Collection[str], request: Request) -> None:
    """Stops where the columns `document` and `group`, which no flag has settled, may be other than they seem."""
    first = tables[0][0]
    if "group" in unsettled and "group" not in first:
        refuse_unread_ids(tables, named_like_people(first.unread), "group", FEW_REPEATS)
    lacking = (name for name in request.nested if name in unsettled and not any(r[name] for r in chain(*tables)))
    if len(tables) > 1 and (absent := next(lacking, None)):
        firsts = {column: [max(row.under(column) for row in rows) for rows in tables] for column in first.unread}
        ids = [column for column, cells in firsts.items() if column and all(cells) and not any(map(_DATE.match, cells))]
        refuse_unread_ids(tables, ids, absent, FEW_REPEATS)
        why, alone = _NEEDED_FOR[absent]
        raise InputError(
            f"{first.file}: no ids under '{absent}', though {why}. Name their column with `--column {absent}=ITS_NAME`"
            f"{f' (in {SESSIONS}.csv, beside the transcripts)' * bool(first.origin)}, or add `--column {absent}=` if "
            f"{alone}."
        )
    # A study's table often has its arms in a column named `group`.
    groups = len({max(row["group"] for row in rows) or position for position, rows in enumerate(tables)})
    if "group" in unsettled and 1 < groups < _FEWEST_PEOPLE and len(tables) >= _SIZE_OF_AN_ARM * groups:
        raise InputError(
            f"{first.file}: its {len(tables):,} documents are in only {groups} groups, and a group is taken for one "
            "person. If they are arms or sites, name the column of people with `--column group=ITS_NAME`, or add "
            "`--column group=` if each document is another person's. If they are people, add `--column group=group`."
        )


def _rows(
    path: Table, dialect: Dialect, request: Request, flagged: Sequence[str], voters: Mapping[str, Sequence[str]]
) -> list[Row]:
    """A flag may ask for one of our columns. But `group` is the table's own, which may hold a study's arms."""
    flags = {_GOLD: request.gold, **{_BY.format(column): column for column in request.by}}
    flags |= {_WHERE.format(column): column for column in request.where}
    asked = {
        flag: [name] if caseless(name) == "group" else dialect.spellings(name) for flag, name in flags.items() if name
    }
    columns = {**dialect.columns, **voters, **{flag: names[:1] for flag, names in asked.items()}}
    dialect = replace(dialect, columns=columns, fallbacks={**dialect.fallbacks, **asked})
    needed = ["text", *["role"] * bool(request.roles.schema.coded_roles), *flagged, *asked]
    return read_segments(path, [*dict.fromkeys(needed)], (*COLUMNS, *voters), dialect)


def read_cohort(
    path: Table,
    schema: Schema,
    dialect: Dialect,
    request: Request,
    labellers: Mapping[str, Labeller],
    vote_files: Mapping[str, Table],
) -> Cohort:
    """Its documents have the votes in the columns of the `labellers`, and those in the `vote_files`."""
    flagged = [name for name in COLUMNS if dialect.columns.get(name) and name not in dialect.fallbacks]
    table, answers = _rows(path, dialect, request, flagged, vote_columns(labellers)), Answers()
    if "document" not in table[0]:
        say(f"Each row of {path} is a document, named by its number. To join rows, give --column document=ITS_NAME.")
    joined = [joined_rows(*named, request.roles.of) for named in by_document(table, not schema.has_passages).items()]
    tables = [[one.row for one in rows] for rows in joined]
    check_repeats(joined, not schema.has_passages)
    documents = with_groups([first.document for first, *_ in joined], tables)
    _check_people(tables, {"document", "group"}.difference(flagged, dialect.unread), request)
    add_column_votes(answers, joined, schema, labellers, saved=True)
    for name, file in vote_files.items():
        VoteFiles(documents, schema, dialect, labellers).add(answers, name, file)
    values = _values(path, tables, request)
    kept = [i for i, cells in enumerate(values) if any(cell is not None for cell in cells)]
    request.roles.check([row for i in kept for row in tables[i]])
    if request.gold:
        _add_gold(answers, [joined[i] for i in kept], [values[i] for i in kept], request)
    names = {
        name: theirs[0] for name, theirs in dialect.columns.items() if name in ("document", "text") and len(theirs) == 1
    }
    listed = add_sheets(documents, answers, request.sheets, schema.heads, names, None, has_key=False)
    batched, drawn = {one.document.id for one in listed}, {one.document.id for one in listed if "fold" not in one.row}
    return Cohort(
        answers.onto([replace(documents[i], batched=documents[i].id in batched) for i in kept], schema.heads),
        [values[i] for i in kept],
        [tables[i][0].number for i in kept],
        _own_columns([tables[i] for i in kept], vote_columns(labellers)) if request.keeps_columns else {},
        batched - drawn,
        answers.disputes(schema.heads),
        [answers.skipped[name] for i in kept if (name := documents[i].id) in drawn and name in answers.skipped],
        bool(table[0].origin),
    )
