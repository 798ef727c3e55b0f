"""Files with a row for each vote: one labeller's, or a crowd's."""

from collections.abc import Iterator, Mapping, Sequence

from bench.data.answers import Answers, Rater
from bench.data.documents import Document, Vote, codes_of
from bench.data.heads import CODES, LABEL, Head, sharing_a_column
from bench.data.labellers import CROWD, Labeller, Layout, member_name, owner_of
from bench.data.schema import Schema
from bench.data.tables.asked import asked_in, codebook_hash
from bench.data.tables.dialects import FLAGS, Dialect
from bench.data.tables.frames import Table
from bench.data.tables.ids import check_ids
from bench.data.tables.join import FORMAT, JOIN_COLUMNS, HeadColumn, Join, Joined, text_hash
from bench.data.tables.rows import Row, read_table
from bench.data.tables.statuses import kept_rows, refuse_rejected
from bench.data.tables.vote_cells import VoteCells, check_votes, read_votes
from bench.display.console import plural, say, warn
from bench.exceptions import InputError
from bench.grouping import grouped

VOTE_COLUMNS = ("labeller", "vote")
"""Under [columns], these name those of the votes file."""
FILE_COLUMNS = ("document", *VOTE_COLUMNS, "segment", "codes")
_OURS = ("abstention", "text_hash", "asked", "codebook_hash", "bench_format")
"""What `bench label` adds. Its files of format 1 have only the first."""
_FORMAT_1 = ("document", "segment", CODES, "abstention")


def vote_rows(
    head: Head, documents: Sequence[Document], codebook: Mapping[str, str], votes: Sequence[tuple[Vote | None, str]]
) -> Iterator[Sequence[object]]:
    """A file of votes, with its header. `votes` has, for each of the first units, its vote or why it has none."""
    by_segment = head.unit == "segment"
    yield "document", *(("segment", head.name) if by_segment else ("vote",)), *_OURS
    about = ";".join(head.full_names), codebook_hash(codebook, head.full_names), FORMAT
    units = ((document, span) for document in documents for span in head.spans(document))
    for (document, span), (vote, cause) in zip(units, votes, strict=False):
        if isinstance(vote, frozenset):
            vote = ";".join(code for code in head.classes if code in vote) or "none"
        yield document.id, *[span.start] * by_segment, vote or "", cause, text_hash(document.segments[span]), *about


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
    fallbacks["text"] = [] if "text" in main.several else main.spellings("text")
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
        exact_ids=main.exact_ids,
        heads=main.heads,
    )


def _rows(table: Table, schema: Schema, dialect: Dialect, labeller: Labeller, crowd: bool) -> list[Row]:
    """The rows that count."""
    where = {f"where {column}": values for column, values in labeller.layout.where.items()}
    saved = dialect.set_in == FLAGS
    required = ["document", *(["labeller"] if crowd else [])]
    if not saved:
        required += [name for name in ("labeller", "segment") if name in labeller.layout.columns.keys() - required]
    optional = (*FILE_COLUMNS, *JOIN_COLUMNS, *_OURS, *where, *(head.name for head in schema.named_heads))
    rows = list(read_table(table, required, optional, dialect))
    if not rows:
        warn(f"{table} has a header and no votes.")
        return []
    # A cohort's file with the plain names has no status to go by.
    if not saved and (absent := [dialect.columns[column] for column in where if column not in rows[0]]):
        raise InputError(f"{table}: no column '{absent[0]}'. Fix `where` of {dialect.entry}.")
    kept = kept_rows(rows, {column: values for column, values in where.items() if column in rows[0]})
    if not kept:
        raise InputError(f"{table}: `where` keeps none of its {plural(len(rows), 'row')}. Check its values.")
    if len(kept) < len(rows):
        say(f"{table}: `where` keeps {len(kept):,} of {plural(len(rows), 'row')}.")
    return kept


def _columns(row: Row, schema: Schema, labeller: Labeller) -> list[HeadColumn]:
    """A file's columns of votes. On segments, each head has its own, or heads of different roles share one."""
    has_codes = any(name in row for name in (CODES, *(head.name for head in schema.named_heads)))
    if not labeller.on and schema.segment_heads and has_codes and ("segment" in row or "vote" not in row):
        heads = schema.segment_heads
    else:
        heads = labeller.heads(schema)
    by_segment, named = heads[0].unit == "segment", [HeadColumn(head, head.name) for head in heads if head.name in row]
    is_vote = not by_segment or (CODES not in row and ("vote" in labeller.layout.columns or "vote" in row.header))
    shared = [HeadColumn(head, "vote" if is_vote else CODES) for head in sharing_a_column(heads)]
    columns = named if named and not is_vote else shared
    needed = ("document", *["segment"] * by_segment, columns[0].name)
    if absent := [column for column in needed if column not in row]:
        fix = row.dialect.fix(f"A file of votes needs {', '.join(needed)}: rename one", absent[0], "ITS_NAME")
        raise InputError(f"{row.file}: no column '{row.dialect.spellings(absent[0])[0]}'. {fix}")
    return columns


