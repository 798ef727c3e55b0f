"""Votes in the cells of a user's table. No message quotes one, since a model's answer may repeat the text."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain

from bench.data.answers import Answers, Rater
from bench.data.documents import Vote
from bench.data.heads import Head, sharing_a_column
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.tables.answer_reader import AnswerReader, NoAnswer, spelling
from bench.data.tables.cells import Unreached
from bench.data.tables.dialects import confirming
from bench.data.tables.document_rows import Turns, by_unit
from bench.data.tables.join import HeadColumn, Joined, rows_for
from bench.data.tables.rows import Row
from bench.data.tables.wrapping import structure_in, unwrapped
from bench.display.console import plural, warn
from bench.exceptions import InputError

_ROWS_SHOWN = 5
_SAVED_FIX = (
    'Correct or empty those cells. Or give it `values` or `otherwise = "abstain"` in the task file, and save the '
    "model again."
)


class VoteCells:
    """Reads one labeller's cells. `check` then refuses all those that were unreadable at once."""

    def __init__(self, labeller: Labeller, schema: Schema, head: Head, whose: str) -> None:
        """Each of the labeller's `values` serves the heads whose classes it names."""
        readers = {other: AnswerReader.of(other) for other in schema.heads}
        values = dict[str, str]()
        for theirs, ours in labeller.values.items():
            fitting = [h for h, reader in readers.items() if not ours or not isinstance(reader.read(ours), NoAnswer)]
            if not fitting:
                raise InputError(f'The `values` of {whose} must map to "" or to: {", ".join(head.classes)}.')
            values |= {theirs: ours} if head in fitting else {}
        # Answers match in any case, but where `none` is an answer, a key None stands for Python's spelling alone.
        self._for_none = values.pop("None", None) if not head.exclusive or "none" in head.classes else None
        self._reader, self._abstains, self.whose = AnswerReader.of(head, values), labeller.otherwise == "abstain", whose
        self._other_readers = {other.name: reader for other, reader in readers.items() if other != head}
        self._answers: dict[str, Vote | NoAnswer] = {}
        self._unreadable: list[Row] = []
        self._votes = 0
        self._gaps: dict[str, Row] = {}
        self._skipped: Row | None = None
        self._begun: set[str] = set()

    def read(self, row: Row, column: str) -> Vote | None:
        text = row.written(column)
        if text not in self._answers:
            is_mapped = text == "None" and self._for_none is not None
            self._answers[text] = self._reader.read(self._for_none or "" if is_mapped else text)
        answer = self._answers[text]
        if answer is NoAnswer.UNREADABLE:
            self._unreadable.append(row)
        if isinstance(answer, NoAnswer):
            if not (text or row["abstention"] or row["codebook_hash"]) and row["document"]:
                self._gaps.setdefault(row["document"], row)
            return None
        self._votes += 1
        self._begun.add(row["document"])
        self._skipped = self._skipped or self._gaps.get(row["document"])
        return answer

    def says_something(self, row: Row, column: str) -> bool:
        """Of a row of another role. `none` says nothing there, unless the row has numbered its segment itself."""
        nothing = () if "segment" in row else (frozenset[str](), "none")
        return self._reader.read(row.written(column)) not in (*nothing, *NoAnswer)

    def check(self, fix: str, can_confirm: bool = False) -> None:
        """Refuses the unreadable cells with this advice, unless they abstain."""
        if not (rows := self._unreadable):
            return
        numbers = ", ".join(str(row.number) for row in rows[:_ROWS_SHOWN] if row.file == rows[0].file)
        cells, names = f"{plural(len(rows), 'cell')} (first: row {numbers})", ", ".join(self._reader.names)
        if not self._abstains:
            expected = "none, or codes joined by ';' among" if self._reader.any_of else "one of"
            if any(isinstance(text, Unreached) for text in self._answers):
                fix = f"Some are plain text or broken JSON, with no field for a dotted name. {fix}"
            raise rows[0].error(f"unknown vote of {self.whose}, in {cells}. Use {expected}: {names}. {fix}")
        if len(rows) > self._votes:
            cause = f"{rows[0].file}: most answers of {self.whose} are unreadable, and abstain: {cells}."
            if can_confirm and "unreadable_votes" not in rows[0].dialect.confirmed:
                raise InputError(
                    f"{cause} Its scores would be of its format. Map its answers with `values`, or name their field "
                    f"with a dot, as in COLUMN.label. If it does decline so often, {confirming('unreadable_votes')}."
                )
            warn(cause)

    def _fix_in_task_file(self) -> str:
        odd = [text for text, answer in self._answers.items() if answer is NoAnswer.UNREADABLE and not self._abstains]
        for name, reader in self._other_readers.items():
            if any(reader.read(text) not in (frozenset(), *NoAnswer) for text in odd):
                return f'Some are answers on `{name}`. If it votes there, give it `on = "{name}"` in the task file.'
        has_json = any(isinstance(structure_in(text), dict) for text in odd)
        return "Some are JSON: name the field that holds the answer with a dot, as in COLUMN.label. " * has_json + (
            f'In the task file, give it `values = {{ "ITS ANSWER" = "{self._reader.names[0]}" }}` to map its answers '
            '("" abstains), or `otherwise = "abstain"` to leave all such cells out.'
        )

    def doubt(self) -> tuple[str, dict[str, str], dict[str, str]] | None:
        """Why some of its answers can be read in two ways, and the `values` for each."""
        names, mapped = self._reader.names, self._reader.values
        read = {spelling([*unwrapped(text)][-1]): answer for text, answer in self._answers.items()}
        used = {text for text, answer in read.items() if not isinstance(answer, NoAnswer)}
        if used == {"0", "1"} and read.get("-1") is NoAnswer.ABSTAINS and "-1" not in mapped:
            return "-1, 0 and 1, of which either -1 or 0 abstains", {"-1": ""}, {"-1": names[0], "0": ""}
        if self._answers.keys() >= {"None", "none"} and self._for_none is None and "none" in used - mapped.keys():
            return "both none and None, which is how Python writes a missing value", {"None": ""}, {"None": "none"}
        beside = [row for document, row in self._gaps.items() if document in self._begun]
        if (
            self._reader.any_of
            and frozenset() not in read.values()
            and (self._skipped or beside[1:])
            and "" not in mapped
        ):
            why = f"never none, and empty beside other votes (first: row {(self._skipped or beside[0]).number})"
            return why, {"": ""}, {"": "none"}
        return None

    def check_labeller(self, file: object, saved: bool) -> None:
        """Also refuses answers that are in doubt. A `saved` model reads those as its task did."""
        self.check(_SAVED_FIX if saved else self._fix_in_task_file(), not saved)
        if not saved and (doubt := self.doubt()):
            first, second = (", ".join(f'"{a}" = "{b}"' for a, b in values.items()) for values in doubt[1:])
            raise InputError(
                f"{file}: the votes of {self.whose} are {doubt[0]}. In the task file, give it "
                f'`values = {{ {first} }}` or `values = {{ {second} }}` ("" abstains).'
            )


