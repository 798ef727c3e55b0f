"""A hook that would do nothing is an error that names it, never a silent tie with the baseline."""

import math
from collections import UserDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from torch import Tensor

from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.schema import Schema
from bench.exceptions import RunError
from bench.training.losses import Output


def _is_target(target: Any, head: Head) -> bool:
    if not isinstance(target, tuple | list | np.ndarray) or len(target) != len(head.among or head.outputs):
        return False
    numbers = [float(p) for p in target if isinstance(p, float | Real)]
    if len(numbers) < len(target) or all(map(math.isnan, numbers)) or any(p < 0 or p > 1 + 1e-3 for p in numbers):
        return False
    part = numbers[head.columns]
    return not head.exclusive or all(map(math.isnan, part)) or math.isclose(sum(part), 1, abs_tol=1e-3)


def check_documents(documents: Sequence[Document], schema: Schema, hook: str) -> None:
    if any(document.label not in (None, *schema.labels) for document in documents):
        raise RunError(f"{hook} gave a document a label that the task lacks. Probabilities go in its `target`.")
    for head in (schema.label, *schema.segment_heads):
        width, alike = len(head.among or head.outputs), [other for other in schema.heads if other.unit == head.unit]
        noun, summing = head.unit, " which sum to 1" if head.exclusive else ""
        for unit in head.units(documents):
            if unit.target is not None and not _is_target(unit.target, head):
                raise RunError(f"{hook} gave a {noun} a target that is not {width} probabilities{summing}.")
            if not (isinstance(unit.weight, int | float | np.number) and 0 <= unit.weight < math.inf):
                raise RunError(f"{hook} gave a {noun} a weight that is not a finite number from 0.")
            if unit.weight != 1 and unit.target is None and all(h.answer(unit) is None for h in alike):
                raise RunError(f"{hook} gave a weight to a {noun} with no gold or target, where it does nothing.")


def check_views(views: Sequence[Document | None], documents: Sequence[Document], same_roles: bool, name: str) -> None:
    fits = len(views) == len(documents) and all(
        view is None
        or ([s.role for s in view.segments] == [s.role for s in d.segments] if same_roles else view.segments)
        for view, d in zip(views, documents, strict=True)
    )
    if not fits:
        raise RunError(f"The views of '{name}' must have the same segments and roles as their documents.")


def _leaves(cost: Tensor) -> Iterator[Tensor]:
    waiting, seen = [cost.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [following for following, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable


def check_gradient(name: str, cost: Tensor, trained: Iterable[Tensor]) -> None:
    if not cost.requires_grad:
        raise RunError(
            f"`losses`: the loss '{name}' has no gradient, so it trains nothing. It may read only frozen vectors."
        )
    if set(map(id, _leaves(cost))) - set(map(id, trained)):
        raise RunError(f"`losses`: no optimiser holds the parameters of the loss '{name}'. Give them as its `module`.")


class WatchedViews(UserDict[str, Output]):
    """Notes which views the losses read."""

    def __init__(self, views: Mapping[str, Output], read: set[str]) -> None:
        self.data, self._read = dict(views), read

    def __getitem__(self, name: str) -> Output:
        if name not in self.data:
            raise RunError(f"A loss reads the view '{name}', and `views` or `epoch_views` gave no document one.")
        self._read.add(name)
        return self.data[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self.data else default
