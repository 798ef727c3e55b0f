"""`bench score`: another system's predictions, under the benchmark's metrics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal, Unpack

import numpy as np

from bench.commands.data import load_corpus
from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.splits import FOLDS, TRAINS_ONLY
from bench.data.tables.answer_reader import named
from bench.data.tables.dialects import Dialect
from bench.data.tables.frames import Table, TableLike, as_tables
from bench.data.tables.join import JOIN_COLUMNS, Join, Joined
from bench.data.tables.rows import Row, read_table
from bench.data.tables.vote_cells import VoteCells
from bench.display.blocks import Block, Heading, Text
from bench.display.console import plural, warn
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.grouping import grouped
from bench.records.prediction_tables import probability_columns
from bench.reporting import sections
from bench.reporting.cells import span
from bench.reporting.classes import classes_as_json
from bench.runs.options import DataOptions
from bench.runs.plan import TaskSpec
from bench.scoring.metrics import Scorer
from bench.scoring.predictions import Prediction, Probabilities, gold_labels
from bench.scoring.reliability import Bins, assess
from bench.scoring.summary import Summary, TestedRun

_ROUNDING = 0.006
"""Of a probability that is written with two decimals."""


@dataclass
class _Answer:
    """What one file says about one document."""

    first: Row
    label: str | None = None
    codes: dict[int, list[bool]] = field(default_factory=dict)
    rows: dict[int, Row] = field(default_factory=dict)
    """By segment."""


def _rows(path: Table, schema: Schema) -> Iterator[Row]:
    required = ("segment", "codes") if schema.codes else ("label",)
    optional = (*JOIN_COLUMNS, "label", "no_code", *chain(*probability_columns(schema)))
    rows = read_table(path, required, optional, Dialect(fallbacks={"document": ["user_id"]}))
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path}: the table has a header and no rows. Export it again.")
    if "document" not in first:
        raise InputError(f"{path}: no column 'document' or 'user_id'. Rename the column of ids.")
    return chain([first], rows)


def _cells(system: Labeller, schema: Schema) -> tuple[VoteCells, VoteCells]:
    """For the label and for the codes. On a task with both, each of the `values` serves the one that it names."""
    for_label = {
        theirs: ours
        for theirs, ours in system.values.items()
        if not (schema.codes and ours) or named(ours, schema.labels)
    }
    for_codes = {theirs: ours for theirs, ours in system.values.items() if not ours or theirs not in for_label}
    return (
        VoteCells(replace(system, values=for_label), schema, False, "these predictions"),
        VoteCells(replace(system, values=for_codes), schema, True, "these predictions"),
    )


def _note_codes(answer: _Answer, joined: Joined, schema: Schema, cells: VoteCells) -> None:
    row, position = joined.row, joined.position or 0
    if position in answer.codes:
        raise row.error("this segment is predicted twice. Keep one row.")
    codes = (row.written("codes") and cells.read(row, "codes")) or frozenset()
    joined.is_for(schema.ranked, bool(codes))
    no_code = row.choose(row["no_code"], ("0", "1"), "no_code value") == "1" if row["no_code"] else not codes
    answer.rows[position] = row
    answer.codes[position] = [*(code in codes for code in schema.codes), no_code]


def _read(path: Table, schema: Schema, join: Join, system: Labeller) -> dict[str, _Answer]:
    answers: dict[str, _Answer] = {}
    labels, codes = _cells(system, schema)
    strays: list[Row] = []
    # A document with no segment of the coded role has one row, for its label.
    rows = grouped(_rows(path, schema), lambda row: bool(schema.codes and (row["segment"] or row.written("codes"))))
    for joined in chain.from_iterable(join.rows(alike, by_segment, strays) for by_segment, alike in rows.items()):
        row, answer = joined.row, answers.setdefault(joined.document.id, _Answer(joined.row))
        if not schema.codes and answer.first is not row:
            raise row.error(f"this document is also on row {answer.first.number}. Keep one.")
        if schema.labels and isinstance(label := labels.read(row, "label"), str):
            if answer.label not in (None, label):
                raise row.error("this document has another label on an earlier row. Keep one.")
            answer.label = label
        if joined.position is not None:
            _note_codes(answer, joined, schema, codes)
    if strays:
        raise strays[0].error("no test document has this id. `bench data check --folds FILE` lists the ids, as text.")
    for cells in (labels, codes):
        cells.check("Map its answers with --value THEIRS=OURS (`values`), or add --otherwise abstain (`otherwise`).")
    if doubt := labels.doubt():
        why, *choices = doubt
        first, second = (" ".join(f"--value={a}={b}" for a, b in values.items()) for values in choices)
        raise InputError(f"{path}: its labels are {why}. Add `{first}` or `{second}` (`values`).")
    return answers


def _passes(files: Sequence[Table], schema: Schema, join: Join, system: Labeller) -> list[dict[str, _Answer]]:
    """Files of different documents, such as folds, make one pass together. Files of the same ones are seeds."""
    passes: list[dict[str, _Answer]] = []
    for answers in (_read(path, schema, join, system) for path in files):
        room = next((one for one in passes if one.keys().isdisjoint(answers)), None)
        if room is None:
            passes.append(answers)
        else:
            room.update(answers)
    return passes


def _prediction(schema: Schema, document: Document, answer: _Answer | None) -> Prediction:
    given, nothing = answer.codes if answer else {}, [False] * len(schema.codes) + [True]
    positions = schema.coded_positions(document)
    missing = [i for i in positions if i not in given and document.segments[i].codes is not None]
    if answer and missing:
        raise answer.first.error(f"segment {missing[0]} of this document has no row. For no code, write 'none'.")
    codes = np.array([given.get(i, nothing) for i in positions], bool).reshape(len(positions), len(schema.outputs))
    return Prediction(schema.labels.index(answer.label) if answer and answer.label else None, codes)


def _probabilities(schema: Schema, document: Document, answer: _Answer) -> tuple[Document, Probabilities]:
    """An abstention may leave its probabilities empty. The document then comes back without that gold."""
    labels, codes = probability_columns(schema)

    def read(row: Row | None, columns: Sequence[str]) -> list[float]:
        values = [row.real(column) if row else 0.0 for column in columns]
        if row and not all(0 <= value <= 1 for value in values):
            raise row.error("a probability is not between 0 and 1.")
        return values

    silent = answer.label is None and not any(answer.first[column] for column in labels)
    of_labels = read(None if silent else answer.first, labels)
    if not silent and abs(sum(of_labels) - 1) > _ROUNDING * len(labels):
        raise answer.first.error(f"the labels' probabilities add up to {sum(of_labels):.3g}. They must add up to 1.")
    rows = [read(answer.rows.get(position), codes) for position in schema.coded_positions(document)]
    found = Probabilities(np.array(of_labels), np.array(rows).reshape(len(rows), len(codes)))
    return replace(document, label=None) if silent else document, found


def _assessed(
    schema: Schema, documents: Sequence[Document], answers: Mapping[str, _Answer]
) -> tuple[dict[str, float], dict[str, Bins]]:
    """The metrics of probabilities, where the files have a column for each."""
    own = [(document, answers[document.id]) for document in documents if document.id in answers]
    if not own or not all(
        column in answer.first for _, answer in own for column in chain(*probability_columns(schema))
    ):
        return {}, {}
    scored, probabilities = zip(*(_probabilities(schema, *pair) for pair in own), strict=True)
    if any(before.label != after.label for (before, _), after in zip(own, scored, strict=True)):
        warn("Some abstentions have no probabilities, so the scores of probabilities leave those documents out.")
    return assess(schema, scored, probabilities)


def _scored(
    corpus: Corpus, schema: Schema, documents: Sequence[Document], answers: Mapping[str, _Answer]
) -> Iterator[TestedRun]:
    """One pass, fold by fold."""
    scorer = Scorer(schema)
    file = next(iter(answers.values())).first.file
    needed = [d for d in documents if schema.is_gold(d) and d.fold != TRAINS_ONLY]
    if missing := [document for document in needed if document.id not in answers]:
        which = "every document, out of fold" if corpus.folds else "every test document"
        raise InputError(f"{file}: no prediction for {len(missing):,} of {len(needed):,} documents. Predict {which}.")
    predictions = {document.id: _prediction(schema, document, answers.get(document.id)) for document in documents}
    if schema.labels and (absent := sum(d.id not in answers for d in documents if d.label)):
        warn(f"{file} leaves out {plural(absent, 'uncoded document')}: the document scores are of the others alone.")
    for fold in range(FOLDS) if corpus.folds else [None]:
        own = [d for d in documents if not corpus.folds or corpus.folds[corpus.places[d.id][0]] == fold]
        decided = [predictions[document.id] for document in own]
        outcomes = scorer.outcomes(own, decided)
        answered = np.array([document.id in answers for document in own])
        outcomes.gold[answered] = gold_labels(schema, own)[answered]  # so an abstention counts as a miss
        groups = np.array([corpus.places[document.id][1] for document in own])
        yield TestedRun(
            0,
            fold,
            groups,
            outcomes,
            scorer.rule_violations(own, decided),
            *_assessed(schema, own, answers),
        )


@keeps_warnings
def score(
    task: TaskSpec,
    file: TableLike | Sequence[TableLike],
    *,
    values: Mapping[str, str] | None = None,
    otherwise: Literal["abstain"] | None = None,
    **options: Unpack[DataOptions],
) -> Result:
    """Scores predictions of the test split or, where folds rotate, of every document out of fold.

    `file` is a path, a pandas DataFrame or a `datasets.Dataset`, or several. `values` and `otherwise` are a labeller's.
    """
    corpus = load_corpus(task, **options)
    schema = corpus.task.schema
    documents = [document for document in corpus.documents if document.split in (None, "test")]
    if not any(map(schema.is_gold, documents)):
        raise InputError(f"{corpus.task.name} has no test labels here, so there is no test score.")
    system = Labeller(values=values or {}, otherwise=otherwise)
    passes = _passes(as_tables(file), schema, Join(documents), system)
    if schema.labels and schema.codes and not any(answer.label for answers in passes for answer in answers.values()):
        warn("The predictions have no labels, so documents are not scored, nor rules that name a label.")
        kept = grouped((rule for rule in schema.parsed_rules[1:] if not rule.joint), lambda rule: rule.group)
        schema = replace(schema, labels=(), rules={group: tuple(r.text for r in own) for group, own in kept.items()})
    found = [part for answers in passes for part in _scored(corpus, schema, documents, answers)]
    summary = Summary(schema, [replace(run, seed=seed) for seed, run in enumerate(found)])
    estimate = summary.interval(schema.metric)
    asked, given = (
        sum(int((getattr(run.outcomes, side) >= 0).sum()) for run in found) for side in ("gold", "predicted")
    )
    coverage = given / asked if asked else 1.0
    abstained = (
        f"Coverage is {coverage:.1%}: {plural(asked - given, 'abstention')}, "
        "each scored as a miss and left out of the confusion matrix."
    )
    interval = span(estimate.low, estimate.high) or "unknown"
    covers = "" if summary.replicates > 1 else ", from the test documents alone"
    name = f"{corpus.task.name} (synthetic sample)" if corpus.sample else corpus.task.name
    blocks: list[Block] = [
        Heading(f"{name}: {schema.metric} {estimate.value:.3f}, 95% interval {interval}{covers}"),
        *([Text(abstained)] if given < asked else []),
        *map(Text, sections.interval_notices(summary, schema.metric)),
        *sections.overview({"Predictions": summary}),
        *sections.by_class("Predictions", summary),
        *([Text(sections.SAMPLE_NOTICE)] if corpus.sample else []),
    ]
    scores = {
        "task": corpus.task.name,
        "sample": corpus.sample,
        "metrics": {metric: spread.score for metric, spread in summary.metrics.items()},
        "coverage": coverage,
        "low": estimate.low,
        "high": estimate.high,
        **classes_as_json(summary.by_code),
        "confusion": summary.confusion,
        "violations": summary.violations,
        "rule_violations": summary.rule_violations,
    }
    return Result(scores, blocks)
