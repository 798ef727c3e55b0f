"""The options that commands share, as Python takes them and as a job holds them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypedDict, TypeVar, Unpack

from bench.data.budgets import TWO_BUDGETS, Budget
from bench.data.tables.frames import Table, TableLike, as_table
from bench.exceptions import InputError
from bench.settings import Values

LOCAL_RESULTS = Path("results/local")
DEFAULT_SEEDS = (0, 1, 2, 3, 4)
DEFAULT_TRIALS = 8
MAX_SEEDS = 1000

Item = TypeVar("Item")
Location = str | Path
Names = Location | Sequence[Location]
Seeds = str | int | Iterable[int] | None


class DataOptions(TypedDict, total=False):
    data: Location | None
    pools: Mapping[str, TableLike] | None
    sample: bool


class RunOptions(DataOptions, total=False):
    profile: str | None
    encoder: Location | None
    settings: Values | None
    labels: str | int | None
    gold: str | int | None
    results: Location | None
    force: bool


@dataclass(frozen=True)
class Options:
    data: Path | None = None
    pools: Mapping[str, Table] = field(default_factory=dict)
    sample: bool = False
    profile: str | None = None
    settings: Values = field(default_factory=dict)
    budget: Budget | None = None
    """None is the task's own."""
    results: Path = LOCAL_RESULTS
    force: bool = False

    @classmethod
    def of(cls, **given: Unpack[RunOptions]) -> "Options":
        data, encoder, pools = given.get("data"), given.get("encoder"), given.get("pools") or {}
        if given.get("sample") and data is not None:
            raise InputError("--sample and --data name two different sets of data. Give one of them.")
        tables = {name: as_table(table, f" of the pool '{name}'") for name, table in pools.items()}
        for name, table in tables.items():
            if isinstance(table, Path) and not table.is_file():
                raise InputError(f"--pool {name}={table}: no such file. Check the path.")
        return cls(
            None if data is None else Path(data).expanduser(),
            tables,
            given.get("sample", False),
            given.get("profile"),
            {**(given.get("settings") or {}), **({} if encoder is None else {"encoder": str(encoder)})},
            Budget.parse(given.get("labels"), given.get("gold")),
            Path(given.get("results") or LOCAL_RESULTS).expanduser(),
            given.get("force", False),
        )

    def with_budget(self, budget: Budget | None) -> "Options":
        if budget and self.budget:
            raise InputError(TWO_BUDGETS)
        return replace(self, budget=budget or self.budget)


def parse_seeds(seeds: Seeds) -> list[int]:
    """`0,1,2`, `0-4`, one number or several."""
    if seeds is None:
        return list(DEFAULT_SEEDS)
    numbers: list[int] = []
    for part in (str(seeds) if isinstance(seeds, str | int) else ",".join(map(str, seeds))).split(","):
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or len(numbers) + len(span) > MAX_SEEDS:
            raise InputError(f"--seeds: give up to {MAX_SEEDS:,} whole numbers from 0, as in 0,1,2 or 0-4.")
        numbers += span
    return list(dict.fromkeys(numbers))


def as_list(value: Item | str | Sequence[Item | str]) -> list[Item | str]:
    """One thing, a sequence, or a comma list. A path with a comma in it stays whole."""
    if isinstance(value, str):
        is_file = os.path.isfile(value)  # noqa: PTH113, since `Path` fails on a list too long to be a path
        return [value] if is_file else list(dict.fromkeys(part.strip() for part in value.split(",")))
    return list(value) if isinstance(value, Sequence) else [value]
