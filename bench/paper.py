"""What a paper declares: its experiments, and the figures that it published for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bench.settings import Values


@dataclass(frozen=True)
class Experiment:
    """One row of one of a paper's tables."""

    table: str
    method: str
    settings: Values = field(default_factory=dict)
    published: Mapping[str, float] = field(default_factory=dict)
    """A metric's name, or `violations/GROUP` → the paper's figure."""
    on_validation: bool = False
    """The paper scored it on validation data."""
    epochs_share: float = 1.0
    """For a sweep with shorter training."""
    task: str = ""
    """Where the paper has several tasks."""
    gold: int | str | None = None
    """Its `--gold`, unless the user gives a budget."""
    beside: str = ""
    """What the published figure is of, where that differs from our method."""

    @property
    def name(self) -> str:
        changes = {**self.settings, **({"gold": self.gold} if isinstance(self.gold, int) else {})}
        return " ".join([self.method, *(f"{name}={value}" for name, value in changes.items())])

    def figure(self, name: str) -> str:
        """A published figure, as text."""
        return format(self.published[name], ".1f" if name.startswith("violations/") else ".3f")


@dataclass(frozen=True)
class Claim:
    """That one method does better than another. The leaderboard tests it where its paper's `fair_test` allows."""

    text: str
    method: str
    gain: float | None = None
    """The published one, in the paper's metric."""
    against: str = "baseline"
    control: str = ""
    """A method without the ingredient that the claim credits."""
    violations: str = ""
    """For a claim of fewer violations, not of a higher score: `codes` (all rules among codes) or a group of rules."""


@dataclass(frozen=True)
class FairTest:
    """What a run must have in common with a paper's, to be eligible as a test of its claims."""

    text: str = "any run"
    tasks: tuple[str, ...] = ()
    """Empty for any task."""
    trained_encoder: bool = False
    codes_and_label: bool = False
    tuned: bool = False
    """Both sides are tuned, with as many trials."""
    ceiling: str = ""
    """For a claim with a published gain: a method that must gain at least as much over the baseline in that table."""


class Paper:
    name: str = ""
    citation: str = ""
    task: str = ""
    """The task on which it was published."""
    profile: str = "paper"
    """That which reproduces it, by default."""
    experiments: tuple[Experiment, ...] = ()
    """Differences are taken from the first."""
    claims: tuple[Claim, ...] = ()
    fair_test: FairTest = FairTest()
    metric: str = ""
    """That of its claims. They are judged in each task's own, and this one is shown beside it."""
    stand_ins: Mapping[str, str] = {}
    """Pool name → what stands in for the authors' pool, unless the user gives one."""
    note: str = ""
