"""The encoder and the network together, as a model."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Self

import numpy as np
import torch
from torch import nn

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.exceptions import Diverged
from bench.model.backbone import Backbone
from bench.model.encoder import Encoder
from bench.model.hardware import Hardware, shared_out
from bench.model.network import Network
from bench.model.packing import within_budget
from bench.model.threads import one_thread
from bench.scoring.calibration import UNINFORMED
from bench.scoring.predictions import Probabilities
from bench.training.batches import Example, SegmentIndex, applying, evaluation_examples
from bench.training.forward_pass import ForwardPass
from bench.training.inputs import Input, VectorSource, make_input
from bench.training.losses import Output
from bench.training.method import Arrays, Method
from bench.training.model import Model

_SMALL_HEAD = 2_000_000


class NetworkModel(nn.Module, Model):
    """The network's model. `backbone` is the encoder's trained copy, or None where the encoder is frozen."""

    encoder: Encoder

    def __init__(self, schema: Schema, encoder: Encoder, backbone: Backbone | None, network: Network) -> None:
        super().__init__()
        self.schema, self.encoder, self.backbone, self.network = schema, encoder, backbone, network
        self.trained, self.calibration = (), {}
        self.hardware = Hardware.detect(encoder.settings)
        self.to(self.hardware.device)

    def threads(self) -> AbstractContextManager[object]:
        """One thread for a small head, whose operations are over sooner than threads can share them out."""
        weights = sum(parameter.numel() for parameter in self.parameters())
        return one_thread() if weights < _SMALL_HEAD else nullcontext()

    def forward(self, examples: Sequence[Example], source: Input, views: Sequence[str] = ()) -> Output:
        """One pass over the documents and all their views."""
        layout = ForwardPass(examples, views, self.hardware.device)
        with self.hardware.autocast():
            vectors = source(layout.rows)
        with self.hardware.autocast() if self.network.context else nullcontext():  # heads alone are quicker in fp32
            return layout.output(*self.network(vectors, layout.documents, layout.coded, layout.applies))

    def micro_batches(self, examples: Sequence[Example], source: Input, parts: int = 1) -> list[Sequence[Example]]:
        """Whole documents within the token budget, in about as many runs as a multiple of `parts`."""
        sizes = [sum(source.sizes[rows].sum() for rows in (e.rows, *e.views.values())) for e in examples]
        runs = list(within_budget(sizes, source.budget))
        if parts > 1:
            wanted = -(-len(runs) // parts) * parts
            runs = list(within_budget(sizes, min(source.budget, int(1.1 * sum(sizes) / wanted))))
        return [examples[run] for run in runs]

    def probabilities(self, examples: Sequence[Example], source: Input) -> list[Probabilities]:
        """The examples' probabilities, before calibration."""

        @torch.no_grad()
        def compute(share: Sequence[Example]) -> list[Probabilities]:
            outputs = [self(part, source) for part in self.micro_batches(share, source)]
            if not outputs:
                return []
            labels = torch.cat([output.labels for output in outputs]).softmax(1).cpu().numpy()
            codes = torch.cat([output.codes for output in outputs]).sigmoid().cpu().numpy()
            codes = codes if (applies := applying(share)) is None else codes * applies.numpy()
            ends = np.cumsum([len(example.coded) for example in share])
            return list(map(Probabilities, labels, np.split(codes, ends[:-1])))

        with self.threads():
            chances = shared_out(compute, examples)
        if not all(np.isfinite(item.labels).all() and np.isfinite(item.codes).all() for item in chances):
            raise Diverged("The model's outputs are not finite. Lower lr with --set, or try --set precision=fp32.")
        return chances

    def uncalibrated(self, documents: Sequence[Document], vectors: VectorSource) -> list[Probabilities]:
        index = SegmentIndex(self.encoder.settings.context)
        examples = evaluation_examples(documents, self.schema, self.encoder.settings, index)
        if self.backbone and self.calibration.get("label") == UNINFORMED and not self.network.context:
            examples = [example.coded_only() for example in examples]  # only the label reads the other roles
        source = make_input(self.encoder, self.backbone, index, vectors)
        return self.probabilities(examples, source)

    def trained_encoder(self) -> Backbone | None:
        return self.backbone

    def to_arrays(self) -> Arrays:
        return {name: weights.cpu().numpy() for name, weights in self.network.state_dict().items()}

    @classmethod
    def from_arrays(cls, learner: Method, schema: Schema, arrays: Arrays, encoder: Encoder | None) -> Self:
        """The network of these arrays. Its encoder is frozen from here on, as it was saved."""
        first_layer = next(filter(arrays.__contains__, ("shared.centre", "context.norm.weight", "centre")), None)
        if encoder is None or first_layer is None:
            raise ValueError("they are not a network's")
        settings = encoder.with_settings(shared_width=len(arrays.get("shared.linear.weight", ()))).settings
        network = Network(len(arrays[first_layer]), schema, settings)
        try:
            network.load_state_dict({name: torch.from_numpy(weights) for name, weights in arrays.items()})
        except RuntimeError as error:
            raise ValueError("they are another network's") from error
        return cls(schema, encoder, None, network).eval()
