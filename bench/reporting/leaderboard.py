"""The leaderboard's pages: an overview, one for each task and each further study, and one about the runs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from bench.data.task import Task
from bench.display.blocks import Block, Bullets, Details, Figure, Grid, Heading, Links, Strong, Text, first_line
from bench.grouping import grouped
from bench.paper import Paper
from bench.records.record import Record
from bench.reporting import sections
from bench.reporting.answer import answers
from bench.reporting.budgets import Curves, main_tables, make_curves
from bench.reporting.cells import listed
from bench.reporting.claims import Judged, claims_grids, judge
from bench.reporting.encoders import USUAL, Agreement
from bench.reporting.figures import comparisons
from bench.reporting.figures.curves import over_budgets
from bench.reporting.findings import findings
from bench.reporting.matrix import Matrix
from bench.reporting.overall import table_blocks
from bench.reporting.selector_study import selector_studies
from bench.reporting.tables import Table
from bench.studies import CUT, LEFT_OUT

_PAGE = "README.md"
_SIGNIFICANCE = (
    "Every row has five seeds. Significant means p < 0.05 after Holm's correction over the methods of that task's "
    "table. A difference that is not significant may still exist: the task's page gives its 95% interval."
)
_BUDGET = "Unless it names a budget, a finding is at the task's own, which the tables give in the row Gold."
_MANUAL = {"methods and profiles": "docs/methods.md", "weak labels": "docs/weak-labels.md"}
_CLAIMS = (
    "The papers' own data is restricted, so this tests their ideas, not their figures. On a task, a claim holds where "
    "the gain is significant, and significantly above its placebo's. It does not hold where the 95% interval lies "
    "wholly short of the published effect, or the effect is significantly reversed. A claim that holds nowhere takes "
    "the verdict of most tasks, each counted once, and a tie cannot be told. A task counts for a view only if the view "
    "changes a quarter of its segments. A frozen encoder gives a view or a pseudo-label less to act on than the "
    "papers' did."
)


def _link(target: Path, page: Path) -> str:
    return quote(Path(os.path.relpath(target, page.parent)).as_posix())


def _by_model(tables: Sequence[Table]) -> list[list[Table]]:
    return list(grouped(tables, lambda table: (table.conditions.profile, table.conditions.encoder)).values())


def _matrices(tables: Sequence[Table]) -> Iterator[Block]:
    for matrix in map(Matrix.of, _by_model(tables)):
        yield from (Heading(matrix.title), matrix.grid(as_differences=True))


@dataclass(frozen=True)
class Leaderboard:
    tables: Sequence[Table]
    folder: Path
    page: Path
    tasks: Mapping[str, type[Task]]
    papers: Sequence[type[Paper]]
    selected: Sequence[Table] = ()
    """Of the runs whose gold a selector chose. They are compared only with each other."""
    figures: dict[Path, Figure] = field(default_factory=dict, init=False)
    """Those that `pages` links to."""

    @cached_property
    def _curves(self) -> list[Curves]:
        return make_curves(self.tables)

    @cached_property
    def _main(self) -> list[Table]:
        """`light` first, and there its own encoder."""
        tables = main_tables(self.tables, self._curves)
        return sorted(tables, key=lambda t: (t.conditions.profile != "light", t.conditions.encoder != USUAL))

    @cached_property
    def _untuned(self) -> list[Table]:
        return [table for table in self._main if not table.conditions.trials]

    @cached_property
    def findings(self) -> list[str]:
        controls = {claim.method: claim.control for paper in self.papers for claim in paper.claims if claim.control}
        return findings(self._main, self._curves, controls, selector_studies(self.selected))

    @cached_property
    def claims(self) -> list[Judged]:
        return judge(self.papers, self._untuned)

    @cached_property
    def pages(self) -> dict[Path, list[Block]]:
        by_task = grouped(self._main, lambda table: table.conditions.task)
        of_tasks = {self.folder / task / _PAGE: list(self._of_task(task, tables)) for task, tables in by_task.items()}
        return {
            self.page: list(self._overview()),
            self.folder / _PAGE: list(self._about_the_runs()),
            **{self.folder / f"{name}.md": blocks for name, blocks in self._studies.items()},
            **of_tasks,
        }

    @cached_property
    def _studies(self) -> dict[str, list[Block]]:
        frozen = [table for table in self._untuned if table.conditions.profile == "light"]
        agreement, others = Agreement(frozen), [table for table in frozen if table.conditions.encoder != USUAL]
        on_curves = dict.fromkeys(table for curves in self._curves if curves.of_gold for table in curves.tables)
        by_gold = grouped((t for t in on_curves if t.conditions.budget.gold), lambda t: t.conditions.budget.gold or 0)
        pages: dict[str, list[Block]] = {
            "encoders": [agreement.grid(), *_matrices(others)] if agreement.pairs else list(_matrices(others)),
            "budgets": [block for gold in sorted(by_gold) for block in _matrices(by_gold[gold])],
            "selectors": [block for study in selector_studies(self.selected) for block in study.blocks()],
        }
        back = Links("Back to the", {"leaderboard": _link(self.page, self.folder / _PAGE)})
        return {name: [Heading(name.capitalize(), 1), *blocks, back] for name, blocks in pages.items() if blocks}

    def _linked(self, figure: Figure, page: Path, folder: Path, name: str) -> Figure:
        stems = (name + f"-{n}" * (n > 1) for n in range(1, len(self.figures) + 2))
        path = next(path for stem in stems if (path := folder / f"{stem}.svg") not in self.figures)
        self.figures[path] = figure
        return replace(figure, path=_link(path, page))

    def _overview(self) -> Iterator[Block]:
        leading = [t for t in self._untuned if t.conditions.profile != "light" or t.conditions.encoder == USUAL]
        first = next(iter(_by_model(leading or self._untuned)))
        yield from (Heading("Leaderboard", 1), Text(f"{_made_with(self._records)} {_SIGNIFICANCE}"))
        yield from (self._linked(f, self.page, self.folder, "overview") for f in comparisons.overview(Matrix.of(first)))
        yield from (Heading("Findings"), Links(f"{_BUDGET} For the terms, see", _MANUAL), Bullets(self.findings))
        yield from (Heading("The papers' claims"), Text(_CLAIMS))
        yield from claims_grids(self.claims)
        yield from _matrices([table for table in leading if table.conditions.profile != "paper"])
        tasks = dict.fromkeys(table.conditions.task for table in self._main)
        pages = {task: _link(self.folder / task / _PAGE, self.page) for task in tasks}
        yield Links("Each task's tables, intervals and curves:", pages)
        pages = {name: _link(self.folder / f"{name}.md", self.page) for name in self._studies}
        yield Links("More:", pages | {"the runs and their cost": _link(self.folder / _PAGE, self.page)})
        ran = {record.method for record in self._records}
        unrun = [name for name in CUT if name not in ran]
        yield Heading("Not run, to save time")
        yield Bullets([*LEFT_OUT, *([f"These methods and controls have no row: {listed(unrun)}."] if unrun else [])])

    def _of_task(self, task: str, tables: Sequence[Table]) -> Iterator[Block]:
        declared, folder = self.tasks[task], self.folder / task
        ran = {row.name for row in tables[0].rows}
        costly = [name for name in declared.off_leaderboard if name not in ran]
        yield Heading(task, 1)
        yield Text(
            f"{first_line(declared)} {declared.citation}."
            + (f" Not run at its own budget, to save time: {listed(costly)}." if costly else "")
        )
        yield from answers(tables)
        shown: list[Block] = []
        for table in tables:
            drawn = comparisons.differences(table) if table is tables[0] else ()
            figures = [self._linked(figure, folder / _PAGE, folder, "differences") for figure in drawn]
            blocks = table_blocks(table, figures, by_class=False)
            shown += [
                sections.heading(table, tables),
                *(b for b in blocks if not (isinstance(b, Details) and b in shown)),
            ]
        yield from shown
        for curves in (curves for curves in self._curves if curves.tables[0].conditions.task == task):
            yield from (*curves.blocks(), self._linked(over_budgets(curves), folder / _PAGE, folder, "budgets"))
        yield Text(
            f"For scores by class and further figures: bench report --results results --task {task} --out report.html"
        )
        yield Links("Back to the", {"leaderboard": _link(self.page, folder / _PAGE)})

    @cached_property
    def _records(self) -> list[Record]:
        rows = (row for table in (*self.tables, *self.selected) for row in table.rows)
        return list({record.key: record for row in rows for record in row.records}.values())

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
    def line(name: str, profile: str, runs: Sequence[Record]) -> tuple[str, ...]:
        hours = sum(record.seconds * int(record.hardware.get("threads", 1)) for record in runs) / 3600
        return name, profile, f"{len(runs):,}", f"{hours:.2f}"

    machines = sorted({f"{record.hardware['device']} in {record.precision or 'fp32'}" for record in records})
    rows = [line(*key, runs) for key, runs in grouped(records, lambda record: (record.task, record.profile)).items()]
    title = f"Seconds × threads of each run, summed, on {listed(machines)}. A run encodes only what the cache lacks."
    return Grid(title, ("Task", "Profile", "Runs", "Core-hours"), [*rows, line(Strong("All"), "", records)])
