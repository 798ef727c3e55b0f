"""The codebook as supervision: a model starts from how close a text is to each class's description.

Closeness is the cosine in the encoder's last layer, centred over the classes and over the training texts. The model is
a Gaussian process on the frozen vectors, whose mean is a weight × the closeness. The weight is a generalised
least-squares estimate from the gold under a weak prior, and is never below zero. Tables show it. A saved model keeps
the descriptions' vectors, and not their words.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from bench import Document, Head, Learner, Method, MethodSettings, Needs, Run, Segment, Task

from .least_squares import Matrix, ridge

_USUAL_WEIGHT, _WEIGHT_SPREAD = 0.4, 0.25
"""The prior on the descriptions' weight. With no gold it stands, and a few documents outweigh it."""
_BASE_RATE_VARIANCE = 0.1
"""Beside 1 for the text. Less than free, so that a class with no gold can still be predicted."""
_SHARPNESS = 6.0
_ENOUGH_TO_CENTRE = 200


def _directions(vectors: Matrix, width: int) -> Matrix:
    """The vectors' last layer, which is their last `width` numbers, at length 1."""
    last = vectors[:, -width:]
    return np.asarray(last / np.linalg.norm(last, axis=1, keepdims=True).clip(1e-12))


def closeness(vectors: Matrix, anchors: Matrix) -> Matrix:
    """[N, C]: how much closer each text is to each class's description than is usual."""
    return np.asarray(_directions(vectors, len(anchors) - 1) @ anchors[:-1] + anchors[-1])


def anchors_of(run: Run, head: Head, descriptions: Sequence[str], documents: Sequence[Document]) -> Matrix:
    """[one layer's width + 1, C]: the weights, then the bias, that make cosines into `closeness`.

    It is centred over the classes and over the training texts, whose rows have a mean squared length of 1.
    """
    described, width = run.encoder.vectors([Segment(words) for words in descriptions]), run.encoder.layer_width
    others = run.random("centre").sample(run.uncoded, min(len(run.uncoded), max(0, _ENOUGH_TO_CENTRE - len(documents))))
    texts = run.unit_vectors(head, [*documents, *others]) if head.units([*documents, *others]) else described[:0]
    if len(texts) < len(described):  # too few to tell what is usual
        texts = np.vstack([texts, described])
    towards = _directions(described, width)
    towards = (towards - towards.mean(0)).T
    cosines = _directions(texts, width) @ towards
    return np.asarray(np.vstack([towards, -cosines.mean(0)]) / max(cosines.var(0).sum() ** 0.5, 1e-6))


class Codebook(Learner):
    """Learner: starts from the classes' descriptions, or else their names. The gold decides how much they count."""

    name = "codebook"
    kind = Method.kind  # it is ranked, unlike other learners
    citation = "Ours, after Chang et al. 2008, dataless classification"
    needs = Needs(gold=False, settings=("text", "encoder"))
    search = {"codebook_penalty": (0.3, 1.0, 3.0)}

    class Options(MethodSettings):
        codebook_penalty: float = Field(1.0, gt=0, description="The ridge penalty on what the gold adds to them.")

    def why_not(self, task: Task) -> str | None:
        is_one_of = all(head.exclusive for head in task.schema.heads)
        return None if is_one_of else "it needs a task with only labels or `one_of` heads"

    def descriptions(self, run: Run, head: Head) -> list[str]:
        written = head.described(run.task.codebook)
        return [written.get(name) or name.replace("_", " ") for name in head.classes]

    def heads(self, run: Run, documents: Sequence[Document]) -> Sequence[Head]:
        return run.heads

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Mapping[str, Matrix]:
        documents = [document for document in documents if head.supervised(document)]
        anchors, targets = anchors_of(run, head, self.descriptions(run, head), documents), head.targets(documents)
        weight, on_text = _USUAL_WEIGHT, np.zeros((run.encoder.width + 1, len(head.classes)))
        if (counted := targets.weights * targets.known).any():
            text, close = run.features(head, documents), closeness(run.unit_vectors(head, documents), anchors)
            weight, slopes, bias = self._regression(text.values, close, targets.values, counted)
            on_text = text.on_vectors(slopes, bias)
        run.notes[head.full_name("weight of the descriptions")] = weight
        return {f"{head.name}.anchors": weight * anchors, f"{head.name}.text": on_text}

    def _regression(
        self, text: Matrix, close: Matrix, targets: Matrix, counted: Matrix
    ) -> tuple[float, Matrix, Matrix]:
        """A Gaussian process on the text, with the mean weight × `close`: that weight, the slopes, and the bias.

        The weight is the generalised least-squares estimate under its prior, and never below zero.
        """
        size, penalty = targets.shape[1], self.options.codebook_penalty
        both = np.hstack([targets - 1 / size, close])
        slopes, bias = ridge(text, both, counted, penalty)
        bias = bias * counted.sum() / (counted.sum() + penalty / _BASE_RATE_VARIANCE)
        # A ridge's residuals over the noise are the inverse kernel's product. The kernel's diagonal is 1 / size.
        noise = penalty / (1 + _BASE_RATE_VARIANCE + penalty) / size
        whitened = (both - text @ slopes - bias) * counted[:, None] / noise
        agreement, precision = ((close * half).sum() for half in np.hsplit(whitened, 2))
        weight = max(0.0, float((agreement + _USUAL_WEIGHT / _WEIGHT_SPREAD**2) / (precision + _WEIGHT_SPREAD**-2)))
        return weight, slopes[:, :size] - weight * slopes[:, size:], bias[:size] - weight * bias[size:]

    def predict_head(
        self, head: Head, arrays: Mapping[str, Matrix], documents: Sequence[Document], vectors: Matrix | None
    ) -> Matrix:
        assert vectors is not None
        anchors, text = arrays[f"{head.name}.anchors"], arrays[f"{head.name}.text"]
        return head.chances(_SHARPNESS * (closeness(vectors, anchors) + vectors @ text[:-1] + text[-1]))


class PlaceboCodebook(Codebook):
    """Control: `codebook` with the descriptions shuffled, so that no class keeps its own."""

    name = "codebook_placebo"
    kind = "control"
    citation = ""

    def descriptions(self, run: Run, head: Head) -> list[str]:
        right = super().descriptions(run, head)
        order = run.random("placebo", head.name).sample(range(len(right)), len(right))
        return [right[order[order.index(place) - 1]] for place in range(len(right))]
