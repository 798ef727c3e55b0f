"""`bench leaderboard`: pages that are a pure function of the published records."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

from bench.commands._arguments import checked
from bench.data.task import Task
from bench.display import formats
from bench.display.blocks import Text
from bench.display.console import plural, warn
from bench.display.drawing import drawn
from bench.display.outputs import Outputs
from bench.display.result import Result
from bench.exceptions import InputError, RunError
from bench.grouping import grouped
from bench.paper import Paper
from bench.records.folder import read_folder
from bench.records.record import Record
from bench.reporting.board import Board, row_of
from bench.reporting.leaderboard import Leaderboard
from bench.reporting.overall import summary_of
from bench.reporting.tables import make_tables
from bench.runs import plugins, publishing
from bench.runs.options import DEFAULT_SEEDS, Location, Names, Options
from bench.storage import file_digest, write_text
from bench.studies import Row

_MARK = "<!-- Written by bench leaderboard, which replaces this file. -->\n\n"
_RECEIPTS = "page-receipts.txt"
"""In the folder of records. By it, the command knows its own pages in another clone."""


def _published(folder: Path, planned: Collection[Row]) -> list[Record]:
    """Whole rows of open tasks, at the default settings or a study's."""
    tasks, records = plugins.open_tasks(), [record for _, record in read_folder(folder, strict=True)]
    real = (r for r in records if r.task in tasks and r.seed in DEFAULT_SEEDS and not r.sample)
    fit = (r for r in real if not (r.own_pools or r.labels) and (not r.overridden or row_of(r) in planned))
    rows = (row for table in make_tables(fit) for row in table.rows if len(row.records) == len(DEFAULT_SEEDS))
    whole = {record.key: record for row in rows for record in row.records}.values()
    # Its findings compare tasks and budgets, so the page has one protocol: that of most records.
    kept = max(grouped(whole, lambda record: record.protocol).values(), key=len, default=[])
    if len(kept) < len(records):
        warn(
            f"Left out: {plural(len(records) - len(kept), 'record')} in {folder}. A row needs seeds 0 to 4 of an open "
            "task's real data, with no --labels, pool or setting that no study has, under the protocol of most rows."
        )
    if not kept:
        raise InputError(f"{folder} has no published records. Make them with `bench leaderboard --run`.")
    return kept


@checked
def leaderboard(
    *,
    results: Location | None = None,
    out: Location | None = None,
    check: bool = False,
    run: bool = False,
    study: Names | None = None,
    task: Names | None = None,
    method: Names | None = None,
    data: Location | None = None,
    profile: str | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
) -> Result:
    """Writes the pages, or with `check` fails if one is stale. `run` first makes the records that are missing."""
    folder, page = Path(results or "results").expanduser(), Path(out or "leaderboard.md").expanduser()
    if not run and (study or task or method or profile):
        raise InputError("--study, --task, --method and --profile choose what --run runs. The page has every record.")
    receipts = folder / _RECEIPTS
    pages = Outputs("leaderboard", receipts.read_text("utf-8").split() if receipts.is_file() else ())
    failed = []
    if run:
        pages.prepare(page, overwrite or check)
        failed = publishing.publish(
            study, task, method, Options.of(data=data, profile=profile, results=folder), jobs or 0
        )
    design = publishing.design()
    board = Board(design, _published(folder, design.rows), plugins.registry(Task).classes)
    papers = filter(plugins.is_built_in, plugins.registry(Paper).classes.values())
    site = Leaderboard(board, list(papers), page, folder)
    texts = {path: _MARK + formats.markdown(blocks) for path, blocks in site.pages.items()}
    if check:
        for path in (page, *texts, *site.figures):
            if not path.is_file() or (path in texts and path.read_text("utf-8") != texts[path]):
                raise RunError(f"{path} is stale: the records in {folder} give another. Run `bench leaderboard`.")
    else:
        contents: dict[Path, str | bytes] = {**{path: drawn(one) for path, one in site.figures.items()}, **texts}
        for path, content in contents.items():
            pages.prepare(path, overwrite, "--out" if path == page else "--results", content)
        for path, content in contents.items():
            pages.write(path, content)
        write_text(receipts, "".join(sorted(f"{pages.receipt(path, file_digest(path))}\n" for path in contents)))
    values = {
        "findings": site.findings,
        "missing": [asdict(row) | {"settings": dict(row.settings)} for row in board.missing],
        "claims": [claim.as_json() for claim in site.claims],
        "summary": summary_of(board.tables),
        "failed": [failure.as_json() for failure in failed],
    }
    done = f"{page} is current." if check else f"Wrote {page}, and a page for each task in {folder}."
    return Result(values, map(Text, [*(failure.message for failure in failed), done]))
