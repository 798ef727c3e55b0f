"""What an encoder's untrained lower layers give for each training sequence, so that they run only once."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from bench.model.tokens import Tokens

_MOST_BYTES = 2 << 30
"""Past this size, the lower layers run again for the remaining sequences at each step."""
Compute = Callable[[Tokens], tuple[Tensor, Tensor]]
"""Gives the last lower layer's token vectors [T, H], and the means [N, k × H] of those that pooling reads."""


def _keys(tokens: Tokens) -> list[bytes]:
    return [ids.tobytes() for ids in np.split(tokens.ids, np.cumsum(tokens.lengths)[:-1])]


class LowerLayers:
    """The kept outputs. It does not hold the encoder that holds it, so that both are freed when a run ends."""

    def __init__(self) -> None:
        self._bytes = 0
        self._kept: dict[bytes, tuple[Tensor, Tensor]] = {}

    def _unknown(self, tokens: Tokens, keys: list[bytes], compute: Compute) -> dict[bytes, tuple[Tensor, Tensor]]:
        places = {key: place for place, key in enumerate(keys) if key not in self._kept}
        if not places:
            return {}
        unknown = tokens[np.array(list(places.values()))]
        with torch.no_grad():
            hidden, means = compute(unknown)
        return dict(zip(places, zip(hidden.split(unknown.lengths.tolist()), means, strict=True), strict=True))

    def keep(self, chunks: Iterable[Tokens], compute: Compute) -> None:
        """Computes them all before training: so a resumed run has the same bits, whichever steps it has not taken."""
        for chunk in chunks:
            if self._bytes > _MOST_BYTES:
                return
            computed = self._unknown(chunk, _keys(chunk), compute)
            self._kept |= computed
            self._bytes += sum(hidden.nbytes + means.nbytes for hidden, means in computed.values())

    def __call__(self, tokens: Tokens, compute: Compute) -> tuple[Tensor, Tensor]:
        keys = _keys(tokens)
        computed = self._unknown(tokens, keys, compute)
        hidden, means = zip(*(computed.get(key) or self._kept[key] for key in keys), strict=True)
        return torch.cat(hidden), torch.stack(means)
