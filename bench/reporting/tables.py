"""Sorts records into tables whose rows may be compared, and takes the differences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bench.data.schema import Schema
from bench.data.tallies import Tally
from bench.grouping import grouped
from bench.records.record import Record
from bench.reporting.comparison import Comparison, compare, corrected
from bench.reporting.conditions import Conditions
from bench.reporting.rows import MethodRow, make_row
from bench.settings import Settings, of_engine
from bench.storage import digest


def _alike(record: Record, baseline: Record) -> bool:
    """Whether they have the same changes to those of the engine's settings that both read."""
    unread = {*record.ignored, *baseline.ignored}
    shared = of_engine(record.overridden, record.settings)
    ours = {name: value for name, value in shared.items() if name in Settings.model_fields and name not in unread}
    return ours == {name: value for name, value in baseline.overridden.items() if name not in unread}


@dataclass(frozen=True, eq=False)
class Table:
    conditions: Conditions
    rows: Sequence[MethodRow]
    awaited: tuple[bool, ...] = ()
    """For each row that is planned and has not run, whether it will be ranked. Its family counts it already."""
    unplanned: Sequence[MethodRow] = ()
    """Rows that have joined no planned family."""

    @property
    def schema(self) -> Schema:
        return self.rows[0].first.task_schema

    @property
    def is_budget(self) -> bool:
        """Whether its budget is another than the task's own."""
        return bool(self.conditions.budget.labels) or any(row.first.study == "budget" for row in self.rows)

    @property
    def title(self) -> str:
        c = self.conditions
        return ", ".join(filter(None, (c.task_title, c.profile, c.study)))

    def title_among(self, tables: Sequence["Table"]) -> str:
        """The title, and what tells this table from others that have it."""
        twins = [other.conditions for other in tables if other.title == self.title]
        return ", ".join([self.title, *self.conditions.apart_from(twins)])

    @cached_property
    def scored(self) -> list[MethodRow]:
        """The rows with a test score from a trained head."""
        return [row for row in self.rows if row.has(self.schema.metric)]

    @property
    def by_section(self) -> list[MethodRow]:
        return sorted(self.rows, key=lambda row: row.section)

    @cached_property
    def best(self) -> list[MethodRow]:
        """The best of the models that read only text, to three decimals. None wins alone, or before the rest run."""
        scores = {row: round(row.score, 3) for row in self.scored if row.section == 0}
        highest = max(scores.values(), default=0)
        return [row for row in scores if scores[row] == highest and len(scores) > 1 and not self.awaited]

    def row(self, name: str) -> MethodRow | None:
        return next((row for row in self.scored if row.name == name), None)

    @property
    def labellers(self) -> Mapping[str, Tally]:
        """Over all the task's documents. A run that reads no votes leaves out the zero-shot ones."""
        return max((row.first for row in self.rows), key=lambda r: (len(r.labellers), r.finished)).labellers

    def baseline(self, row: MethodRow | None = None) -> MethodRow | None:
        """The baseline that has the row's changes to the shared settings; failing that, the one with none."""
        baselines = [other for other in self.rows if other.first.kind == "baseline"]
        if row is None and len(baselines) == 1:
            return baselines[0]
        alike = [other for other in baselines if row and row not in baselines and _alike(row.first, other.first)]
        plain = [other for other in baselines if not other.first.overridden]
        return min(alike or plain, key=lambda other: len(other.first.overridden), default=None)

    def compared(self, metric: str, reference: MethodRow | None = None) -> dict[MethodRow, Comparison]:
        """Each row against `reference`, or else its baseline.

        Holm's correction covers the ranked methods and, apart, the references and controls, but no idle view.
        """
        pairs = ((row, reference or self.baseline(row)) for row in self.rows)
        alone = [one for row, against in pairs if row is not against and (one := compare(row, against, metric))]
        found = {one.row: replace(one, p_holm=None) for one in alone}
        families = grouped((c for c in alone if not c.row.idle), lambda c: (c.row.ranked, c.row not in self.unplanned))
        for (ranked, planned), family in families.items():
            found |= corrected(family, planned * self.awaited.count(ranked))
        return found

    @cached_property
    def comparisons(self) -> dict[MethodRow, Comparison]:
        return self.compared(self.schema.metric)

    def significant(self, direction: int) -> list[Comparison]:
        """The comparisons of ranked rows that have this direction, best first."""
        return [one for one in self.comparisons.values() if one.row.ranked and one.direction == direction]


def _rank(row: MethodRow) -> tuple[int, float, str]:
    metric, kind = row.first.task_schema.metric, row.first.kind
    if kind == "control" or not row.has(metric):
        return 1 + (kind != "control"), 0.0, row.name
    return 0, -round(row.score, 12), row.name


def make_tables(records: Iterable[Record]) -> list[Table]:
    """A task's main table, of the profile and encoder with most rows, stands first. Rows stand best first.

    A method with no encoder joins the tables of every revision.
    """
    groups = grouped(records, Conditions.of)
    for bare in [conditions for conditions in groups if not conditions.revision]:
        hosts = [other for other in groups if other.revision and replace(other, revision="") == bare]
        for host in hosts:
            groups[host] += groups[bare]
        if hosts:
            del groups[bare]
    tables = []
    for conditions, members in groups.items():
        variants = grouped(members, lambda record: digest(record.method, record.overridden, record.pools))
        tables.append(Table(conditions, sorted(map(make_row, variants.values()), key=_rank)))

    models = grouped(tables, lambda t: (t.conditions.task, t.conditions.profile, t.conditions.encoder))
    most_rows = {table: max(len(other.rows) for other in alike) for alike in models.values() for table in alike}

    def order(table: Table) -> tuple[Any, ...]:
        c = table.conditions
        budget = table.rows[0].gold_documents if table.is_budget else 0
        model = -most_rows[table], c.profile != "light", c.profile, c.encoder
        return c.task, c.sample, c.selected, model, table.is_budget, c.trials, budget, repr(c)

    return sorted(tables, key=order)
