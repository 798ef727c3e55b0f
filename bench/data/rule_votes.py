"""The votes of keywords and patterns. No message here quotes one."""

import time
from collections.abc import Iterator, Mapping, Sequence
from unicodedata import normalize

import regex

from bench.data.documents import Document, Segment
from bench.data.labellers import Labeller, with_votes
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


def _matching(rules: Mapping[str, Labeller], texts: Sequence[str]) -> Iterator[tuple[str, list[bool]]]:
    """Each rule's name, and whether it matches each text."""
    has_keywords = any(rule.keywords for rule in rules.values())
    plain = ["\n".join(map(_plain, text.split("\n"))) for text in texts if has_keywords]
    for name, rule in rules.items():
        pattern = normalize("NFC", rule.pattern or "|".join(_as_whole_words(_plain(word)) for word in rule.keywords))
        yield name, _matches(name, pattern, texts if rule.pattern else plain)


def with_rule_votes(documents: Sequence[Document], labellers: Mapping[str, Labeller], schema: Schema) -> list[Document]:
    for head in schema.heads:
        rules = {name: rule for name, rule in labellers.items() if rule.is_rule and head in rule.heads(schema)}
        texts = [whole_text(d.segments[span]) for d in documents if rules for span in head.spans(d)]
        classes = dict(zip(head.full_names, head.classes, strict=True))
        votes = {
            name: [classes[rules[name].answer] if match else None for match in matches]
            for name, matches in _matching(rules, texts)
        }
        documents = with_votes(documents, votes, head)
    return list(documents)
