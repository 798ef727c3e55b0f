"""A stage's losses, summed over a batch. The first time, each is checked for mistakes that would fail in silence."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from torch import Tensor, nn

from bench.exceptions import RunError
from bench.training.batches import Batch, Example
from bench.training.hook_checks import WatchedViews, check_gradient
from bench.training.losses import Loss, Output


def masked_cost(loss: Loss, output: Output, batch: Batch) -> Tensor:
    cost, mask = loss.cost(output, batch), loss.over(batch)
    if cost.shape != mask.shape:
        raise RunError(
            f"The loss '{loss.name}' has costs of shape {list(cost.shape)} for a mask of {list(mask.shape)}."
        )
    return cost * mask


class Terms:
    def __init__(self, losses: Sequence[Loss]) -> None:
        self.losses = {loss.name: loss for loss in losses}
        self.modules = nn.ModuleList(dict.fromkeys(loss.module for loss in losses if loss.module is not None))
        self.views: list[str] = []
        """The names of the views that the documents have."""
        self._read: set[str] = set()
        self._checked: set[str] = set()

    def note_views(self, examples: Sequence[Example]) -> None:
        self.views = list(dict.fromkeys(name for example in examples for name in example.views))

    def sums(
        self, names: Iterable[str], output: Output, batch: Batch, model: nn.Module, *leaves: Tensor
    ) -> dict[str, Tensor]:
        """The named losses' sums. Gradients may end in `model`, in the losses' own modules, and in `leaves`."""
        output, sums = replace(output, views=WatchedViews(output.views, self._read)), {}
        for name in names:
            sums[name] = masked_cost(self.losses[name], output, batch).sum()
            if not self.losses[name].trains:
                sums[name] = sums[name].detach()
            elif name not in self._checked:
                check_gradient(name, sums[name], [*model.parameters(), *self.modules.parameters(), *leaves])
            self._checked.add(name)
        return sums

    def unread_views(self) -> set[str]:
        """The views that no loss has read. It is empty until every loss has had its turn."""
        return set(self.views) - self._read if self._checked >= self.losses.keys() else set()
