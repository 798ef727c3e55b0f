"""Whether each claim of a paper holds on the open data. docs/protocol.md states the rule."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from bench.display.blocks import Grid, Strong
from bench.grouping import grouped
from bench.paper import Claim, Paper
from bench.reporting.cells import signed
from bench.reporting.encoders import USUAL, encoder_of
from bench.reporting.rows import Difference, MethodRow
from bench.reporting.tables import Table
from bench.scoring.intervals import LEVEL, Estimate
from bench.scoring.summary import CODE_VIOLATIONS

Verdict = Literal["holds", "does not hold", "cannot be told"]
VERDICTS: tuple[Verdict, ...] = ("holds", "does not hold", "cannot be told")
_CHANGED_FOR_A_CLAIM = 0.25
"""The share of segments that a view must change. Views of sentences leave most short segments whole."""


def place(table: Table) -> str:
    """A table's short name, on a page where `light` and its encoder are the rule."""
    c = table.conditions
    if c.profile != "light":
        return f"{c.task} ({c.profile})"
    return c.task if c.encoder == USUAL else f"{c.task} ({encoder_of(table)})"


def beats(row: MethodRow, control: MethodRow) -> bool:
    """Significantly. It is asked only of a row that has passed a corrected test, so this one is not corrected."""
    gap = row.summary.minus(control.summary, row.first.task_schema.metric)
    return gap is not None and gap.value > 0 and gap.p_value < LEVEL


def _advantage(table: Table, claim: Claim, row: MethodRow, other: MethodRow) -> tuple[Estimate, int] | None:
    """How much better `row` is, and the direction of that. Against the baseline, it is the table's own test."""
    metric, sign = table.schema.metric, 1
    if claim.violations:
        metric, sign = CODE_VIOLATIONS if claim.violations == "codes" else f"violation_rate/{claim.violations}", -1
    if row is table.baseline():
        row, other, sign = other, row, -sign
    if claim.violations not in ("", "codes", *table.schema.rule_groups):
        return None
    usual = metric == table.schema.metric and other is table.baseline()
    found: Mapping[MethodRow, Difference] = (
        table.differences if usual else replace(table, reference=other).differences_in(metric)
    )
    if row not in found or (claim.violations and not other.summary.estimate(metric).value):
        return None  # where nothing is broken, nothing can be cut
    return replace(found[row].estimate, value=sign * found[row].estimate.value), sign * found[row].direction


@dataclass(frozen=True)
class Evidence:
    table: Table
    gain: Estimate
    verdict: Verdict
    matched_by: MethodRow | None = None
    """A control that a significant gain cannot be told from."""


def evidence(table: Table, claim: Claim) -> Evidence | None:
    row, other, control = table.row(claim.method), table.row(claim.against), table.row(claim.control)
    if row is None or other is None or (found := _advantage(table, claim, row, other)) is None:
        return None
    changed = (share for one in (row, other) for name, share in one.notes.items() if name.startswith("segments"))
    if any(share < _CHANGED_FOR_A_CLAIM for share in changed):
        return None
    gain, direction = found
    if direction > 0 and control and not beats(row, control):
        return Evidence(table, gain, "cannot be told", control)
    if direction > 0:
        return Evidence(table, gain, "holds")
    ruled_out = direction < 0 or (claim.gain is not None and gain.conclusive and gain.high < claim.gain)
    return Evidence(table, gain, "does not hold" if ruled_out else "cannot be told")


def _of_most(verdicts: Sequence[Verdict]) -> Verdict:
    return "does not hold" if 2 * verdicts.count("does not hold") > len(verdicts) else "cannot be told"


@dataclass(frozen=True)
class Judged:
    paper: type[Paper]
    claim: Claim
    evidence: Sequence[Evidence]

    @property
    def places(self) -> dict[Verdict, list[str]]:
        by_verdict = grouped(self.evidence, lambda one: one.verdict)
        return {verdict: [place(one.table) for one in by_verdict.get(verdict, ())] for verdict in VERDICTS}

    @property
    def verdict(self) -> str:
        holds, fails, open_ = (len(own) for own in self.places.values())
        if holds:
            return "holds on some tasks" if fails or open_ else "holds"
        by_task = grouped(self.evidence, lambda one: one.table.conditions.task).values()
        return _of_most([_of_most([one.verdict for one in own]) for own in by_task])

    def as_json(self) -> dict[str, Any]:
        about = {"paper": self.paper.name, "claim": self.claim.text, "method": self.claim.method}
        return {**about, "against": self.claim.against, "verdict": self.verdict, "tasks": self.places}


def judge(papers: Iterable[type[Paper]], tables: Sequence[Table]) -> list[Judged]:
    claims = ((paper, claim) for paper in papers for claim in paper.claims)
    return [Judged(p, claim, list(filter(None, (evidence(table, claim) for table in tables)))) for p, claim in claims]


def claims_grids(judged: Sequence[Judged]) -> Iterator[Grid]:
    for citation, own in grouped(judged, lambda one: one.paper.citation).items():
        rows = [
            (
                f"{one.claim.text} ({one.claim.against if one.claim.method == 'baseline' else one.claim.method})",
                ""
                if one.claim.gain is None
                else signed(one.claim.gain * (-1 if one.claim.method == "baseline" else 1)),
                Strong(one.verdict.capitalize()),
                *(", ".join(places) for places in one.places.values()),
            )
            for one in own
        ]
        header = "Claim", "Published", "Verdict", "Holds on", "Does not hold on", "Cannot be told on"
        yield Grid(citation, header, rows)
