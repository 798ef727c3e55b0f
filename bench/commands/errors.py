"""`bench errors`: what a method gets wrong, and what it fixes or breaks against another."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, Unpack

from bench.commands._stored import Filters, choose, corpus_of, load, predictions_of
from bench.commands._suspects import suspects
from bench.data.corpus import Corpus
from bench.data.documents import Document, unasked
from bench.data.schema import Schema
from bench.display.blocks import Block, Grid, Text
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.records.prediction_tables import NOT_CLINICAL
from bench.records.record import Record
from bench.reporting.rows import MethodRow
from bench.reporting.sections import SAMPLE_NOTICE, heading
from bench.runs.options import Location
from bench.scoring.predictions import Prediction
from bench.settings import Values

_NONE = "(none)"
_COMMONEST = 12
_LENGTHS = {"0-3": 3, "4-10": 10, "11-30": 30, "31-100": 100, "over 100": float("inf")}
_SHOWN_CHARACTERS = 300


@dataclass(frozen=True)
class _Case:
    """One decision: on a document's label, or on a segment's codes."""

    document: Document
    segment: int | None
    gold: frozenset[str]
    predicted: frozenset[str]

    @property
    def text(self) -> str:
        segments = self.document.segments if self.segment is None else [self.document.segments[self.segment]]
        return " ".join(f"{segment.title} {segment.text}".strip() for segment in segments)


_Cases = dict[tuple[int, str, int | None], _Case]
"""By seed, document id and segment."""


def _decisions(schema: Schema, document: Document, prediction: Prediction, heads: Sequence[str]) -> Iterator[_Case]:
    if document.label and prediction.label is not None and "label" in heads:
        yield _Case(document, None, frozenset([document.label]), frozenset([schema.labels[prediction.label]]))
    for position, on in zip(schema.coded_positions(document), prediction.codes, strict=True):
        if (gold := document.segments[position].codes) is not None and "codes" in heads:
            yield _Case(document, position, frozenset(gold), frozenset(compress(schema.codes, on)) - unasked(gold))


def _cases(row: MethodRow, found: Sequence[tuple[Path, Record]], corpus: Corpus, split: str) -> _Cases:
    cases = {}
    for record, parts in predictions_of(row, found, corpus):
        for position, prediction in zip(parts[split].positions, parts[split].predictions, strict=True):
            for case in _decisions(record.task_schema, corpus.documents[position], prediction, record.trained):
                cases[record.seed, case.document.id, case.segment] = case
    return cases


def _confusions(cases: Sequence[_Case]) -> list[dict[str, Any]]:
    """Pairs what was missed with what was given instead."""
    pairs = Counter(
        (missed, given)
        for case in cases
        if case.gold != case.predicted
        for missed in sorted(case.gold - case.predicted) or [_NONE]
        for given in sorted(case.predicted - case.gold) or [_NONE]
    )
    return [{"gold": gold, "predicted": given, "count": n} for (gold, given), n in pairs.most_common(_COMMONEST)]


def _risk(schema: Schema, cases: Sequence[_Case]) -> dict[str, int]:
    gaps = [schema.labels.index(min(case.predicted)) - schema.labels.index(min(case.gold)) for case in cases]
    return {"under": sum(gap < 0 for gap in gaps), "right": gaps.count(0), "over": sum(gap > 0 for gap in gaps)}


def _by_length(cases: Sequence[_Case]) -> list[dict[str, Any]]:
    gold, missed = Counter[str](), Counter[str]()
    for case in cases:
        words = next(name for name, most in _LENGTHS.items() if len(case.text.split()) <= most)
        gold[words] += len(case.gold)
        missed[words] += len(case.gold - case.predicted)
    found = (words for words in _LENGTHS if gold[words])
    return [{"words": w, "codes": gold[w], "missed": missed[w], "share": missed[w] / gold[w]} for w in found]


def _changes(schema: Schema, ours: _Cases, theirs: _Cases) -> list[dict[str, Any]]:
    """A label counts under its gold name; a code wherever one method has it right and the other wrong."""
    counts = Counter[tuple[str, str, bool]]()
    for key in ours.keys() & theirs.keys():
        a, b = ours[key], theirs[key]
        changed = a.predicted ^ b.predicted
        for name in changed & a.gold if a.segment is None else changed:
            counts["label" if a.segment is None else "code", name, (name in a.predicted) == (name in a.gold)] += 1
    names = [*(("label", name) for name in schema.labels), *(("code", name) for name in schema.codes)]
    found = ({"kind": k, "name": n, "mended": counts[k, n, True], "broken": counts[k, n, False]} for k, n in names)
    return [change for change in found if change["mended"] or change["broken"]]


def _example(case: _Case) -> dict[str, Any]:
    return {
        "document": case.document.id,
        "segment": case.segment,
        "gold": ";".join(sorted(case.gold)) or _NONE,
        "predicted": ";".join(sorted(case.predicted)) or _NONE,
        "text": case.text[:_SHOWN_CHARACTERS],
    }


def _grid(title: str, rows: Sequence[Mapping[str, Any]]) -> list[Block]:
    def cell(value: object) -> str:
        return f"{value:.1%}" if isinstance(value, float) else "" if value is None else str(value)

    cells = [[cell(value) for value in row.values()] for row in rows]
    return [Grid(title, [name.title() for name in rows[0]], cells).without_empty_columns()] if rows else []


@keeps_warnings
def errors(
    method: Location | None,
    task: Location,
    *,
    against: Location | None = None,
    split: str = "validation",
    text: int = 0,
    data: Location | None = None,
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
    found = load([task], data=data, **filters)
    methods = [method or "baseline", *([against] if against else [])]
    table, rows = choose([record for _, record in found], methods, settings or {})
    schema, corpus = table.schema, corpus_of(table, task, data)
    if suspect is not None:
        return suspects(corpus, rows[0].name, list(predictions_of(rows[0], found, corpus)), suspect, out, data)
    cases, *others = (_cases(row, found, corpus, split) for row in rows)
    if not cases:
        raise InputError(
            f"The {split} split has no gold labels for what {rows[0].name} predicts. Try the other --split."
        )
    if others and cases.keys().isdisjoint(others[0]):
        raise InputError(
            f"{rows[0].name} and {rows[1].name} share no seed or trained head. Run both with the same --seeds."
        )
    labels = [case for case in cases.values() if case.segment is None]
    codes = [case for case in cases.values() if case.segment is not None]
    wrong = {key[1:]: case for key, case in cases.items() if case.gold != case.predicted}
    values: dict[str, Any] = {
        "task": corpus.task.name,
        "method": rows[0].name,
        "split": split,
        "seeds": sorted(rows[0].summary.seeds),
        "label_confusions": _confusions(labels),
        "code_confusions": _confusions(codes),
        "risk": _risk(schema, labels) if labels else None,
        "missed_by_length": _by_length(codes),
        "changes": _changes(schema, cases, others[0]) if others else None,
        "examples": [_example(case) for case in list(wrong.values())[: max(text, 0)]],
    }
    blocks: list[Block] = [
        heading(table),
        Text(f"Mistakes of {rows[0].name} on {split} data, summed over seeds {', '.join(map(str, values['seeds']))}."),
        *_grid("Commonest confusions of labels", values["label_confusions"]),
        *_grid(f"Estimates along {' < '.join(schema.labels)}", [values["risk"]] if labels else []),
        *_grid("Commonest confusions of codes", values["code_confusions"]),
        *_grid("Missed codes, by the segment's length", values["missed_by_length"]),
    ]
    if others:
        shown = [{"fixed" if key == "mended" else key: own[key] for key in own} for own in values["changes"]]
        changes = _grid(f"What it fixes or breaks against {rows[1].name}", shown)
        blocks += changes or [Text(f"It fixes and breaks nothing against {rows[1].name}.")]
    if values["examples"]:
        blocks += [*_grid("Some mistakes", values["examples"]), Text(NOT_CLINICAL)]
    return Result(values, [*blocks, *([Text(SAMPLE_NOTICE)] if corpus.sample else [])])
