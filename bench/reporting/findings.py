"""What each kind of cheap supervision gains on the planned rows. A gain is claimed only where it is significant."""

from collections.abc import Iterator, Mapping, Sequence

from bench.display.blocks import Grid
from bench.display.console import plural
from bench.grouping import grouped
from bench.reporting.board import NOT_RUN, Board
from bench.reporting.budgets import Curves
from bench.reporting.cells import listed, marked, signed
from bench.reporting.comparison import BETTER, OFF_THE_CURVE, WORSE, Comparison
from bench.studies import SUPERVISION, Row, Supervision

_NO_GAIN, _NO_CURVE = "—", "?"
_KEY = (
    "Each gain is over the baseline, in the task's own metric, and * marks a significant one. It is worth as many "
    "further gold documents as the baseline needs to score as much, with the gain's 95% interval in brackets. "
    f"{_NO_GAIN} is no significant gain, and {_NO_CURVE} means that the baseline did not run with more gold."
)


def is_usual(board: Board, row: Row) -> bool:
    """Whether a row is a study's, with the usual frozen encoder and default settings, at any budget."""
    study = board.design.rows.get(row)
    return study is not None and not study.paper and row == Row(row.task, row.method, row.gold)


def _by(gains: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{gain:.3f}" for gain in (min(gains), max(gains))))


def _where(rows: Sequence[Row]) -> str:
    return listed(list(dict.fromkeys(row.task for row in rows)))


def _sentences(kind: Supervision, rows: Sequence[Row], tested: Mapping[Row, Comparison]) -> Iterator[str]:
    wins, losses = (
        [row for row in rows if row in tested and tested[row].direction == side] for side in (BETTER, WORSE)
    )
    by_method = grouped(wins, lambda row: row.method)
    if led := by_method.pop(kind.lead, []):
        tasks = plural(len({row.task for row in rows if row.method == kind.lead}), "task")
        gains, count = _by([tested[row].gain for row in led]), len({row.task for row in led})
        yield f"{kind.lead} is significantly better at some budget on {count} of {tasks}, by {gains}: {_where(led)}."
    if others := [f"{name} on {_where(won)} ({_by([tested[r].gain for r in won])})" for name, won in by_method.items()]:
        yield f"{'Also significantly' if led else 'Significantly'} better: {'; '.join(others)}."
    by_task, winning = grouped(rows, lambda row: row.task), {row.task for row in wins}
    unfinished = [task for task, planned in by_task.items() if any(row not in tested for row in planned)]
    if winless := [task for task in by_task if task not in winning and task not in unfinished]:
        yield f"No significant gain on {listed(winless, 'or')}."
    if losses:
        yield f"Significantly worse on some task: {listed(sorted({row.method for row in losses}))}."
    if unfinished:
        yield f"Runs are still missing on {listed(unfinished) if len(unfinished) < len(by_task) else 'every task'}."


def findings(board: Board) -> Iterator[str]:
    """A paragraph for each kind: with the usual encoder, and then with the others."""
    untuned = [row for row, study in board.design.rows.items() if not (study.paper or row.settings or row.trials)]
    idle = {row for row, found in board.found.items() if found.idle}
    tested = {row: one for row in untuned if (one := board.comparison(row)) and one.p_holm is not None}
    for kind in SUPERVISION:
        rows = sorted((r for r in untuned if r.method in kind.methods.split() and r not in idle), key=lambda r: r.task)
        said = list(_sentences(kind, [row for row in rows if is_usual(board, row)], tested))
        for words, profile in (("larger frozen encoders", "light"), ("fine-tuning", "finetune")):
            planned = [row for row in rows if row.profile == profile and not is_usual(board, row)]
            if sides := [tested[row].direction for row in planned if row in tested]:
                more = f", with {len(planned) - len(sides)} more to come" * (len(sides) < len(planned))
                among = plural(len(sides), "comparison") + f", and the loss in {sides.count(WORSE)}" * (WORSE in sides)
                tried = f"{listed(sorted({row.method for row in planned}))} on {_where(planned)}"
                gold = listed(sorted({str(row.gold or "all") for row in planned}))
                said.append(f"With {words} ({tried}; gold {gold}),")
                said.append(f"the gain is significant in {sides.count(BETTER)} of {among}{more}.")
        if said:
            yield " ".join([f"{kind.title}.", *said])


def worth_grid(board: Board, curves: Sequence[Curves]) -> Grid:
    """The gain of each kind's leading method at each budget, and the gold that it saves."""
    worths = {point.row: words for one in curves for point, _, words in one.worths()}

    def cells(row: Row) -> tuple[str, str, str]:
        if (one := board.comparison(row)) is None or one.p_holm is None:
            return str(row.gold or "all"), signed(one.gain) if one else NOT_RUN, NOT_RUN
        worth = worths.get(one.row, OFF_THE_CURVE).replace(OFF_THE_CURVE, _NO_CURVE)
        gain = marked(signed(one.gain), bool(one.direction))
        return str(row.gold or "all"), gain, worth if one.direction == BETTER else _NO_GAIN

    lines = []
    for lead in filter(None, (kind.lead for kind in SUPERVISION)):
        rows = [row for row in board.design.rows if row.method == lead and is_usual(board, row)]
        rows.sort(key=lambda row: (row.task, row.gold is None, row.gold))
        for task, budgets in grouped(rows, lambda row: row.task).items():
            lines.append((lead, task, *map(" / ".join, zip(*map(cells, budgets), strict=True))))
    title = _KEY + f" {NOT_RUN} awaits more runs." * any(NOT_RUN in line[-1] for line in lines)
    return Grid(title, ("Method", "Task", "Gold documents", "Gain", "Worth, in further gold documents"), lines)
