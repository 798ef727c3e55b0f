"""The network, its documents and its losses, as something that the loop can train."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from bench.model.hardware import processes
from bench.model.network import Network
from bench.scoring.metrics import Scorer
from bench.settings import Settings
from bench.training.batches import Batch, Example, SegmentIndex, collate, trained_targets
from bench.training.inputs import Input, TokenInput
from bench.training.loop import Objective, Step, adamw
from bench.training.network_model import NetworkModel
from bench.training.stage import Views
from bench.training.steps import epoch_steps, rate
from bench.training.terms import Terms
from bench.training.validation import Validation

_Work = tuple[Sequence[Example], Batch]
EpochViews = Callable[[int], Views]
"""Gives an epoch's views of the documents that the examples were made from."""


def _penalised(network: Network, settings: Settings, examples: Sequence[Example]) -> list[dict[str, Any]]:
    """The optimiser's groups. The penalty is a Gaussian prior on each weight, of variance 1 / (penalty × its inputs).

    So it means the same for an encoder of any width, and weighs less against more supervised segments or documents.
    """
    if not settings.l2_penalty:
        return [{"params": list(network.parameters()), "lr": settings.lr}]
    label, codes = trained_targets(examples)
    supervised = float(codes.weights.sum() or label.weights.sum() or len(examples))
    by_inputs = defaultdict(list)
    for parameter, inputs in network.penalised_inputs():
        by_inputs[inputs].append(parameter)
    shared = {"lr": settings.lr, "decoupled_weight_decay": False}
    return [
        {"params": group, "weight_decay": settings.l2_penalty * n / supervised, **shared}
        for n, group in by_inputs.items()
    ]


class Classification(Objective[_Work]):
    def __init__(
        self,
        model: NetworkModel,
        source: Input,
        examples: Sequence[Example],
        terms: Terms,
        validation: tuple[Validation, Sequence[Example]],
        seed: int,
        settings: Settings | None = None,
        epoch_views: EpochViews | None = None,
        anchored: bool = False,
    ) -> None:
        """With `anchored`, the penalty pulls toward the weights as they now are. Toward zero, it would undo them."""
        super().__init__()
        self.classifier, self.validates_cheaply = model, model.backbone is None
        self.loss_modules, self._terms = terms.modules.to(model.hardware.device), terms
        self._source, self._examples, self._validation, self._seed = source, examples, validation, seed
        self._settings, self._scorer = settings or model.encoder.settings, Scorer(model.schema)
        self._epoch_views, self._anchored = epoch_views, anchored
        self._epoch_source = source
        if isinstance(source, TokenInput):
            source.keep_lower_layers()

    def optimiser(self) -> torch.optim.Optimizer:
        settings, backbone = self._settings, self.classifier.backbone
        groups = _penalised(self.classifier.network, settings, self._examples)
        pulls = [(p, g["weight_decay"] * p.detach()) for g in groups if g.get("weight_decay") for p in g["params"]]
        if parameters := list(self.loss_modules.parameters()):
            groups.append({"params": parameters, "lr": settings.lr})
        if backbone is not None:
            trained = [parameter for parameter in backbone.parameters() if parameter.requires_grad]
            groups.append({"params": trained, "lr": settings.encoder_lr or settings.lr})

        def toward_the_start(*_: object) -> None:
            for parameter, pull in pulls:
                if parameter.grad is not None:
                    parameter.grad -= pull

        optimiser = adamw(groups, settings.weight_decay)
        if self._anchored:
            optimiser.register_step_pre_hook(toward_the_start)
        return optimiser

    def changing_state(self) -> dict[str, Tensor]:
        backbone = self.classifier.backbone
        weights = backbone.named_parameters("classifier.backbone", remove_duplicate=False) if backbone else ()
        fixed = {name for name, weight in weights if not weight.requires_grad}
        return {name: value for name, value in self.state_dict().items() if name not in fixed}

    def _with_epoch_views(self, epoch: int) -> Sequence[Example]:
        index, first = SegmentIndex(self._settings.context), len(self._source.sizes)
        views = self._epoch_views(epoch) if self._epoch_views else {}
        examples = list(self._examples)
        for i, example in enumerate(self._examples if views else ()):
            drawn = {name: first + index.rows(view) for name, each in views.items() if (view := each[i])}
            examples[i] = replace(example, views={**example.views, **drawn})
        if index.segments:
            self._epoch_source = self._source.extended(self.classifier.encoder, index)
        self._terms.note_views(examples)
        return examples

    def steps(self, stage: int, epoch: int) -> Iterator[Step[_Work]]:
        losses = [loss for loss in self._terms.losses.values() if loss.stage <= stage]
        passages, size = self.classifier.schema.has_passages, processes().num_processes
        tokens = self._source.sizes if isinstance(self._source, TokenInput) else None
        steps = epoch_steps(self._with_epoch_views(epoch), self._settings, passages, self._seed, epoch, tokens)
        whole = any(loss.whole_step for loss in losses)
        for number, examples in enumerate(steps):
            progress = (epoch - 1 + (number + 0.5) / len(steps)) / self._settings.epochs
            parts = [examples] if whole else self.classifier.micro_batches(examples, self._epoch_source, size)
            work = [(part, collate(part, progress)) for part in parts]
            counts = {loss: sum(int(loss.over(batch).sum()) for _, batch in work) for loss in losses}
            scales = {loss.name: loss.weight / count for loss, count in counts.items() if count}
            yield Step(work, scales, rate(self._settings, progress))

    def sums(self, work: _Work, names: Iterable[str]) -> dict[str, Tensor]:
        output = self.classifier(work[0], self._epoch_source, self._terms.views)
        return self._terms.sums(names, output, work[1].to(self.classifier.hardware.device), self.classifier)

    def validate(self) -> float | None:
        validation, examples = self._validation
        if not examples:
            return None
        return validation.score(self._scorer, self.classifier.probabilities(examples, self._source))
