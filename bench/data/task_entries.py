"""The entries of a task file that declare labellers and files of votes."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from bench.data.labellers import Labeller, Layout
from bench.data.tables.dialects import checked_encoding
from bench.data.tables.statuses import concealed
from bench.data.tables.vote_files import FILE_COLUMNS

_Cell = str | bool | int | float


class VotesEntry(BaseModel):
    """`votes_file`, and what a labeller with `file` has in common with it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    file: str | None = None
    on: Literal["label", "codes"] | None = None
    values: dict[str, str] = {}
    otherwise: Literal["abstain"] | None = None
    document: str | None = None
    labeller: str | None = None
    vote: str | None = None
    segment: str | None = None
    codes: str | None = None
    where: dict[str, _Cell | list[_Cell]] = {}
    encoding: str | None = None
    header_row: int = Field(1, ge=1)
    first_row: int | None = Field(None, ge=2)
    sheet: str | None = None

    def as_labeller(self, columns: Mapping[str, str]) -> Labeller:
        """`columns` are the names that hold unless it has its own."""
        where = {
            column: tuple(concealed(str(value)) for value in (values if isinstance(values, list) else [values]))
            for column, values in self.where.items()
        }
        layout = Layout(
            {**columns, **self.model_dump(include=set(FILE_COLUMNS), exclude_none=True)},
            where,
            self.encoding and checked_encoding(self.encoding),
            self.header_row,
            self.first_row or 0,
            self.sheet,
        )
        return Labeller(on=self.on, file=self.file, values=self.values, otherwise=self.otherwise, layout=layout)


class LabellerEntry(VotesEntry):
    column: str | None = None
    keywords: list[str] | str = []
    pattern: str | None = None
    label: str | None = None
    descriptions: dict[str, str] = {}
    encoder: str = Labeller.encoder
    code: str | None = None


FORMS = {
    "on": '`on` is "label" or "codes".',
    "otherwise": '`otherwise` can only be "abstain".',
    "values": 'write `values` as in { "-1" = "low", "0.5" = "" }, with quotes on both sides.',
    "where": 'write `where` as in { "Assignment.Status" = "Approved" }, with quotes around a name that has dots.',
}
"""What to say of a key whose value has the wrong form."""
