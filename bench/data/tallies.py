"""How often each labeller votes, agrees with the others, and is right."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bench.data.answers import merged
from bench.data.documents import Document, Vote, unasked
from bench.data.heads import Head
from bench.data.labellers import CROWD, Labeller, owner_of
from bench.data.schema import Schema


@dataclass(frozen=True)
class CodeTally:
    """One labeller on one code. All but `present` are counted on the annotated segments."""

    present: int
    """The segments that it gives the code."""
    hits: int
    alarms: int
    misses: int
    """For a rule, wherever the gold has the code and it is silent. For another labeller, only where it votes."""


@dataclass(frozen=True)
class Tally:
    """One labeller's votes: all of them; where another labeller votes too, or votes otherwise; on gold, and right."""

    documents: int
    """The units that it could have voted on. For a crowd, that times its size."""
    votes: int
    overlaps: int
    conflicts: int
    judged: int
    right: int
    codes: dict[str, CodeTally] = field(default_factory=dict)
    """Empty for a labeller on the label."""
    gold_codes: int = 0
    """On all the annotated segments, whether or not it votes there."""


def _agree(a: Vote, b: Vote, exclusive: bool) -> bool:
    """On codes, a rule names one, and contradicts only a vote that lacks it."""
    if isinstance(a, str) == isinstance(b, str):
        return merged(a, b) is not None or (isinstance(a, str) and not exclusive)
    code, codes = (a, b) if isinstance(a, str) else (b, a)
    return code in {*codes, *unasked(codes)}


def _count_codes(counts: Counter[tuple[str, str]], vote: Vote, gold: frozenset[str] | None, times: int) -> None:
    given = frozenset([vote]) if isinstance(vote, str) else vote
    kinds = {"present": given}
    if gold is not None:
        kinds |= {"hits": given & gold, "alarms": given - gold - unasked(gold), "misses": gold - given - unasked(vote)}
    for kind, codes in kinds.items():
        for code in codes:
            counts[code, kind] += times


def _of_head(
    head: Head, documents: Sequence[Document], labellers: Mapping[str, Labeller], name_crowd: bool
) -> Iterator[tuple[str, Tally]]:
    units = head.units(documents)
    alike = Counter((tuple(head.votes(u).items()), head.answer(u)) for u in units)
    voters = {voter for votes, _ in alike for voter, _ in votes}
    owners = {voter: owner_of(voter, labellers) for voter in voters}
    sizes = Counter(owners.values())
    named = {voter for voter, owner in owners.items() if name_crowd and (owner == CROWD or sizes[owner] > 1)}
    rows = {voter: voter if voter in named else owner for voter, owner in owners.items()}
    counts, by_code = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[tuple[str, str]]](Counter)
    in_gold = Counter[str]()
    for (votes, gold), times in alike.items():
        in_gold.update(dict.fromkeys(gold if isinstance(gold, frozenset) else (), times))
        distinct = {vote for _, vote in votes}
        for voter, vote in votes:
            own = counts[rows[voter]]
            own["votes"] += times
            own["overlaps"] += times * (len(votes) > 1)
            own["conflicts"] += times * any(not _agree(vote, other, head.exclusive) for other in distinct)
            own["judged"] += times * (gold is not None)
            own["right"] += times * (gold is not None and _agree(vote, gold, head.exclusive))
            if not (head.exclusive or isinstance(gold, str)):
                _count_codes(by_code[rows[voter]], vote, gold, times)
    members = Counter(rows.values())
    for name, own in counts.items():
        found, rule = by_code[name], labellers[name].code if name in labellers else None
        if rule:
            found[rule, "misses"] = in_gold[rule] - found[rule, "hits"]
        codes = {
            code: CodeTally(*(found[code, kind] for kind in ("present", "hits", "alarms", "misses")))
            for code in (() if head.exclusive else [rule] if rule else head.classes)
        }
        yield name, Tally(len(units) * members[name], **own, codes=codes, gold_codes=in_gold.total())


def tallies(
    schema: Schema,
    documents: Sequence[Document],
    labellers: Mapping[str, Labeller],
    left_out: Collection[str] = (),
    name_crowd: bool = False,
) -> dict[str, Tally]:
    """The members of a crowd, or of one file, are summed unless `name_crowd`. Those `left_out` have not been asked."""
    found = dict(pair for head in schema.heads for pair in _of_head(head, documents, labellers, name_crowd))
    heard = {owner_of(name, labellers) for name in found}
    silent = {name: Tally(len(documents), 0, 0, 0, 0, 0) for name in labellers.keys() - heard - set(left_out)}
    order = {name: i for i, name in enumerate(labellers)}
    return dict(sorted((found | silent).items(), key=lambda item: order.get(item[0], len(order))))


def abstentions(
    schema: Schema, documents: Sequence[Document], labellers: Mapping[str, Labeller]
) -> dict[str, dict[str, dict[str, int]]]:
    """Labeller → gold label or code → its units, and those `without` a vote. It leaves out rules and full columns."""
    found = {}
    for head in schema.heads:
        totals, voted = Counter[str](), defaultdict[str, Counter[str]](Counter)
        answers = defaultdict[str, set[Vote]](set)
        for unit in head.units(documents):
            gold = head.answer(unit)
            names = () if gold is None else [gold] if isinstance(gold, str) else gold or ["none"]
            totals.update(names)
            for owner, vote in {owner_of(voter, labellers): vote for voter, vote in head.votes(unit).items()}.items():
                voted[owner].update(names)
                answers[owner].add(vote)
        order = [name for name in dict.fromkeys([*head.classes, "none"]) if totals[name]]
        for owner, own in labellers.items():
            if (own.file or (own.column and len(answers[owner]) > 1)) and answers[owner] and voted[owner] != totals:
                found[owner] = {n: {"units": totals[n], "without": totals[n] - voted[owner][n]} for n in order}
    return found
