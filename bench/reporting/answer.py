"""The few sentences with which a report opens."""

from collections.abc import Iterator, Sequence

from bench.data.labellers import CROWD
from bench.display.blocks import Text
from bench.reporting.budgets import main_tables
from bench.reporting.cells import listed, signed
from bench.reporting.comparison import BETTER, VERDICTS, WORSE, compare, corrected
from bench.reporting.labellers import score_alone
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table

_MOST_NAMED, _FEW_TABLES, _MOST_TABLES = 6, 6, 24


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return listed([*names[:_MOST_NAMED], f"{rest} more"] if rest > 1 else names)


def _against_baseline(table: Table) -> Iterator[str]:
    tested = [one for one in table.comparisons.values() if one.p_holm is not None]
    methods = [one for one in tested if one.row.first.kind == "method"]
    if methods and all(one.direction != BETTER for one in methods):
        yield f"No method is {VERDICTS[BETTER]} than the baseline."
    for side in (BETTER, WORSE):
        if alike := [one for one in methods if one.direction == side]:
            yield f"{alike[0].verdict().capitalize()}: {_some([f'{c.row.name} ({signed(c.gain)})' for c in alike])}."
    # It depends on the method: one that is nearly the baseline has a narrow interval.
    if best := max((c for c in methods or tested if c.difference.detectable), key=lambda c: c.gain, default=None):
        gain = best.difference.detectable
        yield f"For {best.row.name}, the smallest gain that this data could detect is about {gain:.3f}."


def _near_best(table: Table, trained: Sequence[MethodRow]) -> Iterator[str]:
    best, metric = trained[0], table.schema.metric
    kind = " that reads only text" if any(row.first.reads_test_votes for row in table.scored) else ""
    if len(trained) == 1:
        yield f"{best.name} has a {metric} of {best.score:.3f}."
        return
    yield f"The best model{kind} is {best.name}, with a {metric} of {best.score:.3f}."
    gaps = corrected(compare(row, best) for row in trained[1:])
    # Against the baseline, the table has made that comparison already.
    made = {c.against if row is best else row: c for row, c in table.comparisons.items() if best in (row, c.against)}
    tested = {row: made.get(row, gap) for row, gap in gaps.items() if gap.p_holm is not None}
    if near := [row.name for row, gap in tested.items() if not gap.direction]:
        yield f"It is not {VERDICTS[BETTER]} than {_some(near)}."
    elif gaps:
        yield f"It is {VERDICTS[BETTER]} than the others." if tested else "These runs are too few to rank the methods."


def _one_labeller(table: Table, trained: Sequence[MethodRow]) -> Iterator[str]:
    """A sentence on a labeller that beats every model, by its row if it has run, or else by its counts on gold."""
    every = "every model that reads only text"
    if rows := [row for row in table.scored if row.sole_labeller]:
        if rows[0].score > trained[0].score:
            yield f"The labeller '{rows[0].sole_labeller}' alone beats {every}: it scores {rows[0].score:.3f}."
        return
    heads, metric = table.schema.segment_heads, table.schema.prefix(table.schema.ranked) + "micro_f1"
    # A tally adds up all the heads on segments, so of several it says nothing about one.
    on_main = {n: t for n, t in table.labellers.items() if n != CROWD and bool(t.codes) == len(heads)}
    scores = {name: score_alone(tally) for name, tally in on_main.items()}
    best = max((row.summary.metrics[metric].score for row in trained if row.has(metric)), default=1)
    if scores and scores[name := max(scores, key=scores.__getitem__)] > best:
        yield (
            f"The labeller '{name}' alone has a higher {metric} than {every} ({scores[name]:.3f} against {best:.3f}). "
            "`--method each_labeller,alone` tests the labellers."
        )


def answers(tables: Sequence[Table]) -> Iterator[Text]:
    """A paragraph for each table or, of many, for those that are more than a point on a curve."""
    for table in tables if len(tables) <= _FEW_TABLES else main_tables(tables)[:_MOST_TABLES]:
        trained, reading = ([row for row in table.scored if row.section == section] for section in (0, 1))
        if trained:
            lead = f"{table.title_among(tables)}."
            sentences = [*_near_best(table, trained), *_against_baseline(table)]
            for row in reading[:1]:
                sentences.append(f"The best that reads the test documents' votes is {row.name}, with {row.score:.3f}.")
            sentences += _one_labeller(table, trained)
            yield Text(" ".join([lead, *sentences]), lead)
