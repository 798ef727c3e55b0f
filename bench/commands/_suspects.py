"""For `bench errors --suspect`: the gold that an expert should check again."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.commands._stored import Predicted
from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.schema import Schema
from bench.data.sources import DataFolder
from bench.data.tables.corrections import checked_units
from bench.data.tables.gold_files import sheet_names
from bench.data.task_file import OwnTask
from bench.data.votes import Poll
from bench.display.blocks import Block, Grid, Text
from bench.display.console import plural
from bench.display.outputs import Outputs
from bench.display.result import Result
from bench.exceptions import InputError
from bench.labelling.sheets import Sheet, require_unused
from bench.runs.options import Location, Options
from bench.runs.zero_shot import with_described_votes
from bench.scoring.predictions import Probabilities, average, chances_of
from bench.scoring.suspects import doubts


class _Suspect(NamedTuple):
    head: Head
    document: Document
    segment: int | None
    doubt: float


def _held_out(corpus: Corpus, method: Predicted) -> tuple[list[Document], list[Probabilities]]:
    """The documents that some seed tested or validated on, and the mean of those seeds' probabilities."""
    by_position = defaultdict(list)
    for parts in method.seeds:
        # A control may have trained on the validation gold.
        for part in (parts[name] for name in parts if name == "test" or method.row.first.kind != "control"):
            for position, probabilities in zip(part.positions, part.probabilities, strict=True):
                by_position[position].append(probabilities)
    positions = sorted(by_position)
    return [corpus.documents[i] for i in positions], [average(by_position[i]) for i in positions]


def _doubts(schema: Schema, head: Head, documents: list[Document], held_out: list[Probabilities]) -> Iterator[_Suspect]:
    """The doubt in the gold of each of the head's units that has any."""
    gold, poll = head.gold_table(documents), Poll.of(head, documents)
    known = np.isfinite(gold).sum(1) > 0
    tables = gold, chances_of(schema, head, documents, held_out), poll.shares
    gold, model, shares = (head.by_question(table[known]) for table in tables)
    doubt = doubts(gold, model, shares, poll.covered[known]).tolist()
    units = compress(((document, span.start) for document in documents for span in head.spans(document)), known)
    return (_Suspect(head, *unit, size) for unit, size in zip(units, doubt, strict=True))


def suspects(corpus: Corpus, method: Predicted, count: int, out: Location | None, data: Location | None) -> Result:
    task, schema, path = corpus.task, corpus.task.schema, None if out is None else Path(out).expanduser()
    name = method.row.name
    if not (heads := [head for head in schema.gold_heads if head.name in method.row.first.trained]):
        raise InputError(f"{name} never trains the '{schema.ranked.name}' head. Name another --method.")
    if path:
        require_unused(path)
    held, held_out = _held_out(corpus, method)
    documents = with_described_votes(held, task.labellers, DataFolder(Options.of(data=data).data))
    if not (judged := [suspect for head in heads for suspect in _doubts(schema, head, documents, held_out)]):
        raise InputError(f"{name} has no held-out prediction of any gold.")
    sheets, columns = (task.corrections, task.sheet_columns) if isinstance(task, OwnTask) else ([], {})
    earlier = [file for file in sheets if not path or file.resolve() != path.resolve()]
    checked = checked_units(corpus.documents, earlier, schema, columns)
    doubted = sorted((suspect for suspect in judged if suspect.doubt > 0), key=lambda suspect: -suspect.doubt)
    unchecked = [one for one in doubted if (one.document.id, one.segment) not in checked[one.head]]
    chosen, total = unchecked[:count], sum(int(head.targets(corpus.documents).known.sum()) for head in heads)
    blocks: list[Block] = [
        Text(
            f"Of {plural(total, 'gold answer')}, {name} has held-out predictions of {len(judged):,}. With the votes, "
            f"they contradict {len(doubted):,}. Many of those are the model's errors, and not the gold's."
        )
    ]
    if again := len(doubted) - len(unchecked):
        blocks.append(Text(f"The sheets in `corrections_file` list {again:,} of them already, so those are left out."))
    if path and chosen:
        sheet = Sheet(heads, sheet_names(columns), task.codebook)
        Outputs().write(path, sheet.recheck(path, [one[:3] for one in chosen]))
        step = f'add "{path.name}" after the earlier sheets, as a list, to `corrections_file`'
        step = step if earlier else f'set `corrections_file = "{path.name}"`'
        then = f"Fill in only what is wrong, then {step} in the task file."
        blocks.append(Text(f"Wrote the first {len(chosen):,} to {out}. {then}"))
    elif chosen:
        rows = [(h.name, d.id, "" if s is None else str(s), f"{doubt:.2f}") for h, d, s, doubt in chosen]
        grid = Grid("--out FILE writes them as a sheet", ("Head", "Document", "Segment", "Doubt"), rows)
        blocks.append(grid.without_empty_columns())
    listed = [{"head": h.name, "document": d.id, "segment": s, "doubt": doubt} for h, d, s, doubt in chosen]
    return Result({"task": task.name, "method": name, "suspects": listed}, blocks)
