"""The leaderboard's findings. A gain or a loss is claimed only where its own table's corrected test finds it."""

from collections.abc import Iterator, Mapping, Sequence

from bench.grouping import grouped
from bench.reporting.budgets import Curves
from bench.reporting.cells import listed, signed
from bench.reporting.claims import beats, place
from bench.reporting.matrix import Matrix, mean_ranks
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table

Controls = Mapping[str, str]
"""Method → the control that a win of its is stated with."""


def _significant(table: Table, direction: int) -> list[MethodRow]:
    return [row for row, found in table.differences.items() if row.ranked and found.direction == direction]


def _gain(table: Table, row: MethodRow) -> str:
    return signed(table.differences[row].estimate.value)


def _controlled(tables: Sequence[Table], controls: Controls) -> Iterator[str]:
    for table in tables:
        for row in _significant(table, 1):
            if control := table.row(controls.get(row.name, "")):
                how = "gains significantly less" if beats(row, control) else "gains as much"
                yield (
                    f"On {place(table)}, {row.name} gains {_gain(table, row)}, and its control {control.name} {how} "
                    f"({_gain(table, control)})."
                )


def _gains_and_losses(tables: Sequence[Table], controls: Controls) -> Iterator[str]:
    tables = [table for table in tables if any(row.ranked for row in table.differences)]
    wins = {table: rows for table in tables if (rows := _significant(table, 1))}
    if wins:
        best = (f"{t.conditions.task} ({rows[0].name}, {_gain(t, rows[0])})" for t, rows in wins.items())
        yield f"At least one method is significantly better than the baseline on {listed([*best])}."
        yield from _controlled(tables, controls)
    if rest := [table.conditions.task for table in tables if table not in wins]:
        yield f"No method is significantly better{'' if wins else ' than the baseline'} on {listed(rest)}."
    losses = grouped(((row.name, t) for t in tables for row in _significant(t, -1)), lambda pair: pair[1])
    if losses:
        worse = (f"{listed([name for name, _ in own])} on {table.conditions.task}" for table, own in losses.items())
        yield f"Significantly worse than the baseline: {'; '.join(worse)}."


def _rank(tables: Sequence[Table]) -> Iterator[str]:
    ranks = mean_ranks(tables)
    if len(tables) > 1 and len(ranks) > 1 and "baseline" in ranks:
        best = [name for name in ranks if ranks[name] == min(ranks.values())]
        yield (
            f"Of the {len(ranks)} methods that ran on all of them, the best mean rank is that of {listed(best)} "
            f"({ranks[best[0]]:.1f})" + ("." if "baseline" in best else f"; the baseline's is {ranks['baseline']:.1f}.")
        )


def _labellers(tables: Sequence[Table]) -> Iterator[str]:
    for table in tables:
        alone = next((row for row in table.scored if row.only_votes), None)
        trained = next((row for row in table.scored if not row.first.reads_test_votes), None)
        if alone and trained and alone.score > trained.score:
            yield (
                f"On {place(table)}, the labellers alone beat every trained model: {alone.name} scores "
                f"{alone.score:.3f}, and {trained.name} {trained.score:.3f}."
            )


def _overtaken(plain: Sequence[Table], others: Sequence[Table]) -> Iterator[str]:
    """Where the same gold labels, under another profile, do more than any method does under `light`."""
    bests = {(table.conditions.task, table.conditions.budget.gold): table.best[0] for table in plain if table.best}
    for table in others:
        c, baseline = table.conditions, table.row("baseline")
        if baseline and (best := bests.get((c.task, c.budget.gold))) and baseline.score > best.score:
            yield (
                f"On {c.task}, the baseline scores {baseline.score:.3f}, above every method under light, where the "
                f"best is {best.name} ({best.score:.3f})."
            )


def _at_other_budgets(all_curves: Sequence[Curves]) -> Iterator[str]:
    """Of the tasks where no method wins at the task's own budget."""
    for curves in (curves for curves in all_curves if curves.of_gold):
        wins = {table: rows[0] for table in curves.tables if (rows := _significant(table, 1))}
        if wins and all(table.is_budget for table in wins):
            gains = [
                f"{t.conditions.budget.gold} gold documents ({row.name}, {_gain(t, row)})" for t, row in wins.items()
            ]
            yield (
                f"On {place(curves.tables[0])}, a method is significantly better than the baseline at other budgets: "
                f"with {listed(gains)}."
            )


def _worth(all_curves: Sequence[Curves]) -> Iterator[str]:
    """At each task's own budget, of the best method on its curve."""
    found = []
    for curves in (curves for curves in all_curves if curves.of_gold):
        for table in (table for table in curves.tables if not table.is_budget):
            if rows := [row for row in _significant(table, 1) if row.name in curves.lines]:
                found.append(f"on {place(table)}, {curves.worth(rows[0])[1]} to match {rows[0].name}")
    if found:
        yield (
            "Worth in gold labels. Beyond a task's own budget, the baseline needs this many further gold documents, "
            f"with the range in brackets: {'; '.join(found)}."
        )


def findings(tables: Sequence[Table], curves: Sequence[Curves], controls: Controls) -> list[str]:
    """A paragraph for each family of tasks under `light`, and one for each other study."""
    studies = grouped(tables, lambda table: (table.conditions.profile, bool(table.conditions.trials)))
    plain, found = studies.pop(("light", False), []), []
    for kind, own in Matrix.of(plain).families.items():
        sentences = [*_gains_and_losses(own, controls), *_rank(own)]
        found += [" ".join([f"Tasks with {kind}.", *sentences])] * bool(sentences)
    found += [*_at_other_budgets(curves), *_labellers(plain), *_worth(curves)]
    for (profile, tuned), own in studies.items():
        if sentences := [*_gains_and_losses(own, controls), *(() if tuned else _overtaken(plain, own))]:
            found.append(" ".join([f"Under {profile}{', with tuned settings' * tuned}.", *sentences]))
    return found
