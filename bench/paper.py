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

    @property
    def name(self) -> str:
        return " ".join([self.method, *(f"{name}={value}" for name, value in self.settings.items())])

    def figure(self, name: str) -> str:
        """A published figure, as text."""
        return format(self.published[name], ".1f" if name.startswith("violations/") else ".3f")


class Paper:
    name: str = ""
    citation: str = ""
    task: str = ""
    """The task on which it was published."""
    experiments: tuple[Experiment, ...] = ()
    """Differences are taken from the first."""
    stand_ins: Mapping[str, str] = {}
    """Pool name → what stands in for the authors' pool, unless the user gives one."""
    note: str = ""
