"""Each label or code by itself, for reports, `bench predict` and model cards."""

from collections.abc import Iterator, Mapping
from typing import Any

from bench.display.blocks import Grid
from bench.reporting.cells import count, listed, span
from bench.scoring.classes import LEAST_TRUSTED, ClassScores, untrusted
from bench.scoring.intervals import Interval


def _shares(scores: ClassScores) -> dict[str, Interval]:
    return {"precision": scores.precision, "recall": scores.recall, "f1": scores.f1}


def _cells(scores: ClassScores) -> Iterator[str]:
    for share in _shares(scores).values():
        ends = span(share.low, share.high, ".2f")
        yield "" if share.value is None else f"{share.value:.3f} ({ends})".removesuffix(" ()")
    yield count(round(scores.support, 1))
    yield "" if scores.calibration_error is None else f"{scores.calibration_error:.3f}"


def classes_grid(title: str, kind: str, classes: Mapping[str, ClassScores]) -> Grid:
    header = kind, "Precision", "Recall", "F1", "Support", "Calibration error"
    rows = [(name, *_cells(scores)) for name, scores in classes.items()]
    return Grid(f"{title}, with 95% intervals over the test groups", header, rows).without_empty_columns()


def classes_as_json(classes: Mapping[str, ClassScores]) -> dict[str, Any]:
    codes = {
        name: {kind: {"score": s.value, "low": s.low, "high": s.high} for kind, s in _shares(scores).items()}
        | {"support": scores.support, "calibration_error": scores.calibration_error}
        for name, scores in classes.items()
    }
    return {"codes": codes, "untrusted_codes": untrusted(classes)}


def untrusted_notices(who: str, classes: Mapping[str, ClassScores]) -> list[str]:
    names, why = untrusted(classes), f"the test data does not show an F1 of at least {LEAST_TRUSTED}"
    return [f"{who} cannot be trusted with {listed(names)}: {why}."] if names else []
