"""Which documents make each training step, and at what learning rate. All of it follows from the seed and the epoch."""

from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from bench.model.packing import Indices
from bench.settings import Settings
from bench.storage import derive_seed
from bench.training.batches import Example


def _separate(examples: Sequence[Example], settings: Settings, seed: int, epoch: int) -> list[list[int]]:
    """The papers' steps: each is all U or all E, with added documents shuffled in, and their order is random."""
    random = np.random.default_rng(derive_seed(seed, "order", epoch))
    steps: list[list[int]] = []
    while len(steps) < max(1, settings.min_epoch_steps):
        order = random.permutation(len(examples)).tolist()
        for apart, size in ((False, settings.batch_size), (True, settings.uncoded_batch_size or settings.batch_size)):
            kind = [i for i in order if examples[i].apart == apart]
            steps += [kind[start : start + size] for start in range(0, len(kind), size)]
    return [steps[i] for i in random.permutation(len(steps))]


def _stream(members: Sequence[int], size: int, first: int, *seed: object) -> Iterator[list[int]]:
    """Batches from the `first` on, of pass after shuffled pass over the members."""
    batches = -(-len(members) // size)
    for number in count(first // batches):
        order = np.random.default_rng(derive_seed(*seed, number)).permutation(members)
        yield from (batch.tolist() for batch in np.array_split(order, batches)[max(0, first - number * batches) :])


def _batch_size(members: Sequence[Example], settings: Settings) -> int:
    """The documents in a batch. They range from a sentence to hundreds of turns, so no one number suits all tasks."""
    size = settings.uncoded_batch_size or settings.batch_size if members[0].apart else settings.batch_size
    segments = sum(len(example.coded) for example in members) / len(members)
    return max(1, min(size, round(settings.step_segments / segments))) if settings.step_segments and segments else size


def _filling_a_step(members: Sequence[Example], settings: Settings, tokens: Indices | None) -> int:
    """The batch size that fills a step, which with a few short texts is mostly the optimiser's time."""
    if tokens is None or not (settings.step_tokens and settings.min_epoch_steps):
        return 0
    mean = sum(int(tokens[example.rows].sum()) for example in members) / len(members)
    return min(int(settings.step_tokens / mean), len(members) // settings.min_epoch_steps)


def _mixed(
    examples: Sequence[Example], settings: Settings, seed: int, epoch: int, tokens: Indices | None
) -> list[list[int]]:
    """A step has a batch of U and one of E. U alone sets the number of steps, so a method cannot win by adding E.

    E's batches grow where `uncoded_epochs` epochs would not otherwise meet all of it.
    """
    streams, steps = [], 0
    for apart in (False, True):
        if members := [i for i, example in enumerate(examples) if example.apart == apart]:
            kind = [examples[i] for i in members]
            size = max(_batch_size(kind, settings), 0 if steps else _filling_a_step(kind, settings, tokens))
            steps = steps or max(settings.min_epoch_steps, -(-len(members) // size))
            size = max(size, -(-len(members) // (steps * min(settings.uncoded_epochs, settings.epochs))))
            streams.append(_stream(members, size, (epoch - 1) * steps, seed, "order", apart))
    return [[i for batch in batches for i in batch] for batches in islice(zip(*streams, strict=False), steps)]


def epoch_steps(
    examples: Sequence[Example],
    settings: Settings,
    passages: bool,
    seed: int,
    epoch: int,
    tokens: Indices | None = None,
) -> list[list[Example]]:
    """The documents of each step. Epochs count from 1. `tokens` are each row's, where the encoder is trained."""
    most, order = settings.max_passages if passages else 0, (examples, settings, seed, epoch)
    steps = _mixed(*order, tokens) if settings.mixed_steps else _separate(*order)
    return [[examples[i].sampled(most, seed, "passages", epoch, i) for i in step] for step in steps]


def rate(settings: Settings, progress: float) -> float:
    """The share of the learning rates that holds at this share of the training."""
    if progress < settings.lr_warmup:
        return progress / settings.lr_warmup
    return (1 - progress) / (1 - settings.lr_warmup) if settings.lr_decay else 1.0
