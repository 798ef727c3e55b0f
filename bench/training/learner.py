"""The base of learners: what turns a training set into a model, in place of the network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.heads import Head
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
