"""How a user's table is written: what the file cannot say about itself, and how names in it are compared."""

import codecs
import json
import shlex
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bench.exceptions import InputError, unknown

FLAGS = "--"


def caseless(name: str) -> str:
    """The form in which names are compared: regardless of case, Unicode composition, and outer or doubled spaces."""
    return unicodedata.normalize("NFC", " ".join(name.replace("\ufeff", "").split()).casefold())


def checked_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"Unknown encoding '{name}'. Try utf-8, cp1252 or utf-16.") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say about itself."""

    encoding: str = "utf-8-sig"
    header_row: int = 1
    """A file of the same task without the title may have its header earlier."""
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name → the table's."""
    set_in: str = ""
    """Where the user can set these: a task file's name, FLAGS, or empty where they cannot."""
    first_row: int = 0
    """Of the data, where more rows of headers follow the first."""
    several: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Our name → several of the table's: texts to join, or a column for each expert."""
    fallbacks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Our name → those to try in turn where the table lacks the one in `columns`."""
    entry: str = ""
    """The entry of the task file that takes these keys, for a file that has one of its own."""
    unread: frozenset[str] = frozenset()
    """Our names for which the user has given an empty name: the table has no such column, whatever it seems to have."""
    exact_ids: bool = False
    """Ids that differ only by case or leading zeros are of different documents."""
    heads: tuple[str, ...] = ()
    """The heads that have a table of their own in the task file, where `column` names theirs."""

    @classmethod
    def checked(
        cls,
        encoding: str,
        header_row: int,
        sheet: str | None,
        columns: Mapping[str, str | Sequence[str]],
        names: Iterable[str],
        set_in: str,
        first_row: int | None = None,
        heads: tuple[str, ...] = (),
    ) -> "Dialect":
        """From a user's words. `names` are the columns that may be renamed."""
        ours = {caseless(name): name for name in (*names, *heads)}
        if strange := [column for column in columns if caseless(column) not in ours]:
            raise InputError(unknown("column", strange[0], ours))
        lists = {ours[caseless(name)]: [given] if isinstance(given, str) else given for name, given in columns.items()}
        for name, theirs in lists.items():
            if len(theirs) != 1 and name not in ("text", "label", "codes", *heads):
                raise InputError(f"`{name}` takes one column. Only text and the gold take several.")
            if not theirs or len(set(map(caseless, theirs))) < len(theirs):
                raise InputError(f"`{name}` lists no column, or one twice. List each once.")
        return cls(
            checked_encoding(encoding),
            header_row,
            sheet,
            {name: theirs[0] for name, theirs in lists.items() if len(theirs) == 1 and theirs[0]},
            set_in,
            first_row or 0,
            {name: theirs for name, theirs in lists.items() if len(theirs) > 1},
            unread=frozenset(name for name, theirs in lists.items() if not any(theirs)),
            heads=heads,
        )

    def spellings(self, name: str) -> list[str]:
        """What the table may call one of our columns, or the first of several, in the order in which they are tried."""
        first = self.several[name][0] if name in self.several else self.columns.get(name, name)
        return [first, *self.fallbacks.get(name, ())]

    def fix(self, otherwise: str, key: str, value: str | int, comment: str = "") -> str:
        """Advice that ends in the line or flag which sets `key`: one of this class's fields, or a column's name."""
        is_column = key not in ("encoding", "header_row", "first_row", "sheet", "exact_ids")
        if (
            self.set_in == FLAGS
            and is_column
            and key not in ("document", "text", "title", "role", "order", "group", "labeller", "vote")
        ):
            return f"{otherwise}." if key in ("segment", "codes") else f"{otherwise}, or fix --by or --where."
        if self.set_in == FLAGS:
            flag = (
                f"--column {shlex.quote(f'{key}={value}')}"
                if is_column
                else f"--{key.replace('_', '-')} {shlex.quote(str(value))}"
            )
            return f"{otherwise}, or add `{flag}`{comment}."
        line = f"`{key} = {json.dumps(value, ensure_ascii=False)}`"
        if key in self.heads and (self.entry or not self.set_in):
            return f"{otherwise}."
        if key in self.heads:
            return f"{otherwise}, or put {line.replace(key, 'column', 1)} under `[heads.{key}]` in {self.set_in}."
        if self.entry:
            return f"{otherwise}, or add {line} to {self.entry} in {self.set_in}{comment}."
        line += " under `[columns]`" if is_column else ""
        return f"{otherwise}, or put {line} in {self.set_in}{comment}." if self.set_in else f"{otherwise}."
