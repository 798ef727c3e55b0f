"""What a command has to show, apart from the format that it is shown in. Every string here is plain text."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any


class Strong(str):
    """A cell that is set in bold."""


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    text: str
    lead: str = ""
    """The opening words of `text`, which a page sets in bold."""

    @property
    def parts(self) -> list[str]:
        return [Strong(self.lead), self.text.removeprefix(self.lead).lstrip()] if self.lead else [self.text]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Grid:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    breaks: Sequence[int] = ()
    """The rows above which LaTeX draws a rule."""
    subheader: int = 0
    """How many of the first rows go on describing the columns."""

    @property
    def numeric(self) -> list[bool]:
        """Which columns are set flush right."""
        columns = enumerate(zip(*self.rows[self.subheader :], strict=True))
        return [i > 0 and all(re.match(r"$|[-+<(]?\d", cell) for cell in cells) for i, cells in columns]

    def columns(self, kept: Sequence[int]) -> "Grid":
        return replace(self, header=[self.header[i] for i in kept], rows=[[row[i] for i in kept] for row in self.rows])

    def without_empty_columns(self) -> "Grid":
        return self.columns([i for i in range(len(self.header)) if any(row[i] for row in self.rows)])


@dataclass(frozen=True)
class Links:
    """To the project's own pages. The terminal leaves them out."""

    title: str
    targets: Mapping[str, str]


@dataclass(frozen=True)
class Figure:
    """HTML holds the drawing itself. Markdown links to `path`, and other formats leave it out."""

    name: str
    caption: str
    inches: tuple[float, float]
    draw: Callable[[Any], None]
    """On a matplotlib figure. It is called only when a format asks for the drawing."""
    path: str = ""


@dataclass(frozen=True)
class Details:
    """Blocks that a page shows on a click."""

    title: str
    blocks: Sequence["Block"]


Block = Heading | Text | Bullets | Grid | Links | Figure | Details


def unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from unfolded(block.blocks) if isinstance(block, Details) else [block]


def first_line(plugin: type) -> str:
    """The first line of a class's docstring."""
    return (plugin.__doc__ or "").strip().partition("\n")[0]
