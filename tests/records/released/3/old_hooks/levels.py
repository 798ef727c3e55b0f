"""A learner for 0.3.0 that reads its head's schema. Never edit it to suit a later release."""

import numpy as np

import bench


class Levels(bench.Learner):
    name = "levels"
    needs = bench.Needs(settings=())

    def fit_head(self, run, head, documents):
        return {"words": np.array([np.mean([document.words for document in documents])])}

    def predict_head(self, head, arrays, documents, vectors):
        longer = np.array([document.words for document in documents]) / arrays["words"] - 1
        return head.chances(longer[:, None] * np.arange(len(head.schema.labels)))
