"""A table of results as blocks: the ranking, then each system's metrics, classes, confusions and violations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from bench.data.heads import Head
from bench.display.blocks import Block, Grid, Heading, Text
from bench.display.console import plural
from bench.display.result import warning_blocks
from bench.grouping import grouped
from bench.reporting.cells import count, listed, marked, span, unread_notice, with_sd
from bench.reporting.classes import classes_grid, untrusted_notices
from bench.reporting.comparison import DIFFERENCE_HEADER, Comparison, difference_cells
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.scoring.intervals import FEW
from bench.scoring.summary import Summary, main_metrics

SAMPLE_NOTICE = "These scores are on a synthetic sample. They are not findings."
ONE_SEED = (
    "With one seed or fold, an interval covers the choice of test documents alone, and not chance in training: "
    "no difference can be concluded without more seeds, such as --seeds 0-4."
)
UNTRAINED = "†"


def heading(table: Table, others: Sequence[Table] = ()) -> Heading:
    """Names what the table's rows share, and as much more as tells it from `others`."""
    c, devices = table.conditions, sorted({str(r.hardware["device"]) for row in table.rows for r in row.records})
    details = c.apart_from([other.conditions for other in others if other.conditions.title == c.title])
    return Heading(", ".join([c.title, *details, f"on {' and '.join(devices)}"]))


def how_scored(summary: Summary) -> str:
    return "pooled over the test folds" if summary.rotating else "the mean over seeds"


def score_header(metric: str) -> tuple[str, ...]:
    return "Method", f"{metric} ± sd", "95% interval", *DIFFERENCE_HEADER


def score_cells(
    row: MethodRow, metric: str, comparisons: Mapping[MethodRow, Comparison], best: Sequence[MethodRow] = ()
) -> list[str]:
    """The cells under `score_header`, after the row's name."""
    if (spread := row.summary.metrics.get(metric)) is None:
        return ["no test score", "", *difference_cells(None)]
    score, interval = with_sd(spread.score, spread.sd), row.summary.interval(metric)
    score = marked(score + UNTRAINED * (not row.trained_for(metric)), False, row in best)
    return [score, span(interval.low, interval.high), *difference_cells(comparisons.get(row))]


def with_key(grid: Grid) -> Iterator[Block]:
    """A grid without its empty columns, and the meaning of `UNTRAINED` if a cell has it."""
    yield grid.without_empty_columns()
    if any(cell.endswith(UNTRAINED) or f"{UNTRAINED} (" in cell for row in grid.rows for cell in row[1:]):
        yield Text(f"{UNTRAINED} This rests on a head that the method never trains.")


def remarks(row: MethodRow) -> list[str]:
    return [
        f"{name.removesuffix(f' by {row.first.method}')} {value:.{0 if value >= 10 else 2}f}"
        for name, value in row.notes.items()
    ]


def _about_the_data(table: Table) -> Iterator[Block]:
    row = table.rows[0]
    if total := row.mean_of("gold_total"):
        refitted = any(r.first.refit for r in table.rows)
        yield Text(
            f"{'On average, a' if total % 1 or row.gold_documents % 1 else 'A'} run has {count(total)} gold "
            f"documents: {count(row.gold_documents)} to train on, and {count(total - row.gold_documents)} to validate."
            + (" A method that trains on gold is then refitted on all of them." if refitted else "")
            + (" A control may be given more." if any(r.first.kind == "control" for r in table.rows) else "")
        )
    for share, rows in grouped(table.rows, lambda row: row.mean_of("unread_share")).items():
        if share:
            yield Text(f"{listed([row.name for row in rows])}: {unread_notice(share, 'the data')}")


