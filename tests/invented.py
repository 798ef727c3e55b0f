"""Records whose scores are known, for tests of reports. No model is trained."""

from pathlib import Path

import numpy as np

from bench import Document, Probabilities, Record, Schema, Segment
from bench.records.outcomes import TestDocuments
from bench.records.record import FORMAT
from bench.reporting.tables import make_tables
from bench.runs.plan import PROTOCOL
from bench.scoring.final import final_scores
from bench.scoring.reliability import assess

SEEDS = range(5)
YES_OR_NO = Schema(labels=("no", "yes"), metric="micro_f1")
LEVELS = Schema(labels=("low", "medium", "high"))
CODED = Schema(labels=("low", "high"), codes=("ideation", "plan"), rules={"codes": ("plan -> ideation",)})


def _document(schema, number):
    """The labels take turns. If the task has codes, there is one segment, with none of them, the first, or more."""
    label = schema.labels[number % len(schema.labels)]
    if not schema.codes:
        return Document(str(number), (), label)
    codes = frozenset(schema.codes[: number % (len(schema.codes) + 1)])
    return Document(str(number), (Segment("", codes=codes),), label)


def _answer(schema, document, is_right):
    """A wrong answer gives the next label, and the opposite of each code."""
    label = schema.labels.index(document.label)
    if not is_right:
        label = (label + 1) % len(schema.labels)
    labels = np.full(len(schema.labels), 0.0625 / (len(schema.labels) - 1), np.float32)
    labels[label] = 0.9375
    codes = np.zeros((len(document.segments), len(schema.outputs)), np.float32)
    for row, segment in enumerate(document.segments):
        gold = [code in segment.codes for code in schema.codes] + [not segment.codes]
        codes[row] = [0.75 if on == is_right else 0.25 for on in gold]
    return Probabilities(labels, codes)


def invented_record(task, method, right, *, seed=0, schema=YES_OR_NO, size=200, fold=None, **fields):
    """A run that is right on the first `right` of its `size` test documents. `fields` are those of `Record`."""
    first = 0 if fold is None else fold * size
    positions = list(range(first, first + size))
    documents = [_document(schema, position) for position in positions]
    answers = [_answer(schema, document, i < right) for i, document in enumerate(documents)]
    scores = final_scores(schema, documents, [answer.threshold() for answer in answers])
    of_probabilities, reliability = assess(schema, documents, answers)
    trained = fields.get("trained", ["label", "codes"] if schema.codes else ["label"])
    curve = [{"stage": 0, **dict.fromkeys(trained, 1 / epoch), "validation": epoch / 4} for epoch in (1, 2, 3)]
    defaults = {
        "format": FORMAT,
        "key": f"{task}-{method}-{seed}",
        "task": task,
        "method": method,
        "seed": seed,
        "profile": "light",
        "sample": False,
        "study": "main",
        "kind": "baseline" if method == "baseline" else "method",
        "labels": None,
        "fold": fold,
        "metrics": {**scores.metrics, **of_probabilities},
        "confusion": scores.confusion,
        "reliability": reliability,
        "violations": scores.violations,
        "rule_violations": scores.rule_violations,
        "validation": {schema.metric: 0.75},
        "trained": trained,
        "notes": {},
        "gold_documents": 75,
        "best_epoch": 3,
        "curve": curve,
        "seconds": 1.0,
        "resumed_from_epoch": None,
        "finished": "2025-01-01T00:00:00.000+00:00",
        "settings": {},
        "overridden": {},
        "schema": schema,
        "task_version": 1,
        "fingerprint": "invented",
        "pools": {},
        "own_pools": [],
        "encoder": {"name": "invented", "revision": "invented"},
        "method_source": "invented",
        "protocol": PROTOCOL,
        "versions": {},
        "hardware": {"device": "cpu"},
        "documents": TestDocuments.of(positions, positions, scores.outcomes),
    }
    return Record(**(defaults | fields))


def write_records(folder, records):
    for number, record in enumerate(records):
        record.write(Path(folder, record.task, f"{record.method}-seed{record.seed}-{number}.json"))


def invented_table(task, right, kinds=(), profile="light", gold=100, **fields):
    """A table of five equal seeds: `right` gives each method's correct answers of 200, the first ones."""
    kinds, records = {"baseline": "baseline", **dict(kinds)}, []
    for method, count in right.items():
        kind = kinds.get(method, "method")
        record = invented_record(task, method, count, kind=kind, profile=profile, gold=gold, gold_total=gold, **fields)
        records += [record.model_copy(update={"seed": seed}) for seed in SEEDS]
    (table,) = make_tables(records)
    return table


def two_tasks():
    """Five seeds on `posts`, which has labels and a fixed split, and on `chats`, which has codes and rotating folds."""
    shared = {"sample": True, "size": 60, "overridden": {"epochs": 3}}

    def posts(method, rights, **fields):
        return [invented_record("posts", method, rights[s], seed=s, schema=LEVELS, **shared, **fields) for s in SEEDS]

    def chats(method, rights, **fields):
        return [
            invented_record("chats", method, rights[s], seed=s, fold=s, schema=CODED, **shared, **fields) for s in SEEDS
        ]

    return [
        *posts("baseline", [30, 33, 28, 31, 29]),
        *posts("pseudo_labels", [32, 31, 30, 30, 33]),
        # The control scores above a method, so that only its kind can put it last.
        *posts("placebo", [33, 34, 31, 32, 35], kind="control"),
        *posts("tfidf", [45, 44, 47, 43, 46], kind="reference"),
        *chats("baseline", [35, 40, 31, 38, 36], trained=["codes"]),
        *chats("rules", [50, 31, 44, 23, 40]),
        *chats("constrained", [36, 41, 31, 39, 36], trained=["codes"]),
        # Its codes score best, but no loss has reached their head.
        *chats("document_only", [55, 54, 56, 53, 55], trained=["label"]),
    ]
