"""How strongly held-out predictions and votes contradict each unit's gold."""

import numpy as np
from numpy.typing import NDArray

from bench.scoring.metrics import Numbers

_VOTE_WEIGHTS = np.linspace(0, 0.5, 6)
"""No more, since votes that copy the gold would hide all its errors."""


def doubts(gold: Numbers, chances: Numbers, shares: Numbers, voted: NDArray[np.bool_]) -> Numbers:
    """[N], from −1 to 1: how much likelier another answer is than the gold. The arrays are [N, questions, answers].

    The votes' `shares` are mixed with the model's `chances`, at the weight under which the gold is likeliest. The gold
    is NaN where it was not asked for.
    """
    mixes = (chances + weight * voted[:, None, None] * (shares - chances) for weight in _VOTE_WEIGHTS)
    best = max(mixes, key=lambda mix: np.nansum(np.log((mix * gold).sum(2) + 1e-3)))
    return np.asarray(np.nanmax((best * (1 - gold)).max(2) - (best * gold).sum(2), 1))
