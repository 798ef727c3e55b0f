"""Predictions by document id: the table that `--predictions` and `bench predict` write, and `bench score` reads."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.heads import LABEL, Head, Place
from bench.data.schema import Schema
from bench.data.tables.join import text_hash
from bench.display.csv_files import csv_table
from bench.display.outputs import Outputs
from bench.records.predictions import Decided
from bench.scoring.predictions import Prediction, Probabilities, chances_of, decisions_of

NOT_CLINICAL = "These are a research tool's predictions. They are no clinical decision, and no basis for one."
PREDICTIONS = Outputs("predictions")


def probability_columns(head: Head) -> list[str]:
    """The column for each of a head's outputs."""
    return [f"p({LABEL}.{name})" if head.unit == "document" else f"p({name})" for name in head.outputs]


def prediction_rows(
    schema: Schema, documents: Sequence[Document], probabilities: Sequence[Probabilities], decided: Sequence[Prediction]
) -> list[dict[str, Any]]:
    """A row for each segment that some head is about, or else for the document. Another role's columns are empty."""
    heads = dict.fromkeys([*schema.segment_heads, *schema.heads])
    cells = defaultdict[Place, dict[str, object]](dict)
    for head in heads:
        columns = head.name, *head.no_code, *probability_columns(head)
        decisions = decisions_of(schema, head, documents, decided).astype(int).tolist()
        chances = chances_of(schema, head, documents, probabilities).astype(float).round(6).tolist()
        for place, on, row in zip(head.places(documents), decisions, chances, strict=True):
            answer = ";".join(compress(head.classes, on)) or "none" * len(head.no_code)
            cells[place].update(zip(columns, (answer, *on[len(head.classes) :], *row), strict=True))
    header = ["document", *["segment"] * bool(schema.segment_heads)]
    header += [name for head in heads for name in (head.name, *head.no_code)]
    header += [name for head in heads for name in probability_columns(head)]
    header += ["text_hash"]  # a table may be sorted before `bench score` joins these rows to it
    rows = (
        {"document": document.id, "segment": position, **cells[document.id, None], **cells[document.id, position]}
        | {"text_hash": text_hash(document.segments if position is None else [document.segments[position]])}
        for document in documents
        for position in schema.coded_positions(document) or (None,)
    )
    return [{name: "" if row.get(name) is None else row[name] for name in header} for row in rows]


def write_predictions(path: Path, corpus: Corpus, decided: Decided) -> None:
    documents = [corpus.documents[position] for position in decided.positions]
    rows = prediction_rows(corpus.task.schema, documents, decided.probabilities, decided.predictions)
    for row in () if corpus.task.origins else rows:  # a release's order is fixed, and its text may be restricted
        del row["text_hash"]
    PREDICTIONS.write(path, csv_table(rows))
