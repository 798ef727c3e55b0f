"""Plug-ins as they could be written for 0.2.0. Together they use every hook. Never edit them to suit a later release."""

from dataclasses import replace

import numpy as np
import torch
from pydantic import Field

import bench


class Hooks(bench.Method):
    name = "hooks"
    needs = bench.Needs(labels=True, unlabelled_text=True)
    defaults = {"light": {"shared_width": 8}}
    search = {"pull": (0.1, 1.0)}

    class Options(bench.MethodSettings):
        pull: float = Field(0.5, description="The weight of the views.")
        refit: str = Field("its own", description="A name that the engine took later.")

    def why_not(self, task):
        return None if len(task.schema.labels) > 1 else "it needs labels"

    def adapt(self, run, encoder):
        small = bench.Loss("small", lambda output, batch: output.documents[:, 0] ** 2, lambda batch: batch.gold)
        return run.train_encoder(encoder, bench.Stage(run.train, [small], False, settings={"epochs": 1}))

    def training_set(self, run, documents):
        chosen = run.random("some").sample(run.uncoded, 4)
        run.notes["uncoded"] = len(run.uncoded)
        guesses = zip(chosen, run.teacher(run.train)(chosen), strict=True)
        return [*documents, *(replace(d, target=tuple(p.labels.tolist()), weight=0.5, added=True) for d, p in guesses)]

    def views(self, run, documents):
        return [replace(d, segments=tuple(s.with_sentences([bench.MASK]) for s in d.segments)) for d in documents]

    def epoch_views(self, run, documents, epoch):
        return {"other": [documents[(i + epoch) % len(documents)] for i in range(len(documents))]}

    def losses(self, run):
        head = torch.nn.Linear(run.width, 1)

        def cost(output, batch):
            apart = (output.views["hooks"].labels - output.views["other"].labels).square().sum(1)
            return apart * batch.progress + head(output.documents)[:, 0].square() * batch.targets.amax(1)

        return [bench.Loss("own", cost, lambda batch: batch.labelled, self.options.pull, 1, "label", head)]

    def validation(self, run):
        return "micro_f1", None

    def later_stages(self, run):
        return [bench.Stage(run.train, settings={"epochs": 1, "lr": 1e-3})]

    def decode(self, schema, probabilities):
        return [bench.Prediction(int(p.for_deciding().labels.argmin()), p.threshold().codes) for p in probabilities]


class OnCodes(bench.Method):
    name = "on_codes"
    needs = bench.Needs(codes=True, labels=True, uncoded=True)

    def training_set(self, run, documents):
        return [*documents, *run.uncoded]

    def losses(self, run):
        def cost(output, batch):
            return batch.over_document((output.codes.sigmoid() - batch.codes).square().sum(1) * batch.annotated, "mean")

        return [run.label_loss(0.5), bench.Loss("own", cost, lambda batch: batch.segments)]


class Squared(bench.LabelModel):
    name = "squared"

    def fit_votes(self, votes):
        return {"weights": 1.0 + votes.labellers % 2}

    def predict_votes(self, arrays, votes):
        found = (votes.matrix @ (arrays["weights"][:, None] * np.eye(3)[votes.columns[:, 1]])) ** 2 + 0.1
        return found / found.sum(1, keepdims=True)


class Follower(bench.Method):
    name = "follower"
    follows = "vote"
    needs = bench.Needs(labels=True, votes=True, test_votes=True, gold=False)
    calibrated = False

    def fit(self, run):
        votes = bench.Votes.of(run.schema, (*run.train, *run.uncoded))
        return {**self.label_model.fit_votes(votes), "columns": votes.columns}

    def predict(self, schema, arrays, documents):
        found = self.label_model.predict_votes(arrays, bench.Votes.of(schema, documents, arrays["columns"]))
        return [bench.Probabilities(row, np.zeros((0, 0), np.float32)) for row in found.astype(np.float32)]


class Centroids(bench.Method):
    name = "centroids"

    def fit(self, run):
        vectors, labels = run.document_vectors(run.train), np.array([document.label for document in run.train])
        return {"centres": np.stack([vectors[labels == label].mean(0) for label in run.schema.labels])}

    def predict_encoded(self, schema, arrays, documents, vectors):
        near = [np.exp(-np.square(arrays["centres"] - own.mean(0)).sum(1)) for own in vectors]
        return [bench.Probabilities(own / own.sum(), np.zeros((0, 0), np.float32)) for own in near]
