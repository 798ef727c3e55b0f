"""SetFit (Tunstall et al. 2022, arXiv 2209.11055).

The cosine of two gold documents is trained to be 1 if they share a label, and else 0. Our choices: each step encodes up
to 32 documents once and takes all their pairs, with the two kinds weighed alike. The pairs and the head read the last
layer's mean (`pooling=mean`), and the head is the profile's.
"""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from bench import Batch, Encoder, Loss, Method, MethodSettings, Needs, Output, Run, Stage

_TEXTS_A_STEP = 32


def _pair_cost(output: Output, batch: Batch) -> Tensor:
    """The squared error of the cosine: from 1 for a pair of one label, and from 0 for a pair of two.

    It takes every pair of the step's documents, and the two kinds of pair weigh the same.
    """
    directions = functional.normalize(output.documents, dim=1)
    same = batch.labels[:, None] == batch.labels
    alike = same & ~torch.eye(len(same), dtype=torch.bool, device=same.device)
    shares = alike / alike.sum().clamp(min=1) + ~same / (~same).sum().clamp(min=1)
    return ((directions @ directions.T - same.float()).square() * shares).sum(1) * len(same) / 2


class SetFit(Method):
    """Contrastive training of the encoder on pairs of gold documents, then the head."""

    name = "setfit"
    version = 2
    citation = "Tunstall et al. 2022, arXiv 2209.11055"
    needs = Needs(labels=True, no_codes=True)
    defaults = {profile: {"pooling": "mean"} for profile in ("light", "finetune")}
    search = {"setfit_lr": (2e-5, 5e-5, 1e-4)}

    class Options(MethodSettings):
        setfit_lr: float = Field(5e-5, gt=0, description="The encoder's learning rate on pairs.")
        setfit_rounds: int = Field(20, ge=1, description="Passes over the gold documents.")

    def adapt(self, run: Run, encoder: Encoder) -> Encoder:
        # One long epoch, since each ends with a checkpoint of the whole encoder.
        steps = self.options.setfit_rounds * -(-len(run.train) // _TEXTS_A_STEP)
        settings = {"epochs": 1, "min_epoch_steps": steps, "mixed_steps": True, "encoder_lr": self.options.setfit_lr}
        settings |= {"batch_size": _TEXTS_A_STEP, "step_tokens": 0, "lr_warmup": 0.1, "lr_decay": True}
        pairs = Loss("pairs", _pair_cost, lambda batch: batch.labelled, whole_step=True)
        return run.train_encoder(encoder, Stage(run.train, [pairs], False, settings=settings))
