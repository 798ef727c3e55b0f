"""The leaderboard's findings. A gain or a loss is claimed only where its own table's corrected test finds it."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, mode

from bench.display.console import plural
from bench.grouping import grouped
from bench.reporting.budgets import Curves
from bench.reporting.cells import listed, signed
from bench.reporting.comparison import BETTER, VERDICTS, WORSE, Comparison, beats, verdicts_over
from bench.reporting.conditions import selector_of
from bench.reporting.encoders import Agreement, encoder_of, share_alike, tau
from bench.reporting.rows import MethodRow
from bench.reporting.selector_study import SelectorStudy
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


def _winners(table: Table) -> list[MethodRow]:
    """The significantly better rows. A composition takes no credit for a win of its first part, unless it beats it."""
    wins = {one.row.name: one.row for one in table.significant(BETTER)}
    parts = {row: wins.get(row.name.rpartition("+")[0]) for row in wins.values()}
    return [row for row, part in parts.items() if part is None or beats(row, part)]


def _by_model(name: str, tables: Sequence[Table]) -> dict[str, Comparison]:
    """A method's comparisons with the baseline."""
    return {_model(table): one for table in tables for one in table.comparisons.values() if one.row.name == name}


def _wins(task: str, tables: Sequence[Table], controls: Controls) -> Iterator[str]:
    """A finding for each table's best winner, unless one that is already named wins there too."""
    named = set[str]()
    for table in tables:
        if (rows := _winners(table)) and named.isdisjoint(one.row.name for one in table.significant(BETTER)):
            named.add(name := rows[0].name)
            finding = f"On {task}, {verdicts_over([name], _by_model(name, tables))}"
            if control := table.row(controls.get(name, "")):
                how = "gains significantly less" if beats(rows[0], control) else "gains as much"
                finding += f" Its control {control.name} {how} ({signed(table.comparisons[control].gain)})."
            yield finding


def _losses(task: str, tables: Sequence[Table]) -> Iterator[str]:
    """A finding for the methods that lose, with those together that have the same verdicts."""
    losers = sorted({one.row.name for table in tables for one in table.significant(WORSE)})
    alike = grouped(losers, lambda name: tuple((m, c.direction) for m, c in _by_model(name, tables).items()))
    return (f"On {task}, {verdicts_over(names, _by_model(names[0], tables))}" for names in alike.values())


def _gains_and_losses(tables: Sequence[Table], controls: Controls) -> Iterator[str]:
    compared = (table for table in tables if any(row.ranked for row in table.comparisons))
    by_task = grouped(compared, lambda table: table.conditions.task)
    winless = [task for task in by_task if not any(table.significant(BETTER) for table in by_task[task])]
    yield from (finding for task in by_task for finding in _wins(task, by_task[task], controls))
    for models, tasks in grouped(winless, lambda task: _with(by_task[task], "or")).items():
        tried = sorted({row.name for task in tasks for t in by_task[task] for row in t.comparisons if row.ranked})
        few = f" Only {listed(tried)} ran there." * (len(tried) <= _FEW)
        yield f"No method is {VERDICTS[BETTER]} than the baseline on {listed(tasks, 'or')}, with {models}.{few}"
    yield from (finding for task in by_task for finding in _losses(task, by_task[task]))


def _agreement(tables: Sequence[Table]) -> Iterator[str]:
    pairs = Agreement(tables).pairs
    shared = [same for same in grouped(tables, lambda table: table.conditions.task).values() if len(same) > 1]
    if any(pair.clear for pair in pairs):
        yield (
            f"On {plural(len(shared), 'task')}, {_with(tables)} rank the methods that they share with a Kendall's τ of "
            f"{tau(pairs):.2f}. Where one encoder clearly tells two methods apart, another puts them in the same order "
            f"{share_alike(pairs)} of the time."
        )


def _test_votes(tables: Sequence[Table]) -> Iterator[str]:
    for table in tables:
        reading, text = (next((row for row in table.scored if row.section == at), None) for at in (1, 0))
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


def _over_budgets(curves: Curves) -> Iterator[str]:
    """The verdict on the method that wins at the most budgets, and the methods that win at none."""
    if wins := [row.name for table in curves.tables for row in _winners(table) if row.name in curves.lines]:
        first, tried = curves.tables[0], {name: line for name, line in curves.lines.items() if line[1:]}
        winners = {one.row.name for table in curves.tables for one in table.significant(BETTER)}
        never = [name for name, line in tried.items() if line[0][1].first.kind == "method" and name not in winners]
        rest = f" At the budgets tried, there is no significant gain from {listed(never, 'or')}." if never else ""
        yield f"On {first.conditions.task} and {_model(first)}, {curves.verdict(mode(wins))}{rest}"


def _selectors(studies: Sequence[SelectorStudy]) -> Iterator[str]:
    every = ((study.tables[0], comparison) for study in studies for comparison, *_ in study)
    for name, pairs in grouped(every, lambda pair: selector_of(pair[1].row.first)).items():
        tables, comparisons = zip(*pairs, strict=True)
        better, worse = (sum(one.direction == side for one in comparisons) for side in (BETTER, WORSE))
        yield (
            f"On {listed(sorted({table.conditions.task for table in tables}))} with {_with(tables)}, the selector "
            f"{name} gains {signed(fmean(one.gain for one in comparisons))} on average over random choice. It is "
            f"{VERDICTS[BETTER]} in {better} of {len(pairs)} comparisons, and worse in {worse or 'none'}."
        )


def findings(
    tables: Sequence[Table], curves: Sequence[Curves], controls: Controls, selectors: Sequence[SelectorStudy] = ()
) -> list[str]:
    """The findings, with those of frozen encoders first. Each names the encoders on which it holds."""
    studies = grouped(tables, lambda table: (table.conditions.profile, bool(table.conditions.trials)))
    frozen, of_gold = studies.pop(("light", False), []), [one for one in curves if one.of_gold]
    said = [*_gains_and_losses(frozen, controls), *_agreement(frozen), *_test_votes(frozen)]
    said += [*(finding for one in of_gold for finding in _over_budgets(one)), *_selectors(selectors)]
    for (_, tuned), study in studies.items():
        sentences = _gains_and_losses(study, controls)
        said += [f"After tuning: {text}" for text in sentences] if tuned else [*sentences, *_overtaken(frozen, study)]
    return said
