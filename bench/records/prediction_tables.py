"""Predictions by document id: the table that `--predictions` and `bench predict` write, and `bench score` reads."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path

from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.schema import Schema
from bench.display.csv_files import csv_text
from bench.display.outputs import Outputs
from bench.records.predictions import Decided
from bench.scoring.predictions import Prediction, Probabilities

NOT_CLINICAL = "These are a research tool's predictions. They are no clinical decision, and no basis for one."
PREDICTIONS = Outputs("predictions")


def probability_columns(schema: Schema) -> tuple[list[str], list[str]]:
    """Of the labels, and of the code head's outputs."""
    return [f"p(label.{name})" for name in schema.labels], [f"p({name})" for name in schema.outputs]


def prediction_rows(
    schema: Schema, documents: Sequence[Document], probabilities: Sequence[Probabilities], decided: Sequence[Prediction]
) -> Iterator[dict[str, object]]:
    """A row for each document or, with codes, each segment of the coded role: the format that `bench score` reads."""
    label_columns, code_columns = probability_columns(schema)
    for document, chances, prediction in zip(documents, probabilities, decided, strict=True):
        label = {} if prediction.label is None else {"label": schema.labels[prediction.label]}
        labels = {name: round(p, 6) for name, p in zip(label_columns, chances.labels.tolist(), strict=True)}
        if not schema.codes:
            yield {"document": document.id, **label, **labels}
            continue
        positions = schema.coded_positions(document)
        for position, row, on in zip(positions, chances.codes.tolist(), prediction.codes, strict=True):
            codes = ";".join(compress(schema.codes, on)) or "none"
            outputs = {name: round(p, 6) for name, p in zip(code_columns, row, strict=True)}
            decisions = {"codes": codes, "no_code": int(on[-1]), **label}
            yield {"document": document.id, "segment": position, **decisions, **outputs, **labels}
        if not positions:
            blank = dict.fromkeys(("segment", "codes", "no_code"), "")
            yield {"document": document.id, **blank, **label, **dict.fromkeys(code_columns, ""), **labels}


def write_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    PREDICTIONS.write(path, csv_text([list(rows[0]), *(list(row.values()) for row in rows)]))


def write_predictions(path: Path, corpus: Corpus, decided: Decided) -> None:
    documents = [corpus.documents[position] for position in decided.positions]
    write_rows(path, list(prediction_rows(corpus.task.schema, documents, decided.probabilities, decided.predictions)))
