"""How often each labeller votes, agrees with the others, and is right."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields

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


def _agree(a: Vote, b: Vote, head: Head) -> bool:
    """Whether two answers fit together. A rule names one code, and contradicts only a vote that lacks it."""
    if isinstance(a, str) == isinstance(b, str):
        return merged(a, b) is not None or (isinstance(a, str) and not head.exclusive)
    code, codes = (a, b) if isinstance(a, str) else (b, a)
    return code in {*codes, *unasked(codes)}


def _as_set(answer: Vote | None) -> frozenset[str]:
    return frozenset([answer]) if isinstance(answer, str) else answer or frozenset()


def _counted(head: Head, vote: Vote, votes: Collection[Vote], gold: Vote | None) -> Iterator[object]:
    """What one of a unit's votes adds to: fields of its `Tally`, and pairs of a class and a field of `CodeTally`."""
    yield "votes"
    yield from ["overlaps"] * (len(votes) > 1)
    yield from ["conflicts"] * any(not _agree(vote, other, head) for other in set(votes))
    given, true = _as_set(vote), _as_set(gold)
    kinds = {"present": given}
    if gold is not None:
        yield from ["judged", *["right"] * _agree(vote, gold, head)]
        kinds |= {"hits": given & true, "alarms": given - true - unasked(gold), "misses": true - given - unasked(vote)}
    yield from ((name, kind) for kind, names in kinds.items() for name in names)


def _of_head(
    head: Head, documents: Sequence[Document], labellers: Mapping[str, Labeller], name_crowd: bool
) -> Iterator[tuple[str, Tally]]:
    units = head.units(documents)
    alike = Counter((tuple(head.votes(u).items()), head.answer(u)) for u in units)
    owners = {voter: owner_of(voter, labellers) for voter in {voter for votes, _ in alike for voter, _ in votes}}
    sizes = Counter(owners.values())
    rows = {v: v if name_crowd and (owner == CROWD or sizes[owner] > 1) else owner for v, owner in owners.items()}
    counts, in_gold = defaultdict[str, Counter[object]](Counter), Counter[str]()
    for (votes, gold), times in alike.items():
        in_gold.update(dict.fromkeys(_as_set(gold), times))
        answers = [vote for _, vote in votes]
        for voter, vote in votes:
            counts[rows[voter]].update(dict.fromkeys(_counted(head, vote, answers, gold), times))
    members = Counter(rows.values())
    classes = dict(zip(head.full_names, head.classes, strict=True)) if head.unit == "segment" else {}
    for name, count in counts.items():
        rule = labellers[name].code if name in labellers else None
        if rule:
            count[classes[rule], "misses"] = in_gold[classes[rule]] - count[classes[rule], "hits"]
        codes = {
            code: CodeTally(*(count[classes[code], kind] for kind in ("present", "hits", "alarms", "misses")))
            for code in ([rule] if rule else classes)
        }
        totals = {kind: count[kind] for kind in ("votes", "overlaps", "conflicts", "judged", "right")}
        yield name, Tally(len(units) * members[name], **totals, codes=codes, gold_codes=in_gold.total() * bool(codes))


def _summed(parts: Sequence[Tally]) -> Tally:
    """One labeller's tallies on several heads, in which a segment counts once for each head."""
    totals = {f.name: sum(getattr(part, f.name) for part in parts) for f in fields(Tally) if f.name != "codes"}
    return Tally(**totals, codes={code: tally for part in parts for code, tally in part.codes.items()})


def tallies(
    schema: Schema,
    documents: Sequence[Document],
    labellers: Mapping[str, Labeller],
    left_out: Collection[str] = (),
    name_crowd: bool = False,
) -> dict[str, Tally]:
    """The members of a crowd, or of one file, are summed unless `name_crowd`. Those `left_out` have not been asked."""
    parts = defaultdict[str, list[Tally]](list)
    for head in schema.heads:
        for name, tally in _of_head(head, documents, labellers, name_crowd):
            parts[name].append(tally)
    for name in labellers.keys() - {owner_of(name, labellers) for name in parts} - set(left_out):
        parts[name].append(Tally(len(documents), 0, 0, 0, 0, 0))
    order = {name: i for i, name in enumerate(labellers)}
    return {name: _summed(parts[name]) for name in sorted(parts, key=lambda name: order.get(name, len(order)))}


def abstentions(
    schema: Schema, documents: Sequence[Document], labellers: Mapping[str, Labeller]
) -> dict[str, dict[str, dict[str, int]]]:
    """Labeller → gold label or code → its units, and those `without` a vote. It leaves out rules and full columns."""
    silences = defaultdict[str, dict[str, dict[str, int]]](dict)
    for head in schema.heads:
        totals, voted = Counter[str](), defaultdict[str, Counter[str]](Counter)
        answers = defaultdict[str, set[Vote]](set)
        for unit in head.units(documents):
            names = () if (gold := head.answer(unit)) is None else _as_set(gold) or ["none"]
            totals.update(names)
            for owner, vote in {owner_of(voter, labellers): vote for voter, vote in head.votes(unit).items()}.items():
                voted[owner].update(names)
                answers[owner].add(vote)
        for owner, labeller in labellers.items():
            was_asked = (labeller.file and answers[owner]) or (labeller.column and len(answers[owner]) > 1)
            if was_asked and voted[owner] != totals:
                for name in filter(totals.get, [*head.classes, "none"]):
                    without = totals[name] - voted[owner][name]
                    silences[owner][head.full_name(name)] = {"units": totals[name], "without": without}
    return dict(silences)
