"""Whether each claim of a paper holds on the open data. docs/results.md states the rule."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from bench.display.blocks import Grid, Strong
from bench.grouping import grouped
from bench.paper import Claim, Paper
from bench.reporting.cells import signed
from bench.reporting.comparison import BETTER, Comparison, beats
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.scoring.summary import CODE_VIOLATIONS

Verdict = Literal["holds", "does not hold", "cannot be told"]
VERDICTS: tuple[Verdict, ...] = ("holds", "does not hold", "cannot be told")
USUAL_ENCODER = "all-MiniLM-L6-v2"
RULE = (
    "The papers' own data is restricted, so this tests their ideas, not their figures, and on untuned runs. On a task, "
    "a claim holds where the gain is significant, and significantly above its placebo's. It does not hold where the "
    "95% interval lies wholly short of the published effect, or the effect is significantly reversed. A claim that "
    "holds nowhere takes the verdict of most tasks, each counted once, and a tie cannot be told. A task counts for a "
    "view only if the view changes a quarter of its segments. A frozen encoder gives a view or a pseudo-label less to "
    "act on than the papers' did."
)
_CHANGED_FOR_A_CLAIM = 0.25
"""The share of segments that a view must change. Views of sentences leave most short segments whole."""


def place(table: Table) -> str:
    """A table's short name, on a page where `light` and its encoder are the rule."""
    c = table.conditions
    if c.profile != "light":
        return f"{c.task} ({c.profile}, {c.study or 'all the gold'})"
    return c.task if c.encoder == USUAL_ENCODER else f"{c.task} ({c.encoder.rpartition('/')[2]})"


def _advantage(table: Table, claim: Claim, row: MethodRow, other: MethodRow) -> Comparison | None:
    """The comparison in which a gain favours the claim. Against the baseline, it is the table's own."""
    if claim.violations not in ("", "codes", *table.schema.rule_groups):
        return None
    metric = CODE_VIOLATIONS if claim.violations == "codes" else f"violation_rate/{claim.violations}"
    if swapped := row is table.baseline():
        row, other = other, row
    comparison = table.compared(metric if claim.violations else table.schema.metric, other).get(row)
    if comparison is None or (claim.violations and not any(other.summary.by_seed(metric).values())):
        return None  # where nothing is broken, nothing can be cut
    return comparison.reversed() if swapped != bool(claim.violations) else comparison


def verdict_on(table: Table, claim: Claim) -> Verdict | None:
    """A claim's verdict on one table. None where that table cannot test it."""
    row, other, control = table.row(claim.method), table.row(claim.against), table.row(claim.control)
    if row is None or other is None or (comparison := _advantage(table, claim, row, other)) is None:
        return None
    changed = (share for one in (row, other) for name, share in one.notes.items() if name.startswith("segments"))
    if any(share < _CHANGED_FOR_A_CLAIM for share in changed):
        return None
    if comparison.direction == BETTER:
        return "cannot be told" if control and not beats(row, control) else "holds"
    highest = comparison.interval.high if comparison.difference.conclusive else None
    too_small = claim.gain is not None and highest is not None and highest < claim.gain
    return "does not hold" if comparison.direction or too_small else "cannot be told"


def _of_most(verdicts: Sequence[Verdict]) -> Verdict:
    return "does not hold" if 2 * verdicts.count("does not hold") > len(verdicts) else "cannot be told"


@dataclass(frozen=True)
class Judged:
    paper: type[Paper]
    claim: Claim
    by_table: Mapping[Table, Verdict]

    @property
    def places(self) -> dict[Verdict, list[str]]:
        return {verdict: [place(t) for t in self.by_table if self.by_table[t] == verdict] for verdict in VERDICTS}

    @property
    def verdict(self) -> str:
        if "holds" in (verdicts := set(self.by_table.values())):
            return "holds on some tasks" if len(verdicts) > 1 else "holds"
        by_task = grouped(self.by_table, lambda table: table.conditions.task).values()
        return _of_most([_of_most([self.by_table[table] for table in tables]) for tables in by_task])

    def as_json(self) -> dict[str, Any]:
        about = {"paper": self.paper.name, "claim": self.claim.text, "method": self.claim.method}
        return {**about, "against": self.claim.against, "verdict": self.verdict, "tasks": self.places}

    def cells(self) -> tuple[str, ...]:
        """A claim of a loss is declared as the baseline's gain, and shown as the method's loss."""
        claim = self.claim
        method, sign = (claim.against, -1) if claim.method == "baseline" else (claim.method, 1)
        published = "" if claim.gain is None else signed(sign * claim.gain)
        places = map(", ".join, self.places.values())
        return f"{claim.text} ({method})", published, Strong(self.verdict.capitalize()), *places


def judge(papers: Iterable[type[Paper]], tables: Sequence[Table]) -> list[Judged]:
    claims = ((paper, claim) for paper in papers for claim in paper.claims)
    return [Judged(p, claim, {t: verdict for t in tables if (verdict := verdict_on(t, claim))}) for p, claim in claims]


def claims_grids(judged: Sequence[Judged]) -> Iterator[Grid]:
    header = "Claim", "Published", "Verdict", "Holds on", "Does not hold on", "Cannot be told on"
    for citation, claims in grouped(judged, lambda one: one.paper.citation).items():
        yield Grid(citation, header, [one.cells() for one in claims])
