"""Files with a row for each vote: one labeller's, or a crowd's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bench.data.answers import Answers, Rater
from bench.data.documents import Document, Vote, codes_of
from bench.data.heads import Head
from bench.data.labellers import CROWD, Labeller, Layout, member_name, owner_of
from bench.data.schema import Schema
from bench.data.tables.answer_reader import spelling
from bench.data.tables.asked import asked_in, codebook_hash
from bench.data.tables.dialects import FLAGS, Dialect, caseless
from bench.data.tables.frames import Table
from bench.data.tables.ids import check_ids
from bench.data.tables.join import FORMAT, JOIN_COLUMNS, Join, Joined, text_hash
from bench.data.tables.rows import Row, read_table
from bench.data.tables.statuses import kept_rows, refuse_rejected
from bench.data.tables.vote_cells import VoteCells, check_votes
from bench.display.console import plural, say, warn
from bench.exceptions import InputError
from bench.grouping import grouped

VOTE_COLUMNS = ("labeller", "vote")
"""Under [columns], these name those of the votes file."""
FILE_COLUMNS = ("document", *VOTE_COLUMNS, "segment", "codes")
_OURS = ("abstention", "text_hash", "asked", "codebook_hash", "bench_format")
"""What `bench label` adds. Its files of format 1 have only the first."""


def vote_rows(
    head: Head, documents: Sequence[Document], codebook: Mapping[str, str], votes: Sequence[tuple[Vote | None, str]]
) -> Iterator[Sequence[object]]:
    """A file of votes, with its header. `votes` has, for each of the first units, its vote or why it has none."""
    by_segment = head.unit == "segment"
    yield "document", *(("segment", "codes") if by_segment else ("vote",)), *_OURS
    about = ";".join(head.classes), codebook_hash(codebook, head.classes), FORMAT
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
    rows = list(read_table(table, required, (*FILE_COLUMNS, *JOIN_COLUMNS, *_OURS, *where), dialect))
    if _must_choose(rows, dialect) and _label_holds_the_votes(rows):
        dialect = replace(dialect, columns={**dialect.columns, "vote": "label"})
        rows = list(read_table(table, required, (*FILE_COLUMNS, *JOIN_COLUMNS, *_OURS, *where), dialect))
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
        refuse_rejected(voting, [column for column in voting[0].header if column not in read], dialect.entry)
    if main.set_in != FLAGS and _must_choose(rows, dialect):
        fix = f"""If the votes are in the column 'label', add `vote = "label"` to {entry}."""
        cells.check(f'{fix} If not, add `values` to map its answers, or `otherwise = "abstain"`.')
    check_votes([cells], str(table), main.set_in == FLAGS)
    return votes, on_codes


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
        if earlier and earlier != codebook_hash(
            codebook, head.classes if head.exclusive else asked_in(asked, head.classes)
        ):
            warn(
                f"{alike[0].file} has {plural(len(alike), 'vote')} from before the codebook was edited. They are "
                "scored as they stand. Run `bench label` again for votes by the present codebook."
            )


def add_votes(
    documents: Sequence[Document],
    answers: Answers,
    table: Table,
    schema: Schema,
    dialect: Dialect,
    labellers: Mapping[str, Labeller],
    name: str,
    codebook: Mapping[str, str] | None = None,
    resorted: bool = False,
) -> None:
    """Adds the votes in the file of the labeller `name`. The crowd's file is described under `labellers[CROWD]`."""
    votes, on_codes = _read(table, schema, dialect, name, labellers[name])
    head, declared = schema.ranked if on_codes else schema.label, {n: v for n, v in labellers.items() if n != CROWD}
    cast = {row.number: vote for row, vote in votes if vote is not None}
    # A failed request names no model.
    rows = [row for row, vote in votes if vote is not None or "labeller" not in row or row["labeller"]]
    if resorted and on_codes and rows and not ("text" in rows[0] or "text_hash" in rows[0]):
        raise InputError(
            f"{table} has no text, and may count segments by their begin times or as the main table lists them. Under "
            '[columns], name the column of times as `order` for the first, or put `order = ""` for the second.'
        )
    strays: list[Row] = []
    joined, seen = list(Join(documents).rows(rows, on_codes, strays)), dict[object, int]()
    for one in joined:
        row, vote = one.row, cast.get(one.row.number)
        member = row.required("labeller") if "labeller" in row else ""
        voter = member if name == CROWD else member_name(name, member) if member else name
        if owner_of(voter, declared) != name:
            raise row.error("this labeller has the name of one under [labellers]. Rename one of them.")
        if vote is None or not one.is_for(head, True):
            continue
        if (first := seen.setdefault((one.place, voter), row.number)) != row.number:
            raise row.error(f"this labeller has voted on this {head.unit} in row {first}. Keep one vote.")
        if isinstance(vote, frozenset) and row["asked"]:
            vote = codes_of(vote, set(head.classes).difference(asked_in(row["asked"], head.classes)))
        answers.column(head, Rater("labeller", voter))[one.place] = vote
    members = {row["labeller"]: row for row in reversed(rows)}
    check_ids(dict(reversed(members.items())), "labeller")
    if strays and not joined:
        raise strays[0].error(
            "no row has the id of one of the documents. Is this the right file, and the right column?"
        )
    if strays:
        first = strays[0].number
        warn(f"{table} has {plural(len(strays), 'vote')} for unknown documents (first: row {first}), left out.")
    if never := members.keys() - {row["labeller"] for row in rows if row.number in cast} - {""}:
        warn(f"{table} has {plural(len(never), 'labeller')} with no vote at all.")
    if joined and on_codes and tuple(rows[0].header) == ("document", "segment", "codes", "abstention"):
        _refuse_shifted(joined, head)
    if codebook is not None:
        _warn_of_old_codebook([row for row in rows if row.number in cast], head, codebook)


def join_votes(
    documents: Sequence[Document],
    table: Table,
    schema: Schema,
    dialect: Dialect,
    labellers: Mapping[str, Labeller],
    name: str,
) -> list[Document]:
    """The documents with the votes of one more file: see `add_votes`."""
    answers = Answers.of(documents, schema.heads)
    add_votes(documents, answers, table, schema, dialect, labellers, name)
    return answers.onto(documents, schema.heads)
