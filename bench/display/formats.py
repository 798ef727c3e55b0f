"""Blocks as terminal text, Markdown and HTML. In each, a name from a user's file stays text."""

import base64
import html
import io
import re
from collections.abc import Iterable, Sequence
from importlib import resources
from itertools import pairwise
from string import Template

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


def markdown(blocks: Iterable[Block]) -> str:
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
            case Details(title, inner) if not all(isinstance(one, Figure) and not one.path for one in inner):
                parts.append(f"<details><summary>{_html(title)}</summary>\n\n{markdown(inner)}\n</details>")
    return "\n\n".join(parts) + "\n"


def _html(text: str) -> str:
    escaped = html.escape(printable(text))
    return f"<strong>{escaped}</strong>" if isinstance(text, Strong) else escaped


def _html_table(grid: Grid) -> str:
    kinds = [' class="number"' if numeric else "" for numeric in grid.numeric]

    def line(tag: str, cells: Sequence[str], breaks: bool = False) -> str:
        inner = (f"<{tag}{kind}>{_html(cell)}</{tag}>" for cell, kind in zip(cells, kinds, strict=False))
        return ('<tr class="break">' if breaks else "<tr>") + f"{''.join(inner)}</tr>"

    caption = f"<caption>{_html(grid.title)}</caption>" if grid.title else ""
    body = "\n".join(line("td", row, i in grid.breaks) for i, row in enumerate(grid.rows))
    return f'<div class="table"><table>{caption}{line("th", grid.header)}\n{body}</table></div>'


def _first_figures(blocks: Sequence[Block]) -> list[Block]:
    """The figures to draw. One takes a while, so those that are folded away come last."""
    return [*dict.fromkeys(one for one in (*blocks, *unfolded(blocks)) if isinstance(one, Figure))][:_MOST_FIGURES]


def html_fragment(blocks: Sequence[Block], figures: Sequence[Block] = ()) -> str:
    parts, figures = [], figures or _first_figures(blocks)
    for block in blocks:
        match block:
            case Heading(text, level):
                parts.append(f"<h{level}>{_html(text)}</h{level}>")
            case Text():
                parts.append(f"<p>{' '.join(map(_html, block.parts))}</p>")
            case Bullets(items):
                parts.append(f"<ul>{''.join(f'<li>{_html(item)}</li>' for item in items)}</ul>")
            case Grid():
                parts.append(_html_table(block))
            case Figure() if block not in figures:
                parts.append(f"<p>A page has only {_MOST_FIGURES} figures. For this one, narrow it with --task.</p>")
            case Figure(caption=caption):
                source = "data:image/svg+xml;base64," + base64.b64encode(drawn(block)).decode()
                image = f'<img alt="{_html(caption)}" src="{source}">'
                parts.append(f"<figure>{image}<figcaption>{_html(caption)}</figcaption></figure>")
            case Details(title, inner):
                parts.append(f"<details><summary>{_html(title)}</summary>\n{html_fragment(inner, figures)}</details>")
    return "\n".join(parts)


def html_page(blocks: Sequence[Block]) -> str:
    """One file that loads nothing and runs nothing. What comes before the first heading opens it, then the contents."""
    titles = {i: block.text for i, block in enumerate(blocks) if isinstance(block, Heading) and block.level == 2}
    edges, figures = [*titles, len(blocks)], _first_figures(blocks)
    sections = (f'<section id="s{a}">{html_fragment(blocks[a:b], figures)}</section>' for a, b in pairwise(edges))
    contents = "".join(f'<li><a href="#s{i}">{_html(title)}</a></li>' for i, title in titles.items())
    page = resources.files("bench").joinpath("templates/report.html").read_text(encoding="utf-8")
    return Template(page).substitute(
        answer=html_fragment(blocks[: edges[0]]), contents=contents, body="\n".join(sections)
    )
