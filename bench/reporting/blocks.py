"""What a command has to show, apart from the format that it is shown in. Every string here is plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.scoring.intervals import Estimate


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Grid:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def without_empty_columns(self) -> "Grid":
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        return Grid(self.title, [self.header[i] for i in kept], [[row[i] for i in kept] for row in self.rows])


@dataclass(frozen=True)
class Figure:
    """HTML holds the drawing itself. Markdown links to `path`, and other formats leave it out."""

    caption: str
    svg: Callable[[], str]
    path: str = ""


@dataclass(frozen=True)
class Details:
    """Blocks that a page shows on a click."""

    title: str
    blocks: Sequence["Block"]


Block = Heading | Text | Bullets | Grid | Figure | Details


def signed(value: float) -> str:
    return f"{value:+z.3f}"


def with_sd(value: float, sd: float | None) -> str:
    return f"{value:.3f}" if sd is None else f"{value:.3f} ± {sd:.3f}"


def score_interval(estimate: Estimate) -> str:
    return f"{max(estimate.low, 0):.3f} to {min(estimate.high, 1):.3f}"


def difference_interval(estimate: Estimate) -> str:
    return f"{signed(estimate.low)} to {signed(estimate.high)}"


def probability(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def count(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
