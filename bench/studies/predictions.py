"""Predictions on disk: by position beside a record, and by document id as a table."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.data.documents import Document, Schema
from bench.scoring.predictions import Prediction, Probabilities
from bench.storage import replacing, write_text

if TYPE_CHECKING:
    from bench.data.corpus import Corpus

NOT_CLINICAL = "These are a research tool's predictions. They are no clinical decision, and no basis for one."
_PARTS = ("validation", "test")


@dataclass(frozen=True)
class Decided:
    """What a model said about some documents, by their position in the corpus."""

    positions: list[int]
    probabilities: list[Probabilities]
    predictions: list[Prediction]


def write_decided(record: Path, key: str, parts: Mapping[str, Decided]) -> None:
    arrays: dict[str, Any] = {"format": 1, "key": key}
    for name, part in parts.items():
        arrays |= {
            f"{name}_positions": part.positions,
            f"{name}_segments": [len(item.codes) for item in part.probabilities],
            f"{name}_label_probabilities": np.stack([item.labels for item in part.probabilities]),
            f"{name}_code_probabilities": np.concatenate([item.codes for item in part.probabilities]),
            f"{name}_labels": [-1 if item.label is None else item.label for item in part.predictions],
            f"{name}_codes": np.concatenate([item.codes for item in part.predictions]),
        }
    with replacing(record.with_suffix(".npz")) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def read_decided(record: Path, key: str) -> dict[str, Decided] | None:
    """None where the file is absent, damaged or another run's."""
    try:
        with record.with_suffix(".npz").open("rb") as file:
            arrays = dict(np.load(file))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
    if str(arrays.get("key")) != key:
        return None
    parts = {}
    for name in _PARTS:
        ends = np.cumsum(arrays[f"{name}_segments"])[:-1]
        labels = [None if label < 0 else label for label in arrays[f"{name}_labels"].tolist()]
        chances = arrays[f"{name}_label_probabilities"], np.split(arrays[f"{name}_code_probabilities"], ends)
        decisions = map(Prediction, labels, np.split(arrays[f"{name}_codes"], ends))
        parts[name] = Decided(arrays[f"{name}_positions"].tolist(), list(map(Probabilities, *chances)), list(decisions))
    return parts


def as_text(cell: object) -> object:
    """Leads a cell with an apostrophe where a spreadsheet would take it for a formula."""
    risky = isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell) and not re.fullmatch(r"-\d+(\.\d+)?", cell)
    return f"'{cell}" if risky else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def prediction_rows(
    schema: Schema, documents: Sequence[Document], probabilities: Sequence[Probabilities], decided: Sequence[Prediction]
) -> Iterator[dict[str, object]]:
    """A row for each document or, with codes, each segment of the coded role: the format that `bench score` reads."""
    for document, chances, prediction in zip(documents, probabilities, decided, strict=True):
        label = {} if prediction.label is None else {"label": schema.labels[prediction.label]}
        labels = {
            f"p(label.{name})": round(p, 6) for name, p in zip(schema.labels, chances.labels.tolist(), strict=True)
        }
        if not schema.codes:
            yield {"document": document.id, **label, **labels}
            continue
        positions = schema.coded_positions(document)
        for position, row, on in zip(positions, chances.codes.tolist(), prediction.codes, strict=True):
            codes = ";".join(compress(schema.codes, on)) or "none"
            outputs = {f"p({name})": round(p, 6) for name, p in zip(schema.outputs, row, strict=True)}
            decisions = {"codes": codes, "no_code": int(on[-1]), **label}
            yield {"document": document.id, "segment": position, **decisions, **outputs, **labels}
        if not positions:
            blank = dict.fromkeys(("segment", "codes", "no_code"), "")
            yield {"document": document.id, **blank, **label, **{f"p({n})": "" for n in schema.outputs}, **labels}


def write_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    write_text(path, csv_text([list(rows[0]), *(list(row.values()) for row in rows)]))


def write_predictions(path: Path, corpus: "Corpus", decided: Decided) -> None:
    documents = [corpus.documents[position] for position in decided.positions]
    write_rows(path, list(prediction_rows(corpus.task.schema, documents, decided.probabilities, decided.predictions)))
