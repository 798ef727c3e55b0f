"""For `bench errors --suspect`: the gold that an expert should check again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.sources import DataFolder
from bench.data.tables.corrections import checked_units
from bench.data.task_file import OwnTask
from bench.data.votes import Poll
from bench.display.blocks import Block, Grid, Text
from bench.display.console import plural
from bench.display.outputs import Outputs
from bench.display.result import Result
from bench.exceptions import InputError
from bench.labelling.sheets import Sheet, require_unused
from bench.records.predictions import Decided
from bench.records.record import Record
from bench.runs.options import Location, Options
from bench.runs.zero_shot import with_described_votes
from bench.scoring.predictions import Probabilities, average, chances_of
from bench.scoring.suspects import doubts

Seeds = Sequence[tuple[Record, Mapping[str, Decided]]]


def _held_out(corpus: Corpus, seeds: Seeds) -> tuple[list[Document], list[Probabilities]]:
    """The documents that some seed tested or validated on, and the mean of those seeds' probabilities."""
    by_position = defaultdict(list)
    for record, parts in seeds:
        # A control may have trained on the validation gold.
        for part in (parts[name] for name in parts if name == "test" or record.kind != "control"):
            for position, probabilities in zip(part.positions, part.probabilities, strict=True):
                by_position[position].append(probabilities)
    positions = sorted(by_position)
    return [corpus.documents[i] for i in positions], [average(by_position[i]) for i in positions]


def _earlier_sheets(corpus: Corpus, out: Location | None) -> list[Path]:
    sheets = corpus.task.corrections if isinstance(corpus.task, OwnTask) else []
    return [path for path in sheets if out is None or path.resolve() != Path(out).expanduser().resolve()]


def suspects(
    corpus: Corpus, name: str, seeds: Seeds, count: int, out: Location | None, data: Location | None
) -> Result:
    task, head = corpus.task, corpus.task.schema.ranked
    if head.name not in seeds[0][0].trained:
        raise InputError(f"{name} never trains the '{head.name}' head. Name another --method.")
    if out is not None:
        require_unused(Path(out).expanduser())
    held, probabilities = _held_out(corpus, seeds)
    documents = with_described_votes(held, task.labellers, DataFolder(Options.of(data=data).data))
    targets, poll = head.targets(documents), Poll.of(head, documents)
    if not (known := targets.known).any():
        raise InputError(f"{name} has no held-out prediction of any gold.")
    tables = np.where(targets.asked, targets.values, np.nan), chances_of(task.schema, head, documents, probabilities)
    gold, model = (table[known, : len(head.classes)].astype(np.float64) for table in tables)
    doubt = doubts(gold, model, poll.shares[known], poll.covered[known], head.exclusive)
    units = list(compress(((document, span.start) for document in documents for span in head.spans(document)), known))
    earlier, columns = _earlier_sheets(corpus, out), task.sheet_columns if isinstance(task, OwnTask) else {}
    checked = checked_units(corpus.documents, earlier, corpus.task.schema, columns)[head]
    doubted = [i for i in np.argsort(-doubt, kind="stable") if doubt[i] > 0]
    unchecked = [i for i in doubted if (units[i][0].id, units[i][1]) not in checked]
    chosen = [units[i] for i in unchecked[:count]]
    listed = [{"document": units[i][0].id, "segment": units[i][1], "doubt": float(doubt[i])} for i in unchecked[:count]]
    every = int(head.targets(corpus.documents).known.sum())
    blocks: list[Block] = [
        Text(
            f"Of {plural(every, head.unit)} with gold, {name} has held-out predictions of {len(doubt):,}. With the "
            f"votes, they contradict {len(doubted):,}. Many of those are the model's errors, and not the gold's."
        )
    ]
    if again := len(doubted) - len(unchecked):
        blocks.append(Text(f"The sheets in `corrections_file` list {again:,} of them already, so those are left out."))
    if out is not None and chosen:
        sheet = Sheet([head], columns, task.codebook)
        Outputs().write(path := Path(out).expanduser(), sheet.recheck(path, [(head, *unit) for unit in chosen]))
        step = f'set `corrections_file = "{path.name}"`'
        if earlier:
            step = f'add "{path.name}" after the earlier sheets, as a list, to `corrections_file`'
        then = f"Fill in only what is wrong, then {step} in the task file."
        blocks.append(Text(f"Wrote the first {len(chosen):,} to {out}. {then}"))
    elif chosen:
        rows = [(d, "" if s is None else str(s), f"{doubt:.2f}") for d, s, doubt in map(dict.values, listed)]
        grid = Grid("--out FILE writes them as a sheet", ("Document", "Segment", "Doubt"), rows)
        blocks.append(grid.without_empty_columns())
    return Result({"task": task.name, "method": name, "suspects": listed}, blocks)
