"""The leaderboard's pages: an overview, and one for each task, each study, the claims and the runs."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from bench.display.blocks import Block, Details, Figure, Grid, Heading, Links, Strong, Text, first_line
from bench.grouping import grouped
from bench.paper import Paper
from bench.records.record import Record
from bench.reporting.board import NOT_RUN, Board, row_of
from bench.reporting.budgets import make_curves
from bench.reporting.cells import listed, span
from bench.reporting.claims import ASSUMES, RULE, Judged, claims_grids
from bench.reporting.figures import budget_panels
from bench.reporting.findings import findings, is_usual, worth_grid
from bench.reporting.overall import blocks_of
from bench.reporting.selector_study import selector_studies
from bench.reporting.tables import Table
from bench.studies import DESIGNED_HERE, MAIN, STUDIES, SUPERVISION, Row, Study

_SETTING = (
    "Each method is compared with a baseline that has the same gold and nothing else, over five seeds. Unless another "
    "is named, the encoder is a frozen {}, and nothing is tuned. Significant means p < 0.05 after Holm's correction "
    "over the methods that were planned for that task and budget, but not over tasks. A gain that is not significant "
    "may still exist: the task's page gives its 95% interval."
)
_MANUAL = {"methods and profiles": "docs/methods.md", "weak labels": "docs/weak-labels.md", "tasks": "docs/tasks.md"}


class Leaderboard:
    def __init__(self, board: Board, papers: Sequence[type[Paper]], page: Path, folder: Path) -> None:
        self.board, self.papers, self.page, self.folder = board, papers, page, folder
        self.findings = list(findings(board))
        self.claims = [Judged(board, paper, claim) for paper in papers for claim in paper.claims]
        self.pages: dict[Path, list[Block]] = {}
        self.figures: dict[Path, Figure] = {}
        """Those that the pages link to."""
        self.pages[page] = list(self._overview())

    def _overview(self) -> Iterator[Block]:
        board, planned = self.board, self.board.design.rows
        usual = [table for table in board.tables if any(is_usual(board, row_of(row.first)) for row in table.rows)]
        curves, leads = make_curves(usual), ["baseline", *filter(None, (kind.lead for kind in SUPERVISION))]
        yield Heading("Leaderboard", 1)
        yield from self._not_run()
        yield Heading("What helps")
        yield from (Text(said, said[: said.index(". ") + 1]) for said in self.findings)
        yield Text(DESIGNED_HERE)
        yield from (self._linked(figure, self.page, self.folder) for figure in budget_panels(curves, leads))
        yield worth_grid(board, curves)
        yield Links(f"{_SETTING.format(board.encoder(next(iter(planned))))} For the terms, see", _MANUAL)
        yield Heading("The papers' claims")
        each = (block for claim in self.claims for block in claim.blocks())
        details = self._add("claims.md", "The papers' claims", [Text(RULE), Text(ASSUMES), *each])
        yield Links(f"{RULE} {ASSUMES} See", {"each comparison": details})
        yield from claims_grids(self.claims)
        main = self._main_rows()
        yield from (Heading(MAIN.title), board.grid(main))
        if apart := {row.method for row in planned if is_usual(board, row)} - {row.method for row in main}:
            yield Text(f"Run on only some of the tasks, and shown on their pages: {listed(sorted(apart))}.")
        by_task = grouped(filter(self._is_on_its_tasks_page, board.tables), lambda table: table.conditions.task)
        yield Links("Each task's intervals and curves:", {t: self._add_task(t, by_task[t]) for t in by_task})
        more = {study.title: self._add(f"{study.name}.md", study.title, self._study(study)) for study in STUDIES}
        more["The runs and their cost"] = self._add("README.md", "The published runs", [_cost(board)])
        yield Links(f"{_made_with(board.records)} Further pages:", more)

    def _not_run(self, study: Study | None = None) -> Iterator[Text]:
        studies = {row: one.name for row, one in self.board.design.rows.items() if study in (None, one)}
        if missing := Counter(studies[row] for row in self.board.missing if row in studies):
            where = "" if study else f" By study: {', '.join(f'{name} {count}' for name, count in missing.items())}."
            lead = f"Incomplete: {missing.total():,} of {len(studies):,} planned rows have not run yet."
            yield Text(f"{lead}{where} What is said here rests on the others.", lead)

    def _main_rows(self) -> list[Row]:
        """Those of the methods that run wherever they fit, and of plug-ins. Tasks with votes stand together."""
        board = self.board
        listed_apart = {method for cross in MAIN.crosses for method in cross.methods.split()}
        rows = [row for row, study in board.design.rows.items() if study is MAIN and row.method not in listed_apart]
        for row in board.found:
            is_new = row.method not in board.design.kinds or row.task not in board.design.own_gold
            rows += [row] * (is_new and row == Row(row.task, row.method, board.tasks[row.task].default_gold))
        return sorted(rows, key=lambda row: (bool(board.tasks[row.task].schema.segment_heads), row.task))

    def _is_on_its_tasks_page(self, table: Table) -> bool:
        studies = (self.board.design.rows.get(row_of(row.first)) for row in table.rows)
        return not table.conditions.selected and not any(study and study.paper for study in studies)

    def _study(self, study: Study) -> Iterator[Block]:
        board = self.board
        yield from self._not_run(study)
        if study is MAIN:
            yield board.grid(self._main_rows())
        yield from (block for paper in self.papers if paper.name == study.paper for block in _reproduced(board, paper))
        for cross in study.crosses:
            if any(cross.selectors):
                for one in selector_studies([table for table in board.tables if not table.awaited]):
                    yield from (Heading(one.title), one.grid)
            else:
                yield board.grid(study.rows(cross, board.design.own_gold))

    def _add_task(self, name: str, tables: Sequence[Table]) -> str:
        task = self.board.tasks[name]
        about = Text(f"{first_line(task)} {task.citation}.")
        shown = (block for block in blocks_of(tables) if not isinstance(block, Details))
        rest = Text(f"For other metrics and each class: bench report --results results --task {name}")
        return self._add(f"{name}/README.md", name, [about, *shown, rest])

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


def _reproduced(board: Board, paper: type[Paper]) -> Iterator[Block]:
    """Our scores beside the published ones."""
    lines = []
    for one in paper.experiments:
        found = board.found.get(Row.of_experiment(paper, one))
        for metric in one.published:
            ours = found and found.summary.interval(metric)
            score = (f"{ours.value:.3f}", span(ours.low, ours.high)) if ours else (NOT_RUN, "")
            lines.append((one.task, one.name, metric, *score, one.figure(metric), one.beside))
    yield Text(f"{paper.citation}. {paper.note} To make these runs: bench reproduce {paper.name}")
    header = "Task", "Method", "Metric", "Ours", "95% interval", "Published", "What the published figure is of"
    yield Grid(f"Ours are under the profile {paper.profile}, which is not the paper's model.", header, lines)


def _made_with(records: Sequence[Record]) -> str:
    versions = sorted({(record.protocol, record.versions.get("weaksup-bench", "?")) for record in records})
    return f"Run with weaksup-bench {listed([f'{release} (protocol {protocol})' for protocol, release in versions])}."


def _cost(board: Board) -> Grid:
    def line(name: str, runs: Sequence[Record]) -> tuple[str, ...]:
        hours = sum(record.seconds * int(record.hardware.get("threads", 1)) for record in runs) / 3600
        return name, f"{len(runs):,}", f"{hours:.2f}"

    by_study = grouped(board.records, lambda record: board.design.rows.get(row_of(record)))
    rows = [line(study.name if study else "others", by_study[study]) for study in (*STUDIES, None) if study in by_study]
    machines = sorted({f"{record.hardware['device']} in {record.precision or 'fp32'}" for record in board.records})
    title = f"Seconds × threads of each run, summed, on {listed(machines)}. A run encodes only what the cache lacks."
    return Grid(title, ("Study", "Runs", "Core-hours"), [*rows, line(Strong("All"), board.records)])
