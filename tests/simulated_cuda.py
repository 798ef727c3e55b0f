"""A CUDA card simulated on the CPU. Values are computed as usual, and each storage remembers where it would live.

It raises what a card would raise for mixed devices, and notes each operation for which the host would wait.
"""

import os
import traceback
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
import torch.utils.checkpoint
from accelerate.state import AcceleratorState
from torch.overrides import TorchFunctionMode

from bench.model.hardware import Hardware

CUDA = torch.device("cuda", 0)
_PROPERTIES = {"device": CUDA, "is_cuda": True, "is_cpu": False}
_READS = {"item", "tolist", "equal", "allclose", "nonzero", "unique", "masked_select"}
_READS |= {f"__{kind}__" for kind in ("bool", "int", "float", "index")}
_ACROSS_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to"}


def _tensors(values):
    """Those in nested tuples, lists and dictionaries. This runs on every operation, and torch's pytree is slower."""
    waiting, tensors = [values], []
    while waiting:
        value = waiting.pop()
        if isinstance(value, (tuple, list)):
            waiting += reversed(value)
        elif isinstance(value, dict):
            waiting += reversed(value.values())
        elif isinstance(value, torch.Tensor):
            tensors.append(value)
    return tensors


def _is_on_card(tensor):
    return getattr(tensor.untyped_storage(), "simulated", False)


def _put_on_card(values):
    for tensor in _tensors(values):
        tensor.untyped_storage().simulated = True
    return values


class Card(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.watching, self.waits, self.operations = False, set(), 0

    def _wait(self):
        if self.watching:
            ours = [frame for frame in traceback.extract_stack() if "site-packages" not in frame.filename]
            self.waits.add(next(f"{f.filename}:{f.lineno}" for f in reversed(ours) if f.filename != __file__))

    def _move(self, name, tensor, arguments, options):
        device, dtype, queued = torch.device(name) if name != "to" else None, None, False
        if name == "to":
            device, dtype, queued, _ = torch._C._nn._parse_to(
                *arguments, **{k: v for k, v in options.items() if k != "copy"}
            )
            if arguments and isinstance(arguments[0], torch.Tensor) and _is_on_card(arguments[0]):
                device = CUDA
        to_card = _is_on_card(tensor) if device is None else device.type == "cuda"
        crosses = to_card != _is_on_card(tensor)
        if crosses and not queued:
            self._wait()
        moved = tensor.to(dtype or tensor.dtype, copy=crosses)
        return _put_on_card(moved) if to_card else moved

    def _check(self, name, tensors, options):
        """Of an operation that has a tensor on the card."""
        on_host = any(tensor.dim() and not _is_on_card(tensor) for tensor in tensors)
        indexes = name in ("__getitem__", "__setitem__") and _is_on_card(tensors[0])
        if name in ("numpy", "__array__", "pin_memory") or options.get("generator") is not None:
            raise TypeError(f"{name} does not take a tensor on cuda:0")
        if on_host and not indexes and name not in _ACROSS_DEVICES:
            raise RuntimeError(f"{name} has tensors on cuda:0 and on the CPU")
        if name in _READS or (indexes and (on_host or any(t.dtype == torch.bool for t in tensors[1:]))):
            self._wait()

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = getattr(function, "__name__", ""), dict(options or {})
        tensors = _tensors((arguments, options))
        on_card = any(map(_is_on_card, tensors))
        if name == "__get__" and on_card and (asked := getattr(function.__self__, "__name__", "")) in _PROPERTIES:
            return _PROPERTIES[asked]
        if name in ("to", "cpu", "cuda"):
            return self._move(name, arguments[0], arguments[1:], options)
        if name == "backward":
            with self:  # so that a recomputed chunk is simulated too
                loss, given = arguments[:1], options.get("gradient")
                gradient = torch.ones_like(*loss) if given is None else given
                return torch.autograd.graph._engine_run_backward(
                    loss, (gradient,), False, False, (), allow_unreachable=True, accumulate_grad=True
                )
        if on_card:
            self.operations += 1
            self._check(name, tensors, options)
        if name == "pin_memory":
            return arguments[0]
        if options.get("device") is not None and (on_card := torch.device(options["device"]).type == "cuda"):
            options["device"] = "cpu"
            if name in ("tensor", "as_tensor"):
                self._wait()
        if on_card and name == "layer_norm" and torch.is_autocast_enabled("cpu"):
            arguments = arguments[0].float(), *arguments[1:]  # as CUDA's autocast does
        result = function(*arguments, **options)
        return _put_on_card(result) if on_card and name not in _ACROSS_DEVICES else result


@contextmanager
def simulated_card(gibibytes=12, bf16=True):
    """Yields the card. Its `waits` are the places where a training step waited for it."""
    from bench.training import loop

    card, epoch = Card(), loop._epoch

    def watched(steps):
        for step in steps:  # an epoch's views are encoded before its first step
            card.watching = True
            yield step
        card.watching = False

    driver = {
        "is_bf16_supported": lambda **_: bf16,
        "get_device_properties": lambda _: SimpleNamespace(total_memory=gibibytes << 30, major=8, minor=0),
        "get_device_name": lambda _: "simulated",
        "mem_get_info": lambda: (gibibytes << 30, gibibytes << 30),
        "get_rng_state": torch.get_rng_state,
        "set_rng_state": torch.set_rng_state,
    }
    checks = torch.utils.checkpoint._allowed_determinism_checks_to_fns
    with ExitStack() as stack:
        AcceleratorState._reset_state(True)
        stack.callback(AcceleratorState._reset_state, True)
        for change in (
            patch.dict(os.environ, ACCELERATE_TORCH_DEVICE="cuda"),
            patch.multiple(torch.cuda, **driver),
            patch.object(Hardware, "autocast", lambda own: torch.autocast("cpu", torch.bfloat16, enabled=own.bf16)),
            patch.dict(checks, default=lambda tensor: {"shape": tensor.shape}),
            patch.object(loop, "_epoch", lambda *rest: epoch(*rest[:-1], watched(rest[-1]))),
        ):
            stack.enter_context(change)
        yield stack.enter_context(card)
