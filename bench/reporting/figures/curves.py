"""Scores along a setting or a budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from bench.display.blocks import Figure
from bench.display.console import printable
from bench.grouping import grouped
from bench.reporting.budgets import Curves
from bench.reporting.figures.style import MOST_SERIES, WIDTH, ends, legend, look, only
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.settings import Value
from bench.storage import digest

_MOST_TICKS = 12


@dataclass(frozen=True)
class _Line:
    name: str
    points: Sequence[tuple[Value, MethodRow]]

    def precedence(self) -> tuple[bool, bool, float]:
        rows = [row for _, row in self.points]
        return rows[0].first.kind != "baseline", not rows[0].ranked, -fmean(row.score for row in rows)


def _lines(caption: str, across: str, table: Table, every: Sequence[_Line]) -> Figure:
    kept = sorted(every, key=_Line.precedence)[:MOST_SERIES]
    lines = [line for line in every if line in kept]  # in their own order, so a method keeps its colour across tasks

    def draw(figure: Any) -> None:
        axes, handles = figure.subplots(), []
        places = sorted({x for line in lines for x, _ in line.points})
        numeric = all(type(x) in (int, float) and float(x) > 0 for x in places)
        for i, line in enumerate(lines):
            points = sorted((places.index(x), r.score, *ends(r.score, r.interval)) for x, r in line.points)
            nudge = 0.03 * (i - (len(lines) - 1) / 2)  # so that the bars do not hide each other
            xs = [float(places[at]) * (1 + nudge) if numeric else at + nudge for at, *_ in points]
            _, ys, lows, highs = np.transpose(points)
            handles.append(axes.errorbar(xs, ys, np.abs([ys - lows, highs - ys]), **look(i)))
        if numeric:
            axes.set_xscale("log")
            axes.minorticks_off()
        names = [f"{x:.4g}" if isinstance(x, float) else printable(str(x)) for x in places]
        step = -(-len(places) // _MOST_TICKS)
        axes.set_xticks((places if numeric else range(len(places)))[::step], names[::step])
        axes.set(xlabel=across, ylabel=printable(table.schema.metric), ylim=np.clip(axes.get_ylim(), 0, 1))
        axes.set_title(printable(f"{table.conditions.task_title}, {table.conditions.profile}"))
        legend(figure, handles, [line.name for line in lines])

    return Figure(caption + only(MOST_SERIES, len(every), "the baseline and the best"), (WIDTH, 3), draw)


def sweeps(table: Table) -> Iterator[Figure]:
    """A figure for each setting along which some rows differ and agree in all else."""
    rows = [row for row in table.rows if row.interval]
    for setting in sorted({name for row in rows for name in row.first.overridden}):

        def rest(row: MethodRow, setting: str = setting) -> tuple[str, str]:
            changes = (f"{name}={value}" for name, value in row.first.overridden.items() if name != setting)
            return " ".join([row.first.method, *changes]), digest(row.first.pools)

        groups = grouped((row for row in rows if setting in row.first.settings), rest)
        lines = [
            _Line(name, [(row.first.settings[setting], row) for row in members])
            for (name, _), members in groups.items()
            if len(members) > 1
        ]
        if lines:
            yield _lines(f"Test scores along {setting}, with 95% intervals.", setting, table, lines)


def over_budgets(curves: Curves) -> Figure:
    lines = [_Line(name, [(round(curves.size(r)), r) for _, r in line]) for name, line in curves.lines.items()]
    across = "Gold documents" if curves.of_gold else "Gold training documents"
    return _lines("Scores over label budgets, with 95% intervals.", across, curves.tables[0], lines)
