"""One pass through the network: where some documents and all their views stand in it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bench.model.packing import Packing, ranges, to_device
from bench.training.batches import Example, applying
from bench.training.losses import Output


class ForwardPass:
    def __init__(self, examples: Sequence[Example], views: Sequence[str], device: torch.device) -> None:
        viewed = [(name, i) for name in views for i, example in enumerate(examples) if name in example.views]
        passed = [*examples, *(examples[i] for _, i in viewed)]
        rows = [example.rows for example in examples] + [examples[i].views[name] for name, i in viewed]
        sizes, applies = np.array([len(example.coded) for example in passed]), applying(passed)
        self.rows = np.concatenate(rows)
        self.documents = Packing(np.array([len(part) for part in rows]), device)
        coded = np.concatenate([example.coded for example in passed]) + np.repeat(self.documents.starts, sizes)
        self.coded = to_device(coded, device)
        self.applies = None if applies is None else to_device(applies, device)
        self._ends = len(examples), int(sizes[: len(examples)].sum())
        places = {name: np.arange(len(examples)) for name in views}
        for place, (name, i) in enumerate(viewed, len(examples)):
            places[name][i] = place
        self._views = {
            name: (to_device(at, device), to_device(ranges((np.cumsum(sizes) - sizes)[at], sizes[at]), device))
            for name, at in places.items()
        }

    def output(self, labels: Tensor, codes: Tensor, pooled: Tensor, segments: Tensor) -> Output:
        """The network's results, told apart into those of the documents and those of each view."""
        if not self._views:
            return Output(labels, codes, {}, pooled, segments)
        views = {
            name: Output(labels[at], codes.index_select(0, rows), {}, pooled[at], segments.index_select(0, rows))
            for name, (at, rows) in self._views.items()
        }
        documents, rows = self._ends
        return Output(labels[:documents], codes[:rows], views, pooled[:documents], segments[:rows])
