"""`bench errors`: what a method gets wrong, and what it fixes or breaks against another."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Unpack

import numpy as np

from bench.commands._arguments import checked
from bench.commands._stored import Filters, Predicted, load_predictions
from bench.commands._suspects import suspects
from bench.data.corpus import Corpus
from bench.data.heads import Head, Place
from bench.data.schema import Schema
from bench.display.blocks import Block, Grid, Text
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.records.prediction_tables import NOT_CLINICAL
from bench.reporting.cells import percent
from bench.reporting.sections import SAMPLE_NOTICE, confusion_grid, heading
from bench.runs.options import Location
from bench.scoring.predictions import decisions_of
from bench.settings import Values

_NONE = "(none)"
_KINDS = {"document": "label", "segment": "code"}
_COMMONEST = 12
_LENGTHS = {"0-3": 3, "4-10": 10, "11-30": 30, "31-100": 100, "over 100": float("inf")}
_SHOWN_CHARACTERS = 300


@dataclass(frozen=True)
class _Decision:
    """One head's decision on one unit. Classes have their full names."""

    head: Head
    text: str
    gold: frozenset[str]
    predicted: frozenset[str]


_Decisions = dict[tuple[int, str, Place], _Decision]
"""By seed, head and unit."""


def _cases(method: Predicted, corpus: Corpus, split: str) -> Iterator[tuple[tuple[int, str, Place], _Decision]]:
    schema = corpus.task.schema
    for record, parts in zip(method.row.records, method.seeds, strict=True):
        documents = [corpus.documents[position] for position in parts[split].positions]
        for head in map(schema.head, record.trained):
            gold, places = head.targets(documents), head.places(documents)
            sides = gold.values > 0, decisions_of(schema, head, documents, parts[split].predictions) & gold.asked
            units = [document.segments[span] for document in documents for span in head.spans(document)]
            for i in gold.known.nonzero()[0]:
                text = " ".join(f"{segment.title} {segment.text}".strip() for segment in units[i])
                answers = (frozenset(compress(head.full_names, on[i])) for on in sides)
                yield (record.seed, head.name, places[i]), _Decision(head, text, *answers)


def _confusions(cases: Sequence[_Decision]) -> list[dict[str, Any]]:
    """Pairs what was missed with what was given instead."""
    pairs = Counter(
        (missed, given)
        for case in cases
        if case.gold != case.predicted
        for missed in sorted(case.gold - case.predicted) or [_NONE]
        for given in sorted(case.predicted - case.gold) or [_NONE]
    )
    return [{"gold": gold, "predicted": given, "count": n} for (gold, given), n in pairs.most_common(_COMMONEST)]


def _matrix(head: Head, cases: Iterable[_Decision]) -> list[list[int]]:
    """An exclusive head's confusion matrix, with the gold in its rows."""
    pairs = Counter((*case.gold, *case.predicted) for case in cases if case.head == head)
    return [[pairs[gold, given] for given in head.full_names] for gold in head.full_names]


def _by_length(cases: Sequence[_Decision]) -> list[dict[str, Any]]:
    gold, missed = Counter[str](), Counter[str]()
    for case in cases:
        words = next(name for name, most in _LENGTHS.items() if len(case.text.split()) <= most)
        gold[words] += len(case.gold)
        missed[words] += len(case.gold - case.predicted)
    lengths = filter(gold.get, _LENGTHS)
    return [{"words": w, "codes": gold[w], "missed": missed[w], "share": missed[w] / gold[w]} for w in lengths]


def _changes(schema: Schema, ours: _Decisions, theirs: _Decisions) -> Iterator[dict[str, Any]]:
    """An exclusive head's change counts under the gold class; another's wherever just one method has a code right."""
    counts = Counter[tuple[str, str, bool]]()
    for a, b in ((ours[key], theirs[key]) for key in ours.keys() & theirs.keys()):
        changed = a.predicted ^ b.predicted
        for name in changed & a.gold if a.head.exclusive else changed:
            counts[a.head.name, name, (name in a.predicted) == (name in a.gold)] += 1
    for head in schema.heads:
        for name in head.full_names:
            if any(sums := [counts[head.name, name, is_right] for is_right in (True, False)]):
                yield {"kind": _KINDS[head.unit], "name": name, "mended": sums[0], "broken": sums[1]}


