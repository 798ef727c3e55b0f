"""A plug-in as 0.1.0's manual has it written. Never edit it to suit a later release."""

import numpy as np
from pydantic import Field

import bench


class RulesGold(bench.Method):
    """Its name and those of its settings were free in 0.1.0."""

    name = "rules_gold"

    class Options(bench.MethodSettings):
        context: str = Field("lower", description="The label of the short documents.")
        refit: str = Field("its own", description="A name that the engine took later.")

    def fit(self, run):
        return {"words": np.array([np.mean([document.words for document in run.train])])}

    def predict(self, schema, arrays, documents):
        rows = []
        for document in documents:
            share = document.words / (document.words + arrays["words"][0])  # over a half in a long document
            labels = [1 - share if label == self.options.context else share for label in schema.labels]
            codes = np.full((len(schema.coded_positions(document)), len(schema.outputs)), share, np.float32)
            rows.append(bench.Probabilities(np.array(labels, np.float32), codes))
        return rows
