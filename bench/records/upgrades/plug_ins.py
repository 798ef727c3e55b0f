"""Lets a model that an earlier release saved predict through its plug-in, as that was written then."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.schema import Schema
from bench.data.votes import Poll, Votes
from bench.scoring.predictions import Probabilities
from bench.training.inputs import VectorSource
from bench.training.learner import ArrayModel, Learner
from bench.training.method import Method
from bench.training.model import Model

OLD_HOOKS = (
    "it has the hooks of 0.3.0, `fit(run)` and `predict`. Subclass `bench.Learner` instead, and write `fit_head` and "
    "`predict_head`, or `fit(run, documents)`, which returns a model (see `help(bench.Learner)`). Its saved models "
    "need the file as it is"
)


def has_old_hooks(method: Method) -> bool:
    """Whether it replaces fitting as up to 0.3.0. The built-in `majority` did, and so does what extends its hooks."""
    if not isinstance(method, Learner):
        return hasattr(method, "fit")
    extends_majority = any(base.__module__ == "bench.methods.references" for base in type(method).__mro__)
    return extends_majority and (hasattr(method, "predict") or len(signature(method.fit).parameters) == 1)


class _OldModel(ArrayModel):
    """The arrays of `Method.fit`, which the same method's `predict` or `predict_encoded` reads."""

    def uncalibrated(self, documents: Sequence[Document], vectors: VectorSource) -> list[Probabilities]:
        documents, encoded = self.inputs(documents, vectors)
        if encoded is None:
            return list(self.learner.predict(self.schema, self.arrays, documents))
        return list(self.learner.predict_encoded(self.schema, self.arrays, documents, encoded))


def model_class_of(learner: Any) -> type[Model]:
    predicts = hasattr(learner, "predict") or hasattr(learner, "predict_encoded")
    return _OldModel if predicts and has_old_hooks(learner) else learner.model_class


def restore_old_names(schema: Schema) -> None:
    """Puts back what such a plug-in may call while it predicts or decodes."""

    def votes_on_the_label(schema: Schema, documents: Sequence[Document], columns: Any = None) -> Votes:
        return next(Poll.of(schema.label, documents, columns).questions())

    Votes.of = staticmethod(votes_on_the_label)  # type: ignore[attr-defined]
    Head.of = staticmethod(lambda schema: schema.heads)  # type: ignore[attr-defined]
    for head in schema.heads:
        object.__setattr__(head, "schema", schema)
