"""Scores by subgroup, and their differences."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np

from bench.display.blocks import Block, Grid, Heading, Text
from bench.display.console import plural
from bench.grouping import grouped
from bench.reporting.cells import SIGNED, signed, span
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.scoring.intervals import Interval
from bench.scoring.metrics import Outcomes, Scorer
from bench.scoring.summary import Summary, main_metrics

FEWEST_PEOPLE = 10
_MOST_COMPARED = 10


def _score(row: MethodRow, metric: str, positions: Collection[int]) -> tuple[int, Interval]:
    """The groups that are tested among these documents and, if there are enough, the row's score on them."""
    scorer, runs = Scorer(row.summary.schema), []
    for record, run in zip(row.records, row.summary.runs, strict=True):
        every = run.outcomes
        kept = np.isin(record.documents.position, list(positions)) & scorer.bears_on(metric, scorer.rows(every))
        if kept.any():
            outcomes = Outcomes(every.gold[kept], every.predicted[kept], every.codes[kept])
            runs.append(replace(run, groups=run.groups[kept], outcomes=outcomes))
    people = len({group for run in runs for group in run.groups.tolist()})
    return people, Summary(scorer.schema, runs).interval(metric) if people >= FEWEST_PEOPLE else Interval()


def _gap_cells(gap: Mapping[str, Any]) -> tuple[str, ...]:
    pair = f"{gap['first']} − {gap['second']}"
    return gap["method"], pair, signed(gap["difference"]), span(gap["low"], gap["high"], SIGNED)


@dataclass(frozen=True)
class Subgroups:
    table: Table
    scores: Sequence[Mapping[str, Any]]
    differences: Sequence[Mapping[str, Any]]
    hidden: int

    @classmethod
    def of(cls, table: Table, members: Mapping[str, Collection[int]]) -> "Subgroups":
        """Scores on the task's metric and on each head on segments. `members` has each value's documents' positions."""
        scores, gaps, schema = list[dict[str, Any]](), [], table.schema
        metrics = dict.fromkeys([schema.metric, *map(main_metrics(schema).__getitem__, schema.segment_heads)])
        for metric, row in product(metrics, table.scored):
            named = {"task": row.first.task, "study": row.first.study, "profile": row.first.profile, "method": row.name}
            named["metric"] = metric
            each = {value: _score(row, metric, positions) for value, positions in members.items() if row.has(metric)}
            shown = {value: score for value, (_, score) in each.items() if score.value is not None}
            scores += [
                {**named, "value": value, "people": each[value][0], "score": s.value, "low": s.low, "high": s.high}
                for value, s in shown.items()
            ]
            for first, second in combinations(shown, 2) if len(shown) <= _MOST_COMPARED else ():
                gap, pair = shown[first].minus(shown[second]), {"first": first, "second": second}
                gaps.append({**named, **pair, "difference": gap.value, "low": gap.low, "high": gap.high})
        return cls(table, scores, gaps, len(members) - len({score["value"] for score in scores}))

    def blocks(self, column: str) -> Iterator[Block]:
        yield Heading(f"{self.table.title}, by {column}")
        for metric, scores in grouped(self.scores, lambda score: score["metric"]).items():
            rows = [
                (s["method"], s["value"], f"{s['people']:,}", f"{s['score']:.3f}", span(s["low"], s["high"]))
                for s in scores
            ]
            yield Grid("", ("Method", column, "People", metric, "95% interval"), rows)
            if gaps := [_gap_cells(gap) for gap in self.differences if gap["metric"] == metric]:
                title = "The intervals take the two subgroups for different people, and do not allow for their number"
                yield Grid(title, ("Method", "Pair", "Difference", "95% interval"), gaps)
        if len({score["value"] for score in self.scores}) > _MOST_COMPARED:
            yield Text(f"Over {_MOST_COMPARED} subgroups are not compared in pairs.")
        if self.hidden:
            yield Text(f"Not shown: {plural(self.hidden, 'subgroup')} with under {FEWEST_PEOPLE} tested people.")
        yield Text("An F1 also depends on how common each answer is, so subgroups can differ under equal errors.")
