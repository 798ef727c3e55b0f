"""Text that documents of different folds share, such as a session that was exported twice, or a poster's signature."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from bench.data.documents import Document, Segment
from bench.data.heads import Head
from bench.data.splits import FOLDS, TRAINS_ONLY
from bench.data.text import LONG_TEXT, matching_key, whole_text_key
from bench.grouping import grouped

FEW_COPIES = 0.02
"""So small a share of the gold hardly moves a score."""
_STOCK_FROM = 4
"""A turn that stands in so many conversations is a script or a greeting, and marks no copy."""
_SHUFFLES, _BY_CHANCE = 200, 0.01
_SENTENCE_END = re.compile(r"[.!?] |[。！？]")  # noqa: RUF001
_RETWEET = re.compile(r"^RT @\w+")


def long_keys(texts: Iterable[str]) -> set[str]:
    return {key for key in map(matching_key, texts) if len(key) >= LONG_TEXT}


def shared_passages(passages: Iterable[Iterable[str]]) -> list[tuple[list[int], int]]:
    """For each passage that several of these have: their positions, and its length. The rarest come first."""
    holders = defaultdict[tuple[int, int], list[int]](list)
    for position, keys in enumerate(passages):
        for key in keys:
            holders[hash(key), len(key)].append(position)
    shared = ((positions, letters) for (_, letters), positions in holders.items() if positions[1:])
    return sorted(shared, key=lambda pair: (len(pair[0]), pair))


def copies_among(documents: Mapping[int, Document]) -> Iterator[tuple[int, int]]:
    """Pairs of places: the second document has the first one's text, or over half of it. Short texts do not count."""
    in_groups = (place for place in documents if documents[place].group)  # any other copy is a stock phrase
    for key, alike in grouped(in_groups, lambda place: whole_text_key(documents[place])).items():
        if len(key) >= LONG_TEXT:
            yield from zip(alike, [*alike[1:], alike[0]], strict=True)
    places, shared = list(documents), Counter[tuple[int, int]]()
    for holders, letters in shared_passages(long_keys(s.text for s in d.segments) for d in documents.values()):
        if len(holders) < _STOCK_FROM:
            shared.update(
                {(places[one], places[other]): letters for one in holders for other in holders if one != other}
            )
    sizes = {one: sum(map(len, {matching_key(s.text) for s in documents[one].segments})) for one in dict(shared.keys())}
    yield from (pair for pair, letters in shared.items() if 2 * letters > sizes[pair[0]])


def _passages(segments: Sequence[Segment]) -> set[str]:
    """The long sentences, and both ends of each text: no full stop need set off a signature, a heading or a tag."""
    sentences = (sentence for s in segments for sentence in (s.title, *_SENTENCE_END.split(s.text)))
    whole = long_keys(_RETWEET.sub("", s.text) for s in segments)
    return long_keys(sentences) | {end for key in whole for end in (key[:LONG_TEXT], key[-LONG_TEXT:])}


def _alike_documents(texts: Sequence[Sequence[Segment]]) -> list[list[int]]:
    """The holders of each passage that may mark one source. What joins more documents than a fold holds is stock."""
    from scipy.cluster.hierarchy import DisjointSet

    most, joined = max(_STOCK_FROM, len(texts) / FOLDS), DisjointSet(range(len(texts)))
    shared = shared_passages(map(_passages, texts))
    alike = [holders for holders, _ in shared if len(holders) < most]
    for first, *others in alike:
        for other in others:
            joined.merge(first, other)
    return [holders for holders in alike if joined.subset_size(holders[0]) < most]


def _alike_turns(turns: Sequence[tuple[Document, int]]) -> list[list[int]]:
    """The holders of each rare turn that follows the same turn. Canned replies follow different ones."""
    shared = shared_passages(long_keys([document.segments[i].text]) for document, i in turns)
    before = [document.segments[i - 1].text if i else document.id for document, i in turns]
    rare = (holders for holders, _ in shared if len(holders) < _STOCK_FROM)
    return [alike for holders in rare for alike in grouped(holders, lambda one: matching_key(before[one])).values()]


def _twins(alike: Iterable[Sequence[int]], sides: Sequence[int]) -> dict[int, int]:
    """For each scored unit that shares a passage with another fold: a unit there, by the first such passage."""
    twins = dict[int, int]()
    for holders in alike:
        by_fold = {sides[one]: one for one in holders}
        for one in (one for one in holders if sides[one] != TRAINS_ONLY and len(by_fold) > 1):
            twins.setdefault(one, next(other for fold, other in by_fold.items() if fold != sides[one]))
    return twins


def _answers_given_away(twins: Mapping[int, int], answers: Sequence[int]) -> float:
    """How many more units have their twin's answer than by chance, or 0 where the answers show stock phrases.

    Those agree no more often than shuffled answers may, and nearer to their rate than to always. So a few cross-posts
    count, though they are too few to be significant.
    """
    pairs = np.array(list(twins.items())).T
    shuffled = map(np.random.default_rng(0).permutation, [answers] * _SHUFFLES)
    hits, *by_chance = (int(np.equal(*order[pairs]).sum()) for order in (np.array(answers), *shuffled))
    excess = float(hits - np.mean(by_chance))
    return excess if excess > len(twins) - hits or np.mean(np.array(by_chance) >= hits) < _BY_CHANCE else 0


def leak_of(head: Head, documents: Sequence[Document], folds: Sequence[int]) -> str | None:
    """What a model would gain by giving each scored unit the answer of one in another fold that shares a passage.

    None where that is too small to matter. The rarer passages are also judged alone, since greetings can drown them.
    """
    every = ((position, span) for position, document in enumerate(documents) for span in head.spans(document))
    gold = {(p, span.start): head.answer(unit) for (p, span), unit in zip(every, head.units(documents), strict=True)}
    units, numbers = [unit for unit in gold if gold[unit] is not None], dict[object, int]()
    answers = [numbers.setdefault(gold[unit], len(numbers)) for unit in units]
    of_turns = head.unit == "segment" and any(document.segments[1:] for document in documents)
    texts = [documents[position].segments for position, _ in units]
    alike = _alike_turns([(documents[position], i) for position, i in units]) if of_turns else _alike_documents(texts)
    sides = [folds[position] for position, _ in units]
    scored = len(sides) - sides.count(TRAINS_ONLY)
    rarer = ([shared for shared in alike if len(shared) < most] for most in (len(units), 2 * _STOCK_FROM, _STOCK_FROM))
    for twins in filter(None, (_twins(passages, sides) for passages in rarer)):
        if (gain := _answers_given_away(twins, answers) / scored) > FEW_COPIES:
            first, other = (units[one][0] + 1 for one in min(twins.items()))
            return (
                f"{len(twins):,} of the {scored:,} scored {head.unit}s share a long repeated text with another fold "
                f"(first: documents {first} and {other}). Memory of it could raise the accuracy of '{head.name}' by "
                f"about {100 * gain:.0f} points."
            )
    return None
