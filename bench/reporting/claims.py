"""The verdict on each claim of a paper. `RULE` states how it is reached."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from bench.display.blocks import Block, Grid, Heading, Strong, Text
from bench.display.console import plural
from bench.grouping import grouped
from bench.paper import Claim, Paper
from bench.reporting.board import Board, setting_of
from bench.reporting.cells import SIGNED, signed, span
from bench.reporting.comparison import BETTER, DIFFERENCE_HEADER, Comparison, compare, corrected, difference_cells
from bench.scoring.intervals import Interval
from bench.scoring.strata import Mean, mean_over
from bench.scoring.summary import CODE_VIOLATIONS
from bench.studies import Row

Verdict = Literal["not tested", "holds", "not found here", "inconclusive"]
RULE = (
    "The papers' own data is restricted, so this tests their ideas on other data, and not their figures. A claim holds "
    "where its gain is significant after Holm's correction over all its eligible comparisons, and above its placebo's "
    "if it has one. It is not found here if it holds nowhere, and the mean gain's interval falls short of the "
    "published effect in runs that together would detect that effect four times in five. It is not tested if no run is "
    "eligible, and otherwise inconclusive. There is no correction over the claims."
)
ASSUMES = (
    "The mean weighs each eligible task the same. Its 95% interval covers chance in the test documents and in "
    "training, and allows for a task's budgets and encoders sharing both. It says nothing of other tasks."
)


def _is_eligible(board: Board, paper: type[Paper], claim: Claim, row: Row) -> bool:
    """What can be known before any run."""
    fair, schema = paper.fair_test, board.tasks[row.task].schema
    return (
        not row.settings
        and row.task in (fair.tasks or [row.task])
        and (not fair.trained_encoder or bool(setting_of(row.profile, bool(schema.segment_heads), "fine_tune")))
        and (not fair.codes_and_label or bool(schema.segment_heads and schema.labels))
        and (not fair.tuned or row.trials > 0)
        and claim.violations in ("", "codes", *schema.rule_groups)
    )


def _with_interval(interval: Interval | None, sign: int = 1) -> str:
    if interval is None or interval.value is None:
        return ""
    ends = sorted(sign * end for end in (interval.low, interval.high) if end is not None)
    return signed(sign * interval.value) + (f" ({span(ends[0], ends[1], SIGNED)})" if ends else "")


def _mean(comparisons: Mapping[Row, Comparison]) -> Mean | None:
    by_task = grouped(comparisons, lambda row: row.task).values()
    return mean_over([[comparisons[row].difference for row in rows] for rows in by_task]) if comparisons else None


@dataclass(frozen=True)
class Judged:
    """A claim on the planned rows. No other row counts, so none can change its verdict."""

    board: Board
    paper: type[Paper]
    claim: Claim

    @property
    def _ceiling(self) -> str:
        return self.paper.fair_test.ceiling if self.claim.gain is not None else ""

    @cached_property
    def _has_run(self) -> dict[Row, bool]:
        """The claimed method's rows that may be eligible, and whether all that each is judged by has run."""
        board, claim = self.board, self.claim
        needed = [*filter(None, (claim.method, claim.against, claim.control, self._ceiling))]
        needed += ["baseline"] * bool(self._ceiling)
        return {
            row: all(row.beside(method) in board.found for method in needed)
            for row in board.design.rows
            if row.method == claim.method
            and _is_eligible(board, self.paper, claim, row)
            and all(row.beside(method) in board.design.rows for method in needed)
        }

    @property
    def awaited(self) -> list[Row]:
        return [row for row, has_run in self._has_run.items() if not has_run]

    def _compared(self, row: Row, method: str, against: str, metric: str = "") -> Comparison | None:
        return compare(self.board.found[row.beside(method)], self.board.found[row.beside(against)], metric)

    def _gain(self, row: Row, method: str, against: str) -> float | None:
        return comparison.gain if method and (comparison := self._compared(row, method, against)) else None

    @cached_property
    def too_low(self) -> dict[Row, float]:
        """The rows where even the ceiling gains less than the published effect, with its gain."""
        gains = {row: self._gain(row, self._ceiling, "baseline") for row, has_run in self._has_run.items() if has_run}
        return {row: gain for row, gain in gains.items() if gain is not None and gain < (self.claim.gain or 0)}

    def _advantage(self, row: Row) -> Comparison | None:
        """The comparison in which a gain favours the claim. A view that changes almost nothing tests none."""
        claim = self.claim
        if any(self.board.found[row.beside(method)].idle for method in (claim.method, claim.against)):
            return None
        if not claim.violations:
            return self._compared(row, claim.method, claim.against)
        metric = CODE_VIOLATIONS if claim.violations == "codes" else f"violation_rate/{claim.violations}"
        return self._compared(row, claim.against, claim.method, metric)

    @cached_property
    def comparisons(self) -> dict[Row, Comparison]:
        """The eligible ones, corrected together."""
        rows = (row for row, has_run in self._has_run.items() if has_run and row not in self.too_low)
        alone = {row: one for row in rows if (one := self._advantage(row))}
        family = corrected(alone.values(), len(self.awaited))
        return {row: family[one.row] for row, one in alone.items()}

    def _placebo(self, row: Row) -> float | None:
        return self._gain(row, self.claim.control, self.claim.against)

    @cached_property
    def holds_on(self) -> list[Row]:
        wins = {row: one.gain for row, one in self.comparisons.items() if one.direction == BETTER}
        return [row for row, gain in wins.items() if (placebo := self._placebo(row)) is None or gain > placebo]

    @cached_property
    def mean(self) -> Mean | None:
        return _mean(self.comparisons)

    @cached_property
    def in_papers_metric(self) -> Interval | None:
        claim, metric = self.claim, self.paper.metric
        rows = self.comparisons if metric and not claim.violations else ()
        mean = _mean({row: one for row in rows if (one := self._compared(row, claim.method, claim.against, metric))})
        return mean.interval if mean else None

    @property
    def verdict(self) -> Verdict:
        if self.mean is None:
            return "not tested"
        if self.holds_on:
            return "holds"
        published, high, detectable = self.claim.gain, self.mean.interval.high, self.mean.detectable
        if self.awaited or published is None or high is None or detectable is None:
            return "inconclusive"
        return "not found here" if high < published and detectable <= published else "inconclusive"

    def _places(self, rows: Iterable[Row]) -> list[str]:
        """Each task with its budgets, and its encoders where the claim has several."""
        several = len({row.encoder for row in self._has_run}) > 1

        def details(row: Row) -> str:
            return f"gold {row.gold or 'all'}" + f" with {self.board.encoder(row)}" * several

        return [f"{task} ({', '.join(map(details, at))})" for task, at in grouped(rows, lambda row: row.task).items()]

    @property
    def _sign(self) -> int:
        """A claim of a loss is declared as the baseline's gain, and shown as the method's loss."""
        return -1 if self.claim.method == "baseline" else 1

    @property
    def title(self) -> str:
        return f"{self.claim.text} ({self.claim.method if self._sign > 0 else self.claim.against})"

    def _evidence(self) -> Iterator[str]:
        others = [row for row in self.comparisons if row not in self.holds_on]
        if self.awaited:
            yield f"INCOMPLETE: {plural(len(self.awaited), 'comparison')} of {len(self._has_run)} not run yet."
        if self.holds_on:
            yield f"Holds on {', '.join(self._places(self.holds_on))}."
        elif self.mean and (self.mean.interval.low or 0) > 0:
            yield "No comparison survives this claim's correction, but the mean's interval excludes 0 in its favour."
        if others:
            yield f"{'Also tested' if self.holds_on else 'Tested'} on {', '.join(self._places(others))}."
        if self.too_low:
            yield f"{self._ceiling} gains too little on {', '.join(self._places(self.too_low))}."
        if self.claim.violations and self.mean:
            yield "The gain is the fall in the share of segments that break a rule."

    def cells(self) -> tuple[str, ...]:
        published = "" if self.claim.gain is None else signed(self._sign * self.claim.gain)
        mean = _with_interval(self.mean.interval if self.mean else None, self._sign)
        theirs = _with_interval(self.in_papers_metric, self._sign)
        verdict = Strong(self.verdict.capitalize())
        return self.title, verdict, published, mean, theirs * (theirs != mean), " ".join(self._evidence())

    def blocks(self) -> Iterator[Block]:
        """Each comparison behind the verdict."""
        said = [f"{self.verdict.capitalize()}.", *self._evidence()]
        if self.mean and self.mean.detectable:
            said.append(f"The smallest mean gain that these runs could detect is about {self.mean.detectable:.3f}.")
        yield from (Heading(self.title), Text(" ".join(said), said[0]))
        lines = []
        for row in (row for row, has_run in self._has_run.items() if has_run):
            others = self._placebo(row), self._gain(row, self._ceiling, "baseline")
            difference = difference_cells(self.comparisons.get(row))
            standing = "holds" if row in self.holds_on else "not eligible" * (row not in self.comparisons)
            place = row.task, str(row.gold or "all"), self.board.encoder(row)
            lines.append((*place, *difference, *("" if gain is None else signed(gain) for gain in others), standing))
        sides = [self.claim.method, self.claim.against][:: -1 if self.claim.violations else 1]
        others_header = f"Gain of {self.claim.control}", f"Gain of {self._ceiling}"
        header = "Task", "Gold", "Encoder", *DIFFERENCE_HEADER, *others_header, "Result"
        yield from [Grid(" − ".join(sides), header, lines).without_empty_columns()] * bool(lines)

    def as_json(self) -> dict[str, Any]:
        """Gains are those of `method` over `against` or, for violations, the fall in their rate."""
        mean, theirs = self.mean.interval if self.mean else Interval(), self.in_papers_metric or Interval()
        return {
            **{"paper": self.paper.name, "claim": self.claim.text, "verdict": self.verdict},
            **{"method": self.claim.method, "against": self.claim.against, "published": self.claim.gain},
            **{"gain": mean.value, "low": mean.low, "high": mean.high},
            **{"detectable": self.mean.detectable if self.mean else None, "paper_metric": self.paper.metric},
            **{"paper_gain": theirs.value, "paper_low": theirs.low, "paper_high": theirs.high},
            **{"holds_on": self._places(self.holds_on), "tested_on": self._places(self.comparisons)},
            "not_run": self._places(self.awaited),
        }


def claims_grids(judged: Sequence[Judged]) -> Iterator[Grid]:
    for claims in grouped(judged, lambda one: one.paper.name).values():
        paper = claims[0].paper
        header = "Claim", "Verdict", "Published", "Mean gain (95% interval)", f"In {paper.metric}", "Where"
        title = f"{paper.citation}, which reports {paper.metric}. Eligible: {paper.fair_test.text}."
        yield Grid(title, header, [one.cells() for one in claims]).without_empty_columns()
