"""What `bench predict` says of a cohort: its shares, as predicted and as corrected, and whom it flags."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.display.blocks import Block, Bullets, Grid, Text
from bench.grouping import grouped
from bench.reporting.cells import listed
from bench.scoring.decisions import HeldOut, ppi_share
from bench.scoring.metrics import Numbers
from bench.scoring.questions import Question
from bench.scoring.shares import Groups, Share, share_of, totals

Rows = Sequence[Mapping[str, Any]]
MOST_COMPARED = 20
_MOST_PAIRS_SHOWN = 6
_DECLINED = "cannot be estimated"
_ASSUMPTIONS = {
    "adjusted counts": (
        "Corrected by adjusted counts, from the model's held-out predictions. That assumes that the cohort's positives "
        "read like the held-out positives, and its negatives like the negatives; only their shares may differ."
    ),
    "PPI++": "Corrected by PPI++. That assumes only that the rows with gold are a random sample of their cohort.",
}
_CAPTIONS = {
    "label": ("Label", "Documents by predicted label"),
    "positive_set": ("Set", "Documents in a positive set"),
    "code": ("Code", "Documents with a code on some segment"),
}


@dataclass(frozen=True)
class Cohorts:
    """Of N documents, with a column for each label and each code; or of N segments, with one for each code."""

    members: Mapping[str, Sequence[int]]
    """Each cohort's units."""
    scores: Numbers
    """[seeds, N, columns]"""
    decided: Numbers
    """[N, columns]"""
    gold: Numbers
    """[N, columns]; NaN where the cohort has none."""
    groups: Groups
    documents: Groups
    unlike: str | None = None
    """Why the held-out predictions do not stand for these units, if they do not."""

    def _asked(self, question: Question) -> Iterator[tuple[str, NDArray[np.int64]]]:
        """A code's question leaves out the documents that lack the coded role."""
        answers = ~np.isnan(question.of(self.decided))
        yield from ((name, kept) for name, own in self.members.items() if len(kept := np.array(own)[answers[own]]))

    def _independent(self, rows: NDArray[np.int64]) -> Groups:
        """The share of a single group, such as one counsellor, is that group's own, and rests on its documents."""
        return self.groups[rows] if np.ptp(self.groups[rows]) else self.documents[rows]

    def _corrected(self, question: Question, rows: NDArray[np.int64], held_out: HeldOut | None) -> dict[str, Any]:
        scores, gold = question.of(self.scores[:, rows]), question.of(self.gold[rows])
        if not np.isnan(gold).all():
            found, how = ppi_share(gold, scores.mean(0), self._independent(rows)), "PPI++"
        elif held_out is None or self.unlike:
            found, how = Share(why_not=self.unlike), None
        else:
            found = held_out.adjusted_share(list(scores), self.groups[rows], self.documents[rows])
            how = "adjusted counts"
        return {
            **{"corrected_share": found.value, "corrected_low": found.low, "corrected_high": found.high},
            **{"correction": None if found.value is None else how, "why_not": found.why_not},
        }

    def shares(self, question: Question, held_out: HeldOut | None) -> Iterator[dict[str, Any]]:
        for cohort, rows in self._asked(question):
            said, groups = question.of(self.decided[rows]), self._independent(rows)
            share = share_of(totals(groups, said), totals(groups))
            yield {
                **{"cohort": cohort, "kind": question.kind, "name": question.name, "count": int(said.sum())},
                "documents": len(np.unique(self.documents[rows])),
                **({"segments": len(rows)} if question.of_segments else {}),
                **{"share": share.value, "low": share.low, "high": share.high},
                **self._corrected(question, rows, held_out),
            }

    def screen(self, question: Question, held_out: HeldOut, recall: float) -> tuple[list[bool], list[dict[str, Any]]]:
        """Each document's flag, and for each cohort the share that is flagged and the precision to expect."""
        flags = held_out.flags(list(question.of(self.scores)), recall) & ~np.isnan(question.of(self.decided))
        found = []
        for cohort, rows in self._asked(question):
            share = self._corrected(question, rows, held_out)["corrected_share"]
            found.append(
                {
                    **{"cohort": cohort, "of": question.name, "recall": recall, "positives": held_out.positives},
                    **{"flagged": int(flags[rows].sum()), "documents": len(rows), "share": float(flags[rows].mean())},
                    "positive_groups": held_out.groups_with(True),
                    "precision": None if share is None else held_out.precision(recall, share),
                }
            )
        return flags.tolist(), found


