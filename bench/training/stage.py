"""A stage of training, as a method describes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bench.data.documents import Document
from bench.scoring.calibration import Calibration
from bench.scoring.predictions import Probabilities
from bench.settings import Values
from bench.training.losses import Loss

Predictor = Callable[[Sequence[Document]], list[Probabilities]]
Views = Mapping[str, Sequence[Document | None]]
"""Name → a view of each document, or None for one that has none. Losses find it under that name."""
FixedViews = Mapping[str, Mapping[str, Document]]
"""The views that never change: name → document id → view."""


@dataclass(frozen=True)
class Teacher:
    """A trained model. Call it with documents for their calibrated probabilities."""

    predict: Predictor
    calibration: Calibration

    def __call__(self, documents: Sequence[Document]) -> list[Probabilities]:
        return self.predict(documents)


@dataclass(frozen=True)
class Stage:
    """Some epochs on some documents, with a new optimiser and learning-rate schedule."""

    documents: Sequence[Document] | Callable[[Predictor], Sequence[Document]]
    """The documents, or a function that makes them, given the model as the stage before has left it."""
    losses: Sequence[Loss] = ()
    supervised: bool = True
    """Whether the loss on labels, targets or codes is among them."""
    views: Callable[[Sequence[Document], int], Views] | None = None
    """Called for each epoch, from 1, with the documents."""
    settings: Values = field(default_factory=dict)
    """Changes for this stage, such as `epochs` or `lr`."""
    inherits: bool = False
    """Whether it also has the losses and views of the first stage."""
