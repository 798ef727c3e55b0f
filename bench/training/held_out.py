"""Calibration from held-out predictions, so that no output for a document rests on that document's own gold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.data.splits import into_folds
from bench.scoring.calibration import Scaling, calibrate, calibrated
from bench.scoring.predictions import Probabilities
from bench.training.model import Model
from bench.training.validation import HeldOut

QUARTERS = 4
"""The parts into which gold is cut where a run has no folds."""


def held_out_by(model: Model, documents: Sequence[Document]) -> HeldOut:
    return list(zip(documents, model.predict(documents), strict=True))


def held_out_in(folds: Sequence[Sequence[Document]], fit_without: Callable[[Sequence[Document]], Model]) -> HeldOut:
    return [pair for fold in folds for pair in held_out_by(fit_without(fold), fold)]


@dataclass(frozen=True)
class Calibrator:
    schema: Schema
    setting: str
    """The setting `calibration`."""
    seed: int

    def folds(self, gold: Sequence[Document], count: int) -> list[list[Document]]:
        """The folds to hold out in turn. There are none where nothing is calibrated."""
        return into_folds(gold, 0 if self.setting == "none" else count, self.seed)

    def scalings(self, trained_on: Sequence[Document], held_out: HeldOut) -> dict[str, Scaling]:
        if self.setting == "none" or not held_out:
            return {}
        documents, probabilities = zip(*held_out, strict=True)
        names = {document.id for document in documents}
        others = [document for document in trained_on if not document.added and document.id not in names]
        return calibrate(self.schema, documents, probabilities, others, self.setting == "full")

    def for_model(self, model: Model, trained_on: Sequence[Document], held_out: HeldOut) -> dict[str, Scaling]:
        """The calibration of a model that has none yet. A head that it has not trained stays uninformed."""
        untrained = {head: scaling for head, scaling in model.calibration.items() if scaling}
        return self.scalings(trained_on, held_out) | untrained

    def validation_outputs(
        self, model: Model, trained_on: Sequence[Document], of_training: HeldOut, of_validation: HeldOut
    ) -> dict[str, Probabilities]:
        """Each validation document's probabilities, calibrated on the training folds or else on the other documents."""
        documents, outputs = [document for document, _ in of_validation], dict[str, Probabilities]()
        # Dealt by label, a document's own label would choose the others that calibrate it.
        folds = [] if of_training else into_folds([replace(d, label=None) for d in documents], QUARTERS, self.seed)
        for fold in folds or [documents]:
            names = {document.id for document in fold}
            raw = {document.id: chances for document, chances in of_validation if document.id in names}
            others = of_training or [pair for pair in of_validation if pair[0].id not in names]
            calibration = self.for_model(model, trained_on, others)
            outputs.update(zip(raw, calibrated(self.schema, calibration, [*raw.values()]), strict=True))
        return outputs
