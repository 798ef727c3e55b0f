"""`bench next`: the batch that the expert should code next."""

import json
import random
import re
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from bench.commands._arguments import checked
from bench.commands._cohort import Reading, Sheets, cohort_of, sheet_paths
from bench.data.answers import Disputes
from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.drafts.draft import seen_from
from bench.data.labellers import with_votes
from bench.data.sources import DataFolder
from bench.data.tables.dialects import caseless
from bench.data.tables.frames import TableLike
from bench.data.tables.gold_files import cohort_order, sheet_names
from bench.data.task import Task
from bench.data.task_file import OwnTask
from bench.data.text import prepare
from bench.display.blocks import Text
from bench.display.console import plural, warn
from bench.display.outputs import Outputs
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.labelling.batches import dealt, draw
from bench.labelling.sheets import Sheet, require_unused
from bench.model.encoder import Encoder
from bench.model.hub import locate
from bench.model.tokens import ExtraTokens
from bench.runs import plugins
from bench.runs.failures import failures_explained
from bench.runs.options import Location, Names, Options, as_list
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


@dataclass(frozen=True)
class _Batch:
    documents: Sequence[Document]
    """The random ones come first."""
    about: str
    """How they were chosen."""
    chosen_by: Mapping[str, str]
    folds: Mapping[str, object]


def _filled(batch: _Batch, n: int, source: str, why: str) -> _Batch:
    """The batch, unless it is empty. `why` explains one of fewer than `n` documents."""
    if not batch.documents:
        raise InputError(f"{source} has no document left to code: {why}.")
    if len(batch.documents) < n:
        warn(f"The batch has only {plural(len(batch.documents), 'document')}: {why}.")
    return batch


def _for_task(
    corpus: Corpus, options: Options, n: int, share: float, select: str | None, seed: int, generator: random.Random
) -> _Batch:
    selector = plugins.find(Selector, select or ("uncertain" if _paid(corpus) else "cover"))()
    drawn = draw(corpus, n, share, generator)
    count = min(n - len(drawn.random), len(drawn.candidates))
    chosen = _chosen(corpus, options, selector, drawn.candidates, count, seed) if count else []
    folds = {d.id: fold for d, fold in drawn.random} | {d.id: "train" for d in chosen}
    about = (
        f"{len(drawn.random):,} documents at random, to test on, and {len(chosen):,} by {selector.name}, to train on"
    )
    chosen_by = {name: selector.name if fold == "train" else "random" for name, fold in folds.items()}
    batch = _Batch([*(document for document, _ in drawn.random), *chosen], about, chosen_by, folds)
    return _filled(batch, n, corpus.task.name, _TAKEN)


def _for_cohort(documents: Sequence[Document], n: int, generator: random.Random) -> _Batch:
    """Each document with some text, and in no sheet yet, has the same chance."""
    free = [document for document in documents if document.words and not document.batched]
    drawn = generator.sample(free, min(n, len(free)))
    about = f"{len(drawn):,} of the cohort's {plural(len(documents), 'document')}, at random"
    batch = _Batch(drawn, about, {document.id: "random" for document in drawn}, {})
    return _filled(batch, n, "The cohort", "the rest stand in a sheet, or have no text")


def _to_settle(documents: Sequence[Document], disputes: Disputes) -> _Batch:
    disputed = {name for places in disputes.values() for name, _ in places}
    if not (listed := [document for document in documents if document.id in disputed]):
        raise InputError("--settle: the coders differ nowhere, or are settled. Are their sheets filled in, and listed?")
    about = f"{plural(len(listed), 'document')} in which the coders differ, on the rows that `to settle` marks"
    return _Batch(listed, about, {document.id: "dispute" for document in listed}, {})


def _check_flags(
    n: int | None, coders: Sized, overlap: float | None, settle: bool, chooses: bool, of_cohort: bool, sheets: Sized
) -> None:
    if overlap is not None and len(coders) < 2:
        raise InputError("--overlap needs two or more --coders, as in --coders ann,bo.")
    if settle and (n is not None or coders or chooses):
        raise InputError("--settle asks about every dispute. Leave out --n, --coders, --random and --select.")
    if of_cohort and chooses:
        raise InputError("A cohort's sheet is all drawn at random. Leave out --random and --select.")
    if sheets and not of_cohort:
        raise InputError("--gold-sheet is for a --cohort. List the task's own sheets in `gold_files`.")


def _files(out: Location, coders: Sequence[str]) -> dict[str, Path]:
    """Each coder's new sheet. With no coders, there is one, under an empty name."""
    if len(set(map(caseless, coders))) < len(coders) or not all(re.fullmatch(r"\w[\w -]*", name) for name in coders):
        raise InputError("Give --coders different names, of letters and digits, as in --coders ann,bo.")
    require_unused(target := Path(out).expanduser())
    files = {coder: target.with_stem(f"{target.stem}-{coder}") for coder in coders} or {"": target}
    for path in files.values():
        require_unused(path)
        Outputs().prepare(path, overwrite=False)
    return files


