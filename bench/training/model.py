"""What a learner returns: a model that predicts, saves and loads itself."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.model.backbone import Backbone
from bench.model.encoder import Encoder
from bench.model.files import ENCODER, WEIGHTS
from bench.scoring.calibration import Calibration, calibrated
from bench.scoring.predictions import Probabilities
from bench.training.inputs import VectorSource
from bench.training.method import Arrays, Method


class Model(ABC):
    """A model is named arrays and, if it reads one, an encoder. So a saved one holds no code. See `ArrayModel`."""

    schema: Schema
    encoder: Encoder | None
    trained: Collection[str]
    """The names of the heads that it has learnt."""
    calibration: Calibration
    """The scaling of each head, which the engine sets."""

    @abstractmethod
    def uncalibrated(self, documents: Sequence[Document], vectors: VectorSource) -> list[Probabilities]:
        """The probabilities of one or more prepared documents. `vectors(encoder, segments)` gives frozen vectors."""

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """All that it has learnt, apart from its encoder."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, learner: Method, schema: Schema, arrays: Arrays, encoder: Encoder | None) -> Self:
        """The model that gave these arrays. A ValueError says that they do not fit."""

    def trained_encoder(self) -> Backbone | None:
        """Its own copy of the encoder, if it has trained one."""
        return None

    def predict(self, documents: Sequence[Document], vectors: VectorSource = Encoder.vectors) -> list[Probabilities]:
        """The calibrated probabilities of prepared documents."""
        return calibrated(self.schema, self.calibration, self.uncalibrated(documents, vectors)) if documents else []

    def save(self, folder: Path) -> None:
        if self.encoder and self.encoder.reads_text:
            self.encoder.save(self.trained_encoder() or self.encoder.load(), folder / ENCODER)
        save_file({name: np.asarray(array, order="C") for name, array in self.to_arrays().items()}, folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path, learner: Method, schema: Schema, encoder: Encoder | None) -> Self:
        """The model that `save` wrote. `encoder` reads the one in that folder, under the run's settings."""
        return cls.from_arrays(learner, schema, load_file(folder / WEIGHTS), encoder)