def _notes(table: Table, row: MethodRow) -> Iterator[str]:
    record, comparison = row.first, table.comparisons.get(row)
    yield row.standing
    if any(other.summary.seeds != row.summary.seeds for other in table.rows):
        yield plural(len(row.records), "seed")
    if comparison and comparison.against is not table.baseline():
        yield f"against {comparison.against.name}"
    if comparison and (theirs := comparison.against.summary.seeds) != row.summary.seeds:
        yield f"difference on {plural(len(theirs & row.summary.seeds), 'shared seed')}"
    if record.tuning and len(record.tuning.tried) < record.tuning.trials:
        yield f"its ranges allow only {plural(len(record.tuning.tried), 'trial')}"
    if row.interval is None:
        yield from (f"validation {n} {fmean(r.validation[n] for r in row.records):.3f}" for n in record.validation)
    yield from remarks(row)


def _violations(row: MethodRow) -> str:
    if not (row.interval and (violations := row.summary.violations)):
        return ""
    schema = row.summary.schema
    read = schema.heads if any(rule.joint for rule in schema.parsed_rules) else schema.segment_heads
    return count(sum(violations.values())) + UNTRAINED * any(head.name not in row.first.trained for head in read)


def ranking(table: Table) -> Iterator[Block]:
    """The main table, with a column for each further head, and what a reader must know about it."""
    rows, (metric, *further) = table.by_section, main_metrics(table.schema).values()
    seeds = {seed for row in rows for seed in row.summary.seeds}
    lines = [
        (
            *(row.name, *score_cells(row, metric, table.comparisons, table.best), _violations(row)),
            *(f"{row.summary.metrics[name].score:.3f}" if row.has(name) else "" for name in further),
            *(f"{row.seconds:.0f}", "; ".join(filter(None, _notes(table, row)))),
        )
        for row in rows
    ]
    title = f"{plural(len(seeds), 'seed')}; the score is {how_scored(rows[0].summary)}"
    title += "; differences are from the baseline, and * marks a significant one" * bool(table.comparisons)
    yield from with_key(Grid(title, (*score_header(metric), "Violations", *further, "Seconds", "Notes"), lines))
    yield from _about_the_data(table)
    yield from caveats(table)
    for row in sorted(table.scored, key=lambda row: row.section)[:1]:
        yield from map(Text, untrusted_notices(row.name, row.summary.by_code))


def further_heads(table: Table) -> Iterator[Block]:
    """The comparisons on each head that does not rank the task."""
    for head, metric in list(main_metrics(table.schema).items())[1:]:
        if comparisons := table.compared(metric):
            lines = [(row.name, *score_cells(row, metric, comparisons)) for row in table.by_section if row.has(metric)]
            yield from with_key(Grid(f"The head {head.name}, corrected by itself", score_header(metric), lines))


def table_warnings(table: Table) -> list[str]:
    messages = [message for row in table.rows for record in row.records for message in record.warnings]
    if changed := max(sum({r.fold: r.corrected_test_gold for r in row.records}.values()) for row in table.rows):
        messages.append(
            f"Corrections changed {plural(changed, 'tested label')}. "
            "Checking only what a model disputes flatters that model, and those like it."
        )
    return list(dict.fromkeys(messages))


def caveats(table: Table) -> Iterator[Text]:
    rows = table.rows
    if table.conditions.sample:
        yield Text(SAMPLE_NOTICE)
    yield from warning_blocks(table_warnings(table))
    if len({row.first.code_votes for row in rows} - {None}) > 1:
        yield Text("The votes on codes have changed between the runs of these rows. Run the older ones again.")
    if any(row.interval is None for row in rows):
        yield Text("The data has no test labels, so there is no test score.")
    tested = [row for row in rows if row.interval]
    leading = (row for row in tested if row in (tested[0], table.baseline()))
    yield from map(Text, dict.fromkeys(n for r in leading for n in interval_notices(r.summary, table.schema.metric)))
    lone = (len(one.difference.replicates) == 1 for one in table.comparisons.values())
    if any(lone) or any(row.summary.replicates == 1 for row in tested):
        yield Text(ONE_SEED)


