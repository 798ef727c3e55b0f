"""What `bench predict` shows of a cohort: its shares, as predicted and as corrected, and whom it flags."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bench.display.blocks import Block, Bullets, Grid, Text
from bench.grouping import grouped
from bench.reporting.cells import listed, percent, span
from bench.scoring.cohort_parts import ADJUSTED, PPI

Rows = Sequence[Mapping[str, Any]]
_MOST_PAIRS_SHOWN = 6
_DECLINED = "cannot be estimated"
_FROM_GOLD = "By hand", "95% interval", "Rests on", "Needed"
_ASSUMPTIONS = {
    ADJUSTED: (
        "Corrected by adjusted counts, from the model's held-out predictions. That assumes that the cohort's positives "
        "read like the held-out positives, and its negatives like the negatives; only their shares may differ. A "
        "difference also assumes that the model errs alike on both sides."
    ),
    PPI: "Corrected by PPI++. That assumes only that the rows with gold are a random sample of their cohort.",
}
_CAPTIONS = {
    "rate": ("Code", "Segments", "Rates: segments with each code"),
    "positive_set": ("Set", "Documents", "Documents in a positive set"),
    "label": ("Label", "Documents", "Documents by predicted label"),
    "code": ("Code", "Documents", "Documents with a code on some segment"),
}


def _estimates(row: Mapping[str, Any], name: str) -> tuple[str, ...]:
    """The cells of a share or a difference, as predicted and as corrected."""
    corrected = _DECLINED if row["why_not"] else percent(row[f"corrected_{name}"])
    spans = (span(row[f"{kind}low"], row[f"{kind}high"], ".1%") for kind in ("", "corrected_"))
    return percent(row[name]), next(spans), corrected, next(spans)


def _from_gold(share: Mapping[str, Any]) -> tuple[str, ...]:
    """The cells under `_FROM_GOLD`: the expert's own count, what the correction rests on, and what --width needs."""
    basis = f"{share['gold']:,} with gold" if share["gold"] else ""
    if share["gold"] == 0:
        basis = f"no gold: {ADJUSTED}" if share["correction"] else "no gold"
    needed = "" if "needed" not in share else f"{share['needed']:,}" if share["needed"] else "more than all"
    return percent(share["gold_share"]), span(share["gold_low"], share["gold_high"], ".1%"), basis, needed


def _share_blocks(kind: str, shares: Rows, gaps: Rows, by: str) -> Iterator[Block]:
    """One kind of share, the reasons for those that cannot be corrected, and the differences."""
    noun, units, caption = _CAPTIONS[kind]
    counts = (f"{row['count']:,} of {row[units.lower()]:,}" for row in shares)
    rows = [(r["cohort"], r["name"], next(counts), *_estimates(r, "share"), *_from_gold(r)) for r in shares]
    header = by, noun, units, "Predicted share", "95% interval", "Corrected share", "95% interval", *_FROM_GOLD
    yield from [Grid(caption, header, rows).without_empty_columns()] if rows else []
    lines = []
    for why, declined in grouped((row for row in shares if row["why_not"]), lambda row: row["why_not"]).items():
        names, cohorts = ([*dict.fromkeys(row[key] for row in declined)] for key in ("name", "cohort"))
        place = f" in {listed(cohorts)}" * (len(cohorts) < len({row["cohort"] for row in shares}))
        lines.append(f"{listed(names)} {_DECLINED}{place}: {why}.")
    yield from [Bullets(lines)] if lines else []
    if len({(gap["first"], gap["second"]) for gap in gaps}) > _MOST_PAIRS_SHOWN:
        yield Text("--json has the differences, for each pair.")
    elif gaps:
        yield Grid(
            "Differences. The intervals do not allow for their number",
            (noun, "Pair", "Predicted", "95% interval", "Corrected", "95% interval"),
            [(gap["name"], f"{gap['first']} − {gap['second']}", *_estimates(gap, "difference")) for gap in gaps],
        ).without_empty_columns()


def cohort_blocks(numbers: Mapping[str, Rows], by: str | None, verbose: bool) -> Iterator[Block]:
    """The tables of `bench predict`, from its JSON. Only `verbose` shows the documents with each code."""
    by, shares, gaps = by or "Cohort", numbers["summary"], numbers["share_differences"]
    if screening := numbers["screening"]:
        counts = (f"{row['flagged']:,} of {row['documents']:,}" for row in screening)
        yield Grid(
            f"Flagged, to catch about {100 * screening[0]['recall']:g}% of {screening[0]['of']}",
            (by, "Documents", "Share flagged", "Expected precision"),
            [(r["cohort"], next(counts), percent(r["share"]), percent(r["precision"]) or _DECLINED) for r in screening],
        )
    yield from _share_blocks("rate", numbers["rates"], numbers["rate_differences"], by)
    for kind in ("positive_set", "label", *["code"] * verbose):
        of_kind, gaps_of_kind = ([row for row in rows if row["kind"] == kind] for rows in (shares, gaps))
        yield from _share_blocks(kind, of_kind, gaps_of_kind, by)
    yield Text("A predicted share's interval covers the sampling of documents, and not the model's errors.")
    if assumed := assumptions([*shares, *numbers["rates"]]):
        yield Text("Report the corrected shares. Each is corrected by itself, so they need not add up.")
        yield from map(Text, assumed * verbose)


def assumptions(summary: Rows) -> list[str]:
    return [words for name, words in _ASSUMPTIONS.items() if any(row["correction"] == name for row in summary)]


def width_notice(width: float, needed: int | None, coded: int) -> str:
    """`coded` random documents have gold already."""
    goal = f"Intervals about {100 * width:g} points wide"
    if needed is None:
        return f"{goal} need a larger cohort for some shares. `Needed` has the others' documents. Try a larger --width."
    if needed <= coded:
        return f"{goal} need no more coding."
    more = f" That is {needed - coded:,} more." * bool(coded)
    draw = f"bench next --task TASK --cohort FILE --n {needed - coded}{' --gold-sheet SHEET' * bool(coded)} --out NEW"
    return f"{goal} need about {needed:,} random documents with gold.{more} Draw them with `{draw}`."


def recall_notice(screening: Rows) -> str:
    positives, groups = screening[0]["positives"], screening[0]["positive_groups"]
    alike = ", and one person's documents are not independent" if groups < positives else ""
    return (
        f"The threshold rests on {positives:.0f} held-out positives from {groups} groups{alike}. The recall is "
        "approximate and no guarantee: it holds on average if the cohort's positives read like those, and in one "
        "cohort it can be lower."
    )