def _remember(source: Location, key: str, listed: Sequence[Path], new: Sequence[Path]) -> None:
    """Keeps the paths of a task's or a cohort's sheets in the cache, and warns of an earlier one that `key` lacks."""
    log = cache_folder("sheets") / digest(str(Path(source).expanduser().resolve()))
    drawn = dict.fromkeys(json.loads(log.read_text()) if log.exists() else [])
    known, names = {path.resolve() for path in (*listed, *new)}, ", ".join(path.name for path in new)
    if unlisted := [path.name for path in map(Path, drawn) if path.exists() and path not in known]:
        warn(
            f"{key} does not list {', '.join(unlisted)}, drawn earlier, so {names} may repeat its documents or give "
            f"them other folds. If it is in use, list it, delete {names} and draw again."
        )
    write_text(log, json.dumps([*drawn, *(str(path.resolve()) for path in new)]))


def _listing_of_task(spec: TaskSpec, task: Task, new: Sequence[Path]) -> str:
    """Notes the new sheets, and says where the user must list them."""
    if isinstance(task, OwnTask):
        _remember(str(spec), "`gold_files`", task.sheets, new)
    listed = ", ".join(f'"{seen_from(Path(str(spec)).expanduser().parent, path)}"' for path in new)
    return f"Add {listed} to `gold_files` in the task file before you draw another sheet, even if not filled yet."


def _listing_of_cohort(cohort: TableLike, earlier: Sequence[Path], new: Sequence[Path]) -> str:
    if isinstance(cohort, str | Path):
        _remember(cohort, "--gold-sheet", earlier, new)
    return "Work from the top, and skip none. Give each sheet to `bench predict` and `bench next`, with --gold-sheet."


@keeps_warnings
@checked
def next_documents(
    task: TaskSpec,
    n: int | None = None,
    out: Location | None = None,
    *,
    random_share: float | None = None,
    select: str | None = None,
    coders: Names | None = None,
    overlap: float | None = None,
    settle: bool = False,
    cohort: TableLike | None = None,
    gold_sheet: Sheets | None = None,
    seed: int = 0,
    encoder: Location | None = None,
    settings: Values | None = None,
    data: Location | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Writes a sheet of `n` documents with no gold. The `random_share` of them is drawn at random, to be tested on.

    Each of the `coders` gets a sheet, and all code the share `overlap`. `settle` asks again where they differ.
    A `cohort` is read as in `predict`. Its documents are all drawn at random, from those in no `gold_sheet`.
    """
    share, shared = 0.25 if random_share is None else random_share, 0.2 if overlap is None else overlap
    names, sheets = list(map(str, as_list(coders or []))), sheet_paths(gold_sheet)
    if out is None or not (settle or (n or 0) > 0) or not (0 <= share <= 1 and 0 <= shared <= 1):
        raise InputError("Give --n from 1, a new sheet with --out, and --random and --overlap from 0 to 1.")
    _check_flags(n, names, overlap, settle, bool(select) or random_share is not None, cohort is not None, sheets)
    files, options = _files(out, names), Options.of(data=data, encoder=encoder, settings=settings)
    corpus = Session().unfinished_corpus(task, options, votes=cohort is None)
    loaded, heads = corpus.task, corpus.task.schema.heads
    documents: Sequence[Document]
    if cohort is None:
        documents, generator = corpus.documents, random.Random(f"{seed} {len(_paid(corpus))}")
        disputes = corpus.answers(documents).disputes(heads) if settle else {}
    else:
        read = cohort_of(corpus, cohort, reading, sheets)
        documents, disputes, generator = read.documents, read.disputes, random.Random(f"{seed} {len(sheets)}")
    if n is None:
        batch = _to_settle(documents, disputes)
    elif cohort is None:
        batch = _for_task(corpus, options, n, share, select, seed, generator)
    else:
        batch = _for_cohort(documents, n, generator)

    shares, order = dealt(batch.documents, list(files), shared), list(batch.documents)
    generator.shuffle(order)  # so that a sheet which is filled halfway has every kind
    order = order if cohort is None else sorted(order, key=cohort_order)
    files = {coder: path for coder, path in files.items() if shares[coder]}
    # A label that the table gives to every document would only sway the codes.
    asked = [head for head in heads if names or head.unit == "segment" or not all(d.label for d in order)]
    columns = sheet_names(loaded.sheet_columns) if isinstance(loaded, OwnTask) and cohort is None else {}
    sheet = Sheet(asked, columns, loaded.codebook)
    for coder, path in files.items():
        rows = [document for document in order if document.id in shares[coder]]
        content = sheet.settling(path, rows, disputes) if settle else sheet.batch(path, rows, batch.folds, coder)
        Outputs().write(path, content)

    paths = list(files.values())
    then = _listing_of_task(task, loaded, paths) if cohort is None else _listing_of_cohort(cohort, sheets, paths)
    both = f" Every coder has the same {plural(len(set.intersection(*shares.values())), 'document')}." * (
        len(names) > 1
    )
    to_fill = ", ".join(sheet.column(head.name) for head in asked)
    done = f"Wrote {', '.join(map(str, paths))}: {batch.about}.{both} Fill in {to_fill}. {then}"
    listing = [
        {"document": d.id, "chosen_by": batch.chosen_by[d.id], "fold": batch.folds.get(d.id)}
        | ({"coders": [coder for coder in names if d.id in shares[coder]]} if names else {})
        for d in order
    ]
    return Result({"documents": listing, "file": str(paths[0]), "files": list(map(str, paths))}, [Text(done)])
