"""The base of learners: what turns a training set into a model, in place of the network."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.schema import Schema
from bench.scoring.predictions import Probabilities
from bench.training.method import Arrays, Method, overrides
from bench.training.run import Run


class Learner(Method):
    """Write `fit_head` and `predict_head`. It follows any method that needs no gradients, as in `relabel+linear`."""

    kind = "reference"

    def heads(self, run: Run, documents: Sequence[Document]) -> Sequence[Head]:
        """Those that it fits. Any other gives every output the same probability."""
        return [head for head in run.heads if any(map(head.supervised, documents))]

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Arrays:
        """From the training set, arrays whose names differ between heads. `run.encoder` is the adapted one."""
        raise NotImplementedError

    def predict_head(
        self, head: Head, arrays: Arrays, documents: Sequence[Document], vectors: NDArray[np.float32] | None
    ) -> NDArray[Any]:
        """[units, outputs]. It gets the units' `vectors` if its `needs` have the encoder's settings."""
        raise NotImplementedError


def is_fitter(method: Method | type[Method]) -> bool:
    """Whether it stands in the network's place."""
    return issubclass(method if isinstance(method, type) else type(method), Learner) or overrides(method, "fit")


def by_document(
    schema: Schema, documents: Sequence[Document], chances: Mapping[str, NDArray[Any]]
) -> list[Probabilities]:
    """From the probabilities [units, outputs] of each head that has any."""
    parts = {
        "label": [np.zeros((1, 0), np.float32)] * len(documents),
        "codes": [np.zeros((0, 0), np.float32)] * len(documents),
    }
    for head in Head.of(schema):
        sizes = head.sizes(documents)
        own = chances[head.name] if head.name in chances else head.chances(np.zeros((sizes.sum(), len(head.outputs))))
        parts[head.name] = np.split(own.astype(np.float32), sizes.cumsum()[:-1])
    return [Probabilities(label[0], codes) for label, codes in zip(parts["label"], parts["codes"], strict=True)]
