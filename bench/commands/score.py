"""`bench score`: another system's predictions, under the benchmark's metrics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Literal, NamedTuple, Unpack
from unicodedata import normalize

import numpy as np

from bench.commands._arguments import checked
from bench.commands.data import load_corpus
from bench.data.answers import GOLD, Answers
from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.heads import Head, Place
from bench.data.labellers import Labeller
from bench.data.repeats import leak_warnings
from bench.data.schema import Schema
from bench.data.splits import FOLDS, TRAINS_ONLY
from bench.data.tables.dialects import Dialect
from bench.data.tables.frames import Table, TableLike, as_tables
from bench.data.tables.join import JOIN_COLUMNS, Join, Joined
from bench.data.tables.reader import read_table
from bench.data.tables.rows import Row
from bench.data.tables.vote_cells import VoteCells
from bench.display.blocks import Block, Heading, Text
from bench.display.console import plural, warn
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.grouping import grouped
from bench.logic.language import NO_CODE
from bench.records.prediction_tables import probability_columns
from bench.reporting import sections
from bench.reporting.cells import span
from bench.reporting.classes import classes_as_json
from bench.runs.options import DataOptions
from bench.runs.plan import TaskSpec
from bench.scoring.metrics import Scorer
from bench.scoring.predictions import Prediction, by_document
from bench.scoring.reliability import Bins, assess
from bench.scoring.summary import Summary, TestedRun

_ROUNDING = 0.006
"""Of a probability that is written with two decimals."""


class _Answer(NamedTuple):
    row: Row
    on: list[bool]
    """For each of the head's outputs. An abstention has none on."""


_Answers = dict[tuple[str, Place], _Answer]
"""By a head's name and a unit."""


def _joined_rows(path: Table, schema: Schema, join: Join) -> Iterator[Joined]:
    on_segments = [name for head in schema.segment_heads for name in ("segment", head.name)]
    columns = (name for head in schema.heads for name in (head.name, *head.no_code, *probability_columns(head)))
    dialect, required = Dialect(fallbacks={"document": ["user_id"]}), [*dict.fromkeys(on_segments)] or ["label"]
    rows, strays = list(read_table(path, required, (*JOIN_COLUMNS, *columns), dialect)), list[Row]()
    if not rows:
        raise InputError(f"{path}: the table has a header and no rows. Export it again.")
    if "document" not in rows[0]:
        raise InputError(f"{path}: no column 'document' or 'user_id'. Rename the column of ids.")
    has_unknown = any(normalize("NFKC", name).startswith("p(") for name in rows[0].unread)
    for head in schema.heads:
        absent = [name for name in probability_columns(head)[: len(head.classes)] if name not in rows[0]]
        if absent and (has_unknown or len(absent) < len(head.classes)):
            warn(f"{path} has no column '{absent[0]}', so the probabilities of '{head.name}' are not scored.")
    # A document with no segment of a coded role has one row, for its label.
    for by_segment, alike in grouped(rows, lambda row: any(map(row.written, on_segments))).items():
        yield from join.rows(alike, by_segment, strays)
    if strays:
        raise strays[0].error("no test document has this id. `bench data check --folds FILE` lists the ids, as text.")


def _note(answers: _Answers, joined: Joined, head: Head, cells: VoteCells) -> None:
    row, place = joined.row, joined.place_in(head)
    answer = cells.read(row, head.name) if row.written(head.name) else None
    if not joined.is_for(head, bool(answer)) or (head.unit == "segment" and joined.position is None):
        return
    on = [name in ({answer} if isinstance(answer, str) else answer or ()) for name in head.classes]
    on += [row.choose(row[c], ("0", "1"), "no_code value") == "1" if row[c] else not answer for c in head.no_code]
    key = head.name, place
    if key not in answers or not any(answers[key].on):
        answers[key] = _Answer(row, on)
    elif any(on) and on != answers[key].on:
        raise row.error("this document has another label on an earlier row. Keep one.")


