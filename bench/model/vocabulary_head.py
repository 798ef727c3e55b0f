"""The head of masked-language-model training: hidden states → vocabulary logits."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.model.encoder import load_pretrained


class _Given(nn.Module):
    """Stands for a model's encoder, and returns the states that it is given."""

    def forward(self, *_: object, inputs_embeds: Tensor, **__: object) -> Any:
        from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

        return BaseModelOutputWithPoolingAndCrossAttentions(last_hidden_state=inputs_embeds)


class _Transform(nn.Module):
    """What lies between a pretrained model's encoder and its last product. Each family has its own names for it."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        last = next(name for name, module in model.named_modules() if module is model.get_output_embeddings())
        model.set_submodule(last, nn.Identity())
        setattr(model, model.base_model_prefix, _Given())
        self.model = model

    def forward(self, states: Tensor) -> Tensor:
        transformed: Tensor = self.model(inputs_embeds=states[None]).logits[0]
        return transformed


class VocabularyHead(nn.Module):
    """A head whose last product is with the encoder's embedding, unless the pretrained one has other weights."""

    def __init__(self, transform: nn.Module, bias: Tensor, pretrained: bool, untied: Tensor | None = None) -> None:
        super().__init__()
        self.transform, self.bias, self.pretrained = transform, nn.Parameter(bias), pretrained
        self.untied = None if untied is None else nn.Parameter(untied)

    def forward(self, states: Tensor, embedding: Tensor) -> Tensor:
        return functional.linear(self.transform(states), embedding if self.untied is None else self.untied, self.bias)

    @classmethod
    @torch.no_grad()
    def _pretrained(cls, folder: Path, vocabulary: int) -> "VocabularyHead | None":
        """The folder's head, if it has a whole one and taking it apart keeps the model's own logits."""
        try:
            model, missing = load_pretrained("AutoModelForMaskedLM", folder)
            if missing:
                return None
            probe, last = torch.arange(5, 9)[None], model.get_output_embeddings()
            expected, states = model(probe).logits[0], model.base_model(probe).last_hidden_state[0]
            tied, transform = last.weight is model.get_input_embeddings().weight, _Transform(model)
            if not torch.allclose(last(transform(states)), expected, atol=1e-3):
                return None
        # There is no such class, as for XLNet, or it is built otherwise.
        except (ValueError, AttributeError, RuntimeError, StopIteration):
            return None
        added = vocabulary - len(last.weight)
        bias = functional.pad(torch.zeros(len(last.weight)) if last.bias is None else last.bias, (0, added))
        return cls(transform, bias, True, None if tied else functional.pad(last.weight, (0, 0, 0, added)))

    @classmethod
    def of(cls, folder: Path, embedding: Tensor, width: int, counts: Tensor) -> "VocabularyHead":
        """The encoder's own head where the folder has one; else a new one that starts at the words' frequencies."""
        if (pretrained := cls._pretrained(folder, len(embedding))) is not None:
            return pretrained
        dense, norm = nn.Linear(width, embedding.shape[1]), nn.LayerNorm(embedding.shape[1])
        nn.init.eye_(dense.weight)
        nn.init.zeros_(dense.bias)
        nn.init.constant_(norm.weight, 1 / embedding.norm(dim=1).mean().item())
        return cls(nn.Sequential(dense, norm), torch.log((counts + 0.1) / (counts + 0.1).sum()), pretrained=False)
