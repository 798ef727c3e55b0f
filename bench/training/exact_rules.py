"""Exact inference over rules: the probability that they hold, and the most probable prediction that keeps them.

The heads, and the codes of one, are independent given the text. Once the label and the value of every `any(...)` are
assumed, segments are tied only by the need for a witness of each true `any`; so a document is a product over its
segments of a sum over the states of one segment that the rules allow.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from bench.data.heads import Head
from bench.data.schema import Schema
from bench.logic.crisp import Truth, existentials, holds
from bench.model.packing import to_device
from bench.scoring.predictions import Prediction, Probabilities
from bench.training.batches import Batch
from bench.training.losses import Output

MAX_LINKED_CODES = 14
MAX_EXISTENTIALS = 3
_NEVER = -1e9
"""The logarithm of zero, but with finite gradients."""


def _by_role(schema: Schema) -> list[list[Head]]:
    """For each kind of segment, the heads that are about it."""
    roles = dict.fromkeys(head.role for head in schema.segment_heads)
    return [[head for head in schema.segment_heads if head.role in (None, role)] for role in roles]


def _states(heads: Sequence[Head], width: int) -> Truth:
    """[n, outputs]: all that a segment of these heads can be."""
    states = np.zeros((1, width), bool)
    for head in heads:
        size = len(head.classes)
        codes = np.eye(size) if head.exclusive else np.arange(2**size)[:, None] >> np.arange(size) & 1
        states = np.repeat(states, len(codes), 0)
        states[:, head.columns] = np.tile(head.completed(codes), (len(states) // len(codes), 1))
    return states


@dataclass(frozen=True)
class _Case:
    """One assumption. Each `any` is a bit, in `needed` and in the keys of `states`."""

    label: int
    needed: int
    states: dict[int, Truth]
    """Which `any` parts a segment witnesses → its allowed states [n, outputs]."""


class Worlds:
    """Every way in which a task's rules can hold."""

    @staticmethod
    def why_not(schema: Schema) -> str | None:
        """Why these rules are too large for exact inference, if they are."""
        linked = max(
            sum(np.log2(len(h.classes)) if h.exclusive else len(h.classes) for h in heads) for heads in _by_role(schema)
        )
        if linked > MAX_LINKED_CODES:
            return f"it handles {MAX_LINKED_CODES} linked codes at most, and no_code links all {linked:.0f}"
        if len(existentials(schema.parsed_rules)) > MAX_EXISTENTIALS:
            return f"it handles {MAX_EXISTENTIALS} different any(...) parts at most"
        return None

    def __init__(self, schema: Schema) -> None:
        rules, self._heads, self._one_of = schema.parsed_rules, schema.segment_heads, schema.one_of
        states = np.concatenate([_states(heads, len(schema.outputs)) for heads in _by_role(schema)])
        applies = self._applies(states)
        bits = {node: 1 << i for i, node in enumerate(existentials(rules))}
        self._cases: list[_Case] = []
        self._tables: dict[torch.device, tuple[Tensor, list[dict[int, list[Tensor]]]]] = {}
        for label, needed in product(range(len(schema.labels) or 1), range(1 << len(bits))):
            assumed = {node: bool(needed & bit) for node, bit in bits.items()}.__getitem__
            seen = np.zeros(len(states), np.int64)
            for node, bit in bits.items():
                seen += bit * holds(node.operands[0], states, label, assumed)
            allowed = seen & ~needed == 0
            for rule in rules:
                is_exempt = rule.scope is not None and ~applies[:, rule.scope]
                allowed &= holds(rule.formula, states, label, assumed) | is_exempt
            if allowed.any():
                by_witness = {int(bit): states[allowed & (seen == bit)] for bit in np.unique(seen[allowed])}
                self._cases.append(_Case(label, needed, by_witness))

    def _applies(self, rows: NDArray[Any]) -> Truth:
        """`Schema.applies` of some states or probabilities: a head that is not about a segment has only zeros."""
        return np.hstack([np.repeat(rows[:, h.columns].any(1, keepdims=True), len(h.outputs), 1) for h in self._heads])

    def cost(self, output: Output, batch: Batch) -> Tensor:
        """[S]: −log P(all rules hold on the document), shared equally among its coded segments."""
        logits, device = output.codes, output.codes.device
        if device not in self._tables:

            def moved(states: Truth) -> list[Tensor]:
                return [to_device(table.T.astype(np.float32), device) for table in (states, self._applies(states))]

            tables = [{seen: moved(states) for seen, states in case.states.items()} for case in self._cases]
            self._tables[device] = to_device(self._one_of, device), tables
        one_of, tables = self._tables[device]
        documents = len(output.labels)
        labels = output.labels.log_softmax(1) if output.labels.shape[1] else logits.new_zeros(documents, 1)
        gains = torch.where(one_of, functional.logsigmoid(logits), logits)
        all_off, totals = (functional.logsigmoid(-logits) * ~one_of).sum(1), []

        def mass(states: Tensor, applies: Tensor) -> Tensor:
            fitting = 0 if batch.applies is None else _NEVER * _differences(batch.applies.float(), applies)
            return (gains @ states + fitting).logsumexp(1) + all_off

        for case, by_witness in zip(self._cases, tables, strict=True):
            masses = {seen: mass(*pair) for seen, pair in by_witness.items()}
            totals.append(labels[:, case.label] + _witnessed(masses, case.needed, batch, documents))
        sizes = batch.over_document(torch.ones_like(all_off), "sum")
        return -torch.stack(totals).logsumexp(0).index_select(0, batch.owner) / sizes

    def most_probable(self, probabilities: Probabilities) -> Prediction:
        """The best prediction for one document among those that break no rule."""
        probabilities = probabilities.for_deciding()
        if not len(probabilities.codes):
            return probabilities.threshold()
        codes = np.clip(probabilities.codes.astype(np.float64), 1e-12, 1 - 1e-12)
        gains, applies = np.log(codes) - ~self._one_of * np.log1p(-codes), self._applies(probabilities.codes) * 1.0

        def scores(states: Truth) -> NDArray[Any]:
            return np.asarray(gains @ states.T + _NEVER * _differences(applies, self._applies(states).T))

        labels = np.log(np.clip(probabilities.labels, 1e-12, 1)) if len(probabilities.labels) else np.zeros(1)
        candidates = [(*best, case.label) for case in self._cases if (best := _best_states(case, scores))]
        if not candidates:  # the rules need more witnesses than this document has segments
            return probabilities.threshold()
        _, states, label = max(candidates, key=lambda item: item[0] + labels[item[2]])
        return Prediction(label if len(probabilities.labels) else None, states)


