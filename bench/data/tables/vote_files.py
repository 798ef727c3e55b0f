"""Files with a row for each vote: one labeller's, or a crowd's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bench.data.answers import Answers, Rater
from bench.data.documents import Document, Vote, codes_of
from bench.data.heads import CODES, LABEL, Head, sharing_a_column
from bench.data.labellers import CROWD, Labeller, Layout, owner_of
from bench.data.schema import Schema
from bench.data.tables.answer_reader import NO_CODES, spelling, unasked_in
from bench.data.tables.dialects import FILE_KEYS, Dialect
from bench.data.tables.frames import Table
from bench.data.tables.ids import check_ids
from bench.data.tables.join import FORMAT, JOIN_COLUMNS, HeadColumn, Join, Joined, text_hash
from bench.data.tables.reader import read_table
from bench.data.tables.rows import Row
from bench.data.tables.statuses import kept_rows, refuse_rejected
from bench.data.tables.vote_cells import VoteCells, read_votes
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.grouping import grouped
from bench.storage import digest

VOTE_COLUMNS = ("labeller", "vote")
"""Under [columns], these name those of the votes file."""
FILE_COLUMNS = ("document", *VOTE_COLUMNS, "segment", "codes")
_OURS = ("abstention", "text_hash", "asked", "codebook_hash", "bench_format")
"""What `bench label` adds. Its files of format 1 have only the first."""
_FORMAT_1 = ("document", "segment", CODES, "abstention")
_FEWEST_ROWS = 5
"""Fewer may all have a code by chance."""


def _codebook_hash(codebook: Mapping[str, str], classes: Sequence[str]) -> str:
    """The hash of what these classes mean. It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"c{digest({name: codebook.get(name) for name in classes})[:8]}"


def vote_rows(
    head: Head, documents: Sequence[Document], codebook: Mapping[str, str], votes: Sequence[tuple[Vote | None, str]]
) -> Iterator[Sequence[object]]:
    """A file of votes, with its header. `votes` has, for each of the first units, its vote or why it has none."""
    by_segment = head.unit == "segment"
    yield "document", *(("segment", head.name) if by_segment else ("vote",)), *_OURS
    about = ";".join(head.full_names), _codebook_hash(codebook, head.full_names), FORMAT
    units = ((document, span) for document in documents for span in head.spans(document))
    for (document, span), (vote, cause) in zip(units, votes, strict=False):
        if isinstance(vote, frozenset):
            vote = ";".join(code for code in head.classes if code in vote) or "none"
        yield document.id, *[span.start] * by_segment, vote or "", cause, text_hash(document.segments[span]), *about


def _columns(row: Row, schema: Schema, labeller: Labeller) -> list[HeadColumn]:
    """A file's columns of votes. On segments, each head has its own, or heads of different roles share one."""
    has_codes = any(name in row for name in (CODES, *(head.name for head in schema.named_heads)))
    on_codes = not labeller.on and schema.segment_heads and has_codes and ("segment" in row or "vote" not in row)
    heads = schema.segment_heads if on_codes else labeller.heads(schema)
    by_segment, named = heads[0].unit == "segment", [HeadColumn(head, head.name) for head in heads if head.name in row]
    is_vote = not by_segment or (CODES not in row and ("vote" in labeller.layout.columns or "vote" in row.header))
    shared = [HeadColumn(head, "vote" if is_vote else CODES) for head in sharing_a_column(heads)]
    columns = named if named and not is_vote else shared
    needed = ("document", *["segment"] * by_segment, columns[0].name)
    if absent := [column for column in needed if column not in row]:
        fix = row.dialect.fix(f"A file of votes needs {', '.join(needed)}: rename one", absent[0], "ITS_NAME")
        raise InputError(f"{row.file}: no column '{row.dialect.names(absent[0])[0]}'. {fix}")
    return columns


def _refuse_shifted(joined: Sequence[Joined], head: Head) -> None:
    """`bench label` wrote format 1 with no hash, but with a row for every segment, up to where it was told to stop."""
    documents = list(grouped(joined, lambda one: one.document.id).values())
    places = [([one.place for one in rows], head.places([rows[0].document])) for rows in documents]
    grown = [rows for rows, (listed, present) in zip(documents[:-1], places, strict=False) if listed != present]
    if grown and all(listed == present[: len(listed)] for listed, present in places):
        raise grown[0][-1].row.error(
            "this document has gained segments since these votes were written, so they may now fall on other texts. "
            "Run `bench label` again, which asks only about what has changed."
        )


