"""Blocks as terminal text, Markdown and HTML. In each, a name from a user's file stays text."""

import base64
import html
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from itertools import pairwise
from string import Template

from markdown_it import MarkdownIt
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text as RichText

from bench.display.blocks import Block, Bullets, Details, Figure, Grid, Heading, Links, Strong, Text, unfolded
from bench.display.console import printable
from bench.display.drawing import drawn

_WIDE, _MOST_FIGURES = 240, 40
_PLAIN_SIGNS = {"─": "-", "−": "-", "±": "~", "×": "x", "†": "*", "λ": "lambda", "‖": "||"}


def encodable(text: str, encoding: str) -> str:
    """Our own signs give way to plain ones where the encoding lacks them, and any other character to its escape."""
    lacking = {ord(sign): plain for sign, plain in _PLAIN_SIGNS.items() if not sign.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "backslashreplace").decode(encoding)


def terminal(blocks: Iterable[Block], width: int = _WIDE, colour: bool = False, encoding: str = "utf-8") -> str:
    output = io.StringIO()
    console = Console(file=output, width=width, force_terminal=colour, markup=False, highlight=False, emoji=False)
    for block in unfolded(blocks):
        match block:
            case Heading(text):
                console.print(printable(text), style="bold", soft_wrap=True)
            case Text(text):
                console.print(printable(text), soft_wrap=True)
            case Bullets(items):
                console.print("\n".join(f"- {printable(item)}" for item in items), soft_wrap=True)
            case Grid():
                if block.title:
                    console.print(printable(block.title), style="italic", soft_wrap=True)
                console.print(_rich_table(block))
            case _:
                continue
        console.print()
    return encodable(re.sub(r" +$", "", output.getvalue(), flags=re.MULTILINE).rstrip() + "\n", encoding)


def _rich_table(grid: Grid) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, numeric in zip(grid.header, grid.numeric, strict=False):
        table.add_column(RichText(printable(name)), justify="right" if numeric else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*(RichText(printable(cell), "bold" * isinstance(cell, Strong)) for cell in row))
    return table


def _md(text: str) -> str:
    marks = r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-](?![\d.])|:(?=//)|(?<=www)\."
    escaped = re.sub(marks, r"\\\g<0>", html.escape(printable(text), quote=False))
    return f"**{escaped}**" if isinstance(text, Strong) else escaped


def markdown(blocks: Iterable[Block], embedded: Mapping[Figure, str] = {}) -> str:
    """A figure is linked to where it has a path, and is otherwise left out unless `embedded` has its HTML."""
    parts = []
    for block in blocks:
        match block:
            case Heading(text, level):
                parts.append(f"{'#' * level} {_md(text)}")
            case Text():
                parts.append(" ".join(map(_md, block.parts)))
            case Bullets(items):
                parts.append("\n".join(f"- {_md(item)}" for item in items))
            case Grid(title, header, rows):
                rule = ["--:" if numeric else "---" for numeric in block.numeric]
                lines = [map(_md, header), rule, *(map(_md, row) for row in rows)]
                parts += [f"*{_md(title)}*"] if title else []
                parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
            case Links(title, targets):
                parts.append(f"{_md(title)} {', '.join(f'[{_md(name)}]({to})' for name, to in targets.items())}.")
            case Figure(caption=caption, path=path) if path:
                parts += [f"![{_md(caption.partition('. ')[0])}]({path})", f"*{_md(caption)}*"]
            case Figure() if block in embedded:
                parts.append(embedded[block])
            case Details(title, inner) if (text := markdown(inner, embedded)).strip():
                parts.append(f"<details><summary>{html.escape(printable(title))}</summary>\n\n{text}\n</details>")
    return "\n\n".join(parts) + "\n"


def _embedded(blocks: Sequence[Block]) -> dict[Figure, str]:
    """Each figure as HTML. Drawing takes a while, so there is a limit, and those that are folded away come last."""
    figures = [one for one in (*blocks, *unfolded(blocks)) if isinstance(one, Figure)]
    embedded = dict.fromkeys(figures, f"A page has only {_MOST_FIGURES} figures. For this one, narrow it with --task.")
    for figure in list(embedded)[:_MOST_FIGURES]:
        caption, drawing = html.escape(printable(figure.caption)), base64.b64encode(drawn(figure)).decode()
        image = f'<img alt="{caption}" src="data:image/svg+xml;base64,{drawing}">'
        embedded[figure] = f"<figure>{image}<figcaption>{caption}</figcaption></figure>"
    return embedded


def html_fragment(blocks: Sequence[Block], embedded: Mapping[Figure, str] = {}) -> str:
    return str(MarkdownIt().enable("table").render(markdown(blocks, embedded or _embedded(blocks))))


def html_page(blocks: Sequence[Block]) -> str:
    """One file that loads nothing and runs nothing. What comes before the first heading opens it, then the contents."""
    titles = {i: block.text for i, block in enumerate(blocks) if isinstance(block, Heading) and block.level == 2}
    edges, figures = [*titles, len(blocks)], _embedded(blocks)
    sections = (f'<section id="s{a}">{html_fragment(blocks[a:b], figures)}</section>' for a, b in pairwise(edges))
    contents = "".join(f'<li><a href="#s{i}">{html.escape(printable(title))}</a></li>' for i, title in titles.items())
    page = resources.files("bench").joinpath("templates/report.html").read_text(encoding="utf-8")
    return Template(page).substitute(
        answer=html_fragment(blocks[: edges[0]]), contents=contents, body="\n".join(sections)
    )
