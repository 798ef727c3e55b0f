"""The votes of keywords and patterns. No message here quotes one."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence

from bench.data import pattern_search
from bench.data.documents import Document, Schema, Segment
from bench.data.labellers import Labeller, with_code_votes, with_votes
from bench.data.text import tidy
from bench.exceptions import InputError

_PATTERN_SECONDS = 4
"""For one pattern on one text."""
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


def _found(patterns: Mapping[str, str], texts: Sequence[str]) -> dict[str, list[bool]]:
    """For each labeller's pattern, whether each text has it."""
    if not patterns:
        return {}
    request = json.dumps([list(patterns.values()), texts, _PATTERN_SECONDS]).encode()
    command = [sys.executable, "-I", "-S", pattern_search.__file__]
    lines = subprocess.run(command, input=request, capture_output=True, check=False).stdout.decode().splitlines()
    if len(lines) < len(patterns):
        raise InputError(
            f"the labeller '{list(patterns)[len(lines)]}': its pattern takes too long. A repeat inside a repeat, as in "
            "(a+b?)+, can take for ever: write it with one repeat, or give the repeats limits such as {0,40}."
        )
    return {name: [mark == "1" for mark in line] for name, line in zip(patterns, lines, strict=True)}


def _votes(rules: Mapping[str, Labeller], texts: Sequence[str]) -> dict[str, list[str | None]]:
    found = _found({name: rule.pattern for name, rule in rules.items() if rule.pattern}, texts)
    if keywords := {name: rule.keywords for name, rule in rules.items() if rule.keywords}:
        plain = ["\n".join(map(_plain, text.split("\n"))) for text in texts]
        for name, words in keywords.items():
            finder = re.compile("|".join(_as_whole_words(_plain(word)) for word in words))
            found[name] = [bool(finder.search(text)) for text in plain]
    return {name: [(rule.label or rule.code) if has else None for has in found[name]] for name, rule in rules.items()}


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
