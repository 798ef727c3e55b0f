"""A run's predictions, by position, in an .npz file beside its record."""

import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.exceptions import InputError
from bench.records.record import Record
from bench.scoring.predictions import Prediction, Probabilities
from bench.storage import file_digest, replacing

_PARTS = ("validation", "test")


@dataclass(frozen=True)
class Decided:
    """What a model said about some documents, by their position in the corpus."""

    positions: list[int]
    probabilities: list[Probabilities]
    predictions: list[Prediction]


def write_decided(record: Path, key: str, parts: Mapping[str, Decided]) -> str:
    """Returns the file's checksum."""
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
    return file_digest(record.with_suffix(".npz"))


def _part(arrays: Mapping[str, NDArray[Any]], name: str) -> Decided:
    ends = np.cumsum(arrays[f"{name}_segments"])[:-1]
    labels = [None if label < 0 else label for label in arrays[f"{name}_labels"].tolist()]
    decisions = map(Prediction, labels, np.split(arrays[f"{name}_codes"], ends))
    code_chances = np.split(arrays[f"{name}_code_probabilities"], ends)
    chances = map(Probabilities, arrays[f"{name}_label_probabilities"], code_chances)
    return Decided(arrays[f"{name}_positions"].tolist(), list(chances), list(decisions))


def read_decided(path: Path, record: Record) -> dict[str, Decided] | None:
    """The predictions beside the record at `path`. None where there are none, as beside a published one."""
    file = path.with_suffix(".npz")
    if not file.exists():
        return None
    with suppress(OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile), file.open("rb") as stream:
        arrays = np.load(stream)
        if record.predictions_checksum in (None, file_digest(file)) and str(arrays["key"]) == record.key:
            return {name: _part(arrays, name) for name in _PARTS}
    raise InputError(f"{file} is damaged, or belongs to another run. Run it again.")
