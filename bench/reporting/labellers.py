"""The tables of labellers, for `bench data check` and reports."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from bench.data.labellers import CROWD
from bench.data.tallies import CodeTally, Tally
from bench.display.blocks import Block, Grid, Text
from bench.reporting.cells import percent, span
from bench.scoring.intervals import wilson

_SHARES = ("coverage", "overlap", "conflict")
_SCORES = ("precision", "recall", "f1")


def _scores(codes: Iterable[CodeTally]) -> dict[str, float | None]:
    """Micro-averaged. None where there is nothing to divide by."""
    hits, alarms, misses = map(sum, zip(*((code.hits, code.alarms, code.misses) for code in codes), strict=True))
    ratios = (hits, hits + alarms), (hits, hits + misses), (2 * hits, 2 * hits + alarms + misses)
    return {name: part / whole if whole else None for name, (part, whole) in zip(_SCORES, ratios, strict=True)}


def score_alone(tally: Tally) -> float:
    """Its accuracy or, on codes, its micro-F1, over all the gold: an abstention is a miss."""
    if not tally.codes:
        return tally.right / tally.judged * tally.votes / tally.documents if tally.judged else 0.0
    hits, alarms = sum(code.hits for code in tally.codes.values()), sum(code.alarms for code in tally.codes.values())
    return 2 * hits / max(hits + alarms + tally.gold_codes, 1)


def _as_json(tally: Tally) -> dict[str, Any]:
    # The segments of one conversation are not independent, so a share of them gets no interval.
    low, high = wilson(tally.right, tally.judged) if tally.judged and not tally.codes else (None, None)
    counts = tally.votes, tally.overlaps, tally.conflicts
    found: dict[str, Any] = {name: count / tally.documents for name, count in zip(_SHARES, counts, strict=True)}
    found |= {"accuracy": tally.right / tally.judged if tally.judged else None, "low": low, "high": high}
    found["votes"] = tally.votes
    if tally.codes:
        found |= _scores(tally.codes.values())
        found["codes"] = {name: {"present": own.present, **_scores([own])} for name, own in tally.codes.items()}
    return found


def labellers_as_json(tallies: Mapping[str, Tally]) -> dict[str, dict[str, Any]]:
    return {name: _as_json(tally) for name, tally in tallies.items()}


def _on_label(found: Mapping[str, Mapping[str, Any]]) -> Grid:
    rows = [
        (
            name,
            *(percent(own[share]) for share in (*_SHARES, "accuracy")),
            span(own["low"], own["high"], ".1%"),
        )
        for name, own in found.items()
    ]
    title = "Labellers: the documents that each votes on, shares and disputes; and its accuracy on gold"
    return Grid(title, ("Labeller", "Coverage", "Overlap", "Conflict", "Accuracy", "95% interval"), rows)


def _on_codes(found: Mapping[str, Mapping[str, Any]]) -> Grid:
    def scores(own: Mapping[str, Any]) -> Iterator[str]:
        return ("" if own[score] is None else f"{own[score]:.3f}" for score in _SCORES)

    rows: list[tuple[str, ...]] = []
    starts = []
    for name, own in found.items():
        shares, codes = [percent(own[share]) for share in _SHARES], own["codes"]
        if len(codes) > 1:
            starts.append(len(rows))
            rows.append((name, "(all)", *shares, f"{sum(code['present'] for code in codes.values()):,}", *scores(own)))
            shares = [""] * len(shares)
        rows += [(name, code, *shares, f"{one['present']:,}", *scores(one)) for code, one in codes.items()]
    title = (
        "Labellers on codes: the segments that each votes on, shares and disputes; how often it gives each code; and "
        "its scores on gold. A rule is scored on all annotated segments, and any other labeller where it votes"
    )
    header = "Labeller", "Code", "Coverage", "Overlap", "Conflict", "Given", "Precision", "Recall", "F1"
    return Grid(title, header, rows, starts[1:])


def labellers_table(tallies: Mapping[str, Tally], most: int) -> Iterator[Block]:
    shown = sorted(labellers_as_json(tallies).items(), key=lambda item: -item[1]["votes"])[:most]
    for grid in (
        _on_label({name: own for name, own in shown if "codes" not in own}),
        _on_codes({name: own for name, own in shown if "codes" in own}),
    ):
        if grid.rows:
            yield grid.without_empty_columns()
    if CROWD in tallies:
        narrow = "" if tallies[CROWD].codes else " Its interval takes the votes as independent, and so is too narrow."
        yield Text(f"{CROWD} is the average member.{narrow}")
    if len(tallies) > most:
        yield Text(f"These are the {most} of {len(tallies):,} labellers that vote most. --json has them all.")


def abstentions_table(found: Mapping[str, Mapping[str, Mapping[str, int]]]) -> Iterator[Block]:
    rows = [
        (labeller, gold, f"{own['without']:,} of {own['units']:,}", percent(own["without"] / own["units"]))
        for labeller, by_gold in found.items()
        for gold, own in by_gold.items()
    ]
    if rows:
        title = "Abstentions by gold. A server's refusals may fall on the people at highest risk"
        yield Grid(title, ("Labeller", "Gold", "No vote", "Share"), rows)
