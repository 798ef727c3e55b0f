"""Votes in the cells of a user's table. No message quotes one, since a model's answer may repeat the text."""

from collections.abc import Mapping, Sequence

from bench.data.documents import Vote
from bench.data.labellers import Labeller, columns_of
from bench.data.schema import Schema
from bench.data.tables.answer_reader import AnswerReader, NoAnswer, spelling
from bench.data.tables.cells import Unreached
from bench.data.tables.rows import Row
from bench.data.tables.wrapping import structure_in, unwrapped
from bench.display.console import plural, warn
from bench.exceptions import InputError

_ROWS_SHOWN = 5


class VoteCells:
    """Reads one labeller's cells. `check` then refuses all those that were unreadable at once."""

    def __init__(self, labeller: Labeller, schema: Schema, on_codes: bool, whose: str) -> None:
        # Answers match in any case, but where `none` is an answer, a key None stands for Python's spelling alone.
        names, values = schema.codes if on_codes else schema.labels, dict(labeller.values)
        self._for_none = values.pop("None", None) if on_codes or "none" in names else None
        self._reader = AnswerReader(names, on_codes, values)
        if any(self._reader.read(theirs) is NoAnswer.UNREADABLE for theirs in labeller.values):
            raise InputError(f'The `values` of {whose} must map to "" or to: {", ".join(self._reader.names)}.')
        self._abstains, self.whose = labeller.otherwise == "abstain", whose
        self._as_codes = AnswerReader(() if on_codes else schema.codes, on_codes=True)
        self._answers: dict[str, Vote | NoAnswer] = {}
        self._unreadable: list[Row] = []
        self._votes = 0
        self._gaps: dict[str, Row] = {}
        self._skipped: Row | None = None

    def read(self, row: Row, column: str) -> Vote | None:
        text = row.written(column)
        if text not in self._answers:
            is_mapped = text == "None" and self._for_none is not None
            self._answers[text] = self._reader.read(self._for_none or "" if is_mapped else text)
        answer = self._answers[text]
        if answer is NoAnswer.UNREADABLE:
            self._unreadable.append(row)
        if isinstance(answer, NoAnswer):
            if not text and not row["abstention"] and row["document"]:
                self._gaps.setdefault(row["document"], row)
            return None
        self._votes += 1
        self._skipped = self._skipped or self._gaps.get(row["document"])
        return answer

    def doubt(self) -> tuple[str, dict[str, str], dict[str, str]] | None:
        """Why some of its answers can be read in two ways, and the `values` for each."""
        names, mapped = self._reader.names, self._reader.values
        read = {spelling([*unwrapped(text)][-1]): answer for text, answer in self._answers.items()}
        used = {text for text, answer in read.items() if not isinstance(answer, NoAnswer)}
        if used == {"0", "1"} and read.get("-1") is NoAnswer.ABSTAINS and "-1" not in mapped:
            return "-1, 0 and 1, of which either -1 or 0 abstains", {"-1": ""}, {"-1": names[0], "0": ""}
        if self._answers.keys() >= {"None", "none"} and self._for_none is None and "none" in used - mapped.keys():
            return "both none and None, which is how Python writes a missing value", {"None": ""}, {"None": "none"}
        if self._reader.on_codes and self._skipped and frozenset() not in read.values() and "" not in mapped:
            why = f"never none, and empty between other votes (first: row {self._skipped.number})"
            return why, {"": ""}, {"": "none"}
        return None

    def check(self, fix: str = "") -> None:
        """`fix` replaces the advice to edit the task file."""
        if not self._unreadable:
            return
        first, names = self._unreadable[0], self._reader.names
        numbers = [str(row.number) for row in self._unreadable[:_ROWS_SHOWN] if row.file == first.file]
        cells = f"{plural(len(self._unreadable), 'cell')} (first: row {', '.join(numbers)})"
        if not self._abstains:
            expected = "none, or codes joined by ';' among" if self._reader.on_codes else "one of"
            can_name_fields = not fix
            fix = fix or (
                f'In the task file, give it `values = {{ "ITS ANSWER" = "{names[0]}" }}` to map its answers ("" '
                'abstains), or `otherwise = "abstain"` to leave all such cells out.'
            )
            odd = [text for text, answer in self._answers.items() if answer is NoAnswer.UNREADABLE]
            if any(isinstance(text, Unreached) for text in odd):
                fix = f"Some are plain text or broken JSON, with no field for a dotted name. {fix}"
            elif can_name_fields and any(isinstance(structure_in(text), dict) for text in odd):
                fix = f"Some are JSON: name the field that holds the answer with a dot, as in COLUMN.label. {fix}"
            if any(self._as_codes.read(text) not in (frozenset(), *NoAnswer) for text in odd):
                fix = 'Some of them are codes: if it votes on codes, give it `on = "codes"` in the task file.'
            raise first.error(f"unknown vote of {self.whose}, in {cells}. Use {expected}: {', '.join(names)}. {fix}")
        if len(self._unreadable) > self._votes:
            warn(f"{first.file}: most answers of {self.whose} are unreadable, and abstain: {cells}.")


