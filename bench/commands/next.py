"""`bench next`: the batch that the expert should code next."""

import json
import random
from collections.abc import Sequence
from pathlib import Path

from bench.commands._arguments import checked
from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.drafts.draft import seen_from
from bench.data.labellers import with_votes
from bench.data.sources import DataFolder
from bench.data.tables.gold_files import sheet_names
from bench.data.task_file import OwnTask
from bench.data.text import prepare
from bench.display.blocks import Text
from bench.display.console import plural, warn
from bench.display.outputs import Outputs
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.labelling.batches import draw
from bench.labelling.sheets import Sheet, require_unused
from bench.model.encoder import Encoder
from bench.model.hub import locate
from bench.model.tokens import ExtraTokens
from bench.runs import plugins
from bench.runs.failures import failures_explained
from bench.runs.options import Location, Options
from bench.runs.plan import TaskSpec
from bench.runs.resolution import resolve
from bench.runs.session import Session
from bench.runs.zero_shot import describers_of, zero_shot_votes
from bench.settings import Values
from bench.storage import cache_folder, digest, write_text
from bench.training.selector import Selector, next_batch

_TAKEN = "the rest have gold, stand in a sheet, or are in a group that is tested on"


def _paid(corpus: Corpus) -> list[Document]:
    return [d for d in corpus.documents if corpus.task.schema.is_gold(d) and d.split in (None, "train")]


def _chosen(
    corpus: Corpus, options: Options, selector: Selector, among: Sequence[Document], count: int, seed: int
) -> list[Document]:
    task, paid, data = corpus.task, _paid(corpus), DataFolder(options.data)
    settings = resolve((), (), task, "light", options.settings).settings
    encoder = Encoder(locate(settings.encoder, data), ExtraTokens(corpus.speakers, task.markers), settings)
    describers = describers_of(task.labellers, data) if paid else {}

    def prepared(documents: Sequence[Document]) -> list[Document]:
        votes = zero_shot_votes(documents, task.labellers, describers)
        return with_votes((prepare(document, settings, task.schema.has_passages) for document in documents), votes)

    with failures_explained():
        return next_batch(selector, task, encoder, seed, paid, among, count, prepared)


def _remember(task: OwnTask, spec: TaskSpec, sheet: Path) -> None:
    """Keeps the paths of a task's sheets in the cache, and warns of an earlier one that its task file does not list."""
    log = cache_folder("sheets") / digest(str(Path(str(spec)).expanduser().resolve()))
    drawn = dict.fromkeys(json.loads(log.read_text()) if log.exists() else [])
    listed = {path.resolve() for path in (*task.sheets, sheet)}
    if unlisted := [path.name for path in map(Path, drawn) if path.exists() and path not in listed]:
        warn(
            f"`gold_files` does not list {', '.join(unlisted)}, drawn earlier, so {sheet.name} may repeat its "
            f"documents or give them other folds. If it is in use, list it, delete {sheet.name} and draw again."
        )
    write_text(log, json.dumps([*drawn, str(sheet.resolve())]))


@keeps_warnings
@checked
def next_documents(
    task: TaskSpec,
    n: int,
    out: Location,
    *,
    random_share: float = 0.25,
    select: str | None = None,
    seed: int = 0,
    encoder: Location | None = None,
    settings: Values | None = None,
    data: Location | None = None,
) -> Result:
    """Writes a sheet of `n` documents with no gold. The `random_share` of them is drawn at random, to be tested on."""
    if n < 1 or not 0 <= random_share <= 1:
        raise InputError("Give --n from 1, and --random from 0 to 1.")
    require_unused(target := Path(out).expanduser())
    Outputs().prepare(target, overwrite=False)
    options = Options.of(data=data, encoder=encoder, settings=settings)
    corpus = Session().unfinished_corpus(task, options, votes=True)
    loaded, paid = corpus.task, _paid(corpus)
    selector = plugins.find(Selector, select or ("uncertain" if paid else "cover"))()
    generator = random.Random(f"{seed} {len(paid)}")
    drawn = draw(corpus, n, random_share, generator)
    count = min(n - len(drawn.random), len(drawn.candidates))
    chosen = _chosen(corpus, options, selector, drawn.candidates, count, seed) if count else []
    batch: list[tuple[Document, int | None]] = [*drawn.random, *((document, None) for document in chosen)]
    if not batch:
        raise InputError(f"{loaded.name} has no document left to code: {_TAKEN}.")
    if len(batch) < n:
        warn(f"The batch has only {plural(len(batch), 'document')}: {_TAKEN}.")
    generator.shuffle(batch)  # so that a sheet which is filled halfway has both kinds
    names = sheet_names(loaded.sheet_columns) if isinstance(loaded, OwnTask) else {}
    sheet = Sheet(loaded.schema.gold_heads, names, loaded.codebook)
    Outputs().write(target, sheet.batch(target, batch))
    if isinstance(loaded, OwnTask):
        _remember(loaded, task, target)
    documents = [
        {
            "document": document.id,
            "chosen_by": selector.name if fold is None else "random",
            "fold": "train" if fold is None else fold,
        }
        for document, fold in batch
    ]
    listed = seen_from(Path(str(task)).expanduser().parent, target)
    columns = ", ".join(sheet.column(head.name) for head in sheet.heads)
    done = (
        f"Wrote {out}: {len(drawn.random):,} documents at random, to test on, and {len(chosen):,} by {selector.name}, "
        f'to train on. Fill in {columns}. Add "{listed}" to `gold_files` in the task '
        "file before you draw another sheet, even if this one is not filled yet."
    )
    return Result({"documents": documents, "file": str(target)}, [Text(done)])
