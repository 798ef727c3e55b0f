"""Codes on sentences, from the spans that annotators marked in a text."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise

import sentencex

from bench import Segment


def letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def marked(sentences: Sequence[str], spans: Sequence[str]) -> list[bool]:
    """Whether a span covers half of each sentence, or has half of itself in it."""
    whole = "".join(sentences)
    located = [(whole.index(span), whole.index(span) + len(span)) for span in spans if span in whole]
    return [
        any(0 < min(end - start, b - a) <= 2 * (min(end, b) - max(start, a)) for a, b in located)
        for start, end in pairwise([0, *accumulate(map(len, sentences))])
    ]


def coded_sentences(
    text: str, spans: Mapping[str, Sequence[str]], key: Callable[[str], str] = letters
) -> tuple[Segment, ...]:
    """The text's sentences, with the codes of the `spans` that mark them. Both are matched in their `key` form."""
    sentences = [sentence.strip() for sentence in sentencex.segment("en", " ".join(text.split())) if sentence.strip()]
    on = {code: marked([*map(key, sentences)], [*map(key, spans[code])]) for code in spans}
    return tuple(Segment(s, codes=frozenset(code for code in on if on[code][i])) for i, s in enumerate(sentences))