def _refuse_shifted(joined: Sequence[Joined], head: Head) -> None:
    """`bench label` wrote format 1 with no hash, but with a row for every segment, up to where it was told to stop."""
    documents = list(grouped(joined, lambda one: one.document.id).values())
    places = [([one.place for one in rows], head.places([rows[0].document])) for rows in documents]
    if all(listed == present[: len(listed)] for listed, present in places):
        for rows, (listed, present) in zip(documents[:-1], places, strict=False):
            if listed != present:
                raise rows[-1].row.error(
                    "this document has gained segments since these votes were written, so they may now fall on other "
                    "texts. Run `bench label` again, which asks only about what has changed."
                )


def _warn_of_old_codebook(rows: Sequence[Row], head: Head, codebook: Mapping[str, str]) -> None:
    for (asked, earlier), alike in grouped(rows, lambda row: (row["asked"], row["codebook_hash"])).items():
        classes = head.classes if head.exclusive else asked_in(asked, head)
        if earlier and earlier != codebook_hash(codebook, list(map(head.full_name, classes))):
            warn(
                f"{alike[0].file} has {plural(len(alike), 'vote')} from before the codebook was edited. They are "
                "scored as they stand. Run `bench label` again for votes by the present codebook."
            )


def _voter(row: Row, name: str, declared: Mapping[str, Labeller]) -> Rater:
    """Who votes in a row of the file of the labeller `name`."""
    member = row.required("labeller") if "labeller" in row else ""
    voter = member if name == CROWD else member_name(name, member) if member else name
    if owner_of(voter, declared) != name:
        raise row.error("this labeller has the name of one under [labellers]. Rename one of them.")
    return Rater("labeller", voter)


def _joined(rows: Sequence[Row], documents: Sequence[Document], by_segment: bool, resorted: bool) -> list[Joined]:
    if resorted and by_segment and not ("text" in rows[0] or "text_hash" in rows[0]):
        raise InputError(
            f"{rows[0].file} has no text, and may count segments by their begin times or as the main table lists them. "
            'Under [columns], name the column of times as `order` for the first, or put `order = ""` for the second.'
        )
    return Join(documents).known_rows(rows, by_segment, "vote")


def add_votes(
    documents: Sequence[Document],
    answers: Answers,
    table: Table,
    schema: Schema,
    main: Dialect,
    labellers: Mapping[str, Labeller],
    name: str,
    codebook: Mapping[str, str] | None = None,
    resorted: bool = False,
) -> None:
    """Adds the votes in the file of the labeller `name`. The crowd's file is described under `labellers[CROWD]`."""
    labeller, saved = labellers[name], main.set_in == FLAGS
    entry = '`votes_file = { file = "..." }`' if name == CROWD else f"the labeller '{name}'"
    dialect = _dialect(main, labeller.layout, entry, name == CROWD)
    if not (rows := _rows(table, schema, dialect, labeller, name == CROWD)):
        return
    cells = {column: VoteCells(labeller, schema, column.head, entry) for column in _columns(rows[0], schema, labeller)}
    joined = _joined(rows, documents, next(iter(cells)).head.unit == "segment", resorted)
    cast = list(read_votes([joined], cells))
    voting = list({one.row.number: one.row for _, votes in cast for one, _ in votes}.values())
    refuse_rejected(voting, rows[0].unread, dialect.entry)
    if not (voting or saved or "vote" in dialect.columns) and {"vote", LABEL} <= set(rows[0].header):
        raise InputError(
            f"""{table}: the column 'vote' has no votes. If 'label' has, add `vote = "label"` to {entry}."""
        )
    check_votes(list(cells.values()), str(table), saved)
    declared = {other: labellers[other] for other in labellers if other != CROWD}
    for head, votes in cast:
        seen: dict[object, int] = {}
        for one, vote in votes:
            row, voter = one.row, _voter(one.row, name, declared)
            if (first := seen.setdefault((one.place, voter), row.number)) != row.number:
                raise row.error(f"this labeller has voted on this {head.unit} in row {first}. Keep one vote.")
            if isinstance(vote, frozenset) and row["asked"]:
                vote = codes_of(vote, set(head.classes).difference(asked_in(row["asked"], head)))
            answers.column(head, voter)[one.place] = vote
        if tuple(rows[0].header) == _FORMAT_1:
            _refuse_shifted(joined, head)
        if codebook is not None:
            _warn_of_old_codebook([one.row for one, _ in votes], head, codebook)
    members = {member: alike[0] for member, alike in grouped(rows, lambda row: row["labeller"]).items() if member}
    check_ids(members, "labeller", strict=True)
    if never := members.keys() - {row["labeller"] for row in voting}:
        warn(f"{table} has {plural(len(never), 'labeller')} with no vote at all.")
