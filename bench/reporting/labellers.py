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
_HEADER = "Labeller", "Code", "Coverage", "Overlap", "Conflict", "Accuracy", "95% interval", "Given"


def _scores(codes: Iterable[CodeTally]) -> dict[str, float | None]:
    """Precision, recall and F1, micro-averaged. None where there is nothing to divide by."""
    hits, alarms, misses = map(sum, zip(*((code.hits, code.alarms, code.misses) for code in codes), strict=True))
    ratios = (hits, hits + alarms), (hits, hits + misses), (2 * hits, 2 * hits + alarms + misses)
    return {name: part / whole if whole else None for name, (part, whole) in zip(_SCORES, ratios, strict=True)}


def score_alone(tally: Tally) -> float:
    """A labeller's accuracy or, on codes, its micro-F1, over all the gold: an abstention is a miss."""
    if not tally.codes:
        return tally.right / tally.judged * tally.votes / tally.documents if tally.judged else 0.0
    hits, alarms = sum(code.hits for code in tally.codes.values()), sum(code.alarms for code in tally.codes.values())
    return 2 * hits / max(hits + alarms + tally.gold_codes, 1)


def _as_json(tally: Tally) -> dict[str, Any]:
    # The segments of one conversation are not independent, so a share of them gets no interval.
    low, high = wilson(tally.right, tally.judged) if tally.judged and not tally.codes else (None, None)
    counts = tally.votes, tally.overlaps, tally.conflicts
    shares = {name: count / tally.documents for name, count in zip(_SHARES, counts, strict=True)}
    accuracy = {"accuracy": tally.right / tally.judged if tally.judged else None, "low": low, "high": high}
    codes = {name: {"present": code.present, **_scores([code])} for name, code in tally.codes.items()}
    on_codes = {**_scores(tally.codes.values()), "codes": codes} if codes else {}
    return {**shares, **accuracy, "votes": tally.votes, **on_codes}


def labellers_as_json(tallies: Mapping[str, Tally]) -> dict[str, dict[str, Any]]:
    return {name: _as_json(tally) for name, tally in tallies.items()}


def _lines(name: str, labeller: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    """A labeller's one line or, on codes, a line for each code and one for them all."""
    shares, codes = [percent(labeller[share]) for share in _SHARES], labeller.get("codes", {})
    if not codes:
        accuracy = percent(labeller["accuracy"]), span(labeller["low"], labeller["high"], ".1%")
        yield name, "", *shares, *accuracy, "", "", "", ""
    if len(codes) > 1:
        codes = {"(all)": {**labeller, "present": sum(code["present"] for code in codes.values())}, **codes}
    for i, (code, row) in enumerate(codes.items()):
        scores = ("" if row[score] is None else f"{row[score]:.3f}" for score in _SCORES)
        yield name, code, *("" if i else share for share in shares), "", "", f"{row['present']:,}", *scores


def labellers_table(tallies: Mapping[str, Tally], most: int) -> Iterator[Block]:
    shown = sorted(labellers_as_json(tallies).items(), key=lambda item: -item[1]["votes"])[:most]
    if rows := [line for labeller in shown for line in _lines(*labeller)]:
        title = "Labellers: the documents or segments that each votes on, shares and disputes; and its scores on gold"
        if any(tally.codes for tally in tallies.values()):
            title += ". Labellers on codes are scored where they vote, but a rule on all annotated segments"
        yield Grid(title, (*_HEADER, *map(str.title, _SCORES)), rows).without_empty_columns()
    if CROWD in tallies:
        narrow = "" if tallies[CROWD].codes else " Its interval takes the votes as independent, and so is too narrow."
        yield Text(f"{CROWD} is the average member.{narrow}")
    if len(tallies) > most:
        yield Text(f"These are the {most} of {len(tallies):,} labellers that vote most. --json has them all.")


def abstentions_table(abstentions: Mapping[str, Mapping[str, Mapping[str, int]]]) -> Iterator[Block]:
    rows = [
        (labeller, gold, f"{count['without']:,} of {count['units']:,}", percent(count["without"] / count["units"]))
        for labeller, by_gold in abstentions.items()
        for gold, count in by_gold.items()
    ]
    if rows:
        title = "Abstentions by gold. A server's refusals may fall on the people at highest risk"
        yield Grid(title, ("Labeller", "Gold", "No vote", "Share"), rows)
