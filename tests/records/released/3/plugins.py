"""Plug-ins as 0.3.0's manual has them written. Never edit them to suit a later release."""

import numpy as np
from pydantic import Field

import bench


class Means(bench.Learner):
    name = "means"
    needs = bench.Needs(settings=("text", "encoder"))

    def fit_head(self, run, head, documents):
        targets, vectors = head.targets(documents), run.unit_vectors(head, documents)
        values, centre = targets.values[targets.known], vectors[targets.known].mean(0)
        directions = values.T @ (vectors[targets.known] - centre) / (values.sum(0)[:, None] + 1)
        return {f"{head.name}.centre": centre, f"{head.name}.directions": directions}

    def predict_head(self, head, arrays, documents, vectors):
        return head.chances((vectors - arrays[f"{head.name}.centre"]) @ arrays[f"{head.name}.directions"].T)


class Cubed(bench.LabelModel):
    name = "cubed"
    needs = bench.Needs(votes=True, code_votes=True, gold=False)

    def fit_votes(self, votes):
        return {"prior": votes.counts.sum(0) / votes.counts.sum()}

    def predict_votes(self, arrays, votes):
        weights = votes.counts**3 + arrays["prior"] + 0.1
        return weights / weights.sum(1, keepdims=True)


class Nearest(bench.Method):
    name = "nearest"

    def fit(self, run):
        vectors, labels = run.document_vectors(run.train), np.array([document.label for document in run.train])
        return {"centres": np.stack([vectors[labels == label].mean(0) for label in run.schema.labels])}

    def predict_encoded(self, schema, arrays, documents, vectors):
        near = [np.exp(-np.abs(arrays["centres"] - segments.mean(0)).mean(1)) for segments in vectors]
        return [bench.Probabilities(row / row.sum(), np.zeros((0, 0), np.float32)) for row in near]


class Lengths(bench.Method):
    name = "lengths"

    def fit(self, run):
        return {"words": np.array([np.mean([document.words for document in run.train])])}

    def predict(self, schema, arrays, documents):
        rows = []
        for document in documents:
            share = document.words / (document.words + arrays["words"][0])
            words = np.array([len(document.segments[i].text.split()) for i in schema.coded_positions(document)])
            codes = 1 / (1 + words[:, None] / np.arange(3, 3 + len(schema.outputs)))
            rows.append(bench.Probabilities(np.array([share, 1 - share], np.float32), codes.astype(np.float32)))
        return rows


class Codebook(Means):
    """Its name and those of its settings were free in 0.3.0."""

    name = "codebook"

    class Options(bench.MethodSettings):
        context: int = Field(1, description="How sharp its probabilities are.")
        prefix: str = Field("", description="The label whose odds it doubles.")

    def predict_head(self, head, arrays, documents, vectors):
        chances = super().predict_head(head, arrays, documents, vectors) ** self.options.context
        chances = chances * [1 + (name == self.options.prefix) for name in head.outputs]
        return chances / chances.sum(1, keepdims=True) if head.exclusive else chances
