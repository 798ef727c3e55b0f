"""`bench data`: check a task's data, fetch it for an offline machine, or write its sample."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from bench.commands._arguments import checked
from bench.data import corpus as corpora
from bench.data.copies import first_linked
from bench.data.corpus import Corpus
from bench.data.documents import PARTS, Document
from bench.data.downloads import Download, fetch
from bench.data.heads import CODES, LABEL, Head
from bench.data.labellers import voters_of
from bench.data.repeats import repeated_texts
from bench.data.sources import SAMPLE_MARK, DataFolder, Source
from bench.data.splits import FOLDS, TRAINS_ONLY
from bench.data.tallies import Tally, abstentions, tallies
from bench.data.task import Task
from bench.data.text import LONG_TEXT
from bench.display.blocks import Block, Bullets, Grid, Heading, Text
from bench.display.console import plural, warn
from bench.display.csv_files import csv_text
from bench.display.outputs import Outputs
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.logic.crisp import broken as broken_rules
from bench.model.hub import copy_into, locate
from bench.profiles import profile_settings
from bench.reporting.labellers import abstentions_table, labellers_as_json, labellers_table
from bench.runs import plugins
from bench.runs.options import DataOptions, Location, Options, as_list
from bench.runs.plan import TaskSpec
from bench.runs.session import Session
from bench.runs.zero_shot import described, with_described_votes
from bench.settings import Settings, pick
from bench.storage import make_folder, replacing

_FOLD_TABLES = Outputs("folds")
_SAMPLES = Outputs("sample")


@checked
def load_corpus(task: TaskSpec, **options: Unpack[DataOptions]) -> Corpus:
    """A task's documents, read and checked.

    `corpus.experts` has each expert's own answers.
    """
    return Session().corpus(task, Options.of(**options))


def _gold_counts(head: Head, documents: Sequence[Document]) -> dict[str, int]:
    return dict(zip(head.classes, map(int, head.targets(documents).values.sum(0)), strict=False))


def _counts(corpus: Corpus) -> dict[str, int]:
    documents = corpus.documents
    counts = {
        "documents": len(documents),
        "segments": sum(len(document.segments) for document in documents),
        "groups": len({group for _, group in corpus.places.values()}),
        "unlabelled_documents": sum(document.label is None for document in documents),
    }
    for head in corpus.task.schema.segment_heads:
        counts["coded_documents"] = sum(document.coded for document in documents)
        counts["annotated_segments"] = sum(s.codes is not None for document in documents for s in document.segments)
        gold = head.targets(documents)
        for output, values, asked in zip(head.outputs, gold.values.T, gold.asked.T, strict=True):
            if output not in head.full_names:
                counts[f"segments_with_{output}"] = int(values.sum())
            elif unasked := int((gold.known & ~asked).sum()):
                counts[f"segments_not_asked_about_{output}"] = unasked
    return counts


def _gold_violations(corpus: Corpus) -> dict[str, dict[str, int]]:
    schema = corpus.task.schema
    rules = schema.parsed_rules
    segments, documents = np.zeros(len(rules), int), np.zeros(len(rules), int)
    for document in (document for document in corpus.documents if document.coded and rules):
        gold, applies = schema.segment_targets([document]), schema.applies([document])
        whole, label = (gold.asked == applies).all(1), (*schema.labels, None).index(document.label)
        broken = broken_rules(rules, gold.values[whole] > 0, label, applies[whole])
        broken[[rule.joint and document.label is None for rule in rules]] = False
        segments += broken.sum(1)
        documents += broken.any(1)
    return {rule.text: {"segments": int(segments[i]), "documents": int(documents[i])} for i, rule in enumerate(rules)}


def _labellers(corpus: Corpus, data: DataFolder) -> dict[str, Tally]:
    labellers = corpus.task.labellers
    documents: Sequence[Document] = corpus.documents
    try:
        documents = with_described_votes(documents, labellers, data)
    except InputError as error:
        warn(f"The labellers with `descriptions` are left out of this check. {error}")
    left_out = described(labellers).keys() - voters_of(documents)
    return tallies(corpus.task.schema, documents, labellers, left_out, name_crowd=True)


def _folds_table(corpus: Corpus, places: Sequence[object]) -> str:
    ids = [document.id for document in corpus.documents]
    columns = [("document", *ids), ("fold", *places)]
    if firsts := first_linked(holders for leak in corpus.leaks for holders in leak.holders):
        columns.append(("passages_link_it_to", *(ids[firsts[one]] if one in firsts else "" for one in range(len(ids)))))
    return csv_text(zip(*columns, strict=True))


@keeps_warnings
@checked
def check_data(
    task: TaskSpec, *, folds: Location | None = None, overwrite: bool = False, **options: Unpack[DataOptions]
) -> Result:
    """Reads and validates a task's data without training. `folds` is a CSV file for each document's fold or split."""
    if folds is not None:
        _FOLD_TABLES.prepare(Path(folds).expanduser(), overwrite, "--folds")
    corpus = Session().corpus_to_check(task, Options.of(**options), lists_leaks=folds is not None)
    if corpus.task.source is None and (corpus.task.pools or corpus.task.settings("light")):
        Session.check_task_names(corpus.task, [])
    try:
        corpus.require_whole_test()
    except InputError as error:
        warn(f"It cannot be run yet. {error}")
    schema, documents, pools = corpus.task.schema, corpus.documents, corpus.pools
    for name in (name for name in pools if pools[name] == "present" and corpus.is_own_pool(name)):
        corpus.pool(name)
    places: Sequence[object] = [document.split for document in documents]
    if corpus.folds:
        places = ["train" if fold == TRAINS_ONLY else fold for fold in corpus.folds]
    gold, sizes = {head.name: _gold_counts(head, documents) for head in schema.heads}, Counter(places)
    roles = Counter(s.role for document in documents for s in document.segments if s.role)
    splits = {
        place if place in PARTS else f"fold {place}": sizes[place] for place in (*range(FOLDS), *PARTS) if sizes[place]
    }
    counts, repeats, violations = _counts(corpus), repeated_texts(corpus), _gold_violations(corpus)
    name = f"{corpus.task.name} (synthetic sample)" if corpus.sample else corpus.task.name
    tables = {
        "Count": {key.replace("_", " "): n for key, n in counts.items()},
        "Split": splits,
        "Role": roles,
        **{f"Gold of {head}": classes for head, classes in gold.items()},
    }
    blocks: list[Block] = [
        Heading(f"{name}: fingerprint {corpus.fingerprint}"),
        *(Grid("", (kind, ""), [(str(k), f"{n:,}") for k, n in rows.items()]) for kind, rows in tables.items() if rows),
        Text(
            f"Whole texts of {LONG_TEXT} letters or more: {repeats['across_documents']:,} in several documents, "
            f"{repeats['across_splits']:,} of them in several splits or folds."
        ),
    ]
    if pools:
        blocks.append(Grid("", ("Pool", "State"), list(pools.items())))
    labellers = _labellers(corpus, DataFolder(Options.of(**options).data))
    silences = abstentions(schema, documents, corpus.task.labellers)
    blocks += [*labellers_table(labellers, 200), *abstentions_table(silences)]
    if violations:
        rows = [(rule, f"{count['segments']:,}", f"{count['documents']:,}") for rule, count in violations.items()]
        blocks.append(
            Grid("Gold labels that break a rule are kept as they are", ("Rule", "Segments", "Documents"), rows)
        )
    if folds is not None:
        _FOLD_TABLES.write(Path(folds).expanduser(), _folds_table(corpus, places))
        blocks.append(Text(f"Wrote {folds}."))
    values = {"task": corpus.task.name, "sample": corpus.sample, "fingerprint": corpus.fingerprint, **counts}
    more = {
        "splits": splits,
        "roles": dict(roles),
        "pools": pools,
        "repeated_texts": repeats,
        "labellers": labellers_as_json(labellers),
        "abstentions": silences,
        "gold_violations": violations,
    }
    return Result(
        {**values, "heads": gold, "labels": gold.get(LABEL, {}), "codes": gold.get(CODES, {}), **more}, blocks
    )


def _bring(source: Source, download: Download, folder: DataFolder) -> Path:
    """Copies the file from another of the data folders where it is there, and downloads it otherwise."""
    target = folder.places[0] / source.name / download.name
    candidates = (home / download.name for home in folder.homes(source))
    present = next(filter(Path.is_file, candidates), None)
    if present is None:
        fetch(download, target.parent, source.terms)
    elif present != target:
        with replacing(target) as scratch:
            shutil.copyfile(present, scratch)
    return target


@checked
def fetch_data(
    task: TaskSpec | Sequence[TaskSpec] | None = None,
    *,
    data: Location | None = None,
    profile: str | None = None,
    encoder: Location | Sequence[Location] | None = None,
) -> Result:
    """Fills one data folder with open data and encoders: by default, every open task's under its default profile."""
    installed = plugins.registry(Task).classes
    specs: list[TaskSpec] = as_list(task or [name for name, kind in installed.items() if not kind().restricted])
    tasks = [plugins.load_task(spec) for spec in specs]
    encoders = [str(name) for name in as_list(encoder)] if encoder else []
    for one in tasks if profile or not encoder else ():
        for name in [profile] if profile else ["light", "paper"] if one.restricted else ["light"]:
            values = {**profile_settings(name, bool(one.schema.segment_heads)), **one.settings(name)}
            encoders.append(pick(Settings, values).encoder)
    describing = [labeller.encoder for one in tasks for labeller in described(one.labellers).values()]
    home = DataFolder().places[0] if data is None else Path(data).expanduser()
    make_folder(home, "name another with --data")
    folder = DataFolder(home)
    if folder.sample:
        raise InputError(f"{home} holds a synthetic sample. Name another folder with --data.")
    sources = list(dict.fromkeys(filter(None, (s for one in tasks for s in (one.source, *one.pools.values())))))
    models = [
        copy_into(home, name, locate(name, folder, name in describing)) for name in dict.fromkeys(encoders + describing)
    ]
    files = [_bring(source, download, folder) for source in sources for download in source.downloads]
    terms = [f"{s.name}{'' if s.downloads else ' is not fetched'}: {s.terms}" for s in sources]
    done = f"{home} holds {plural(len(files), 'data file')} and {plural(len(models), 'encoder')}. Use it with --data."
    listing = {"folder": str(home), "files": list(map(str, files)), "encoders": list(map(str, models))}
    return Result(listing, [*([Bullets(terms)] if terms else []), Text(done)])


@checked
def write_sample(task: TaskSpec, out: Location, *, overwrite: bool = False) -> Result:
    """Writes a task's synthetic sample in its real file format."""
    folder, sampled = Path(out).expanduser(), plugins.load_task(task)
    make_folder(folder, "name another with --out")
    if any(folder.iterdir()) and not (folder / SAMPLE_MARK).is_file():
        raise InputError(f"{folder} is not empty, and a sample must not mix with real data. Name another with --out.")
    with tempfile.TemporaryDirectory(prefix="bench-sample-") as scratch:
        corpora.write_sample(sampled, Path(scratch))
        paths = filter(Path.is_file, sorted(Path(scratch).rglob("*")))
        contents = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths}
    for name, content in contents.items():
        _SAMPLES.prepare(folder / name, overwrite, content=content)
    # The mark comes first, so that half a sample cannot pass for real data.
    for name in sorted(contents, key=lambda name: name != SAMPLE_MARK):
        _SAMPLES.write(folder / name, contents[name])
    files, done = list(contents), Text(f"Wrote a synthetic sample of {sampled.name} in {folder}:")
    return Result({"folder": str(folder), "files": files}, [done, Bullets(files)])
