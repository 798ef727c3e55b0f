"""Puts a new network together for its training documents."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.display.console import say
from bench.exceptions import InputError
from bench.model.encoder import Encoder
from bench.model.hardware import seed_torch
from bench.model.network import Network
from bench.model.packing import Indices
from bench.model.threads import one_thread, reuse_freed_memory
from bench.storage import derive_seed
from bench.training.batches import Example, SegmentIndex, trained_targets
from bench.training.context import context_emphasis
from bench.training.features import layer_emphasis
from bench.training.inputs import Input, make_input
from bench.training.losses import Supervised
from bench.training.network_model import NetworkModel

_COMPILE_FROM = 5e16
"""Training FLOP. Compiling takes about a minute, so it pays only on runs of several minutes on a modern GPU."""
_AT_ONCE = 512


def _gold_vectors(gold: Sequence[Example], frozen: Callable[[Indices], Tensor], by_segment: bool) -> Iterator[Tensor]:
    """The vectors of the gold's coded segments, or of its documents, a part at a time."""
    if by_segment:
        rows = np.concatenate([example.coded_only().rows for example in gold])
        return (frozen(rows[start : start + _AT_ONCE]) for start in range(0, len(rows), _AT_ONCE))
    parts = (gold[start : start + _AT_ONCE] for start in range(0, len(gold), _AT_ONCE))
    return (torch.stack([frozen(example.rows).mean(0) for example in part]) for part in parts)


def _pretrained_vectors(encoder: Encoder, index: SegmentIndex, gold: Sequence[Example]) -> Callable[[Indices], Tensor]:
    rows = np.unique(np.concatenate([example.rows for example in gold]))
    vectors = encoder.vectors([index.segments[row] for row in rows])
    return lambda wanted: torch.from_numpy(vectors[np.searchsorted(rows, wanted)])


def assemble(
    schema: Schema,
    encoder: Encoder,
    index: SegmentIndex,
    examples: Sequence[Example],
    gold: Sequence[Example],
    supervised: Supervised,
    seed: int,
    weighed_by: Sequence[Document] = (),
) -> tuple[NetworkModel, Input]:
    """A new model and its input. The `gold` standardises the vectors, so that every method starts alike."""
    settings = encoder.settings
    reuse_freed_memory()
    backbone = encoder.load() if settings.fine_tune else None
    source = make_input(encoder, backbone, index)
    seed_torch(derive_seed(seed, "weights"))
    model = NetworkModel(schema, encoder, backbone, Network(source.width, schema, settings))
    device = model.hardware.device
    if settings.standardise:
        emphasis = layer_emphasis(encoder, schema, weighed_by) if backbone is None else 1.0
        emphasis = context_emphasis(emphasis, encoder.width) if settings.context else emphasis
        frozen = source if backbone is None else _pretrained_vectors(encoder, index, gold)
        with one_thread():
            model.network.standardise(_gold_vectors(gold, frozen, bool(settings.shared_width)), emphasis)
    if settings.class_weights:
        supervised.balance(*trained_targets(examples), device)
    if settings.l2_penalty:
        model.network.start_at(*supervised.prior_logits(*trained_targets(examples)))
    if backbone is not None:
        backbone.train_only(settings.trained_layers, settings.train_embeddings)
        weights = sum(parameter.numel() for parameter in backbone.parameters())
        work = 6.0 * weights * float(source.sizes.sum()) * settings.epochs
        wanted = {"on": True, "off": False}.get(settings.compile, device.type == "cuda" and work > _COMPILE_FROM)
        if wanted and not backbone.compile_layers(model.hardware.autocast()):
            cause = "torch cannot compile here: it needs a C++ compiler, and on a GPU also Triton."
            if settings.compile == "on":
                raise InputError(f"{cause} Leave compile=auto.")
            say(f"{cause} The run goes on without.")
    return model, source
