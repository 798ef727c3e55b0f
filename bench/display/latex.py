"""Grids as captioned, labelled floats that fit a page 16 cm wide, such as ACL's. They need only booktabs.

A grid that is too wide or too long goes on in further floats. Widths are estimates, from above, of Computer Modern's.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from bench.display.blocks import Grid, Strong
from bench.display.console import printable

# In points. The type is \footnotesize, which is 9 pt in an 11 pt paper.
_EM, _PAGE, _COLUMN, _GAP = 9.25, 455.0, 219.0, 9.0
_CELL_WIDTHS = (130.0, 110.0, 90.0)
"""A longer cell wraps: at the first of these that keeps its grid in one piece."""
_MOST_LINES = 46
_FLOATS_AT_ONCE = 16
"""LaTeX holds only so many that wait for a place."""

_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "†": r"\dag{}",
    }
)
_WIDTHS = {
    **dict.fromkeys("ijl.,:;'![]|", 0.3),
    **dict.fromkeys("frst ()I", 0.4),
    **dict.fromkeys("0123456789aceogz/*$", 0.5),
    **dict.fromkeys("bdhknpquvxy", 0.56),
    **dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZw+-−±=<>_", 0.79),
}
_UNBROKEN = 12


def _width(text: str) -> float:
    return _EM * sum(_WIDTHS.get(mark, 1.05) for mark in text) * (1.16 if isinstance(text, Strong) else 1)


def _escaped(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", printable(text).translate(_ESCAPES)).replace("--", "-{}-")


def _breakable(text: str, longest: int = _UNBROKEN) -> str:
    """A long word may break anywhere, since a name such as a+b_c has no syllables."""
    parts = re.split(rf"(\S{{{longest + 1},}})", printable(text))
    return "".join(r"\allowbreak{}".join(map(_escaped, p)) if i % 2 else _escaped(p) for i, p in enumerate(parts))


def _cell(text: str, widest: float) -> str:
    if _width(text) > widest:
        return rf"\parbox[t]{{{widest:.0f}pt}}{{\raggedright {_breakable(text)}\strut}}"
    number = re.fullmatch(r"([-+]?[\d.]+)\*", text)
    cell = _escaped(number[1] if number else text)
    # The star hangs in the gap, so that the digits of a column stay in line.
    return (rf"\textbf{{{cell}}}" if isinstance(text, Strong) else cell) + (r"\rlap{$^{*}$}" if number else "")


def _within(sizes: Sequence[float], room: float) -> Iterator[range]:
    """The fewest runs of neighbours that fit."""
    start = 0
    for end in range(1, len(sizes) + 1):
        if end == len(sizes) or sum(sizes[start : end + 1]) > room:
            yield range(start, end)
            start = end


def _tabulars(grid: Grid) -> Iterator[tuple[str, float]]:
    """Each part, and its width. Every part repeats the header and the first column."""
    unwrapped = [max(map(_width, column)) for column in zip(grid.header, *grid.rows, strict=True)]
    fitting = (most for most in _CELL_WIDTHS if sum(min(width, most) + _GAP for width in unwrapped) <= _PAGE)
    widest = next(fitting, _CELL_WIDTHS[0])
    first, *widths = (min(width, widest) + _GAP for width in unwrapped)
    lines = [1 + max(map(_width, row)) // widest for row in grid.rows]
    for across in _within(widths, _PAGE - first) if widths else [range(0)]:
        part = grid.columns([0, *(i + 1 for i in across)])
        head, *body = (" & ".join(_cell(text, widest) for text in row) + r" \\" for row in (part.header, *part.rows))
        alignment = "".join("r" if numeric else "l" for numeric in part.numeric)
        for down in _within(lines, _MOST_LINES):
            rows = (r"\midrule " * (i in grid.breaks and i > down.start) + body[i] for i in down)
            rule = [] if down.start < grid.subheader else [r"\midrule"]
            inner = "\n".join([r"\toprule", head, *rule, *rows, r"\bottomrule"])
            yield (
                f"\\begin{{tabular}}{{{alignment}}}\n{inner}\n\\end{{tabular}}",
                first + sum(widths[i] for i in across),
            )


def floats(grids: Iterable[tuple[str, Grid]]) -> str:
    """A grid's name gives its label, and its title the caption."""
    parts, labels = [r"% Needs \usepackage{booktabs}."], set()
    for name, grid in grids:
        slug = "tab:" + "-".join(re.findall(r"[a-z0-9]+", name.lower()))
        for number, (tabular, width) in enumerate(_tabulars(grid)):
            label = next(free for n in count(1) if (free := slug + f"-{n}" * (n > 1)) not in labels)
            labels.add(label)
            if not number:
                first, caption = label, _breakable(grid.title, 24)
            else:
                caption = rf"Table~\ref{{{first}}}, continued."
            kind = "table" if width <= _COLUMN else "table*"
            setting = rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP / 2}pt}}"
            ending = rf"\caption{{{caption}}}", rf"\label{{{label}}}", rf"\end{{{kind}}}"
            parts.append("\n".join([rf"\begin{{{kind}}}[tp]", setting, tabular, *ending]))
            parts += [r"\clearpage"] * (len(labels) % _FLOATS_AT_ONCE == 0)
    return "\n\n".join(parts if labels else ["% These records have no test scores."]) + "\n"
