"""A draft as it is worked out: which column is what, and what the user must be told."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bench.data.drafts.table import Column
from bench.data.heads import Head
from bench.data.tables.dialects import Dialect
from bench.exceptions import InputError

_MOST_LISTED = 100


def listed(columns: Iterable[Column]) -> str:
    names = [f"'{column.name}'" for column in columns]
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def flag(ours: str, *theirs: Column | str) -> str:
    names = ",".join(column if isinstance(column, str) else column.name for column in theirs)
    return f"`--column {shlex.quote(f'{ours}={names}')}`"


@dataclass(frozen=True)
class Voter:
    """A column of votes."""

    keys: Mapping[str, object]
    """Those of its entry under [labellers]."""
    remark: str = ""
    used: bool = True
    """Otherwise its entry is written as a comment."""


@dataclass
class Draft:
    table: str
    columns: Mapping[str, Column]
    dialect: Dialect
    given: Mapping[str, Sequence[Column]]
    """Our name → the columns that the user gave for it, which are none where they want it left out."""
    ours: dict[str, Sequence[Column]] = field(init=False)
    """The same, with the guesses."""
    has_turns: bool = False
    """Whether a document's rows have different texts."""
    labels: Sequence[str] = ()
    codes: Sequence[str] = ()
    coded_role: str | None = None
    heads: Mapping[Head, Sequence[Column]] = field(default_factory=dict)
    """Where each role has its own codes: these heads, with their columns, take the place of `codes`."""
    code_columns: bool = False
    gold_to_come: bool = False
    voters: dict[str, Voter] = field(default_factory=dict)
    votes_file: dict[str, object] = field(default_factory=dict)
    """Where the table has a row for each vote: the keys of that entry, less its file."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.ours = dict(self.given)

    def one(self, ours: str) -> Column | None:
        return next(iter(self.ours.get(ours, ())), None)

    @property
    def free(self) -> list[Column]:
        """The columns that have no use yet."""
        used = {column.name for taken in self.ours.values() for column in taken}
        return [column for name, column in self.columns.items() if name not in used and name not in self.voters]

    def take(self, ours: str, candidates: Iterable[Column]) -> None:
        """The first candidate, unless the matter is settled."""
        if ours not in self.ours and (column := next(iter(candidates), None)):
            self.ours[ours] = [column]

    def question(self, text: str) -> InputError:
        return InputError(f"{self.table}: {text}")