def _read(path: Table, schema: Schema, join: Join, system: Labeller) -> _Answers:
    answers, first_rows = _Answers(), dict[Place, Row]()
    readers = {head: VoteCells(system, schema, head, "these predictions") for head in schema.heads}
    for joined in _joined_rows(path, schema, join):
        if (first := first_rows.setdefault(joined.place, joined.row)) is not joined.row:
            raise joined.row.error(
                f"this {schema.ranked.unit} is predicted twice, also on row {first.number}. Keep one."
            )
        for head, cells in readers.items():
            _note(answers, joined, head, cells)
    for head, cells in readers.items():
        cells.check("Map its answers with --value THEIRS=OURS (`values`), or add --otherwise abstain (`otherwise`).")
        if head.exclusive and (doubt := cells.doubt()):
            why, *choices = doubt
            one, other = (" ".join(f"--value={a}={b}" for a, b in values.items()) for values in choices)
            raise InputError(f"{path}: its answers under '{head.name}' are {why}. Add `{one}` or `{other}` (`values`).")
    if not answers:
        raise InputError(f"{path}: no row is about a segment of a coded role. Segments count from 0, over all roles.")
    return answers


def _passes(files: Sequence[Table], schema: Schema, join: Join, system: Labeller) -> list[_Answers]:
    """Files of different documents, such as folds, make one pass together. Files of the same ones are seeds."""
    passes: list[_Answers] = []
    for answers in (_read(path, schema, join, system) for path in files):
        if room := next((one for one in passes if one.keys().isdisjoint(answers)), None):
            room.update(answers)
        else:
            passes.append(answers)
    return passes


def _decided(schema: Schema, documents: Sequence[Document], answers: _Answers) -> list[Prediction]:
    """A unit with no gold needs no row. It then has no class."""
    decisions, rows = {}, {name: answer.row for (_, (name, _)), answer in reversed(answers.items())}
    for head in schema.heads:
        decisions[head.name] = table = np.zeros((head.sizes(documents).sum(), len(head.outputs)))
        for on, place, unit in zip(table, head.places(documents), head.units(documents), strict=True):
            if (head.name, place) in answers:
                on[:] = answers[head.name, place].on
            elif place[0] in rows and head.answer(unit) is not None:
                raise rows[place[0]].error(
                    f"segment {place[1]} of this document has no row. For no code, write 'none'."
                )
            else:
                on[len(head.classes) :] = 1
    return [
        Prediction(int(one.labels.argmax()) if one.labels.any() else None, one.codes > 0)
        for one in by_document(schema, documents, decisions)
    ]


def _chances(head: Head, answer: _Answer) -> list[float] | None:
    """The probabilities of a head's classes, where the file has a column for each. An abstention may have none."""
    row, columns = answer.row, probability_columns(head)[: len(head.classes)]
    if not all(column in row for column in columns) or not any((*answer.on, *(row[column] for column in columns))):
        return None
    try:
        chances = [float(normalize("NFKC", row[column]).replace(",", ".")) for column in columns]
    except ValueError:
        chances = [np.nan]
    if not all(0 <= chance <= 1 for chance in chances):
        raise row.error(f"each probability of '{head.name}' must be a number from 0 to 1.")
    if head.exclusive and abs(sum(chances) - 1) > _ROUNDING * len(chances):
        raise row.error(f"the probabilities of '{head.name}' add up to {sum(chances):.3g}. They must add up to 1.")
    return chances


def _assessed(
    schema: Schema, documents: Sequence[Document], answers: _Answers
) -> tuple[dict[str, float], dict[str, Bins]]:
    """The metrics of probabilities. Units that have none lose their gold."""
    tables = {}
    for head in schema.heads:
        units = dict(zip(head.places(documents), head.units(documents), strict=True))
        chances = {place: _chances(head, answers[head.name, place]) for place in units if (head.name, place) in answers}
        if any(chances.values()) and not all(chances.values()):
            warn("Some predictions have no probabilities, so the scores of probabilities leave those out.")
        table = np.array([chances.get(place) or [0] * len(head.classes) for place in units])
        tables[head.name] = head.completed(table.reshape(len(units), len(head.classes)))
        gold = {place: head.answer(unit) for place, unit in units.items() if chances.get(place)}
        documents = [head.answered(document, gold, {}) for document in documents]
    return assess(schema, documents, by_document(schema, documents, tables))


