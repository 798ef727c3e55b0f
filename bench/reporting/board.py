"""The published records, laid over the leaderboard's design: which rows have run, and each one's comparison."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from bench.data.task import Task
from bench.display.blocks import Grid
from bench.grouping import grouped
from bench.profiles import profile_settings
from bench.records.record import Record
from bench.reporting.cells import BOLD, STAR, marked
from bench.reporting.comparison import Comparison
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table, make_tables
from bench.settings import DEFAULTS, Value
from bench.studies import Design, Row

NOT_RUN, UNFIT = "…", "—"
_KINDS = "baseline", "method", "reference", "control"


def setting_of(profile: str, codes: bool, name: str) -> Value:
    return profile_settings(profile, codes).get(name, DEFAULTS[name])


def row_of(record: Record) -> Row:
    usual = setting_of(record.profile, bool(record.task_schema.segment_heads), "encoder")
    encoder, trials = record.encoder.name * (record.encoder.name != usual), record.tuning.trials if record.tuning else 0
    settings = tuple(sorted(record.overridden.items()))
    return Row(record.task, record.method, record.gold, record.profile, encoder, trials, settings)


def _place(row: Row) -> tuple[Row, bool]:
    """What the rows of one table share."""
    return replace(row, method="", settings=()), "select" in dict(row.settings)


class Board:
    """Each table's families for Holm's correction are its planned rows, whether or not they have run."""

    def __init__(self, design: Design, records: Sequence[Record], tasks: Mapping[str, type[Task]]) -> None:
        self.design, self.records, self.tasks = design, records, tasks
        self.tables: list[Table] = []
        self.table_of: dict[Row, Table] = {}
        self.found: dict[Row, MethodRow] = {}
        planned = grouped(design.rows, _place)
        for place, versions in grouped(make_tables(records), lambda t: _place(row_of(t.rows[0].first))).items():
            latest = max(versions, key=lambda table: max(row.first.finished for row in table.rows))
            rows = {row_of(row.first): row for row in latest.rows}
            awaited = tuple(design.kinds[row.method] == "method" for row in planned.get(place, ()) if row not in rows)
            table = replace(latest, awaited=awaited, unplanned=[rows[row] for row in rows if row not in design.rows])
            self.tables.append(table)
            self.table_of |= dict.fromkeys(rows, table)
            self.found |= rows
        self.missing = [row for row in design.rows if row not in self.found]

    def comparison(self, row: Row) -> Comparison | None:
        """A row against its baseline."""
        return self.table_of[row].comparisons.get(self.found[row]) if row in self.found else None

    def encoder(self, row: Row) -> str:
        name = row.encoder or setting_of(row.profile, bool(self.tasks[row.task].schema.segment_heads), "encoder")
        return str(name).rpartition("/")[2]

    def _cell(self, row: Row, methods: Sequence[str]) -> str:
        if row not in self.found:
            is_known = row.method in self.design.kinds and row.task in self.design.own_gold
            return UNFIT if is_known and row not in self.design.rows else NOT_RUN
        found, table, comparison = self.found[row], self.table_of[row], self.comparison(row)
        if found not in table.scored:
            return UNFIT
        best = replace(table, rows=[one for one in table.rows if one.first.method in methods]).best
        return marked(f"{found.score:.3f}", bool(comparison and comparison.direction), found in best)

    def grid(self, rows: Iterable[Row]) -> Grid:
        """A line for each method of these rows, and a column for each of their tasks, budgets and encoders."""
        rows = list(rows)
        places = list(dict.fromkeys(row.beside("baseline") for row in rows))
        kinds = {**{row.method: found.first.kind for row, found in self.found.items()}, **self.design.kinds}
        methods = sorted({"baseline", *(row.method for row in rows)}, key=lambda m: (_KINDS.index(kinds[m]), m))
        lines = [
            ("Metric", *(self.tasks[place.task].schema.metric.rpartition(".")[2] for place in places)),
            ("Gold", *(str(place.gold or "all") for place in places)),
            *[("Encoder", *map(self.encoder, places))] * any(place.encoder for place in places),
        ]
        described = len(lines)
        for method in methods:
            if set(cells := [self._cell(place.beside(method), methods) for place in places]) != {UNFIT}:
                lines.append((method + f" ({kinds[method]})" * (kinds[method] in _KINDS[2:]), *cells))
        marks = {UNFIT: "does not fit the task", NOT_RUN: "has not run yet"}
        used = [f"{mark} {meaning}." for mark, meaning in marks.items() if any(mark in line for line in lines)]
        title = " ".join(["Test scores.", BOLD, STAR, *used])
        return Grid(title, ("Method", *(place.task for place in places)), lines, subheader=described)
