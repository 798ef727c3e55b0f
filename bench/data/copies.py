"""Text that documents of different folds share, such as a session that was exported twice, or a poster's signature."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import chain, compress, groupby

import numpy as np

from bench.data.answers import majority
from bench.data.documents import Document, Segment, Vote
from bench.data.heads import Head
from bench.data.splits import FOLDS, TRAINS_ONLY
from bench.data.text import LONG_TEXT, matching_key, whole_text_key
from bench.grouping import grouped

FEW_COPIES = 0.02
"""So small a share of the gold hardly moves a score."""
_STOCK_FROM = 4
"""A turn that stands in so many conversations is a script or a greeting, and marks no copy."""
_SHUFFLES, _BY_CHANCE, _SHOWN = 200, 0.01, 5
_SENTENCE_END = re.compile(r"[.!?] |[。！？]")  # noqa: RUF001
_RETWEET = re.compile(r"^RT @\w+")
_Answers = Mapping[tuple[int, int], Vote]
"""By the position of a document, and of a unit's first segment in it."""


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


def first_linked(passages: Iterable[Sequence[int]]) -> dict[int, int]:
    """For each holder of these passages: the first of those to whom they link it, also through others."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet()
    for holders in passages:
        for one in holders:
            joined.add(one)
            joined.merge(holders[0], one)
    return {one: linked[0] for linked in map(sorted, joined.subsets()) if linked[1:] for one in linked}


def _alike_documents(texts: Sequence[Sequence[Segment]]) -> Iterator[list[list[int]]]:
    """The holders of each passage that may mark one source. What joins more documents than a fold holds is stock.

    Then the same for ever rarer passages alone, since greetings can drown them.
    """
    stock, shared = max(_STOCK_FROM, len(texts) / FOLDS), shared_passages(map(_passages, texts))
    for most in dict.fromkeys((stock, min(stock, 2 * _STOCK_FROM), _STOCK_FROM)):
        alike = [holders for holders, _ in shared if len(holders) < most]
        sizes = Counter((firsts := first_linked(alike)).values())
        yield [holders for holders in alike if sizes[firsts[holders[0]]] < stock]


def _alike_turns(turns: Sequence[tuple[Document, int]]) -> Iterator[list[list[int]]]:
    """The holders of each rare turn that follows the same turn, or whose conversations share another.

    Canned replies follow different turns, and turn up in different company. Then each turn of whole copies, unless
    those are more than a fold holds.
    """
    shared = shared_passages(long_keys([document.segments[i].text]) for document, i in turns)
    before = [matching_key(document.segments[i - 1].text if i else document.id) for document, i in turns]
    rare = (holders for holders, _ in shared if len(holders) < _STOCK_FROM)
    by_company = grouped(rare, lambda holders: frozenset(turns[one][0].id for one in holders)).values()
    in_context = (grouped(same[0], before.__getitem__).values() if len(same) == 1 else same for same in by_company)
    yield [holders for same in in_context for holders in same]
    wholes = {name: whole_text_key(document) for name, document in {d.id: d for d, _ in turns}.items()}
    in_long = (one for one, (document, _) in enumerate(turns) if len(wholes[document.id]) >= LONG_TEXT)
    in_copies = grouped(in_long, lambda one: (wholes[turns[one][0].id], turns[one][1])).values()
    yield [holders for holders in in_copies if len(holders) < len(wholes) / FOLDS]


def _twins(alike: Iterable[Sequence[int]], sides: Sequence[int], is_scored: Sequence[bool]) -> dict[int, int]:
    """For each scored unit that shares a passage with another fold: a unit there, by the first such passage."""
    twins = dict[int, int]()
    for holders in alike:
        by_fold = {sides[one]: one for one in holders}
        for one in (one for one in holders if is_scored[one] and len(by_fold) > 1):
            twins.setdefault(one, next(other for fold, other in by_fold.items() if fold != sides[one]))
    return twins


def _share_given_away(
    twins: Mapping[int, int], answers: Sequence[int], gold: int, is_scored: Sequence[bool], weights: Sequence[float]
) -> float:
    """The weight of the units that have their twin's answer, less chance, or 0 where the answers show stock phrases.

    Those agree no more often than shuffled answers may, and nearer to their rate than to always. So a few cross-posts
    count, though they are too few to be significant. The first `gold` answers are shuffled apart from the votes.
    """
    pairs, given, weight = np.array(list(twins.items())).T, np.array(answers), np.array(weights)
    shuffle = np.random.default_rng(0).permutation
    shuffled = (np.r_[shuffle(gold), gold + shuffle(len(given) - gold)] for _ in range(_SHUFFLES))
    orders = (order[pairs] for order in (np.arange(len(given)), *shuffled))
    hits, *by_chance = (float(weight[units] @ (given[units] == given[others])) for units, others in orders)
    by_guess = np.bincount(given, weight * is_scored) / sum(is_scored)  # what each answer earns on a random unit
    excess, misses = hits - float(by_guess[given[pairs[1]]].sum()), weight[pairs[0]].sum() - hits
    return excess if excess > misses or np.mean(np.array(by_chance) >= hits) < _BY_CHANCE else 0


@dataclass(frozen=True)
class Leak:
    message: str
    scored: Set[int]
    """The positions of the scored documents that share a passage with another side."""
    holders: Sequence[Sequence[int]]
    """For each passage that counted: the positions of the documents that have it."""


def _weightings(answers: Sequence[frozenset[str]], is_scored: Sequence[bool]) -> list[list[float]]:
    """How much each unit counts in micro-F1 and in macro-F1. Neither gives anything for a unit with no code."""
    sizes = Counter(chain.from_iterable(compress(answers, is_scored)))
    micro = [len(answer) / max(1, sizes.total()) for answer in answers]
    return [micro, [sum(1 / max(1, len(sizes) * sizes[name]) for name in sorted(answer)) for answer in answers]]


def _leak(
    head: Head, documents: Sequence[Document], folds: Sequence[int], gold: _Answers, voted: _Answers
) -> Leak | None:
    taught = {**gold, **voted}
    units, numbers = list(taught), dict[object, int]()
    classes = [frozenset([answer]) if isinstance(answer, str) else answer for answer in taught.values()]
    answers = [numbers.setdefault(answer, len(numbers)) for answer in classes]
    sides = [folds[position] for position, _ in units]
    is_scored = [folds[place[0]] != TRAINS_ONLY and place in gold for place in units]
    if not any(is_scored):
        return None
    weightings = _weightings(classes, is_scored)
    if head.unit == "segment" and any(document.segments[1:] for document in documents):
        alike = _alike_turns([(documents[position], i) for position, i in units])
    else:
        alike = _alike_documents([documents[position].segments for position, _ in units])
    for twins, (passages, *_) in groupby(alike, lambda passages: _twins(passages, sides, is_scored)):
        gains = (_share_given_away(twins, answers, len(gold), is_scored, weights) for weights in weightings)
        if twins and (gain := max(gains)) > FEW_COPIES:
            pairs = sorted({tuple(sorted((units[one][0], units[other][0]))) for one, other in twins.items()})
            first = ", ".join(f"{one + 1} and {other + 1}" for one, other in pairs[:_SHOWN])
            return Leak(
                f"{len(twins):,} of the {sum(is_scored):,} scored {head.unit}s share a long passage with another fold "
                f"or split (first, counting documents from the top: {first}). Memory of it could raise the score of "
                f"'{head.name}' by about {100 * gain:.0f} points.",
                {units[one][0] for one in twins},
                [[units[one][0] for one in holders] for holders in passages],
            )
    return None


def leak_of(head: Head, documents: Sequence[Document], folds: Sequence[int]) -> Leak | None:
    """What a model would gain by giving each scored unit the answer of one in another fold that shares a passage.

    That answer is its gold, or else most of its votes. Poor votes can drown the gold, so it is judged alone first. The
    gain is the larger as micro-F1 and macro-F1 weigh the units. None where it is too small to matter.
    """
    places = ((position, span.start) for position, document in enumerate(documents) for span in head.spans(document))
    every = dict(zip(places, head.units(documents), strict=True))
    gold = {place: answer for place, unit in every.items() if (answer := head.answer(unit)) is not None}
    votes = ((place, majority(head.votes(unit).values())) for place, unit in every.items() if place not in gold)
    voted = {place: answer for place, answer in votes if answer is not None}
    return _leak(head, documents, folds, gold, {}) or (_leak(head, documents, folds, gold, voted) if voted else None)
