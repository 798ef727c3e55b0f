"""The base of selectors, which choose the documents that an expert labels, and the rounds in which they do."""

import random
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from bench.data.documents import Document
from bench.data.task import Task
from bench.exceptions import RunError

if TYPE_CHECKING:
    from bench.model.encoder import Encoder
    from bench.training.run import Run

_CANDIDATES, _MOST_UNITS = 1000, 20_000


class Selector:
    """A selector. Subclass it, set `name`, and write `choose`. The setting `select` takes that name, or the file."""

    name: str = ""

    def choose(self, run: "Run", count: int) -> Sequence[int]:
        """The places in `run.uncoded` of the next `count` documents. `run.train` has all the gold that is paid for."""
        raise NotImplementedError


def next_batch(
    selector: Selector,
    task: Task,
    encoder: "Encoder",
    seed: int,
    paid: Sequence[Document],
    candidates: Sequence[Document],
    count: int,
    prepared: Callable[[Sequence[Document]], Sequence[Document]] = list,
) -> list[Document]:
    """The next `count` of the `candidates`. The selector is shown a sample of them, so more data costs no more."""
    from bench.training.run import Run  # with torch, which listing the plug-ins does not need

    draw = random.Random(f"{seed} {len(paid)}")
    shown = draw.sample(candidates, min(len(candidates), max(_CANDIDATES, 4 * count)))
    units = accumulate(sum(len(head.spans(document)) for head in task.schema.gold_heads) for document in shown)
    shown = shown[: max(2 * count, sum(total <= _MOST_UNITS for total in units))]
    known = draw.sample(paid, min(len(paid), _CANDIDATES))
    run = Run(task, encoder.settings, seed, tuple(prepared(known)), tuple(prepared(shown)), encoder)
    places = [int(place) for place in selector.choose(run, count)]
    if len(set(places)) != count or len(places) != count or not set(places) <= set(range(len(shown))):
        raise RunError(f"The selector '{selector.name}' must return {count} different places in `run.uncoded`.")
    return [shown[place] for place in places]