def _by_old_codebook(rows: Sequence[Row], head: Head, codebook: Mapping[str, str]) -> Iterator[int]:
    """The numbers of the rows that were asked with other descriptions."""
    for (asked, earlier), alike in grouped(rows, lambda row: (row["asked"], row["codebook_hash"])).items():
        classes = [head.full_name(name) for name in head.classes if name not in unasked_in(asked, head)]
        if earlier and earlier != _codebook_hash(codebook, classes):
            yield from (row.number for row in alike)


@dataclass(frozen=True)
class VoteFiles:
    """Reads the files of `labellers`, among whom `CROWD` describes the crowd's."""

    documents: Sequence[Document]
    schema: Schema
    main: Dialect
    labellers: Mapping[str, Labeller]
    codebook: Mapping[str, str] | None = None
    """None for a saved model's labellers, which no task file can change."""
    resorted: bool = False
    """See `Answered`."""

    @property
    def saved(self) -> bool:
        return self.codebook is None

    def _dialect(self, layout: Layout, entry: str, crowd: bool) -> Dialect:
        """A name that the file lacks gives way to the plain one or, for the ids, to the main table's."""
        main, named = self.main, {name: [theirs] if theirs else [] for name, theirs in layout.columns.items()}
        given = {name: main.columns[name] for name in VOTE_COLUMNS if name in main.columns} if self.saved else named
        ids = [*main.spellings("document"), "document"] if crowd else ["document", *main.spellings("document")]
        texts = [] if main.names("text")[1:] else main.spellings("text")
        usual = {"document": ids, "text": texts, "vote": ["vote", LABEL]}  # `label` may be the gold, so it comes last
        dialect = replace(
            main,
            header_row=max(layout.header_row, main.header_row),
            columns={"document": ids[:1], **named, **given, **{f"where {name}": [name] for name in layout.where}},
            fallbacks={name: [name] for name in FILE_COLUMNS} | {n: usual[n] for n in usual if n not in given},
        )
        if self.saved:
            return replace(dialect, sheet=None, first_row=0)
        encoding, set_in = layout.encoding or main.encoding, dict.fromkeys(FILE_KEYS + FILE_COLUMNS, f"to {entry}")
        return replace(dialect, encoding=encoding, sheet=layout.sheet, first_row=layout.first_row, set_in=set_in)

    def _rows(self, table: Table, layout: Layout, entry: str, crowd: bool) -> list[Row]:
        """The rows that count."""
        dialect = self._dialect(layout, entry, crowd)
        named = {name for name in ("labeller", "segment") if layout.columns.get(name) and not self.saved}
        named |= {"labeller"} if crowd else set()
        optional = (*FILE_COLUMNS, *JOIN_COLUMNS, *_OURS, *dialect.columns, *(h.name for h in self.schema.named_heads))
        if not (rows := list(read_table(table, ["document", *sorted(named)], optional, dialect))):
            warn(f"{table} has a header and no votes.")
            return []
        # A cohort's file with the plain names has no status to go by.
        if not self.saved and (absent := [column for column in layout.where if f"where {column}" not in rows[0]]):
            raise InputError(f"{table}: no column '{absent[0]}'. Fix `where` of {entry}.")
        return kept_rows(rows, {f"where {column}": values for column, values in layout.where.items()})

    def _voter(self, row: Row, name: str) -> Rater:
        member = row.required("labeller") if "labeller" in row else ""
        voter = member if name == CROWD else f"{name}/{member}" if member else name
        if owner_of(voter, self.labellers) != name:
            raise row.error("this labeller has the name of one under [labellers]. Rename one of them.")
        return Rater("labeller", voter)

    def _settle_unlisted(
        self, answers: Answers, head: Head, name: str, votes: Sequence[tuple[Joined, Vote]], entry: str
    ) -> None:
        """Where each row of a file has a code, a segment with no row is like an empty cell: it may have no code.

        A conversation with no row at all was not read, and a crowd's member has read only some of the documents.
        """
        meaning = self.labellers[name].values.get("")
        is_moot = meaning is None and (self.saved or len(votes) < _FEWEST_ROWS)
        if meaning == "" or is_moot or not all(vote for _, vote in votes):
            return
        are_posts = all(len(head.places([document])) < 2 for document in self.documents)
        for voter, cast in grouped(votes, lambda pair: self._voter(pair[0].row, name)).items():
            column, begun = answers.column(head, voter), {one.document.id: one.document for one, _ in cast}
            read = self.documents if are_posts and voter.name == name else list(begun.values())
            unlisted = [place for place in head.places(read) if place not in column]
            if unlisted and meaning is None:
                missing = plural(len(unlisted), "segment")
                raise InputError(
                    f"{cast[0][0].row.file}: each row has a code, and it has no row for {missing}. In the task file, "
                    f'give {entry} `values = {{ "" = "none" }}` if those have no code, or `values = {{ "" = "" }}` if '
                    "it abstains there."
                )
            column.update(dict.fromkeys(unlisted, frozenset()) if spelling(meaning or "") in NO_CODES else {})

    def add(self, answers: Answers, name: str, table: Table) -> None:
        """Adds the votes in the file of the labeller `name`."""
        labeller = self.labellers[name]
        entry = '`votes_file = { file = "..." }`' if name == CROWD else f"the labeller '{name}'"
        if not (rows := self._rows(table, labeller.layout, entry, name == CROWD)):
            return
        columns = _columns(first := rows[0], self.schema, labeller)
        by_segment = columns[0].head.unit == "segment"
        if self.resorted and by_segment and not ("text" in first or "text_hash" in first):
            raise InputError(
                f"{table} has no text, and may count segments by their begin times or as the main table lists them. "
                'Under [columns], name the times as `order` for the first, or put `order = ""` for the second.'
            )
        joined = Join(self.documents).known_rows(rows, by_segment, "vote")
        cells = {column: VoteCells(labeller, self.schema, column.head, entry) for column in columns}
        cast = list(read_votes([joined], cells))
        voting = list({one.row.number: one.row for _, votes in cast for one, _ in votes}.values())
        refuse_rejected(voting, first.unread, "" if self.saved else entry)
        if not (voting or self.saved or "vote" in first.dialect.columns) and {"vote", LABEL} <= set(first.header):
            raise InputError(f"""{table}: 'vote' has no votes. If 'label' has, add `vote = "label"` to {entry}.""")
        for reader in cells.values():
            reader.check_labeller(table, self.saved)
        outdated = set[int]()
        for head, votes in cast:
            seen: dict[object, int] = {}
            for one, vote in votes:
                row, voter = one.row, self._voter(one.row, name)
                if (earlier := seen.setdefault((one.place, voter), row.number)) != row.number:
                    raise row.error(f"this labeller has voted on this {head.unit} in row {earlier}. Keep one vote.")
                left = unasked_in(row["asked"], head)
                answers.column(head, voter)[one.place] = codes_of(vote, left) if left else vote
            listed = (one.place for one in joined)
            answers.asked[head.name, name].update(head.places(self.documents) if "" in labeller.values else listed)
            if not (head.exclusive or "abstention" in first) and len(votes) == sum(one.is_for(head) for one in joined):
                self._settle_unlisted(answers, head, name, votes, entry)
            if tuple(first.header) == _FORMAT_1:
                _refuse_shifted(joined, head)
            if self.codebook is not None:
                outdated.update(_by_old_codebook([one.row for one, _ in votes], head, self.codebook))
        if outdated:
            answers.outdated[name] = (
                f"'{name}' has {plural(len(outdated), 'vote')} from before the codebook was edited. They are scored as "
                "they stand. Run `bench label` again for votes by the present codebook."
            )
            warn(answers.outdated[name])
        members = {member: alike[0] for member, alike in grouped(rows, lambda row: row["labeller"]).items() if member}
        check_ids(members, "labeller")
        if never := members.keys() - {row["labeller"] for row in voting}:
            warn(f"{table} has {plural(len(never), 'labeller')} with no vote at all.")
