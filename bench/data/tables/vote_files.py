"""Files with a row for each vote: one labeller's, or a crowd's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bench.data.documents import Document, Schema, Vote
from bench.data.labellers import CROWD, Labeller, Layout, member_name, owner_of, with_code_votes
from bench.data.tables.answers import spelling
from bench.data.tables.dialects import FLAGS, Dialect, caseless
from bench.data.tables.frames import Table
from bench.data.tables.ids import check_ids, loosely
from bench.data.tables.rows import Row, read_table
from bench.data.tables.statuses import kept_rows, warn_of_rejected
from bench.data.tables.votes import VoteCells, check_votes
from bench.display.console import plural, say, warn
from bench.display.csv_files import as_text
from bench.exceptions import InputError

VOTE_COLUMNS = ("labeller", "vote")
"""Under [columns], these name those of the votes file."""
FILE_COLUMNS = ("document", *VOTE_COLUMNS, "segment", "codes")
Kept = Mapping[str, Sequence[int | None]]
"""For a document that has lost rows to a filter: each row's position among those that are left."""


def _dialect(main: Dialect, layout: Layout, entry: str, crowd: bool) -> Dialect:
    """A name that the file lacks gives way to the plain one or, for the ids, to the main table's."""
    saved = main.set_in == FLAGS
    flags = {name: main.columns[name] for name in VOTE_COLUMNS if name in main.columns and saved}
    columns = {**layout.columns, **flags, **{f"where {column}": column for column in layout.where}}
    fallbacks = {name: [name] for name in FILE_COLUMNS if name not in flags}
    if saved or "document" not in columns:
        ids = [*main.spellings("document"), "document"] if crowd else ["document", *main.spellings("document")]
        columns.setdefault("document", ids[0])
        fallbacks["document"] = ids
    # An export may hold the gold as `label`, so that is the last resort.
    if "vote" not in flags and (saved or "vote" not in columns):
        fallbacks["vote"] = ["vote", "label"]
    return Dialect(
        layout.encoding if layout.encoding and not saved else main.encoding,
        max(layout.header_row, main.header_row),
        None if saved else layout.sheet,
        columns,
        main.set_in,
        0 if saved else layout.first_row,
        fallbacks=fallbacks,
        entry="" if saved else entry,
    )


def _must_choose(rows: Sequence[Row], dialect: Dialect) -> bool:
    """Whether the file has both `vote` and `label`, and the task names neither."""
    return bool(rows) and "vote" not in dialect.columns and {"vote", "label"} <= set(rows[0].header)


def _label_holds_the_votes(rows: Sequence[Row]) -> bool:
    """Beside `vote` it is taken for the gold, unless `vote` is empty or it differs within a document."""
    labels = {(row["document"], spelling(row.under("label"))) for row in rows if row.under("label")}
    differs = "segment" not in rows[0] and len(labels) > len(dict(labels))
    return differs or not any(row.under("vote") for row in rows)


def _rows(table: Table, schema: Schema, dialect: Dialect, own: Labeller, crowd: bool) -> tuple[list[Row], bool]:
    """The rows that count, and whether they are on codes."""
    where = {f"where {column}": values for column, values in own.layout.where.items()}
    saved = dialect.set_in == FLAGS
    required = ["document", *(["labeller"] if crowd else [])]
    if not saved:
        required += [name for name in ("labeller", "segment") if name in own.layout.columns.keys() - required]
    rows = list(read_table(table, required, (*FILE_COLUMNS, *where), dialect))
    if _must_choose(rows, dialect) and _label_holds_the_votes(rows):
        dialect = replace(dialect, columns={**dialect.columns, "vote": "label"})
        rows = list(read_table(table, required, (*FILE_COLUMNS, *where), dialect))
    if not rows:
        warn(f"{table} has a header and no votes.")
        return [], False
    first = rows[0]
    # A cohort's file with the plain names has no status to go by.
    if not saved and (absent := [dialect.columns[column] for column in where if column not in first]):
        raise InputError(f"{table}: no column '{absent[0]}'. Fix `where` of {dialect.entry}.")
    has_codes = "codes" in first and ("segment" in first or "vote" not in first)
    on_codes = own.on == "codes" if own.on else bool(schema.codes) and (has_codes or not schema.labels)
    answers = "codes" if on_codes and ("codes" in first or "vote" not in own.layout.columns) else "vote"
    needed = ("document", "segment", answers) if on_codes else ("document", answers)
    if absent := [column for column in needed if column not in first]:
        fix = dialect.fix(f"A file of votes needs {', '.join(needed)}: rename one", absent[0], "ITS_NAME")
        raise InputError(f"{table}: no column '{dialect.spellings(absent[0])[0]}'. {fix}")
    kept = kept_rows(rows, {column: values for column, values in where.items() if column in first})
    if not kept:
        raise InputError(f"{table}: `where` keeps none of its {plural(len(rows), 'row')}. Check its values.")
    if len(kept) < len(rows):
        say(f"{table}: `where` keeps {len(kept):,} of {plural(len(rows), 'row')}.")
    return kept, on_codes


