"""The one reader of answers: from what a model, a rule or a person wrote to a label, some codes or an abstention."""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from unicodedata import normalize

from bench.data.documents import Vote
from bench.data.heads import Head
from bench.data.tables.dialects import caseless
from bench.data.tables.wrapping import items_of, unwrapped

NO_CODES = ("none", "no_code")
GAPS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null")
_YES = ("1", "yes", "y", "true", "t", "checked", "selected", "ja", "oui", "sí", "wahr", "vrai", "verdadero")
_NO = ("0", "no", "n", "false", "f", "unchecked", "not selected", "nein", "non", "falsch", "faux", "falso")


class NoAnswer(Enum):
    ABSTAINS = "abstains"
    UNREADABLE = "unreadable"


@lru_cache(1024)  # each cell is compared with every name
def spelling(text: str) -> str:
    """The form in which answers are compared.

    Spreadsheets and data frames write 1 as 1.0 once its column has a gap. Our own files lead -ve with an apostrophe,
    so that it is no formula.
    """
    plain = re.sub(r"^'(?=[=+@-][^']*$)", "", caseless(text).replace("−", "-"))
    return re.sub(r"^(?:\+|(-))?(\d+)(?:[.,]0+)?$", r"\1\2", plain)


def yes_or_no(text: str) -> bool | None:
    """As survey tools, spreadsheets and programs write them."""
    return True if spelling(text) in _YES else False if spelling(text) in _NO else None


def named(text: str, names: Sequence[str]) -> str | None:
    """The name that the text spells. Where the names are a yes-or-no pair, any usual spelling of one matches."""
    for form in (str, caseless, spelling, lambda name: spelling(normalize("NFKC", name))):
        spelled = form(text)
        if matches := [name for name in names if form(name) == spelled]:
            return matches[0]
    pair = {yes_or_no(name): name for name in names}
    return pair.get(yes_or_no(text)) if len(names) == 2 and pair.keys() == {True, False} else None


def joined(cell: str) -> str:
    """A list that is written out, as pandas saves one in a CSV file, with its items joined by `;`."""
    items = items_of(cell)
    return cell if items is None else ";".join(items) or NO_CODES[0]


@lru_cache(64)
def unasked_in(cell: str, head: Head) -> frozenset[str]:
    """The head's codes that a cell of the column `asked` leaves out. One that lists none of them says nothing."""
    listed = {caseless(name).removeprefix("'") for name in cell.split(";")}
    left = frozenset(c for c in head.classes if listed.isdisjoint([caseless(c), caseless(head.full_name(c))]))
    return frozenset() if head.exclusive or len(left) == len(head.classes) else left


def is_multi_hot(text: str, codes: Sequence[str]) -> bool:
    ticks = re.split(r"[;,\s]+", caseless(text).strip("[]() "))
    if len(ticks) == 1 or not set(ticks) <= {"0", "1", "true", "false"}:
        return False
    return len(set(ticks)) < len(ticks) or not set(ticks) <= set(map(caseless, codes))


def _first_readable(answers: Iterable[Vote | NoAnswer]) -> Vote | NoAnswer:
    return next((answer for answer in answers if answer is not NoAnswer.UNREADABLE), NoAnswer.UNREADABLE)


class AnswerReader:
    """Reads one labeller's answers. Each is one of the `names` or, with `any_of`, any number of them.

    `values` maps the labeller's own words to those, or to "" for an abstention.
    """

    def __init__(self, names: Sequence[str], any_of: bool = False, values: Mapping[str, str] | None = None) -> None:
        self.names, self.any_of = names, any_of
        self.values = {spelling(theirs): ours for theirs, ours in (values or {}).items()}

    @classmethod
    def of(cls, head: Head, values: Mapping[str, str] | None = None) -> "AnswerReader":
        """A reader of the head's classes, each alone or as HEAD.CLASS."""
        prefix = head.full_name("")
        full = {f"{prefix}{name}": name for name in head.classes if prefix}
        bare = {theirs: ours.replace(prefix, "") for theirs, ours in (values or {}).items()}
        return cls(head.classes, not head.exclusive, {**full, **bare})

    def read(self, text: str) -> Vote | NoAnswer:
        """A label, or a set of codes. It never picks a name out of a sentence."""
        layers = []
        for layer in unwrapped(text):
            if (answer := self._bare(layer)) is not NoAnswer.UNREADABLE:
                return answer
            if self.any_of and is_multi_hot(layer, self.names):
                return NoAnswer.UNREADABLE
            layers.append(layer)
        return _first_readable(map(self._listed, layers if self.any_of else ()))

    def _bare(self, text: str) -> Vote | NoAnswer:
        if spelling(text) in self.values:
            ours = self.values[spelling(text)]
            answer = AnswerReader(self.names, self.any_of).read(ours)
            return NoAnswer.UNREADABLE if ours and answer is NoAnswer.ABSTAINS else answer
        if (name := named(text, self.names)) is not None:
            return frozenset([name]) if self.any_of else name
        if re.fullmatch(r"\[\s*\]", text):
            return frozenset() if self.any_of else NoAnswer.ABSTAINS
        if self.any_of and caseless(text) in NO_CODES:
            return frozenset()
        return NoAnswer.ABSTAINS if spelling(text) in (*GAPS, "-1") else NoAnswer.UNREADABLE

    def _listed(self, text: str) -> Vote | NoAnswer:
        items = items_of(text)
        if items is None:
            items = text.split(";") if ";" in text else re.split(r"[,\n]", text)
        answers = [_first_readable(map(self._bare, unwrapped(item))) for item in items if item.strip()]
        given = [answer for answer in answers if isinstance(answer, frozenset)]
        if NoAnswer.UNREADABLE in answers or (any(given) and not all(given)):  # the second is `none` beside a code
            return NoAnswer.UNREADABLE
        return frozenset[str]().union(*given) if given else NoAnswer.ABSTAINS
