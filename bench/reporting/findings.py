"""The leaderboard's findings. A gain or a loss is claimed only where its own table's corrected test finds it."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from bench.display.console import plural
from bench.grouping import grouped
from bench.reporting.budgets import Curves
from bench.reporting.cells import listed, signed
from bench.reporting.claims import beats
from bench.reporting.conditions import selector_of
from bench.reporting.encoders import Agreement, encoder_of, share_alike, tau
from bench.reporting.rows import MethodRow
from bench.reporting.selector_study import Comparison
from bench.reporting.tables import Table

Controls = Mapping[str, str]
"""Method → the control that a win of its is stated with."""
_FEW = 3
"""Up to this many methods are named where none wins."""


def _model(table: Table) -> str:
    c = table.conditions
    if c.profile == "light":
        return encoder_of(table)
    return f"{encoder_of(table)} under {c.profile}" + f" and {c.study}" * table.is_budget


def _with(tables: Sequence[Table], last: str = "and") -> str:
    return listed(list(dict.fromkeys(map(_model, tables))), last)


def _significant(table: Table, direction: int) -> list[MethodRow]:
    return [row for row, found in table.differences.items() if row.ranked and found.direction == direction]


def _winners(table: Table) -> list[MethodRow]:
    """A composition takes no credit for a win of its first part, unless it beats that part."""
    wins = {row.name: row for row in _significant(table, 1)}
    parts = {row: wins.get(row.name.rpartition("+")[0]) for row in wins.values()}
    return [row for row, part in parts.items() if part is None or beats(row, part)]


def _gain(table: Table, row: MethodRow) -> str:
    return signed(table.differences[row].estimate.value)


def _named(tables: Sequence[Table]) -> list[MethodRow]:
    """Of one task: each table's best winner, unless one that is already named wins there too."""
    named: dict[str, MethodRow] = {}
    for table in tables:
        if (rows := _winners(table)) and named.keys().isdisjoint(row.name for row in _significant(table, 1)):
            named[rows[0].name] = rows[0]
    return list(named.values())


def _win(winner: MethodRow, tables: Sequence[Table], controls: Controls) -> Iterator[str]:
    ran = {table: row for table in tables if (row := table.row(winner.name)) in table.differences and row}
    sides = grouped(ran, lambda table: table.differences[ran[table]].direction)
    gains = {
        side: listed([f"{_model(t)} ({_gain(t, ran[t])})" for t in own], "and" if side else "or")
        for side, own in sides.items()
    }
    yield f"On {winner.first.task}, {winner.name} is significantly better than the baseline with {gains[1]}."
    if 0 in gains:
        yield f"It is not with {gains[0]}."
    if -1 in gains:
        yield f"It is significantly worse with {gains[-1]}."
    if control := (table := sides[1][0]).row(controls.get(winner.name, "")):
        how = "gains significantly less" if beats(winner, control) else "gains as much"
        yield f"Its control {control.name} {how} ({_gain(table, control)})."


def _are(names: Sequence[str]) -> str:
    return f"{listed(names)} {'is' if len(names) == 1 else 'are'}"


def _losses(tables: Sequence[Table]) -> Iterator[str]:
    """Of one task, and the encoders with which those methods ran and did not lose."""
    by_losers = grouped(tables, lambda table: tuple(sorted(row.name for row in _significant(table, -1))))
    without, lead = by_losers.pop((), []), f"On {tables[0].conditions.task}, "
    for names, alike in by_losers.items():
        yield f"{lead}{_are(names)} significantly worse than the baseline, with {_with(alike)}."
    losers = sorted({name for names in by_losers for name in names})
    for names, alike in grouped(without, lambda table: tuple(filter(table.row, losers))).items():
        if names:
            yield f"With {_with(alike, 'or')}, {_are(names)} not."


def _gains_and_losses(tables: Sequence[Table], controls: Controls) -> Iterator[str]:
    compared = (table for table in tables if any(row.ranked for row in table.differences))
    by_task = grouped(compared, lambda table: table.conditions.task)
    winless = [task for task, own in by_task.items() if not any(_significant(table, 1) for table in own)]
    yield from (" ".join(_win(winner, own, controls)) for own in by_task.values() for winner in _named(own))
    for models, tasks in grouped(winless, lambda task: _with(by_task[task], "or")).items():
        tried = sorted({row.name for task in tasks for t in by_task[task] for row in t.differences if row.ranked})
        few = f" Only {listed(tried)} ran there." * (len(tried) <= _FEW)
        yield f"No method is significantly better than the baseline on {listed(tasks, 'or')}, with {models}.{few}"
    yield from filter(None, (" ".join(_losses(own)) for own in by_task.values()))


