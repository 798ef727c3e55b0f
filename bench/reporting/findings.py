"""The leaderboard's findings. A gain is claimed only where its own table's corrected test finds it."""

from collections.abc import Iterator, Sequence

from bench.grouping import grouped
from bench.reporting.budgets import make_curves
from bench.reporting.cells import listed, signed
from bench.reporting.comparison import BETTER, OFF_THE_CURVE, VERDICTS, Comparison, beats
from bench.reporting.tables import Table


def _best_win(table: Table) -> Comparison | None:
    """The best significant gain. A composition takes no credit for a win of its first part, unless it beats it."""
    wins = {one.row.name: one for one in table.significant(BETTER)}
    parts = ((win, wins.get(name.rpartition("+")[0])) for name, win in wins.items())
    return next((win for win, part in parts if part is None or beats(win.row, part.row)), None)


def findings(tables: Sequence[Table]) -> Iterator[str]:
    """Where a method helps, by how much, and what that is worth. The tables share their profile and encoder."""
    worths = {point.row: words for curves in make_curves(tables) for point, _, words in curves.worths()}
    compared = (table for table in tables if any(row.ranked for row in table.comparisons))
    in_order = sorted(compared, key=lambda table: (table.conditions.task, table.rows[0].gold_documents))
    winless = []
    for task, alike in grouped(in_order, lambda table: table.conditions.task).items():
        wins = {table.conditions.study or "all the gold": win for table in alike if (win := _best_win(table))}
        for budget, win in wins.items():
            worth = worths.get(win.row, OFF_THE_CURVE)
            more = "" if worth == OFF_THE_CURVE else f" In further gold documents, that is worth {worth}."
            yield f"On {task} with {budget}, {win.row.name} is {win.verdict()} ({signed(win.gain)}).{more}"
        if not wins:
            winless.append(task)
    if winless:
        yield f"No method that ran is {VERDICTS[BETTER]} than the baseline on {listed(winless, 'or')}."