def _position(row: Row, document: Document, schema: Schema, kept: Kept, votes: bool) -> int | None:
    """Of the row's segment in the document. None where a filter has removed it."""
    positions, number = kept.get(document.id, range(len(document.segments))), row.integer("segment")
    if not 0 <= number < len(positions):
        raise row.error(f"this document's segments are 0 to {len(positions) - 1}, counted over all roles.")
    position = positions[number]
    if votes and position is not None and schema.coded_role not in (None, document.segments[position].role):
        raise row.error(f"this segment's role is not '{schema.coded_role}'. Segments count from 0, over all roles.")
    return position


def _read(
    table: Table, schema: Schema, main: Dialect, name: str, own: Labeller
) -> tuple[list[tuple[Row, Vote | None]], bool]:
    """Each row that counts with its vote, and whether they are on codes."""
    entry = '`votes_file = { file = "..." }`' if name == CROWD else f"the labeller '{name}'"
    dialect = _dialect(main, own.layout, entry, name == CROWD)
    rows, on_codes = _rows(table, schema, dialect, own, name == CROWD)
    cells = VoteCells(own, schema, on_codes, entry)
    votes = [(row, cells.read(row, "codes" if on_codes and "codes" in row else "vote")) for row in rows]
    if voting := [row for row, vote in votes if vote is not None]:
        read = {
            caseless(theirs) for column in (*FILE_COLUMNS, *dialect.columns) for theirs in dialect.spellings(column)
        }
        warn_of_rejected(voting, [column for column in voting[0].header if column not in read], entry)
    if main.set_in != FLAGS and _must_choose(rows, dialect):
        fix = f"""If the votes are in the column 'label', add `vote = "label"` to {entry}."""
        cells.check(f'{fix} If not, add `values` to map its answers, or `otherwise = "abstain"`.')
    check_votes([cells], str(table), main.set_in == FLAGS)
    return votes, on_codes


def join_votes(
    documents: Sequence[Document],
    table: Table,
    schema: Schema,
    dialect: Dialect,
    labellers: Mapping[str, Labeller],
    name: str = CROWD,
    kept: Kept | None = None,
) -> list[Document]:
    """Adds the votes in the file of the labeller `name`. The crowd's file is described under `labellers[CROWD]`."""
    votes, on_codes = _read(table, schema, dialect, name, labellers[name])
    declared = {other: own for other, own in labellers.items() if other != CROWD}
    by_id, unit = {document.id: document for document in documents}, "segment" if on_codes else "document"
    on_labels = defaultdict[str, dict[str, str]](dict)
    on_segments = defaultdict[str, defaultdict[int, dict[str, Vote]]](lambda: defaultdict(dict))
    bare, seen = set(map(loosely, by_id)), dict[tuple[str, int, str], int]()
    guarded = {str(as_text(name)): name for name in by_id}  # as `bench label` writes an id that starts like a formula
    members: dict[str, Row] = {}
    strays, voting = [], set[str]()
    for row, vote in votes:
        if vote is None and "labeller" in row and not row["labeller"]:
            continue  # a failed request names no model
        document, member = row.required("document"), row.required("labeller") if "labeller" in row else ""
        document = document if document in by_id else guarded.get(document, document)
        voter = member if name == CROWD else member_name(name, member) if member else name
        if owner_of(voter, declared) != name:
            raise row.error("this labeller has the name of one under [labellers]. Rename one of them.")
        place = document, row.integer("segment") if on_codes else 0, voter
        if vote is not None and (first := seen.setdefault(place, row.number)) != row.number:
            raise row.error(f"this labeller has voted on this {unit} in row {first}. Keep one vote.")
        if document not in by_id:
            if loosely(document) in bare:
                raise row.error(
                    "this id differs from a document's only in spelling, as by leading zeros or .0. Export ids as text."
                )
            strays.append(row.number)
        elif on_codes:
            position = _position(row, by_id[document], schema, kept or {}, vote is not None)
            if vote is not None and position is not None:
                on_segments[document][position][voter] = vote
        elif isinstance(vote, str):
            on_labels[document][voter] = vote
        members.setdefault(member, row)
        if vote is not None:
            voting.add(member)
    check_ids(members, "labeller")
    if strays:
        warn(f"{table} has {plural(len(strays), 'vote')} for unknown documents (first: row {strays[0]}), left out.")
    if never := members.keys() - voting - {""}:
        warn(f"{table} has {plural(len(never), 'labeller')} with no vote at all.")
    return [with_code_votes(replace(d, votes={**d.votes, **on_labels[d.id]}), on_segments[d.id]) for d in documents]
