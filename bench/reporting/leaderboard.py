"""The leaderboard's pages: an overview, one for each task and each further study, and one about the runs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from bench.data.task import Task
from bench.display.blocks import Block, Bullets, Details, Figure, Grid, Heading, Links, Strong, Text, first_line
from bench.grouping import grouped
from bench.paper import Paper
from bench.records.record import Record
from bench.reporting.budgets import main_tables, make_curves
from bench.reporting.cells import listed
from bench.reporting.claims import RULE, USUAL_ENCODER, Judged, claims_grids, judge
from bench.reporting.figures import overview
from bench.reporting.findings import findings
from bench.reporting.matrix import by_study, matrix, matrix_title
from bench.reporting.overall import blocks_of
from bench.reporting.selector_study import selector_studies
from bench.reporting.tables import Table

_SIGNIFICANCE = (
    "Every row has five seeds. Significant means p < 0.05 after Holm's correction over the methods of that task's "
    "table. A difference that is not significant may still exist: the task's page gives its 95% interval."
)
_MANUAL = {"methods and profiles": "docs/methods.md", "weak labels": "docs/weak-labels.md"}


@dataclass
class Leaderboard:
    records: Sequence[Record]
    tables: Sequence[Table]
    page: Path
    folder: Path
    pages: dict[Path, list[Block]] = field(default_factory=dict)
    figures: dict[Path, Figure] = field(default_factory=dict)
    """Those that the pages link to."""

    def compose(self, tasks: Mapping[str, type[Task]], papers: Iterable[type[Paper]]) -> tuple[list[str], list[Judged]]:
        """Fills `pages` and `figures`, and returns the findings and the claims."""
        plain = [table for table in self.tables if not table.conditions.selected]
        untuned = [table for table in plain if not table.conditions.trials]
        studies = sorted(by_study(main_tables(untuned)), key=lambda alike: alike[0].conditions.encoder != USUAL_ENCODER)
        profile, encoder = studies[0][0].conditions.profile, studies[0][0].conditions.encoder
        leading = [t for t in untuned if (t.conditions.profile, t.conditions.encoder) == (profile, encoder)]
        said, claims = list(findings(leading)), judge(papers, main_tables(untuned))
        by_task = grouped(plain, lambda table: table.conditions.task)
        by_gold = grouped(leading, lambda table: table.conditions.budget.gold or 0)
        further: dict[str, list[Block]] = {
            "encoders": _matrices(alike for alike in studies if alike[0].conditions.encoder != encoder),
            "budgets": _matrices(by_gold[n] for n in sorted(by_gold) if n and make_curves(leading)),
            "selectors": [block for one in selector_studies(self.tables) for block in (Heading(one.title), one.grid)],
        }
        more = {name: self._add(f"{name}.md", name.title(), blocks) for name, blocks in further.items() if blocks}
        more["the runs and their cost"] = self._add("README.md", "The published runs", [_cost(self.records)])
        self.pages[self.page] = [
            Heading("Leaderboard", 1),
            Text(f"{_made_with(self.records)} {_SIGNIFICANCE}"),
            *(self._linked(replace(one, name="overview"), self.page, self.folder) for one in overview(studies[0])),
            Heading("Findings"),
            Links(f"These are with the profile {profile} and the encoder {encoder}. For the terms, see", _MANUAL),
            Bullets(said),
            Heading("The papers' claims"),
            Text(RULE),
            *claims_grids(claims),
            *_matrices(alike for alike in studies if alike[0].conditions.encoder == encoder),
            Links("Each task's intervals and curves:", {t: self._add_task(tasks[t], by_task[t]) for t in by_task}),
            Links("More:", more),
        ]
        return said, claims

    def _add_task(self, task: type[Task], tables: Sequence[Table]) -> str:
        about = Text(f"{first_line(task)} {task.citation}.")
        shown = (block for block in blocks_of(tables) if not isinstance(block, Details))
        rest = Text(f"For other metrics and each class: bench report --results results --task {task.name}")
        return self._add(f"{task.name}/README.md", task.name, [about, *shown, rest])

    def _add(self, name: str, title: str, blocks: Iterable[Block]) -> str:
        """Adds a page in the folder, and returns the overview's link to it."""
        path = self.folder / name
        linked = (self._linked(block, path, path.parent) if isinstance(block, Figure) else block for block in blocks)
        self.pages[path] = [Heading(title, 1), *linked, Links("Back to the", {"leaderboard": _link(self.page, path)})]
        return _link(path, self.page)

    def _linked(self, figure: Figure, page: Path, folder: Path) -> Figure:
        """A page links to its first figure of each name, and leaves out the rest."""
        path = folder / f"{figure.name}.svg"
        return replace(figure, path=_link(path, page)) if self.figures.setdefault(path, figure) is figure else figure


def _link(target: Path, page: Path) -> str:
    return quote(Path(os.path.relpath(target, page.parent)).as_posix())


def _matrices(studies: Iterable[Sequence[Table]]) -> list[Block]:
    return [block for tables in studies for block in (Heading(matrix_title(tables)), matrix(tables))]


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