def differences(rates: Rows) -> list[dict[str, Any]]:
    """Of each code, for each two cohorts."""

    def gap(first: Mapping[str, Any], second: Mapping[str, Any], kind: str) -> dict[str, float | None]:
        a, b = (Share(own[f"{kind}share"], own[f"{kind}low"], own[f"{kind}high"]) for own in (first, second))
        return {f"{kind}difference": (a - b).value, f"{kind}low": (a - b).low, f"{kind}high": (a - b).high}

    return [
        {"name": name, "first": a["cohort"], "second": b["cohort"], **gap(a, b, ""), **gap(a, b, "corrected_")}
        for name, own in grouped(rates, lambda row: row["name"]).items()
        for a, b in combinations(own, 2)
    ]


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _span(own: Mapping[str, Any], kind: str = "") -> str:
    return "" if own[f"{kind}low"] is None else f"{own[f'{kind}low']:.1%} to {own[f'{kind}high']:.1%}"


def _share_grid(caption: str, header: Sequence[str], shares: Rows) -> Iterator[Block]:
    rows = [
        (
            *(own["cohort"], own["name"], f"{own['count']:,} of {own.get('segments', own['documents']):,}"),
            *(_percent(own["share"]), _span(own)),
            *(_DECLINED if own["why_not"] else _percent(own["corrected_share"]), _span(own, "corrected_")),
        )
        for own in shares
    ]
    if rows:
        more = "Predicted share", "95% interval", "Corrected share", "95% interval"
        yield Grid(caption, (*header, *more), rows).without_empty_columns()
    reasons = grouped((own for own in shares if own["why_not"]), lambda own: own["why_not"])
    lines = [
        f"{listed([*dict.fromkeys(row['name'] for row in own)])} {_DECLINED}: {why}." for why, own in reasons.items()
    ]
    yield from [Bullets(lines)] if lines else []


def share_blocks(summary: Rows, rates: Rows, by: str | None) -> Iterator[Block]:
    for kind, (noun, caption) in _CAPTIONS.items():
        yield from _share_grid(caption, (by or "Cohort", noun, "Documents"), [r for r in summary if r["kind"] == kind])
    yield from _share_grid("Rates: segments with each code", (by or "Cohort", "Code", "Segments"), rates)
    yield Text("A predicted share's interval covers the sampling of documents, and not the model's errors.")
    if any(own["correction"] for own in (*summary, *rates)):
        yield Text("Each share is corrected by itself, so the corrected shares need not add up.")


def difference_blocks(gaps: Rows) -> Iterator[Block]:
    if len({(own["first"], own["second"]) for own in gaps}) > _MOST_PAIRS_SHOWN:
        yield Text("--json has the differences between the rates, for each pair.")
    elif gaps:
        rows = [
            (
                *(own["name"], f"{own['first']} − {own['second']}", _percent(own["difference"]), _span(own)),
                *(_percent(own["corrected_difference"]), _span(own, "corrected_")),
            )
            for own in gaps
        ]
        header = "Code", "Pair", "Predicted", "95% interval", "Corrected", "95% interval"
        yield Grid(
            "Differences of rates. The intervals do not allow for their number", header, rows
        ).without_empty_columns()


def assumptions(summary: Rows) -> list[str]:
    return [words for name, words in _ASSUMPTIONS.items() if any(own["correction"] == name for own in summary)]


def screening_blocks(screening: Rows, by: str | None) -> Iterator[Block]:
    if screening:
        first = screening[0]
        rows = [
            (
                *(own["cohort"], f"{own['flagged']:,} of {own['documents']:,}"),
                *(_percent(own["share"]), _percent(own["precision"]) or _DECLINED),
            )
            for own in screening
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