def _differences(segments: Any, states: Any) -> Any:
    """[S, n]: the outputs that apply to just one of a segment [S, outputs] and a state [outputs, n]."""
    return segments.sum(1)[:, None] + states.sum(0) - 2 * segments @ states


def _witnessed(masses: dict[int, Tensor], needed: int, batch: Batch, documents: int) -> Tensor:
    """[D]: the log mass of the documents in which the segments together witness exactly `needed`."""
    example = next(iter(masses.values()))
    if not needed:
        return example.new_zeros(documents).index_add(0, batch.owner, example)
    subsets = [bits for bits in range(needed + 1) if not bits & ~needed]
    width = 1 << max(batch.most_coded - 1, 0).bit_length()
    # Padding witnesses nothing, with probability one. Halves are then joined until one column is left.
    columns = {
        bits: example.new_full((documents, width), _NEVER if bits else 0.0).index_put(
            (batch.owner, batch.position), masses.get(bits, torch.full_like(example, _NEVER))
        )
        for bits in subsets
    }
    while (width := width // 2) > 0:
        columns = {
            bits: torch.stack(
                [columns[a][:, :width] + columns[b][:, width:] for a in subsets for b in subsets if a | b == bits]
            ).logsumexp(0)
            for bits in subsets
        }
    return columns[needed][:, 0].clamp(min=_NEVER / 1e5)


def _best_states(case: _Case, score_of: Callable[[Truth], NDArray[Any]]) -> tuple[float, Truth] | None:
    """Viterbi over the segments, whose state is the set of `any` parts witnessed so far."""
    options = {}
    for seen, states in case.states.items():
        scores = score_of(states)
        options[seen] = scores.max(1), states[scores.argmax(1)]
    steps: list[dict[int, tuple[float, int, int]]] = [{0: (0.0, 0, 0)}]
    for segment in range(len(scores)):
        reached: dict[int, tuple[float, int, int]] = {}
        for (before, (score, *_)), (seen, (best, _)) in product(steps[-1].items(), options.items()):
            candidate = score + best[segment], before, seen
            reached[before | seen] = max(reached.get(before | seen, candidate), candidate)
        steps.append(reached)
    if case.needed not in steps[-1]:
        return None
    chosen, bits = [], case.needed
    for segment in reversed(range(len(scores))):
        _, bits, seen = steps[segment + 1][bits]
        chosen.append(options[seen][1][segment])
    return steps[-1][case.needed][0], np.array(chosen[::-1])
