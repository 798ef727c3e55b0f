"""A learner with a pooling of its own: attention over a document's segments (Ilse et al. 2018, arXiv 1802.04712)."""

import torch

import bench


def logits(weights, segments):
    """[labels], from one document's vectors [segments, width]."""
    segments = (segments - weights["centre"]) * weights["scale"]
    return (segments @ weights["query"]).softmax(0) @ segments @ weights["head"] + weights["bias"]


class AttentionModel(bench.ArrayModel):
    def probabilities(self, documents, vectors):
        weights = {name: torch.tensor(array) for name, array in self.arrays.items()}
        return {"label": torch.stack([logits(weights, torch.tensor(rows)) for rows in vectors]).softmax(1).numpy()}


class Attention(bench.Learner):
    """Learner: a linear head on the attention-weighted mean of the segments."""

    name = "attention"
    needs = bench.Needs(labels=True, no_codes=True, settings=("text", "encoder"))
    model_class = AttentionModel

    def fit(self, run, documents):
        vectors = [torch.tensor(run.encoder.vectors(document.segments)) for document in documents]
        targets, every = torch.tensor(run.schema.label.targets(documents).values), torch.cat(vectors)
        width, labels = every.shape[1], targets.shape[1]
        fixed = {"centre": every.mean(0), "scale": 1 / (every.std(0) + 1e-3)}
        learnt = {"query": torch.zeros(width), "head": torch.randn(width, labels) / 100, "bias": torch.zeros(labels)}
        optimiser = torch.optim.Adam([weight.requires_grad_() for weight in learnt.values()], lr=0.05)
        for _ in range(30):
            optimiser.zero_grad()
            outputs = torch.stack([logits(fixed | learnt, rows) for rows in vectors])
            torch.nn.functional.cross_entropy(outputs, targets).backward()
            optimiser.step()
        arrays = {name: weight.detach().numpy() for name, weight in (fixed | learnt).items()}
        return AttentionModel(self, run.schema, arrays, run.encoder)
