"""What the device at hand changes: precision, micro-batch size and who computes what. Never the experiment."""

import os
import platform
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from bench.exceptions import InputError
from bench.model import cpu
from bench.settings import Settings
from bench.storage import lock

Item = TypeVar("Item")
Result = TypeVar("Result")

# BERT-base keeps about 0.8 MB of fp32 activations a token, and 2 GB of weights, gradients and AdamW moments.
# So 12 GB gives 6,000 tokens and stays under 7 GB.
_TOKENS_PER_GIB = 512
_PLAIN_TOKENS = 2048


def processes() -> Any:
    """Accelerate's view of this launch. Its command line picks a CPU group only when it is told to."""
    launched_on_cpu = int(os.environ.get("WORLD_SIZE", "1")) > 1 and not torch.accelerator.is_available()
    return PartialState(cpu=launched_on_cpu or os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true"))


def _capacity() -> tuple[bool, int]:
    """Whether this process's device has bf16 natively, and a card's memory in GiB."""
    device = processes().device
    if device.type != "cuda":
        return device.type == "cpu" and cpu.has_bf16(), 0
    memory = torch.cuda.get_device_properties(device).total_memory
    return torch.cuda.is_bf16_supported(including_emulation=False), memory >> 30


@cache
def _of_all_ranks() -> tuple[bool, int]:
    """The least capacity of any rank. Ranks that cut a step differently would drop some documents and repeat others.

    Every command asks for it on all ranks, as it announces its runs, before any rank works alone.
    """
    native, memory = zip(*gather_object([_capacity()]), strict=True)
    return all(native), min(memory)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    token_budget: int
    int8: bool = False
    """Whether frozen encoding is in int8. All else then runs as under `auto`."""

    @classmethod
    def detect(cls, settings: Settings) -> "Hardware":
        device: torch.device = processes().device
        native, gibibytes = _of_all_ranks() if processes().num_processes > 1 else _capacity()
        if settings.precision == "bf16" and device.type == "cuda" and not native:
            raise InputError("A GPU of this run has no bf16. Leave precision=auto.")
        budget = settings.token_budget or max(_PLAIN_TOKENS, gibibytes * _TOKENS_PER_GIB)
        bf16 = {"bf16": True, "fp32": False}.get(settings.precision, native)
        return cls(device, bf16, budget, settings.precision == "int8")

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    @property
    def precision(self) -> Literal["fp32", "bf16", "int8"]:
        return "int8" if self.int8 else "bf16" if self.bf16 else "fp32"

    @property
    def name(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return f"{self.device.type} ({platform.machine()})"


def on_main(compute: Callable[[], Result]) -> Result:
    """Computes on the first process, and gives every process the result."""
    state = processes()
    if state.num_processes == 1:
        return compute()
    result: Result = broadcast_object_list([compute() if state.is_main_process else None])[0]
    return result


def main_lock(*name: object) -> AbstractContextManager[object]:
    """A lock against other commands, which the first process holds for all processes of this one."""
    return lock(*name) if processes().is_main_process else nullcontext()


def shared_out(compute: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """Maps `compute` over the items, each on exactly one process, and gives every process all results in order."""
    state = processes()
    if state.num_processes == 1:
        return compute(items)
    shares = gather_object([compute(items[state.process_index :: state.num_processes])])
    return [shares[i % state.num_processes][i // state.num_processes] for i in range(len(items))]


def seed_torch(seed: int) -> None:
    """Seeds every device's generator. With no accelerator, `torch.manual_seed` would only queue work for one."""
    (torch.manual_seed if torch.accelerator.is_available() else torch.default_generator.manual_seed)(seed)
