"""Masked-language-model training of an encoder, cached by content."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bench.data.documents import Segment
from bench.exceptions import InputError
from bench.model.backbone import Backbone
from bench.model.encoder import Encoder
from bench.model.files import in_folder
from bench.model.hardware import Hardware, main_lock, on_main, processes
from bench.model.packing import Indices, Packing, to_device, within_budget
from bench.model.tokens import Tokens
from bench.model.vocabulary_head import VocabularyHead
from bench.storage import cache_folder, derive_seed, digest, replacing
from bench.training.checkpoints import Checkpoint
from bench.training.loop import Objective, Step, adamw, train

_FORMAT = 3
_HELD_OUT_SHARE = 0.05
_NEW_HEAD_LR = 1e-3
_NEW_HEAD_TOKENS = 500_000


@dataclass(frozen=True)
class Recipe:
    rate: float
    lr: float
    epochs: int
    batch_size: int
    tokens: int
    """Most tokens trained on, over all epochs; 0 is no limit."""


@dataclass(frozen=True)
class _Masked:
    tokens: Tokens
    places: Indices
    targets: Indices


class _MaskedLanguageModel(Objective[_Masked]):
    """An encoder and its head. Stage 0 trains a new head alone, whose random gradients would wreck the encoder."""

    def __init__(self, encoder: Encoder, segments: Sequence[Segment], recipe: Recipe, seed: int) -> None:
        super().__init__()
        self._recipe, self._seed, self._hardware = recipe, seed, Hardware.detect(encoder.settings)
        self.backbone: Backbone = encoder.load()
        self._tokens = self.backbone.tokenizer(segments).windows(encoder.settings.max_tokens)[0]
        embedding = self.backbone.model.get_input_embeddings().weight.detach()
        order = self._random("held out").permutation(len(self._tokens.lengths))
        held = self._within(order[: max(1, int(_HELD_OUT_SHARE * len(order)))], recipe.tokens // 10)
        self._held_out = self._masked(held, self._random("held-out masks"), 1)
        self._rows = order[len(held) :]
        counts = torch.from_numpy(np.bincount(self._tokens[self._rows].ids, minlength=len(embedding))).float()
        self.head = VocabularyHead.of(encoder.files.folder, embedding, self.backbone.model.config.hidden_size, counts)
        self._stage = 0
        self.to(self._hardware.device)

    def _random(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self._seed, "adaptation", *purpose))

    def _within(self, rows: Indices, tokens: int) -> Indices:
        return rows[next(within_budget(self._tokens.lengths[rows], tokens))] if tokens else rows

    def _masked(self, rows: Indices, random: np.random.Generator, parts: int) -> list[_Masked]:
        """BERT's corruption: of the chosen tokens, 80% are masked, 10% replaced at random and 10% kept."""
        tokenizer, tokens = self.backbone.tokenizer, self._tokens[rows]
        draws = np.where(np.isin(tokens.ids, tokenizer.special_ids), 2, random.random(len(tokens.ids)))
        chosen = draws <= max(self._recipe.rate, draws.min())
        kind, noise = random.random(len(draws)), random.integers(tokenizer.vocabulary, size=len(draws))
        ids = np.where(chosen & (kind < 0.9), np.where(kind < 0.8, tokenizer.mask_id, noise), tokens.ids)
        edges = np.concatenate([[0], np.cumsum(tokens.lengths)])
        batches = []
        for run in within_budget(tokens.lengths, min(self._hardware.token_budget, -(-len(ids) // parts))):
            span = slice(edges[run.start], edges[run.stop])
            places = np.flatnonzero(chosen[span])
            batches.append(_Masked(Tokens(ids[span], tokens.lengths[run]), places, tokens.ids[span][places]))
        return batches

    def optimiser(self) -> torch.optim.Optimizer:
        head_lr = self._recipe.lr if self.head.pretrained else _NEW_HEAD_LR
        groups = ((self.backbone, self._recipe.lr), (self.head, head_lr))
        return adamw([{"params": list(module.parameters()), "lr": lr} for module, lr in groups], weight_decay=0.01)

    def steps(self, stage: int, epoch: int) -> Iterator[Step[_Masked]]:
        self._stage, random, recipe = stage, self._random(epoch), self._recipe
        budget = -(-recipe.tokens // recipe.epochs) if stage else recipe.tokens or _NEW_HEAD_TOKENS
        rows = self._within(random.permutation(self._rows), budget)
        self.backbone.train(bool(stage))
        for start in range(0, len(rows), recipe.batch_size):
            work = self._masked(rows[start : start + recipe.batch_size], random, processes().num_processes)
            yield Step(work, {"masked": 1 / sum(len(part.places) for part in work)})

    def sums(self, work: _Masked, names: Iterable[str]) -> dict[str, Tensor]:
        device, embedding = self._hardware.device, self.backbone.model.get_input_embeddings().weight
        with self._hardware.autocast():
            with torch.set_grad_enabled(torch.is_grad_enabled() and bool(self._stage)):
                packing = Packing(work.tokens.lengths, device)
                states = self.backbone.states(work.tokens, packing, to_device(work.places, device))[-1]
            logits = self.head(states, embedding if self._stage else embedding.detach())
        return {"masked": functional.cross_entropy(logits.float(), to_device(work.targets, device), reduction="sum")}

    @torch.no_grad()
    def validate(self) -> float:
        total = sum(self.sums(work, ())["masked"].item() for work in self._held_out)
        return on_main(lambda: -total / sum(len(work.places) for work in self._held_out))


def adapt(encoder: Encoder, segments: Sequence[Segment], recipe: Recipe, seed: int) -> Encoder:
    """The encoder after training on these segments, at the epoch with the least held-out loss."""
    by_text = {(segment.role or "", segment.text): segment for segment in segments if segment.text}
    distinct = [by_text[text] for text in sorted(by_text)]  # so that all gold budgets share one adapted encoder
    if len(distinct) < 2:
        raise InputError(
            "Adapting the encoder needs at least two different texts. Add some with --pool unlabelled=FILE."
        )
    key = digest(
        _FORMAT,
        encoder.files.revision,
        asdict(encoder.extra),
        encoder.settings.max_tokens,
        encoder.settings.long_segments,
        Hardware.detect(encoder.settings).bf16,
        [(segment.role, segment.text) for segment in distinct],
        asdict(recipe),
        seed,
    )
    folder = cache_folder("encoders") / key
    with main_lock("adapt", key):
        if not on_main(lambda: _is_whole(folder)):
            objective = _MaskedLanguageModel(encoder, distinct, recipe, seed)
            progress = cache_folder("checkpoints") / f"{key}.pt"
            stages = (0 if objective.head.pretrained else 1, recipe.epochs)
            history = train(objective, stages, 1, seed, Checkpoint(progress), "Adapting the encoder")
            on_main(lambda: _keep(encoder, objective.backbone, history.curve, folder, progress))
    return replace(encoder, files=in_folder(folder, encoder.files.name))


def _keep(encoder: Encoder, backbone: Backbone, curve: list[dict[str, float]], folder: Path, progress: Path) -> None:
    with replacing(folder) as scratch:
        encoder.save(backbone, scratch)
        (scratch / "adapted.json").write_text(json.dumps({"revision": in_folder(scratch).revision, "curve": curve}))
    progress.unlink(missing_ok=True)


def _is_whole(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / "adapted.json").read_text())["revision"] == in_folder(folder).revision)
    except (OSError, ValueError, KeyError, InputError):
        return False
