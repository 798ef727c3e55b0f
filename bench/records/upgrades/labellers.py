"""The keywords and patterns of saved models of formats 2 and 3, which must go on matching what they matched.

There, `*` in a keyword was a star, and words were those of Python's `re`, in which a vowel sign is no letter.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from bench.data.text import tidy
from bench.grouping import grouped

_WORD = r"\p{L}\p{N}_"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_EDGE = f"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))"
_ESCAPES = {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]", r"\b": _EDGE, r"\B": f"(?!{_EDGE})"}


def _of_keywords(keywords: Sequence[str]) -> str:
    letter, words = f"(?![{_UNSPACED}])[{_WORD}]", (tidy(word).replace("’", "'").casefold() for word in keywords)
    by_ends = grouped(words, lambda word: tuple(bool(re.match(rf"[^\W{_UNSPACED}]", word[i])) for i in (0, -1)))
    return "(?fi)" + "|".join(
        f"(?<!{letter})" * first + f"(?:{'|'.join(map(re.escape, alike))})" + f"(?!{letter})" * last
        for (first, last), alike in by_ends.items()
    ).replace("'", "['’]")


def _respelled(match: re.Match[str]) -> str:
    """An escape or a set of characters, with the meaning that `re` gives it."""
    if not match[0].startswith("["):
        return _ESCAPES.get(match[0], match[0])
    negated, members = match[0].startswith("[^"), match[0][1:-1].removeprefix("^")
    parts = [_WORD if part == r"\w" else part for part in re.findall(r"(?s)\\.|.", members)]
    if r"\W" not in parts:
        return f"[{'^' * negated}{''.join(parts)}]"
    others = "".join(part for part in parts if part != r"\W")
    member = f"(?:[^{_WORD}]|[{others}])" if others else f"[^{_WORD}]"
    return f"(?:(?!{member})(?s:.))" if negated else member


def upgraded_labeller(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    if stored.get("keywords"):
        return {**stored, "keywords": [], "pattern": _of_keywords(stored["keywords"])}
    if stored.get("pattern") and not re.compile(stored["pattern"]).flags & re.ASCII:
        return {**stored, "pattern": re.sub(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", _respelled, stored["pattern"])}
    return stored
