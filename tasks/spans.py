"""Codes on sentences, from the spans that annotators marked in a text."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

import sentencex


def sentences_of(text: str) -> list[str]:
    return [sentence.strip() for sentence in sentencex.segment("en", " ".join(text.split())) if sentence.strip()]


def letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def marked(sentences: Sequence[str], spans: Sequence[str]) -> tuple[list[bool], int]:
    """Whether a span covers half of each sentence, or has half of itself in it; and how many spans are not found."""
    keys = list(map(letters, sentences))
    whole, edges = "".join(keys), [0, *accumulate(map(len, keys))]
    places = [(whole.find(span), len(span)) for span in map(letters, spans) if span]
    located = [(start, start + length) for start, length in places if start >= 0]
    on = [
        any(0 < min(end - start, b - a) <= 2 * (min(end, b) - max(start, a)) for a, b in located)
        for start, end in pairwise(edges)
    ]
    return on, len(places) - len(located)
