"""The leaderboard's pages: one overview, one for each task, and one about the runs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from bench.data.task import Task
from bench.display.blocks import Block, Bullets, Figure, Grid, Heading, Links, Strong, Text, first_line
from bench.grouping import grouped
from bench.paper import Paper
from bench.records.record import Record
from bench.reporting import sections
from bench.reporting.answer import answers
from bench.reporting.budgets import Curves, main_tables, make_curves
from bench.reporting.cells import listed
from bench.reporting.claims import Judged, claims_grids, judge
from bench.reporting.figures import comparisons
from bench.reporting.figures.curves import over_budgets
from bench.reporting.findings import findings
from bench.reporting.matrix import Matrix
from bench.reporting.overall import table_blocks
from bench.reporting.tables import Table

_PAGE = "README.md"
_SIGNIFICANCE = (
    "Every row has five seeds. Significant means p < 0.05 after Holm's correction over the methods of that task's "
    "table. A difference that is not significant may still exist: the task's page gives its 95% interval."
)
_CLAIMS = (
    "The papers' own data is restricted, so this tests their ideas, not their figures. On a task, a claim holds where "
    "the gain is significant, and significantly above its placebo's. It does not hold where the 95% interval lies "
    "wholly short of the published effect, or the effect is significantly reversed. A claim that holds nowhere takes "
    "the verdict of most tasks, and a tie cannot be told. A task counts for a view only if the view changes a quarter "
    "of its segments. A frozen encoder gives a view or a pseudo-label less to act on than the papers' did."
)
_TERMS = "Coded documents (U) have codes on their segments, and label-only documents (E) have just a label."


def _link(target: Path, page: Path) -> str:
    return quote(Path(os.path.relpath(target, page.parent)).as_posix())


@dataclass(frozen=True)
class Leaderboard:
    tables: Sequence[Table]
    folder: Path
    page: Path
    tasks: Mapping[str, type[Task]]
    papers: Sequence[type[Paper]]
    figures: dict[Path, Figure] = field(default_factory=dict, init=False)
    """Those that `pages` links to."""

    @cached_property
    def _curves(self) -> list[Curves]:
        return make_curves(self.tables)

    @cached_property
    def _main(self) -> list[Table]:
        """`light` first."""
        return sorted(main_tables(self.tables, self._curves), key=lambda table: table.conditions.profile != "light")

    @cached_property
    def _untuned(self) -> list[Table]:
        return [table for table in self._main if not table.conditions.trials]

    @cached_property
    def findings(self) -> list[str]:
        controls = {claim.method: claim.control for paper in self.papers for claim in paper.claims if claim.control}
        return findings(self._main, self._curves, controls)

    @cached_property
    def claims(self) -> list[Judged]:
        return judge(self.papers, self._untuned)

    @cached_property
    def pages(self) -> dict[Path, list[Block]]:
        by_task = grouped(self._main, lambda table: table.conditions.task)
        own = {self.folder / task / _PAGE: list(self._of_task(task, tables)) for task, tables in by_task.items()}
        return {self.page: list(self._overview()), self.folder / _PAGE: list(self._about_the_runs()), **own}

    def _linked(self, figure: Figure, page: Path, folder: Path, name: str) -> Figure:
        stems = (name + f"-{n}" * (n > 1) for n in range(1, len(self.figures) + 2))
        path = next(path for stem in stems if (path := folder / f"{stem}.svg") not in self.figures)
        self.figures[path] = figure
        return replace(figure, path=_link(path, page))

    def _overview(self) -> Iterator[Block]:
        matrices = [Matrix.of(own) for own in grouped(self._untuned, lambda t: t.conditions.profile).values()]
        yield from (Heading("Leaderboard", 1), Text(f"{_made_with(self._records)} {_SIGNIFICANCE}"))
        yield from (self._linked(f, self.page, self.folder, "overview") for f in comparisons.overview(matrices[0]))
        yield from (Heading("Findings"), Bullets(self.findings))
        yield from (Heading("The papers' claims"), Text(_CLAIMS))
        yield from claims_grids(self.claims)
        for matrix in matrices:
            yield from (Heading(matrix.title), matrix.grid(as_differences=True))
        tasks = dict.fromkeys(table.conditions.task for table in self._main)
        pages = {task: self.folder / task / _PAGE for task in tasks} | {"the runs and their cost": self.folder / _PAGE}
        yield Links("Tables, intervals and curves:", {name: _link(path, self.page) for name, path in pages.items()})

    def _of_task(self, task: str, tables: Sequence[Table]) -> Iterator[Block]:
        declared, folder = self.tasks[task], self.folder / task
        ran = {row.name for table in tables for row in table.rows}
        costly = [name for name in declared.off_leaderboard if name not in ran]
        yield Heading(task, 1)
        yield Text(
            f"{first_line(declared)} {declared.citation}."
            + f" {_TERMS}" * bool(declared.schema.codes)
            + (f" Left out for their cost: {listed(costly)}." if costly else "")
        )
        yield from answers(tables)
        for table in tables:
            name = f"{table.conditions.profile}-{'tuned' if table.conditions.trials else 'main'}"
            figures = [self._linked(figure, folder / _PAGE, folder, name) for figure in comparisons.differences(table)]
            yield from (sections.heading(table, tables), *table_blocks(table, figures, by_class=False))
        for curves in (curves for curves in self._curves if curves.tables[0].conditions.task == task):
            name = f"{curves.tables[0].conditions.profile}-budgets"
            yield from (*curves.blocks(), self._linked(over_budgets(curves), folder / _PAGE, folder, name))
        yield Text(
            f"For scores by class and further figures: bench report --results results --task {task} --out report.html"
        )
        yield Links("Back to the", {"leaderboard": _link(self.page, folder / _PAGE)})

    @cached_property
    def _records(self) -> list[Record]:
        return list({r.key: r for table in self.tables for row in table.rows for r in row.records}.values())

    def _about_the_runs(self) -> Iterator[Block]:
        yield from (Heading("The published runs", 1), Text(_made_with(self._records)))
        yield _cost(self._records)
        yield Links("The findings are on the", {"leaderboard": _link(self.page, self.folder / _PAGE)})
        restricted = [name for name, task in self.tasks.items() if task.source and not task.source.downloads]
        yield Heading("Published figures on the restricted data")
        yield Text("These are quoted from the papers, and not reproduced. They are on other data than our tables.")
        for paper in (paper for paper in self.papers if paper.task in restricted):
            yield from (Heading(f"{paper.citation}, on {paper.task}", 3), Text(paper.note))
            quoted = [experiment for experiment in paper.experiments if experiment.published]
            for title, rows in grouped(quoted, lambda experiment: experiment.table).items():
                cells = [(row.name, *(row.figure(name) for name in rows[0].published)) for row in rows]
                yield Grid(title, ("Method", *rows[0].published), cells)


def _made_with(records: Sequence[Record]) -> str:
    versions = sorted({(record.protocol, record.versions.get("weaksup-bench", "?")) for record in records})
    return f"Run with weaksup-bench {listed([f'{release} (protocol {protocol})' for protocol, release in versions])}."


def _cost(records: Sequence[Record]) -> Grid:
    def line(name: str, profile: str, own: Sequence[Record]) -> tuple[str, ...]:
        hours = sum(record.seconds * int(record.hardware.get("threads", 1)) for record in own) / 3600
        return name, profile, f"{len(own):,}", f"{hours:.2f}"

    machines = sorted({f"{record.hardware['device']} in {record.precision or 'fp32'}" for record in records})
    rows = [line(*key, own) for key, own in grouped(records, lambda record: (record.task, record.profile)).items()]
    title = f"Seconds × threads of each run, summed, on {listed(machines)}. A run encodes only what the cache lacks."
    return Grid(title, ("Task", "Profile", "Runs", "Core-hours"), [*rows, line(Strong("All"), "", records)])
