"""The documents and the metric by which an epoch, or a setting, is chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.data.documents import Document
from bench.scoring.calibration import Calibration, calibrated
from bench.scoring.metrics import Scorer
from bench.scoring.predictions import Probabilities

HeldOut = Sequence[tuple[Document, Probabilities]]
"""Documents, each with the uncalibrated probabilities of a model that had not seen its gold."""


@dataclass(frozen=True)
class Validation:
    documents: Sequence[Document]
    metric: str
    calibrate: Callable[[HeldOut], Calibration] = lambda _: {}

    def score(self, scorer: Scorer, probabilities: Sequence[Probabilities]) -> float:
        """The metric, at the thresholds that the model would get."""
        calibration = self.calibrate(list(zip(self.documents, probabilities, strict=True)))
        scaled = calibrated(scorer.schema, calibration, probabilities)
        return scorer.score(self.metric, self.documents, [item.threshold() for item in scaled])
