"""Each label or code by itself, for reports, `bench predict` and model cards."""

from collections.abc import Mapping
from typing import Any

from bench.display.blocks import Grid
from bench.reporting.cells import count, listed, span
from bench.scoring.classes import LEAST_TRUSTED, ClassScores, untrusted
from bench.scoring.intervals import Interval

_SCORES = ("precision", "recall", "f1")


def with_interval(share: Interval) -> str:
    if share.value is None:
        return ""
    return f"{share.value:.3f} ({span(share.low, share.high, '.2f')})".removesuffix(" ()")


def classes_grid(title: str, kind: str, scores: Mapping[str, ClassScores]) -> Grid:
    rows = [
        (
            name,
            *(with_interval(getattr(own, score)) for score in _SCORES),
            count(round(own.support, 1)),
            "" if own.calibration_error is None else f"{own.calibration_error:.3f}",
        )
        for name, own in scores.items()
    ]
    header = kind, "Precision", "Recall", "F1", "Support", "Calibration error"
    return Grid(f"{title}, with 95% intervals over the test groups", header, rows).without_empty_columns()


def classes_as_json(scores: Mapping[str, ClassScores]) -> dict[str, Any]:
    def spelled(share: Interval) -> dict[str, float | None]:
        return {"score": share.value, "low": share.low, "high": share.high}

    each = {
        name: {
            **{score: spelled(getattr(own, score)) for score in _SCORES},
            **{"support": own.support, "calibration_error": own.calibration_error},
        }
        for name, own in scores.items()
    }
    return {"codes": each, "untrusted_codes": list(untrusted(scores))}


def untrusted_notices(who: str, scores: Mapping[str, ClassScores]) -> list[str]:
    names = list(untrusted(scores))
    why = f"the test data does not show an F1 of at least {LEAST_TRUSTED}"
    return [f"{who} cannot be trusted with {listed(names)}: {why}."] if names else []
