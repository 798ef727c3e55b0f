"""The votes of keywords and patterns. No message here quotes one."""

import time
from collections.abc import Mapping, Sequence
from unicodedata import normalize

import regex

from bench.data.documents import Document, Segment
from bench.data.labellers import Labeller, with_code_votes, with_votes
from bench.data.schema import Schema
from bench.data.text import tidy
from bench.exceptions import InputError

_PATTERN_SECONDS = 4
"""For one pattern on one text."""
_SECONDS_PER_CHARACTER = 1e-4
"""For one pattern on all texts: thousands of times what an ordinary one needs."""
_LETTER = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\ufe00-\ufe0f]"
"""A letter, digit or vowel sign, outside the scripts that put no space between words and the marks of emoji."""


def whole_text(segments: Sequence[Segment]) -> str:
    return "\n".join(part for segment in segments for part in (segment.title, segment.text) if part)


def _plain(text: str) -> str:
    return tidy(text).replace("’", "'").casefold()


def _as_whole_words(keyword: str) -> str:
    """The pattern of a keyword. One `*` stands for any letters, and several, as in f***, for themselves."""
    pieces = regex.split(r"(?<![*\\])\*(?!\*)", keyword)
    before = f"(?<!{_LETTER})" if regex.match(_LETTER, keyword) else ""
    after = f"(?!{_LETTER})" if regex.match(_LETTER, keyword[-1]) else ""
    literals = [regex.escape(piece.replace("\\*", "*")) for piece in pieces if piece]
    return before + r"[\w*]*".join(literals) + after


def _matches(name: str, pattern: str, texts: Sequence[str]) -> list[bool]:
    deadline = time.process_time() + 2 * _PATTERN_SECONDS + _SECONDS_PER_CHARACTER * sum(map(len, texts))
    search = regex.compile(pattern).search
    try:
        return [
            bool(search(text, timeout=max(0, min(_PATTERN_SECONDS, deadline - time.process_time())))) for text in texts
        ]
    except TimeoutError:
        raise InputError(
            f"the labeller '{name}': its pattern takes too long. A repeat inside a repeat, as in (a+b?)+, can take "
            "for ever: write it with one repeat, or give the repeats limits such as {0,40}."
        ) from None


def _votes(rules: Mapping[str, Labeller], texts: Sequence[str]) -> dict[str, list[str | None]]:
    has_keywords = any(rule.keywords for rule in rules.values())
    plain = ["\n".join(map(_plain, text.split("\n"))) for text in texts if has_keywords]
    votes = {}
    for name, rule in rules.items():
        pattern = normalize("NFC", rule.pattern or "|".join(_as_whole_words(_plain(word)) for word in rule.keywords))
        matches = _matches(name, pattern, texts if rule.pattern else plain)
        votes[name] = [(rule.label or rule.code) if match else None for match in matches]
    return votes


def with_rule_votes(documents: Sequence[Document], labellers: Mapping[str, Labeller], schema: Schema) -> list[Document]:
    voted = list(documents)
    if rules := {name: labeller for name, labeller in labellers.items() if labeller.label is not None}:
        voted = with_votes(voted, _votes(rules, [whole_text(document.segments) for document in voted]))
    if rules := {name: labeller for name, labeller in labellers.items() if labeller.code is not None}:
        positions = [schema.coded_positions(document) for document in voted]
        texts = [whole_text([d.segments[i]]) for d, places in zip(voted, positions, strict=True) for i in places]
        rows = zip(*_votes(rules, texts).values(), strict=True)
        cast = ({name: vote for name, vote in zip(rules, row, strict=True) if vote} for row in rows)
        roles = {name: head.role for head in schema.segment_heads for name in head.full_names}

        def on(segment: Segment) -> dict[str, str]:
            return {name: code for name, code in next(cast).items() if roles[code] in (None, segment.role)}

        pairs = zip(voted, positions, strict=True)
        voted = [with_code_votes(d, {i: on(d.segments[i]) for i in places}) for d, places in pairs]
    return voted