def _scored(corpus: Corpus, schema: Schema, documents: Sequence[Document], answers: _Answers) -> Iterator[TestedRun]:
    """One pass, fold by fold."""
    scorer, file, answered = Scorer(schema), next(iter(answers.values())).row.file, {name for _, (name, _) in answers}
    needed = list(filter(schema.is_gold, documents))
    if missing := sum(document.id not in answered for document in needed):
        which = "every document, out of fold" if corpus.folds else "every test document"
        raise InputError(f"{file}: no prediction for {missing:,} of {len(needed):,} documents. Predict {which}.")
    if absent := sum(d.id not in answered for d in documents if d.label):
        warn(f"{file} leaves out {plural(absent, 'uncoded document')}: the document scores are of the others alone.")
    for fold in range(FOLDS) if corpus.folds else [None]:
        tested = [d for d in documents if not corpus.folds or corpus.folds[corpus.places[d.id][0]] == fold]
        decided = _decided(schema, tested, answers)
        outcomes, groups = scorer.outcomes(tested, decided), np.array([corpus.places[d.id][1] for d in tested])
        for i, document in enumerate(tested):
            if document.label and document.id in answered:  # so an abstention counts as a miss
                outcomes.gold[i] = schema.labels.index(document.label)
        broken = scorer.rule_violations(tested, decided)
        yield TestedRun(0, fold, groups, outcomes, broken, *_assessed(schema, tested, answers))


@keeps_warnings
@checked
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
    corpus.require_whole_test()
    schema = corpus.task.schema
    documents = [document for document in corpus.documents if document.split in (None, "test")]
    if not any(map(schema.is_gold, documents)):
        raise InputError(f"{corpus.task.name} has no test labels here, so there is no test score.")
    for message in leak_warnings(corpus):
        warn(message)
    system = Labeller(values=values or {}, otherwise=otherwise)
    passes = _passes(as_tables(file), schema, Join(documents), system)
    predicted = {schema.head(name) for one in passes for (name, _), answer in one.items() if any(answer.on)}
    if set(schema.heads).difference(predicted, schema.gold_heads):
        warn("The predictions have no labels, so documents are not scored, nor rules that name a label.")
        kept = grouped((r for r in schema.parsed_rules if r.group != NO_CODE and not r.joint), lambda rule: rule.group)
        schema = replace(schema, labels=(), rules={group: tuple(r.text for r in kept[group]) for group in kept})
        documents = [replace(document, label=None) for document in documents]
    documents = [document for document in documents if document.fold != TRAINS_ONLY]
    runs = chain.from_iterable(_scored(corpus, schema, documents, answers) for answers in passes)
    summary = Summary(schema, [replace(run, seed=seed) for seed, run in enumerate(runs)])
    estimate = summary.interval(schema.metric)
    gold = Answers.of(documents, schema.heads)
    asked = [(head.name, place) for head in schema.heads if head.exclusive for place in gold.column(head, GOLD)]
    given = [any(answers[key].on) for answers in passes for key in asked if key in answers]
    coverage = sum(given) / len(given) if given else 1.0
    abstained = (
        f"Coverage is {coverage:.1%}: {plural(given.count(False), 'abstention')}, "
        "each scored as a miss and left out of the confusion matrix."
    )
    interval = span(estimate.low, estimate.high) or "unknown"
    covers = "" if summary.replicates > 1 else ", from the test documents alone"
    name = f"{corpus.task.name} (synthetic sample)" if corpus.sample else corpus.task.name
    blocks: list[Block] = [
        Heading(f"{name}: {schema.metric} {estimate.value:.3f}, 95% interval {interval}{covers}"),
        *([Text(abstained)] if coverage < 1 else []),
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
