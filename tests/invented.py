"""Records whose scores are known, for tests of reports. No model is trained."""

from pathlib import Path

import numpy as np

from bench import Document, Record, Schema, Segment
from bench.data.heads import Head
from bench.records.outcomes import TestDocuments
from bench.records.record import FORMAT, EncoderUsed, Tuning
from bench.reporting.tables import make_tables
from bench.runs.plan import PROTOCOL
from bench.scoring.metrics import Scorer
from bench.scoring.predictions import by_document
from bench.scoring.reliability import assess

SEEDS = range(5)
YES_OR_NO = Schema(labels=("no", "yes"), metric="micro_f1")
LEVELS = Schema(labels=("low", "medium", "high"))
CODED = Schema(labels=("low", "high"), codes=("ideation", "plan"), rules={"codes": ("plan -> ideation",)})
TWO_SPEAKERS = Schema(
    named_heads=(
        Head("therapist", ("ask", "reflect", "other"), exclusive=True, role="therapist"),
        Head("client", ("change", "stay"), exclusive=True, role="client"),
        Head("topic", ("drink",), exclusive=False),
    )
)


def _classes(head, number):
    """An exclusive head's classes take turns. Another has none of them, the first, or more."""
    size = len(head.classes)
    return [head.full_names[number % size]] if head.exclusive else head.full_names[: number % (size + 1)]


def _document(schema, number):
    """With heads on segments, there is one segment for each role."""
    segments = tuple(
        Segment(
            "", role, frozenset(n for h in schema.segment_heads if h.role in (None, role) for n in _classes(h, number))
        )
        for role in schema.coded_roles or [None] * bool(schema.segment_heads)
    )
    return Document(str(number), segments, _classes(schema.label, number)[0] if schema.labels else None)


def _chances(head, documents, right):
    """A wrong answer gives an exclusive head's next class, and the opposite of each other output."""
    gold = head.targets(documents).values > 0
    is_right = np.repeat(np.arange(len(documents)) < right, head.sizes(documents))[:, None]
    if head.exclusive:
        return np.where(np.where(is_right, gold, np.roll(gold, 1, 1)), 0.9375, 0.0625 / (len(head.classes) - 1))
    return np.where(gold == is_right, 0.75, 0.25)


def _tested(schema, right, size, fold):
    """The fields of a record that come from its test documents."""
    first = 0 if fold is None else fold * size
    positions = list(range(first, first + size))
    documents = [_document(schema, position) for position in positions]
    answers = by_document(schema, documents, {head.name: _chances(head, documents, right) for head in schema.heads})
    scorer, decided = Scorer(schema), [answer.threshold() for answer in answers]
    outcomes = scorer.outcomes(documents, decided)
    of_probabilities, reliability = assess(schema, documents, answers)
    return {
        "metrics": {**scorer.scores(outcomes), **of_probabilities},
        "confusion": scorer.confusion(outcomes),
        "reliability": reliability,
        "violations": scorer.violations(outcomes.codes.sum(0)),
        "rule_violations": scorer.rule_violations(documents, decided),
        "documents": TestDocuments.of(zip(positions, positions, strict=True), outcomes),
    }


_TESTED = {}


def invented_record(task, method, right, *, seed=0, schema=YES_OR_NO, size=200, fold=None, **fields):
    """A run that is right on the first `right` of its `size` test documents. `fields` are those of `Record`."""
    if (key := repr(arguments := (schema, right, size, fold))) not in _TESTED:
        _TESTED[key] = _tested(*arguments)
    trained = fields.get("trained", [head.name for head in schema.heads])
    losses = [schema.head(name).loss for name in trained]
    curve = [{"stage": 0, **dict.fromkeys(losses, 1 / epoch), "validation": epoch / 4} for epoch in (1, 2, 3)]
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
    }
    return Record(**(defaults | _TESTED[key] | fields))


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


def row_records(row, right, kind="method", own_gold=None, schema=YES_OR_NO, size=200):
    """Five equal seeds of one of the leaderboard's rows."""
    fields = {
        **{"task": row.task, "method": row.method, "kind": "baseline" if row.method == "baseline" else kind},
        **{"gold": row.gold, "gold_total": row.gold or 500, "gold_documents": (row.gold or 500) * 3 // 4},
        **{"profile": row.profile, "overridden": dict(row.settings), "settings": dict(row.settings)},
        "study": "tuned" if row.trials else "main" if row.gold == own_gold else "budget",
        "tuning": Tuning(trials=row.trials, chosen={}, tried=[{}] * row.trials, validation=[]) if row.trials else None,
        "encoder": EncoderUsed(name=row.encoder or "all-MiniLM-L6-v2", revision=row.encoder or "usual"),
    }
    record = invented_record(row.task, row.method, right, schema=schema, size=size)
    return [record.model_copy(update={**fields, "seed": seed, "key": f"{row}{seed}"}) for seed in SEEDS]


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