def check_votes(cells: Sequence[VoteCells], file: str, saved: bool = False) -> None:
    """`saved` is for the labellers of a saved model, which no task file can change."""
    fix = (
        'Correct or empty those cells. Or give it `values` or `otherwise = "abstain"` in the task file, and save the '
        "model again."
    )
    for own in cells:
        own.check(fix if saved else "")
    # A saved model reads them as its task did.
    for own in () if saved else cells:
        if doubt := own.doubt():
            why, *choices = doubt
            first, second = (", ".join(f'"{a}" = "{b}"' for a, b in values.items()) for values in choices)
            raise InputError(
                f"{file}: the votes of {own.whose} are {why}. In the task file, give it "
                f'`values = {{ {first} }}` or `values = {{ {second} }}` ("" abstains).'
            )


class VoteColumns:
    """The labellers that have a column of the table."""

    def __init__(self, labellers: Mapping[str, Labeller], schema: Schema) -> None:
        self._schema, voters = schema, columns_of(labellers)
        self.columns = {f"vote {name}": own.column or "" for name, own in voters.items()}
        """The names under which the table's reader finds them."""
        self._on_label, self._on_codes = dict[str, VoteCells](), dict[str, VoteCells]()
        for name, own in voters.items():
            side = self._on_codes if own.on_codes(schema) else self._on_label
            side[name] = VoteCells(own, schema, own.on_codes(schema), f"the labeller '{name}'")

    def on_label(self, rows: Sequence[Row]) -> dict[str, str]:
        """Of one document. A vote may stand on any or all of its rows."""
        found: dict[str, tuple[str, Row]] = {}
        for row in rows:
            for name, cells in self._on_label.items():
                vote = cells.read(row, f"vote {name}") if f"vote {name}" in row else None
                if isinstance(vote, str) and found.setdefault(name, (vote, row))[0] != vote:
                    raise row.error(f"'{name}' gave this document another vote in {found[name][1].place}. Keep one.")
        return {name: vote for name, (vote, _) in found.items()}

    def on_codes(self, row: Row, role: str | None) -> dict[str, Vote]:
        """Of one segment. As in the gold, `none` on a row of another role says nothing."""
        coded_role = self._schema.coded_role
        filled = (name for name in self._on_codes if coded_role in (None, role) or row.written(f"vote {name}"))
        votes = {name: self._on_codes[name].read(row, f"vote {name}") for name in filled if f"vote {name}" in row}
        if coded_role in (None, role):
            return {name: vote for name, vote in votes.items() if vote is not None}
        if name := next(filter(votes.get, votes), None):
            raise row.error(f"'{name}' votes here, but only the role '{coded_role}' is coded. Empty that cell.")
        return {}

    def check(self, samples: Sequence[Row], saved: bool = False) -> None:
        """After all are read. `samples` has a row of each table."""
        for key, column in self.columns.items():
            if not any(key in row for row in samples):
                name = key.removeprefix("vote ")
                raise InputError(
                    f"{samples[0].file}: no column '{column}', which holds the votes of the labeller '{name}'."
                )
        check_votes([*self._on_label.values(), *self._on_codes.values()], samples[0].file, saved)