def _example(place: Place, case: _Decision) -> dict[str, Any]:
    gold, predicted = (";".join(sorted(names)) or _NONE for names in (case.gold, case.predicted))
    text = case.text[:_SHOWN_CHARACTERS]
    return {"document": place[0], "segment": place[1], "gold": gold, "predicted": predicted, "text": text}


def _grid(title: str, rows: Sequence[Mapping[str, Any]]) -> list[Block]:
    cells = [[percent(v) if isinstance(v, float | None) else str(v) for v in row.values()] for row in rows]
    header = [name.replace("mended", "fixed").title() for row in rows[:1] for name in row]
    return [Grid(title, header, cells).without_empty_columns()] if rows else []


@keeps_warnings
@checked
def errors(
    method: Location | None,
    task: Location,
    *,
    against: Location | None = None,
    split: str = "validation",
    text: int = 0,
    settings: Values | None = None,
    suspect: int | None = None,
    out: Location | None = None,
    **filters: Unpack[Filters],
) -> Result:
    """Counts over all of a method's seeds. `text` is how many mistakes to show in full, from the local data.

    With `suspect`, it lists so much of the gold that the method and the votes contradict, and writes a sheet to `out`.
    """
    if (suspect is None and out is not None) or (suspect is not None and (suspect < 1 or against or text)):
        raise InputError("Give --suspect N, from 1, with --out for its sheet, and without --against or --text.")
    if split not in ("validation", "test"):
        raise InputError(f"--split {split}: choose validation or test.")
    methods = [method or "baseline", *([against] if against else [])]
    table, corpus, predicted = load_predictions(task, methods, settings, filters)
    if suspect is not None:
        return suspects(corpus, predicted[0], suspect, out, filters.get("data"))
    schema, rows = table.schema, [one.row for one in predicted]
    cases, *others = (dict(_cases(one, corpus, split)) for one in predicted)
    if not cases:
        raise InputError(
            f"The {split} split has no gold labels for what {rows[0].name} predicts. Try the other --split."
        )
    if others and cases.keys().isdisjoint(others[0]):
        raise InputError(
            f"{rows[0].name} and {rows[1].name} share no seed or trained head. Run both with the same --seeds."
        )
    labels, codes = ([case for case in cases.values() if case.head.unit == unit] for unit in _KINDS)
    heads = [head for head in dict.fromkeys(case.head for case in cases.values()) if head.exclusive]
    matrices = {head.name: _matrix(head, cases.values()) for head in heads}
    levels = np.array(matrices.get(schema.label.name, [[]]))
    risk = {
        "under": int(np.tril(levels, -1).sum()),
        "right": int(levels.trace()),
        "over": int(np.triu(levels, 1).sum()),
    }
    wrong = {key[1:]: _example(key[2], case) for key, case in cases.items() if case.gold != case.predicted}
    values: dict[str, Any] = {
        "task": corpus.task.name,
        "method": rows[0].name,
        "split": split,
        "seeds": sorted(rows[0].summary.seeds),
        "label_confusions": _confusions(labels),
        "code_confusions": _confusions(codes),
        "confusion": matrices,
        "risk": risk if labels else None,
        "missed_by_length": _by_length(codes),
        "changes": list(_changes(schema, cases, others[0])) if others else None,
        "examples": list(wrong.values())[: max(text, 0)],
    }
    blocks: list[Block] = [
        heading(table),
        Text(f"Mistakes of {rows[0].name} on {split} data, summed over seeds {', '.join(map(str, values['seeds']))}."),
        *_grid("Commonest confusions of labels", values["label_confusions"]),
        *_grid(f"Estimates along {' < '.join(schema.labels)}", [risk] if labels else []),
        *_grid("Commonest confusions of codes", values["code_confusions"]),
        *_grid("Missed codes, by the segment's length", values["missed_by_length"]),
    ]
    for head in filter(heads.__contains__, schema.segment_heads):
        blocks.append(confusion_grid(f"Confusion matrix of {head.name}", head, matrices[head.name]))
    if others:
        changes = _grid(f"What it fixes or breaks against {rows[1].name}", values["changes"])
        blocks += changes or [Text(f"It fixes and breaks nothing against {rows[1].name}.")]
    if values["examples"]:
        blocks += [*_grid("Some mistakes", values["examples"]), Text(NOT_CLINICAL)]
    return Result(values, [*blocks, *([Text(SAMPLE_NOTICE)] if corpus.sample else [])])