def _agreement(tables: Sequence[Table]) -> Iterator[str]:
    pairs = Agreement(tables).pairs
    shared = [own for own in grouped(tables, lambda table: table.conditions.task).values() if len(own) > 1]
    if any(pair.clear for pair in pairs):
        yield (
            f"On {plural(len(shared), 'task')}, {_with(tables)} rank the methods that they share with a Kendall's τ of "
            f"{tau(pairs):.2f}. Where one encoder clearly tells two methods apart, another puts them in the same order "
            f"{share_alike(pairs)} of the time."
        )


def _test_votes(tables: Sequence[Table]) -> Iterator[str]:
    for table in tables:
        reading, text = (next((row for row in table.scored if row.section == own), None) for own in (1, 0))
        if reading and text and beats(reading, text):
            yield (
                f"On {table.conditions.task}, {reading.name} reads the test documents' votes, and scores "
                f"{reading.score:.3f}. With {_model(table)}, the best that reads only text scores {text.score:.3f}."
            )


def _overtaken(frozen: Sequence[Table], others: Sequence[Table]) -> Iterator[str]:
    """Where the same gold and encoder, under another profile, do more than any method does under `light`."""

    def alike(table: Table) -> object:
        return table.conditions.task, table.conditions.budget.gold, table.conditions.encoder

    bests = {alike(table): table.best[0] for table in frozen if table.best}
    for table in others:
        if (baseline := table.row("baseline")) and (best := bests.get(alike(table))) and baseline.score > best.score:
            yield (
                f"On {table.conditions.task}, the baseline scores {baseline.score:.3f} with {_model(table)}. That is "
                f"above every method under light, where the best is {best.name} ({best.score:.3f})."
            )


def _at_other_budgets(curves: Curves) -> Iterator[str]:
    """For a task where no method wins at its own budget, or on codes."""
    first, wins = curves.tables[0], [(table, row) for table in curves.tables for row in _winners(table)]
    if not wins or not (first.schema.codes or all(table.is_budget for table, _ in wins)):
        return
    own = max(grouped(wins, lambda win: win[1].name).values(), key=len)
    kind = "coded" if first.schema.codes else "gold"
    sizes = listed([str(table.conditions.budget.gold or "all") for table, _ in own])
    gains = ", ".join(_gain(table, row) for table, row in own)
    yield (
        f"On {first.conditions.task} with {_model(first)}, {own[0][1].name} is significantly better than the baseline "
        f"given {sizes} {kind} documents ({gains})."
    )
    tried = (name for name, line in curves.lines.items() if len(line) > 1 and line[0][1].first.kind == "method")
    winners = {row.name for _, row in wins}
    parts = sorted(name.rpartition("+") for name in tried if name not in winners)
    if never := [f"adding {last} to {part}" if part in winners else part + plus + last for part, plus, last in parts]:
        yield f"At the budgets tried, there is no significant gain from {listed(never, 'or')}."


def _worth(all_curves: Sequence[Curves]) -> Iterator[str]:
    """At each task's own budget, of the best method on its curve."""
    found = []
    for curves in all_curves:
        for table in (table for table in curves.tables if not table.is_budget):
            if rows := [row for row in _winners(table) if row.name in curves.lines]:
                found.append((rows[0].name, _model(table), f"{curves.worth(rows[0])[1]} on {table.conditions.task}"))
    for (name, model), own in grouped(found, lambda one: one[:2]).items():
        needs = listed([words for *_, words in own])
        yield f"To match {name} with {model}, the baseline needs this many more gold documents (95% interval): {needs}."


def _selectors(comparisons: Sequence[Comparison]) -> Iterator[str]:
    for name, own in grouped(comparisons, lambda one: selector_of(one.row.first)).items():
        better, worse = (sum(one.difference.direction == side for one in own) for side in (1, -1))
        tasks, gain = sorted({one.row.first.task for one in own}), fmean(one.difference.estimate.value for one in own)
        yield (
            f"On {listed(tasks)} with {_with([one.table for one in own])}, the selector {name} gains {signed(gain)} on "
            f"average over random choice. It is significantly better in {better} of {len(own)} comparisons, and worse "
            f"in {worse or 'none'}."
        )


def findings(
    tables: Sequence[Table], curves: Sequence[Curves], controls: Controls, selectors: Sequence[Comparison] = ()
) -> list[str]:
    """Those of frozen encoders first. Each names the encoders on which it holds."""
    studies = grouped(tables, lambda table: (table.conditions.profile, bool(table.conditions.trials)))
    frozen, of_gold = studies.pop(("light", False), []), [one for one in curves if one.of_gold]
    found = [*_gains_and_losses(frozen, controls), *_agreement(frozen), *_test_votes(frozen)]
    found += filter(None, (" ".join(_at_other_budgets(one)) for one in of_gold))
    found += [*_worth(of_gold), *_selectors(selectors)]
    for (_, tuned), own in studies.items():
        sentences = _gains_and_losses(own, controls)
        found += [f"After tuning: {text}" for text in sentences] if tuned else [*sentences, *_overtaken(frozen, own)]
    return found
