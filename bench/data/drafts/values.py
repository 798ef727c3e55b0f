"""What a column's values say about it. Labels go into records, so people's names and ids must not pass for them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bench.data.tables.answer_reader import NO_CODES, spelling, yes_or_no
from bench.data.tables.codes import joined
from bench.data.tables.dialects import caseless
from bench.data.tables.rows import looks_missing

MOST_LABELS, MOST_CODES = 50, 200
_LONGEST = 60
_LEAST_KAPPA = 0.2
_SCALE = (
    *("very negative", "negative", "neg", "no", "none", "absent", "minimal", "very low", "low", "lower", "mild"),
    *("neutral", "mid", "medium", "moderate", "moderately severe", "high", "higher", "very high", "severe"),
    *("present", "yes", "pos", "positive", "very positive"),
)
_PERSONAL = (
    r"\S+@\S+|@\w+|/?u/\S+|(dr|mrs?|ms|prof)\b.+|(?=.*\d)[\da-f-]{8,}|\d{4,}|[a-z]{2,}[_-]?\d{3,}"
    r"|(id|[upws]|user|worker|patient|client|author|rater|annotator|speaker)[ _-]?\d+"
)


def is_number(value: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", spelling(value)))


def agree(pairs: Sequence[tuple[object, object]]) -> bool:
    """Whether two columns agree well beyond chance, by Cohen's kappa."""
    first, second = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    by_chance = sum(first[value] * second[value] for value in first) / max(len(pairs), 1)
    return sum(a == b for a, b in pairs) - by_chance > _LEAST_KAPPA * (len(pairs) - by_chance)


def _level(value: str) -> str:
    return re.sub(r" risk$", "", caseless(value).replace("_", " "))


def _is_word_of_a_scale(value: str) -> bool:
    return _level(value) in _SCALE or (yes_or_no(value) is not None and not is_number(value) and len(value) > 1)


def _place(value: str) -> tuple[float, str]:
    if is_number(value):
        return float(spelling(value)), value
    level = {True: "yes", False: "no", None: _level(value)}[yes_or_no(value) if len(value) > 1 else None]
    return _SCALE.index(level) if level in _SCALE else len(_SCALE), value


@dataclass(frozen=True)
class Values:
    """The distinct values of a column that could be labels or codes."""

    names: list[str]
    """Lowest first."""
    gaps: list[str]
    """Words such as NA, which may or may not be labels."""
    odd: list[str]
    """Those that stand once and are unlike the others, such as a remark. They are never shown."""

    @property
    def are_a_scale(self) -> bool:
        """Whether they are surely labels, whatever their column's name."""
        return 2 * sum(map(_is_word_of_a_scale, self.names)) > len(self.names) or set(self.names) == {"-1", "1"}

    @property
    def are_ids(self) -> bool:
        return any(re.fullmatch(_PERSONAL, caseless(name)) for name in self.names)

    @property
    def may_be_full_names(self) -> bool:
        return not self.are_a_scale and all(name.istitle() and len(name.split()) > 1 for name in self.names)

    def overlap(self, other: "Values") -> bool:
        """Whether most of the values of the one with fewer are the other's too."""
        names, others = set(map(spelling, self.names)), set(map(spelling, other.names))
        return 2 * len(names & others) > min(len(names), len(others))


def _is_odd(value: str, usual: Sequence[str]) -> bool:
    if len(usual) < 2 or _is_word_of_a_scale(value):
        return False
    if all(map(is_number, usual)):
        return not is_number(value) or bool(re.fullmatch(_PERSONAL, value))
    if all(map(_is_word_of_a_scale, usual)) or re.fullmatch(_PERSONAL, caseless(value)):
        return True
    return len(value) > _LONGEST or len(value.split()) > 1 + max(len(name.split()) for name in usual)


def values_of(cells: Iterable[str], rows: int, most: int = MOST_LABELS) -> Values:
    """It has no names where they are too many or too long. `rows` is the size of the table."""
    counts, written = Counter[str](), dict[str, str]()
    for cell, count in Counter(map(str.strip, cells)).items():
        if cell:
            counts[spelling(cell)] += count
            written.setdefault(spelling(cell), spelling(cell) if is_number(cell) else " ".join(cell.split()))
    # −1 is how many tools write "no label", but not on a scale that has 0 as its middle.
    signed = "-2" in counts or counts.keys() - filter(looks_missing, counts) in ({"0"}, {"1"}, {"0", "1"})
    gaps = [key for key in counts if looks_missing(key) and key != "none" and not (key == "-1" and signed)]
    usual = [written[key] for key in counts if counts[key] > 1 and key not in gaps]
    odd = [key for key in counts if counts[key] == 1 and key not in gaps and _is_odd(written[key], usual)]
    names = [written[key] for key, _ in counts.most_common() if key not in gaps and key not in odd]
    if len(names) + len(odd) > min(most, max(2, rows // 2)) or any(len(name) > _LONGEST for name in names):
        return Values([], [], [])
    if set(map(yes_or_no, names)) == {True, False}:
        names = list({yes_or_no(name): name for name in reversed(names)}.values())
    return Values(sorted(names, key=_place), sorted(written[key] for key in gaps), [written[key] for key in odd])


def codes_in(cell: str) -> list[str]:
    """The codes that a cell lists, as far as that can be told before they are declared."""
    parts = (part.strip() for part in re.split("[;,]", joined(cell)))
    return [] if looks_missing(cell) else [part for part in parts if part and caseless(part) not in NO_CODES]


def code_values(cells: Iterable[str]) -> Values:
    """The distinct codes in some cells. "a, b" beside "a" is two codes, and otherwise one."""
    parts = [part.strip() for cell in cells for part in joined(cell).split(";")]
    alone = set(parts)
    pieces = {part: re.split(", ?", part) for part in alone}
    parts = [code for part in parts for code in (pieces[part] if alone & set(pieces[part]) else [part])]
    values = values_of(parts, len(parts), MOST_CODES)
    return replace(values, names=[name for name in values.names if caseless(name) not in NO_CODES])
