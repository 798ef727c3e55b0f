"""Scores by subgroup, and their differences."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from bench.display.blocks import Block, Grid, Heading, Text
from bench.display.console import plural
from bench.reporting.cells import SIGNED, signed, span
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.scoring.intervals import Interval
from bench.scoring.metrics import Outcomes, Scorer
from bench.scoring.summary import Summary

FEWEST_PEOPLE = 10
_MOST_COMPARED = 10


def _score(row: MethodRow, positions: Collection[int]) -> tuple[int, Interval]:
    """The groups that are tested among these documents and, if there are enough, the row's score on them."""
    schema, runs = row.first.task_schema, []
    scorer = Scorer(schema)
    for record, run in zip(row.records, row.summary.runs, strict=True):
        own = run.outcomes
        kept = np.isin(record.documents.position, list(positions)) & scorer.bears_on(schema.metric, scorer.rows(own))
        if kept.any():
            outcomes = Outcomes(own.gold[kept], own.predicted[kept], own.codes[kept])
            runs.append(replace(run, groups=run.groups[kept], outcomes=outcomes))
    people = len({group for run in runs for group in run.groups.tolist()})
    if people < FEWEST_PEOPLE:
        return people, Interval()
    return people, Summary(schema, runs).interval(schema.metric)


@dataclass(frozen=True)
class Subgroups:
    table: Table
    scores: Sequence[Mapping[str, Any]]
    differences: Sequence[Mapping[str, Any]]
    hidden: int

    @classmethod
    def of(cls, table: Table, members: Mapping[str, Collection[int]]) -> "Subgroups":
        """`members` has each value's documents, by position."""
        scores, gaps, shown = [], [], set[str]()
        for row in table.scored:
            named = {"task": row.first.task, "study": row.first.study, "profile": row.first.profile, "method": row.name}
            each = {value: _score(row, own) for value, own in members.items()}
            own = {value: score for value, (_, score) in each.items() if score.value is not None}
            shown |= own.keys()
            scores += [
                {**named, "value": value, "people": each[value][0], "score": s.value, "low": s.low, "high": s.high}
                for value, s in own.items()
            ]
            for first, second in combinations(own, 2) if len(own) <= _MOST_COMPARED else ():
                gap = own[first].minus(own[second])
                pair = {"first": first, "second": second}
                gaps.append({**named, **pair, "difference": gap.value, "low": gap.low, "high": gap.high})
        return cls(table, scores, gaps, len(members) - len(shown))

    def blocks(self, column: str) -> Iterator[Block]:
        metric = self.table.schema.metric
        yield Heading(f"{self.table.title}, by {column}")
        if rows := [
            (s["method"], s["value"], f"{s['people']:,}", f"{s['score']:.3f}", span(s["low"], s["high"]))
            for s in self.scores
        ]:
            yield Grid("", ("Method", column, "People", metric, "95% interval"), rows)
        if gaps := [
            (g["method"], f"{g['first']} − {g['second']}", signed(g["difference"]), span(g["low"], g["high"], SIGNED))
            for g in self.differences
        ]:
            title = "The intervals take the two subgroups for different people, and do not allow for their number"
            yield Grid(title, ("Method", "Pair", "Difference", "95% interval"), gaps)
        elif len({own["value"] for own in self.scores}) > _MOST_COMPARED:
            yield Text(f"Over {_MOST_COMPARED} subgroups are not compared in pairs.")
        if self.hidden:
            yield Text(f"Not shown: {plural(self.hidden, 'subgroup')} with under {FEWEST_PEOPLE} tested people.")
        yield Text("An F1 also depends on how common each answer is, so subgroups can differ under equal errors.")