def interval_notices(summary: Summary, metric: str) -> Iterator[str]:
    """Why a metric has no interval, a wider one, or one that leaves out a class."""
    if why_not := summary.interval(metric).why_not:
        yield why_not
    elif rare := summary.rare_classes(metric):
        names = listed([f"'{name}'" for name in rare], "or")
        yield f"Fewer than {FEW} test groups have a right prediction of {names}, so intervals are wider."
    if "macro_" in metric and (absent := [f"'{c}'" for c, size in summary.groups_by_class(metric).items() if not size]):
        yield f"No test document has {listed(absent, 'or')}, so {metric} and its interval say nothing of that class."


def _headline_metrics(summary: Summary, head: Head) -> list[str]:
    schema, main = summary.schema, main_metrics(summary.schema)[head]
    average = "micro_" if "micro_" in main else "macro_"
    names = ["macro_f1", "micro_f1", "coded_micro_f1", *(f"{name}_f1" for name in schema.positive_sets)]
    names += [kind + score for kind in (average, "", "graded_") for score in ("precision", "recall", "f1")]
    names = [schema.prefix(head) + name for name in (*names, "kappa", "auroc", "brier", "calibration_error")]
    return [name for name in dict.fromkeys((main, *names)) if name in summary.metrics]


def overview(systems: Mapping[str, Summary], trained: Callable[[str, str], bool] = lambda *_: True) -> Iterator[Block]:
    """Each head's metrics, and the violations. `trained(system, metric)` says whether the metric's head was trained."""
    first = next(iter(systems.values()))

    def cell(name: str, metric: str) -> str:
        spread = systems[name].metrics.get(metric)
        return with_sd(spread.score, spread.sd) + UNTRAINED * (not trained(name, metric)) if spread else ""

    def broken(name: str, group: str) -> str:
        rate = systems[name].metrics.get(metric := f"violation_rate/{group}")
        cell = f"{count(systems[name].violations[group])} ({rate.score if rate else 0:.1%})"
        return cell + UNTRAINED * (not trained(name, metric))

    for head in main_metrics(first.schema):
        if metrics := _headline_metrics(first, head):
            lines = [("Method", *metrics), *((name, *(cell(name, metric) for metric in metrics)) for name in systems)]
            if len(systems) < 4:  # a few systems read better as columns, and fit a terminal
                lines = list(zip(("Metric", *metrics), *lines[1:], strict=True))
            title = f"{head.name}: {how_scored(first)}, ± the seeds' sd"
            yield from with_key(Grid(title, lines[0], lines[1:]))
    if groups := first.violations:
        title = "Segments that break a group of rules, in one pass over the coded test documents"
        yield Grid(title, ("Method", *groups), [(name, *(broken(name, group) for group in groups)) for name in systems])


def confusion_grid(title: str, head: Head, matrix: Sequence[Sequence[int]]) -> Grid:
    lines = [(name, *map(str, line)) for name, line in zip(head.classes, matrix, strict=True)]
    return Grid(title, ("Gold", *(f"as {name}" for name in head.classes)), lines)


def _confusions(title: str, summary: Summary, head: Head) -> Grid:
    if head.exclusive:
        return confusion_grid(title, head, summary.matrix(head.name))
    lines = [(name, *(str(n) for line in summary.matrix(name) for n in line)) for name in head.outputs]
    return Grid(title, ("Class", "True off", "False on", "False off", "True on"), lines)


def by_class(name: str, summary: Summary) -> Iterator[Block]:
    """One system's classes and confusions on each head, and its violations of each rule."""
    for head in main_metrics(summary.schema):
        if classes := summary.classes(head):
            yield classes_grid(f"{name}: by {head.name}", "Class", classes)
            yield _confusions(f"{name}: confusions of {head.name}, summed over seeds", summary, head)
    yield from map(Text, untrusted_notices(name, summary.by_code))
    if summary.metrics and (broken := [(rule, count(n)) for rule, n in summary.rule_violations.items()]):
        yield Grid(f"{name}: violations by rule", ("Rule", "Segments"), broken)


def table_overview(table: Table) -> Iterator[Block]:
    if rows := {row.name_and_standing: row for row in table.by_section if row.interval}:
        summaries = {name: row.summary for name, row in rows.items()}
        yield from overview(summaries, lambda name, metric: rows[name].trained_for(metric))
