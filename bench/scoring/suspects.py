"""How strongly held-out predictions and votes contradict each unit's gold."""

import numpy as np
from numpy.typing import NDArray

from bench.scoring.metrics import Numbers

_VOTE_WEIGHTS = np.linspace(0, 0.5, 6)
"""No more, since votes that copy the gold would hide all its errors."""


def doubts(gold: Numbers, chances: Numbers, shares: Numbers, voted: NDArray[np.bool_], exclusive: bool) -> Numbers:
    """[N], from −1 to 1: how much likelier another answer is than the gold. The arrays are [N, classes].

    The votes' `shares` are mixed with the model's `chances`, at the weight under which the gold is likeliest. A code
    that the gold was not asked about is NaN.
    """

    def mixed(weight: float) -> Numbers:
        return np.asarray(chances + weight * voted[:, None] * (shares - chances))

    def fit(mix: Numbers) -> float:
        return float(np.nansum(np.log(((mix * gold).sum(1) if exclusive else 1 - np.abs(gold - mix)) + 1e-3)))

    best = max(map(mixed, _VOTE_WEIGHTS), key=fit)
    if exclusive:
        return np.asarray((best * (1 - gold)).max(1) - (best * gold).sum(1))
    return np.asarray(2 * np.nanmax(np.abs(gold - best), 1) - 1)
