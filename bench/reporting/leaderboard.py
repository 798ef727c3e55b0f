"""`bench leaderboard`: a page that is a pure function of the published records. Writing it never imports torch."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from bench import plugins
from bench.console import plural, warn
from bench.exceptions import InputError, RunError
from bench.paper import Paper
from bench.reporting import figures, findings, formats, sections
from bench.reporting.blocks import Block, Bullets, Details, Figure, Grid, Heading, Text
from bench.reporting.budgets import Curves, make_curves
from bench.reporting.report import summary_of
from bench.reporting.result import Result
from bench.reporting.selection import Names
from bench.reporting.tables import Table, grouped, make_tables
from bench.storage import digest, write_text
from bench.studies.options import DEFAULT_SEEDS, Location
from bench.studies.records import Record, read_folder
from bench.task import Task

_INTRODUCTION = (
    "Written by bench leaderboard from the records in results/, five seeds for each row. Intervals are 95%, and cover "
    "both the choice of test documents and chance in training. A difference counts as shown only where its p-value, "
    "after Holm's correction over its table, is under 0.05. One that is not shown may still exist: read its interval. "
    "Seconds are the median of a run, which encodes and adapts only what the cache lacks. The method is in "
    "docs/protocol.md."
)


def _published(folder: Path) -> list[Record]:
    """Whole rows of open tasks, at their study's settings."""
    tasks = {name for name, task in plugins.registry(Task).classes.items() if task.source and task.source.downloads}
    records = [record for _, record in read_folder(folder, strict=True)]
    fit = [
        r
        for r in records
        if r.task in tasks and r.seed in DEFAULT_SEEDS and not (r.sample or r.overridden or r.own_pools)
    ]
    rows = (row for table in make_tables(fit) for row in table.rows if len(row.records) == len(DEFAULT_SEEDS))
    kept = list({record.key: record for row in rows for record in row.records}.values())
    if len(kept) < len(records):
        warn(
            f"Left out: {plural(len(records) - len(kept), 'record')} in {folder}. A row needs seeds 0 to 4 of an open "
            "task's real data, with no changed setting or pool."
        )
    if not kept:
        raise InputError(f"{folder} has no published records. Make them with `bench leaderboard --run`.")
    return kept


def _title(table: Table) -> str:
    c = table.conditions
    return f"{c.task} ({', '.join(filter(None, (c.profile, c.study)))})"


def _findings(tables: Sequence[Table], curves: Sequence[Curves]) -> list[str]:
    found = [f"{_title(t)}. {words}" for t in tables if not t.conditions.labels and (words := findings.about(t))]
    return found + [f"{c.tables[0].conditions.task} (label budgets). {' '.join(c.verdicts())}" for c in curves]


def _quoted() -> Iterator[Block]:
    yield Heading("Published figures on the restricted data")
    yield Text("Quoted from the papers, and not reproduced. They are on other data than every table above.")
    for paper in plugins.registry(Paper).classes.values():
        quoted = [experiment for experiment in paper.experiments if experiment.published]
        yield Heading(f"{paper.citation}, on {paper.task}", 3)
        yield Text(paper.note)
        for title, rows in grouped(quoted, lambda experiment: experiment.table).items():
            cells = [(row.name, *(row.figure(name) for name in rows[0].published)) for row in rows]
            yield Grid(title, ("Method", *rows[0].published), cells)


def _page(tables: Sequence[Table], folder: Path, page: Path) -> tuple[list[Block], dict[Path, Figure]]:
    files: dict[Path, Figure] = {}

    def linked(figure: Figure, table: Table, *kind: str) -> Figure:
        c = table.conditions
        path = folder / c.task / f"{'-'.join([c.profile, *kind])}.svg"
        path = path.with_stem(f"{path.stem}-{digest(repr(c))[:8]}") if path in files else path
        files[path] = figure
        return replace(figure, path=quote(Path(os.path.relpath(path, page.parent)).as_posix()))

    curves = make_curves(tables)
    blocks: list[Block] = [Heading("Leaderboard", 1), Heading("Findings"), Bullets(_findings(tables, curves))]
    blocks.append(Text(_INTRODUCTION))
    for task, own in grouped(tables, lambda table: table.conditions.task).items():
        for table in (table for table in own if not table.conditions.labels):
            blocks.append(sections.heading(table, tables))
            if not table.conditions.trials:
                declared = plugins.registry(Task).classes[task]
                costly = [name for name in declared.off_leaderboard if name not in {r.name for r in table.rows}]
                absent = f" Left out for its cost: {', '.join(costly)}." if costly else ""
                blocks.append(Text(f"{plugins.summary(declared)} {declared.citation}.{absent}"))
            blocks += sections.ranking(table)
            kind = "tuned" if table.conditions.trials else "main"
            blocks += [linked(figure, table, kind) for figure in figures.differences(table)]
            blocks.append(Details("Other metrics", list(sections.table_overview(table))))
            blocks.append(Details("By class, with confusion matrices", list(sections.table_by_class(table))))
        for budget in (found for found in curves if found.tables[0] in own):
            blocks += [*budget.blocks(), linked(figures.budget_curves(budget), budget.tables[0], "budgets")]
    return [*blocks, *_quoted()], files


def leaderboard(
    *,
    results: Location | None = None,
    out: Location | None = None,
    check: bool = False,
    run: bool = False,
    task: Names | None = None,
    method: Names | None = None,
    data: Location | None = None,
    profile: str | None = None,
    jobs: int | None = None,
) -> Result:
    """Writes the page, or with `check` fails if it is stale. `run` first makes the records that are missing."""
    folder, page = Path(results or "results").expanduser(), Path(out or "leaderboard.md").expanduser()
    if not run and (task or method or profile):
        raise InputError("--task, --method and --profile choose what --run runs. The page always has every record.")
    failed = []
    if run:
        from bench.studies.publishing import publish

        failed = publish(folder, task, method, data, profile, jobs or 0)
    tables = make_tables(_published(folder))
    blocks, files = _page(tables, folder, page)
    text = formats.markdown(blocks)
    if check:
        if not (page.is_file() and page.read_text(encoding="utf-8") == text and all(map(Path.is_file, files))):
            raise RunError(f"{page} is stale: it is not what the records in {folder} give. Run `bench leaderboard`.")
    else:
        for path, figure in files.items():
            write_text(path, figure.svg())
        write_text(page, text)
    found = _findings(tables, make_curves(tables))
    done = Text(f"{page} is current." if check else f"Wrote {page}.")
    values = {"findings": found, "summary": summary_of(tables), "failed": [failure.as_json() for failure in failed]}
    return Result(values, [*([Bullets(found)] if found else []), *(Text(f.message) for f in failed), done])