def read_votes(
    documents: Turns, cells: Mapping[HeadColumn, VoteCells]
) -> Iterator[tuple[Head, list[tuple[Joined, Vote]]]]:
    """One labeller's votes on each head."""
    for column, reader in cells.items():
        rows = rows_for(documents, column, list(cells), partial(reader.says_something, column=column.name))
        votes = ((joined, reader.read(joined.row, column.name)) for joined in chain(*rows))
        yield column.head, [(joined, vote) for joined, vote in votes if vote is not None]


def vote_columns(labellers: Mapping[str, Labeller]) -> dict[str, list[str]]:
    """For `Dialect.columns`: those of the labellers that have a column of the table."""
    return {f"vote {name}": [labeller.column] for name, labeller in labellers.items() if labeller.column}


def add_column_votes(
    answers: Answers, documents: Turns, schema: Schema, labellers: Mapping[str, Labeller], saved: bool = False
) -> None:
    file = documents[0][0].row.file
    for name, labeller in labellers.items():
        if not labeller.column:
            continue
        whose, heads = f"the labeller '{name}'", sharing_a_column(labeller.heads(schema))
        cells = {HeadColumn(head, f"vote {name}"): VoteCells(labeller, schema, head, whose) for head in heads}
        if not (having := [rows for rows in documents if f"vote {name}" in rows[0].row]):
            raise InputError(f"{file}: no column '{labeller.column}', which holds the votes of {whose}.")
        for head, votes in read_votes(having, cells):
            answers.column(head, Rater("labeller", name)).update(by_unit(votes, head, f"vote of '{name}'"))
            filled = (one for one in chain(*documents) if "" in labeller.values or one.row.raw(f"vote {name}").strip())
            answers.asked[head.name, name].update(one.place_in(head) for one in filled)
        for reader in cells.values():
            reader.check_labeller(file, saved)
