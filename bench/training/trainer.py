"""Trains one network through its stages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.data.splits import Split, take
from bench.exceptions import RunError
from bench.model.encoder import Encoder
from bench.model.files import in_folder
from bench.model.hardware import on_main
from bench.scoring.calibration import UNINFORMED
from bench.settings import OF_STEPS, Settings, pick
from bench.storage import replacing
from bench.training.assembly import assemble
from bench.training.batches import Example, SegmentIndex, evaluation_examples, make_examples, trained_targets
from bench.training.checkpoints import Checkpoint
from bench.training.classification import Classification
from bench.training.hook_checks import check_documents, check_views
from bench.training.inputs import FrozenInput, make_input
from bench.training.loop import History, train
from bench.training.losses import Loss, Supervised, resolve
from bench.training.network_model import NetworkModel
from bench.training.solver import Solutions, Solver
from bench.training.stage import FixedViews, Stage, Views
from bench.training.terms import Terms
from bench.training.validation import Validation

_OF_A_STAGE = {*OF_STEPS, "l2_penalty"}
_STANDARDISED_BY = 100


def _heads(model: NetworkModel) -> dict[str, Tensor]:
    heads = {"label": model.network.label_head, "codes": model.network.code_head}
    return {name: parameters_to_vector(head.parameters()).detach() for name, head in heads.items() if head}


@dataclass
class Trainer:
    """One network's training. Its first stage makes the model, and each later one goes on with it."""

    schema: Schema
    split: Split
    encoder: Encoder
    seed: int
    checkpoints: Path
    supervised: Supervised
    weighed_by: Sequence[Document] = ()
    """The documents whose gold or targets weigh the layers of a frozen encoder."""
    stops: Sequence[tuple[int, ...]] = ()
    """The `chosen` of an earlier trainer, at which this one stops, for want of validation."""
    solutions: dict[int, Solutions] | None = None
    """Each stage's first solutions, where the stages are solved. None trains them in minibatches."""
    chosen: list[tuple[int, ...]] = field(default_factory=list)
    """For each stage, the epochs of its parts as far as the one that validation chose."""
    measured: dict[str, float] = field(default_factory=dict)
    history: History = field(default_factory=History)
    documents: list[Document] = field(default_factory=list)
    """The documents of all its stages."""
    model: NetworkModel = field(init=False)
    _at_start: dict[str, Tensor] = field(init=False)
    _modules: dict[str, nn.Module] = field(default_factory=dict)

    def take_over(self, losses: Sequence[Loss]) -> None:
        """Gives losses that were made anew the parameters that those of their names have learnt."""
        for loss in losses:
            if loss.module is not None and loss.name in self._modules:
                loss.module.load_state_dict(self._modules[loss.name].state_dict())

    def _settings(self, stage: Stage) -> Settings:
        if fixed := stage.settings.keys() - _OF_A_STAGE:
            raise RunError(f"A stage cannot change '{min(fixed)}'. It can change: {', '.join(sorted(_OF_A_STAGE))}.")
        return pick(Settings, {**self.encoder.settings.model_dump(), **stage.settings})

    def _losses(self, stage: Stage, examples: Sequence[Example], settings: Settings) -> list[Loss]:
        label, codes = trained_targets(examples)
        supervised = [self.supervised.code_loss()] if self.schema.segment_heads else []
        if label.soft or not supervised:
            supervised.append(self.supervised.label_loss())
        losses = [*(supervised if stage.supervised else []), *stage.losses]
        if settings.l2_penalty and codes.known.any() and self.solutions is None:
            # The penalty suits the coded segments. Where labels outnumber those, it would flatten the label head.
            lift = max(1.0, int(label.known.sum()) / int(codes.known.sum()))
            losses = [replace(loss, weight=lift * loss.weight) if loss.name == "label" else loss for loss in losses]
        return resolve(losses)

    def train(self, stage: Stage, validation: Validation, title: str, views: FixedViews | None = None) -> None:
        schema, settings, index = self.schema, self._settings(stage), SegmentIndex(self.encoder.settings.context)
        documents = stage.documents(self.model.predict) if callable(stage.documents) else stage.documents
        if not documents:
            raise RunError("The method left no training documents.")
        check_documents(documents, schema, "`later_stages`")
        of_e = {document.id for document in self.split.label_only}
        labels_of_u = settings.labels_of_u or not any(
            d.label and d.id in of_e and (d.added or not d.coded) for d in documents
        )
        examples = make_examples(documents, schema, index, views, labels_of_u, settings.weak_batches)
        held_out = evaluation_examples(validation.documents if self.solutions is None else (), schema, settings, index)
        losses = self._losses(stage, examples, settings)
        codes_alone = [loss.cost for loss in losses] == [self.supervised.code_cost]
        if codes_alone and not (settings.context_layers or stage.views):
            # Nothing then reads the other roles, which are half of a conversation.
            examples, held_out = ([e.coded_only() for e in part] for part in (examples, held_out))
            if settings.mixed_steps and any(example.codes.known.any() for example in examples):
                examples = [example for example in examples if example.codes.known.any()]  # nor those with no codes
        if self.chosen:
            source = make_input(self.encoder, self.model.backbone, index)
        else:
            standardised_by = (self.split.train or documents) if settings.standardise else ()
            if settings.fine_tune:  # they pass through the encoder for this alone
                standardised_by = take(standardised_by, _STANDARDISED_BY)
            gold = evaluation_examples(standardised_by, schema, settings, index)
            self.model, source = assemble(
                schema, self.encoder, index, examples, gold, self.supervised, self.seed, self.weighed_by or documents
            )
            self._at_start = _heads(self.model)

        def epoch_views(epoch: int) -> Views:
            drawn = stage.views(documents, epoch) if stage.views else {}
            for name, viewed in drawn.items():
                check_views(viewed, documents, not schema.has_passages, name)
            return drawn

        terms, anchored = Terms(losses), bool(self.chosen)
        with self.model.threads():
            if self.solutions is not None and isinstance(source, FrozenInput):
                starts = self.solutions.setdefault(len(self.chosen), {})
                history = Solver(self.model.eval(), source, examples, terms, settings).solve(anchored, starts)
                self.chosen.append(())
            else:
                held = validation, held_out
                objective = Classification(
                    self.model, source, examples, terms, held, self.seed, settings, epoch_views, anchored
                )
                history = self._in_minibatches(objective, settings, any(loss.stage for loss in losses), title)
        self._note(history)
        # A weight of 0 turns a view off on purpose.
        if (unread := terms.unread_views()) and all(loss.weight for loss in stage.losses):
            raise RunError(
                f"No loss reads the view '{min(unread)}' that `views` or `epoch_views` gave, so it does nothing."
            )
        kept = history.curve[history.best_epoch - 1] if history.curve else {}
        self.measured |= {loss.name: kept[loss.name] for loss in losses if not loss.trains and loss.name in kept}
        self._modules |= {loss.name: loss.module for loss in losses if loss.module is not None}
        self.documents += documents

    def _in_minibatches(self, objective: Classification, settings: Settings, two_parts: bool, title: str) -> History:
        first = min(round(settings.epochs * settings.first_stage), settings.epochs - 1)
        parts: tuple[int, ...] = (first, settings.epochs - first) if two_parts else (settings.epochs,)
        parts = self.stops[len(self.chosen)] if len(self.chosen) < len(self.stops) else parts
        checkpoint = Checkpoint(self.checkpoints / f"{len(self.chosen) + 1}.pt")
        earliest = math.ceil(settings.earliest_epoch * settings.epochs)
        history = train(objective, parts, settings.patience, self.seed, checkpoint, title, earliest)
        run = [epoch["stage"] for epoch in history.curve[: history.best_epoch]]
        self.chosen.append(tuple(map(run.count, range(len(parts)))))
        return history

    def _note(self, history: History) -> None:
        self.history = self.history.followed_by(history)
        untrained = [head for head, now in _heads(self.model).items() if torch.equal(now, self._at_start[head])]
        self.model.calibration = {head.name: UNINFORMED for head in self.schema.heads if head.loss in untrained}
        losses = {name for epoch in self.history.curve for name in epoch}
        self.model.trained = [head.name for head in self.schema.heads if head.loss in losses]


def train_encoder(schema: Schema, split: Split, encoder: Encoder, seed: int, folder: Path, stage: Stage) -> Encoder:
    """The encoder after fine-tuning by a stage's losses, which read its own pooled vectors. It is kept in `folder`."""
    nothing_above = {"standardise": False, "shared_width": 0, "context": False, "context_layers": 0, "dropout": 0.0}
    trained = encoder.with_settings(fine_tune=True, **nothing_above)
    trainer = Trainer(schema, split, trained, seed, folder, Supervised(schema))
    trainer.train(stage, Validation((), ""), "Adapting the encoder")

    def keep() -> None:
        assert trainer.model.backbone is not None
        with replacing(folder / "encoder") as scratch:
            encoder.save(trainer.model.backbone, scratch)

    on_main(keep)
    return replace(encoder, files=in_folder(folder / "encoder", encoder.files.name))
