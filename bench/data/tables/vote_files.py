"""Files with a row for each vote: one labeller's, or a crowd's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from bench.data.documents import Document, Schema, Vote
from bench.data.labellers import CROWD, Labeller, member_name, owner_of, with_code_votes
from bench.data.tables.codes import parse_codes
from bench.data.tables.dialects import Dialect
from bench.data.tables.ids import check_ids, loosely
from bench.data.tables.rows import Row, read_table
from bench.data.tables.votes import parse_vote
from bench.display.console import plural, warn
from bench.exceptions import InputError

VOTE_COLUMNS = ("labeller", "vote")
"""Under [columns], these name those of the votes file."""
Kept = Mapping[str, Sequence[int | None]]
"""For a document that has lost rows to a filter: each row's position among those that are left."""


def _rows(path: Path, schema: Schema, dialect: Dialect, name: str, on: str | None) -> tuple[Iterator[Row], bool]:
    """The rows, and whether they are on codes."""
    required, names = ["document"], {}
    if name == CROWD:
        # The main table's name for `label` is that of the gold, which such an export may also hold.
        shared = {own: dialect.columns[own] for own in ("document", *VOTE_COLUMNS) if own in dialect.columns}
        required, names = ["labeller"], {"vote": "label", **shared}
    optional = "document", "labeller", "vote", "segment", "codes"
    rows = read_table(path, required, optional, replace(dialect, sheet=None, first_row=0, columns=names))
    first = next(rows, None)
    if first is None:
        return rows, False
    on_codes = on == "codes" if on else bool(schema.codes) and ("codes" in first or not schema.labels)
    needed = ("document", "segment", "codes") if on_codes else ("document", "vote")
    if absent := [column for column in needed if column not in first]:
        raise InputError(f"{path}: no column '{absent[0]}'. A file of votes needs {', '.join(needed)}: rename one.")
    return chain([first], rows), on_codes


def _position(row: Row, document: Document, schema: Schema, kept: Kept, votes: bool) -> int | None:
    """Of the row's segment in the document. None where a filter has removed it."""
    positions, number = kept.get(document.id, range(len(document.segments))), row.integer("segment")
    if not 0 <= number < len(positions):
        raise row.error(f"this document's segments are 0 to {len(positions) - 1}, counted over all roles.")
    position = positions[number]
    if votes and position is not None and schema.coded_role not in (None, document.segments[position].role):
        raise row.error(f"this segment's role is not '{schema.coded_role}'. Segments count from 0, over all roles.")
    return position


def join_votes(
    documents: Sequence[Document],
    path: Path,
    schema: Schema,
    dialect: Dialect,
    labellers: Mapping[str, Labeller],
    name: str = CROWD,
    kept: Kept | None = None,
) -> list[Document]:
    """Adds the votes in the file of the labeller `name`, or in that of the crowd."""
    rows, on_codes = _rows(path, schema, dialect, name, None if name == CROWD else labellers[name].on)
    by_id, unit = {document.id: document for document in documents}, "segment" if on_codes else "document"
    on_labels = defaultdict[str, dict[str, str]](dict)
    on_segments = defaultdict[str, defaultdict[int, dict[str, Vote]]](lambda: defaultdict(dict))
    bare, seen = set(map(loosely, by_id)), dict[tuple[str, int, str], int]()
    members: dict[str, Row] = {}
    strays, voting = [], set[str]()
    for row in rows:
        document, member = row.required("document"), row.required("labeller") if "labeller" in row else ""
        voter = member if name == CROWD else member_name(name, member) if member else name
        vote = parse_codes(row, schema) if on_codes else parse_vote(row, "vote", schema)
        if owner_of(voter, labellers) != name:
            raise row.error("this labeller has the name of one under [labellers]. Rename one of them.")
        place = document, row.integer("segment") if on_codes else 0, voter
        if (first := seen.setdefault(place, row.number)) != row.number:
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
        warn(f"{path} has {plural(len(strays), 'vote')} for unknown documents (first: row {strays[0]}), left out.")
    if never := members.keys() - voting - {""}:
        warn(f"{path} has {plural(len(never), 'labeller')} with no vote at all.")
    return [with_code_votes(replace(d, votes={**d.votes, **on_labels[d.id]}), on_segments[d.id]) for d in documents]
