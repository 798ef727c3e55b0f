"""Plug-ins for 0.3.0 that use its names, or extend its built-in methods. Never edit them to suit a later release."""

from dataclasses import replace

import numpy as np

import bench
from bench.methods.label_models import Vote
from bench.methods.references import Majority


class Softened(Vote):
    name = "softened"
    needs = replace(Vote.needs, code_votes=True)

    def predict_votes(self, arrays, votes):
        return (super().predict_votes(arrays, votes) + 1) / (1 + votes.counts.shape[1])


class Minority(Majority):
    name = "minority"

    def predict(self, schema, arrays, documents):
        (head,) = bench.Head.of(schema)
        row = head.chances(-5 * arrays["shares"][None])[0].astype(np.float32)
        return [bench.Probabilities(row, np.zeros((0, 0), np.float32)) for _ in documents]
