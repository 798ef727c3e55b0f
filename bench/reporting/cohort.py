"""What `bench predict` shows of a cohort: its shares, as predicted and as corrected, and whom it flags."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bench.display.blocks import Block, Bullets, Grid, Text
from bench.grouping import grouped
from bench.reporting.cells import listed, span
from bench.scoring.cohort_parts import ADJUSTED, PPI

Rows = Sequence[Mapping[str, Any]]
_MOST_PAIRS_SHOWN = 6
_DECLINED = "cannot be estimated"
_ASSUMPTIONS = {
    ADJUSTED: (
        "Corrected by adjusted counts, from the model's held-out predictions. That assumes that the cohort's positives "
        "read like the held-out positives, and its negatives like the negatives; only their shares may differ. A "
        "difference also assumes that the model errs alike on both sides."
    ),
    PPI: "Corrected by PPI++. That assumes only that the rows with gold are a random sample of their cohort.",
}
_CAPTIONS = {
    "label": ("Label", "Documents by predicted label"),
    "positive_set": ("Set", "Documents in a positive set"),
    "code": ("Code", "Documents with a code on some segment"),
}


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _span(row: Mapping[str, Any], kind: str = "") -> str:
    return span(row[f"{kind}low"], row[f"{kind}high"], ".1%")


def _basis(share: Mapping[str, Any]) -> str:
    """What a corrected share rests on, where the cohort has random gold."""
    if share["gold"] is None:
        return ""
    return (
        f"{share['gold']:,} with gold" if share["gold"] else f"no gold{': ' + ADJUSTED if share['correction'] else ''}"
    )


def _share_grid(caption: str, header: Sequence[str], shares: Rows) -> Iterator[Block]:
    rows = [
        (
            *(row["cohort"], row["name"], f"{row['count']:,} of {row.get('segments', row['documents']):,}"),
            *(_percent(row["share"]), _span(row)),
            *(_DECLINED if row["why_not"] else _percent(row["corrected_share"]), _span(row, "corrected_")),
            _basis(row),
        )
        for row in shares
    ]
    if rows:
        more = "Predicted share", "95% interval", "Corrected share", "95% interval", "Rests on"
        yield Grid(caption, (*header, *more), rows).without_empty_columns()
    reasons = grouped((row for row in shares if row["why_not"]), lambda row: row["why_not"])
    lines = []
    for why, declined in reasons.items():
        names, cohorts = ([*dict.fromkeys(row[key] for row in declined)] for key in ("name", "cohort"))
        place = f" in {listed(cohorts)}" * (len(cohorts) < len({row["cohort"] for row in shares}))
        lines.append(f"{listed(names)} {_DECLINED}{place}: {why}.")
    yield from [Bullets(lines)] if lines else []


def share_blocks(summary: Rows, rates: Rows, by: str | None) -> Iterator[Block]:
    for kind, (noun, caption) in _CAPTIONS.items():
        yield from _share_grid(caption, (by or "Cohort", noun, "Documents"), [r for r in summary if r["kind"] == kind])
    yield from _share_grid("Rates: segments with each code", (by or "Cohort", "Code", "Segments"), rates)
    yield Text("A predicted share's interval covers the sampling of documents, and not the model's errors.")
    if any(row["correction"] for row in (*summary, *rates)):
        yield Text("Each share is corrected by itself, so the corrected shares need not add up.")


def difference_blocks(gaps: Rows, title: str, noun: str) -> Iterator[Block]:
    if len({(gap["first"], gap["second"]) for gap in gaps}) > _MOST_PAIRS_SHOWN:
        yield Text(f"--json has the differences of {title}, for each pair.")
    elif gaps:
        rows = [
            (
                *(gap["name"], f"{gap['first']} − {gap['second']}", _percent(gap["difference"]), _span(gap)),
                *(_DECLINED if gap["why_not"] else _percent(gap["corrected_difference"]), _span(gap, "corrected_")),
            )
            for gap in gaps
        ]
        header = noun, "Pair", "Predicted", "95% interval", "Corrected", "95% interval"
        caption = f"Differences of {title}. The intervals do not allow for their number"
        yield Grid(caption, header, rows).without_empty_columns()


def assumptions(summary: Rows) -> list[str]:
    return [words for name, words in _ASSUMPTIONS.items() if any(row["correction"] == name for row in summary)]


def screening_blocks(screening: Rows, by: str | None) -> Iterator[Block]:
    if screening:
        first = screening[0]
        rows = [
            (
                *(row["cohort"], f"{row['flagged']:,} of {row['documents']:,}"),
                *(_percent(row["share"]), _percent(row["precision"]) or _DECLINED),
            )
            for row in screening
        ]
        title = f"Flagged, to catch about {100 * first['recall']:g}% of {first['of']}"
        yield Grid(title, (by or "Cohort", "Documents", "Share flagged", "Expected precision"), rows)


def recall_notice(screening: Rows) -> str:
    positives, groups = screening[0]["positives"], screening[0]["positive_groups"]
    alike = ", and one person's documents are not independent" if groups < positives else ""
    return (
        f"The threshold rests on {positives:.0f} held-out positives from {groups} groups{alike}. The recall is "
        "approximate and no guarantee: it holds on average if the cohort's positives read like those, and in one "
        "cohort it can be lower."
    )
