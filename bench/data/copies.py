"""Documents of which another has all or most of the text, such as a session that was exported twice."""

from collections import Counter
from collections.abc import Iterator, Mapping

from bench.data.documents import Document
from bench.data.text import LONG_TEXT, matching_key, whole_text_key
from bench.grouping import grouped

_STOCK_FROM = 4
"""A passage that stands in so many documents is a script or a greeting, and marks no copy."""


def copies_among(documents: Mapping[int, Document]) -> Iterator[tuple[int, int]]:
    """Pairs of places: the second document has the first one's text, or over half of it. Short texts do not count."""
    in_groups = (place for place in documents if documents[place].group)  # any other copy is a stock phrase
    for key, alike in grouped(in_groups, lambda place: whole_text_key(documents[place])).items():
        if len(key) >= LONG_TEXT:
            yield from zip(alike, [*alike[1:], alike[0]], strict=True)
    passages = {place: {matching_key(s.text) for s in document.segments} for place, document in documents.items()}
    long = ((key, place) for place, keys in passages.items() for key in keys if len(key) >= LONG_TEXT)
    owners = grouped(long, lambda pair: pair[0])
    for place, keys in passages.items():
        shared = Counter[int]()
        for key in keys:
            if len(holders := owners.get(key, ())) < _STOCK_FROM:
                shared.update({other: len(key) for _, other in holders})
        half = sum(map(len, keys)) / 2
        yield from ((place, other) for other, letters in shared.items() if letters > half)
