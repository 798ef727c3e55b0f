"""How a user's table is written: what the file cannot say about itself, and how names in it are compared."""

import codecs
import json
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from shlex import quote
from typing import Literal

from bench.exceptions import InputError, unknown

FLAGS = "--"
FILE_KEYS = ("encoding", "header_row", "first_row", "sheet")
Given = Mapping[str, str | Sequence[str]]
Doubt = Literal["accurate_votes", "unreadable_votes", "copied_documents", "incomplete_gold"]
"""What may be right, but more often gives wrong scores. It is refused until a task lists it as `confirmed`."""


def confirming(doubt: Doubt) -> str:
    return f'put `confirmed = ["{doubt}"]` in the task file'


def caseless(name: str) -> str:
    """The form in which names are compared: regardless of case, Unicode composition, and outer or doubled spaces."""
    return unicodedata.normalize("NFC", " ".join(name.replace("\ufeff", "").split()).casefold())


def checked_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"Unknown encoding '{name}'. Try utf-8, cp1252 or utf-16.") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def checked_columns(given: Given, names: Iterable[str], heads: Sequence[str] = ()) -> dict[str, list[str]]:
    """`Dialect.columns`, from a user's words. `names` and `heads` are the columns that may be renamed."""
    ours, columns = {caseless(name): name for name in (*names, *heads)}, {}
    for key, value in given.items():
        if (name := ours.get(caseless(key))) is None:
            raise InputError(unknown("column", key, ours))
        columns[name] = theirs = list(filter(None, [value] if isinstance(value, str) else value))
        if len(theirs) > (len(set(map(caseless, theirs))) if name in ("text", "label", "codes", *heads) else 1):
            raise InputError(f"`{name}` lists too many columns. Only text and the gold take several, each once.")
    return columns


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say about itself."""

    encoding: str = "utf-8-sig"
    header_row: int = 1
    """A file of the same task without the title may have its header earlier."""
    first_row: int = 0
    """Of the data, where more rows of headers follow the first."""
    sheet: str | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Our name → the table's. Several are texts to join, or experts. None says that the table has no such column."""
    fallbacks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Our name → those to try in turn where the table lacks the ones in `columns`."""
    exact_ids: bool = False
    """Ids that differ only by case or leading zeros are of different documents."""
    heads: tuple[str, ...] = ()
    """The heads that have a table of their own in the task file, where `column` names theirs."""
    set_in: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Each key or column that the user can set → where: FLAGS, or words such as "to task.toml"."""
    confirmed: tuple[Doubt, ...] = field(default=(), compare=False)

    @classmethod
    def of_flags(
        cls,
        encoding: str,
        header_row: int,
        first_row: int | None,
        sheet: str | None,
        columns: Given,
        names: Sequence[str],
    ) -> "Dialect":
        """From a command's flags. `names` are the columns that `--column` takes."""
        named, set_in = checked_columns(columns, names), dict.fromkeys((*FILE_KEYS, *names), FLAGS)
        return cls(checked_encoding(encoding), header_row, first_row or 0, sheet, named, set_in=set_in)

    @property
    def unread(self) -> list[str]:
        """Our names of the columns that the table does not have, whatever it seems to have."""
        return [name for name, theirs in self.columns.items() if not theirs]

    @property
    def taken(self) -> set[str]:
        """The table's names that the user has settled."""
        return {name for ours in self.columns for name in self.names(ours)}

    def names(self, name: str) -> list[str]:
        """The table's names for one of our columns, in lowercase."""
        return list(map(caseless, self.columns.get(name) or [name]))

    def spellings(self, name: str) -> list[str]:
        """What the table may call one of our columns, or the first of several, in the order in which they are tried."""
        return [self.names(name)[0], *map(caseless, self.fallbacks.get(name, ()))]

    def encoding_error(self, file: object) -> InputError:
        other = "cp1252" if self.encoding == "utf-8-sig" else "utf-8"
        fix = self.fix("Excel's CSV is cp1252, and its Unicode text utf-16. Save it as UTF-8", "encoding", other)
        return InputError(f"{file}: its encoding is not {self.encoding.removesuffix('-sig')}. {fix}")

    def fix(self, otherwise: str, key: str, value: str | int) -> str:
        """Advice that ends in the line or the flag which sets a key or names a column, if the user can do that."""
        if key not in self.set_in:
            return f"{otherwise}."
        if self.set_in[key] != FLAGS:
            line = f"{'column' if key in self.heads else key} = {json.dumps(value, ensure_ascii=False)}"
            return f"{otherwise}, or add `{line}` {self.set_in[key]}."
        flag, word = (key.replace("_", "-"), str(value)) if key in FILE_KEYS else ("column", f"{key}={value}")
        return f"{otherwise}, or add `--{flag} {quote(word)}`."
