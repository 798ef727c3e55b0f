"""The votes of keywords and patterns. No message here quotes one."""

import re
from collections.abc import Mapping, Sequence

from bench.data.documents import Document, Schema, Segment
from bench.data.labellers import Labeller, with_code_votes, with_votes
from bench.data.text import tidy

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, kana and Han, which put no space between words."""
_LETTER = f"[^\\W{_UNSPACED}]"


def whole_text(segments: Sequence[Segment]) -> str:
    return "\n".join(part for segment in segments for part in (segment.title, segment.text) if part)


def _plain(text: str) -> str:
    return tidy(text).replace("’", "'").casefold()


def _as_whole_words(keyword: str) -> str:
    before = f"(?<!{_LETTER})" if re.match(_LETTER, keyword) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, keyword[-1]) else ""
    return before + re.escape(keyword) + after


def _votes(rules: Mapping[str, Labeller], texts: Sequence[str]) -> dict[str, list[str | None]]:
    has_keywords = any(rule.keywords for rule in rules.values())
    plain = ["\n".join(map(_plain, text.split("\n"))) for text in texts if has_keywords]
    votes = {}
    for name, rule in rules.items():
        finder = re.compile(rule.pattern or "|".join(_as_whole_words(_plain(word)) for word in rule.keywords))
        found = map(finder.search, plain if rule.keywords else texts)
        votes[name] = [(rule.label or rule.code) if match else None for match in found]
    return votes


def with_rule_votes(documents: Sequence[Document], labellers: Mapping[str, Labeller], schema: Schema) -> list[Document]:
    found = list(documents)
    if rules := {name: labeller for name, labeller in labellers.items() if labeller.label is not None}:
        found = with_votes(found, _votes(rules, [whole_text(document.segments) for document in found]))
    if rules := {name: labeller for name, labeller in labellers.items() if labeller.code is not None}:
        positions = [schema.coded_positions(document) for document in found]
        texts = [whole_text([d.segments[i]]) for d, own in zip(found, positions, strict=True) for i in own]
        rows = zip(*_votes(rules, texts).values(), strict=True)
        cast = ({name: vote for name, vote in zip(rules, row, strict=True) if vote} for row in rows)
        found = [with_code_votes(d, {i: next(cast) for i in own}) for d, own in zip(found, positions, strict=True)]
    return found
