"""A table of results as blocks: the ranking, then each system's metrics, classes, confusions and violations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from bench.display.blocks import Block, Grid, Heading, Text
from bench.display.console import plural
from bench.display.result import warning_blocks
from bench.grouping import grouped
from bench.reporting.cells import count, listed, marked, unread_notice, with_sd
from bench.reporting.classes import classes_grid, untrusted_notices
from bench.reporting.comparison import DIFFERENCE_HEADER, Comparison, difference_cells
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table
from bench.scoring.intervals import FEW
from bench.scoring.summary import Summary

SAMPLE_NOTICE = "These scores are on a synthetic sample. They are not findings."
ONE_SEED = (
    "With one seed or fold, an interval covers the choice of test documents alone, and not chance in training: "
    "no difference can be concluded without more seeds, such as --seeds 0-4."
)
UNTRAINED = "†"
_PER_CLASS = ("precision", "recall", "f1")


def heading(table: Table, others: Sequence[Table] = ()) -> Heading:
    """Names what the table's rows share, and as much more as tells it from `others`."""

    def title(one: Table) -> str:
        c = one.conditions
        return ", ".join(filter(None, (f"{c.task_title}: profile {c.profile}", f"encoder {c.encoder}", c.study)))

    c, devices = table.conditions, sorted({str(r.hardware["device"]) for row in table.rows for r in row.records})
    text = f"{title(table)}, on {' and '.join(devices)}"
    if any(other is not table and title(other) == title(table) for other in others):
        text += (
            f" (task version {c.task_version}, data {c.fingerprint[:8]}, labels and rules {c.schema[:8]}, "
            f"encoder {c.revision[:8] or 'unused'}, protocol {c.protocol})"
        )
    return Heading(text)


def score_header(metric: str) -> tuple[str, ...]:
    return "Method", f"{metric} ± sd", "95% interval", *DIFFERENCE_HEADER


def score_cells(
    row: MethodRow, comparisons: Mapping[MethodRow, Comparison], best: Sequence[MethodRow] = ()
) -> list[str]:
    """The cells under `score_header`, after the row's name."""
    if row.interval is None:
        return ["no test score", "", *difference_cells(None)]
    score = row.score_cell + UNTRAINED * (not row.trained_for(row.first.task_schema.metric))
    return [marked(score, False, row in best), row.interval_cell, *difference_cells(comparisons.get(row))]


def remarks(row: MethodRow) -> list[str]:
    return [
        f"{name.removesuffix(f' by {row.first.method}')} {value:.{0 if value >= 10 else 2}f}"
        for name, value in row.notes.items()
    ]


def _guesses(row: MethodRow) -> bool:
    """Whether a rule reads a head that the method never trained."""
    rules = row.first.task_schema.parsed_rules
    return "codes" not in row.first.trained or ("label" not in row.first.trained and any(r.joint for r in rules))


def _document_score(row: MethodRow) -> str:
    """It stands beside the violations, since a model can keep a joint rule by changing the label."""
    return f"{row.summary.metrics['document_f1'].score:.3f}" if row.has("document_f1") else ""


def _about_the_data(table: Table) -> Iterator[Block]:
    row = table.rows[0]
    if total := row.mean_of("gold_total"):
        refitted = any(r.first.refit for r in table.rows)
        kind = "coded" if table.schema.codes else "labelled"
        yield Text(
            f"{'On average, a' if total % 1 or row.gold_documents % 1 else 'A'} run has {count(total)} gold ({kind}) "
            f"documents: {count(row.gold_documents)} to train on, and {count(total - row.gold_documents)} to validate."
            + (" A method that trains on gold is then refitted on all of them." if refitted else "")
            + (" A control may be given more." if any(r.first.kind == "control" for r in table.rows) else "")
        )
    cutting = grouped(
        (row for row in table.rows if row.mean_of("unread_share")), lambda row: row.mean_of("unread_share")
    )
    for share, rows in cutting.items():
        yield Text(f"{listed([row.name for row in rows])}: {unread_notice(share or 0, 'the data')}")


def _notes(table: Table, row: MethodRow) -> Iterator[str]:
    record, comparison = row.first, table.comparisons.get(row)
    if record.kind in ("control", "reference"):
        yield record.kind
    if record.reads_test_votes:
        yield "reads test votes"
    if row.idle:
        yield f"{row.standing}, so it is not ranked"
    if table.seeds_differ:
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
    return count(sum(violations.values())) + UNTRAINED * _guesses(row)


def _ranking_grid(table: Table) -> Grid:
    rows = sorted(table.rows, key=lambda row: row.section)
    seeds = {seed for row in rows for seed in row.summary.seeds}
    how = "pooled over the test folds" if rows[0].summary.rotating else "the mean on the test split"
    lines = [
        (
            *(row.name, *score_cells(row, table.comparisons, table.best), _violations(row), _document_score(row)),
            *(f"{row.seconds:.0f}", "; ".join(_notes(table, row))),
        )
        for row in rows
    ]
    return Grid(
        f"{plural(len(seeds), 'seed')}; the score is {how}"
        + "; differences are from the baseline, and * marks a significant one" * bool(table.comparisons),
        (*score_header(table.schema.metric), "Violations", "document_f1", "Seconds", "Notes"),
        lines,
        [i for i in range(1, len(rows)) if rows[i].section != rows[i - 1].section],
    ).without_empty_columns()


def ranking(table: Table) -> Iterator[Block]:
    yield _ranking_grid(table)
    yield from _about_the_data(table)
    yield from caveats(table)
    for row in [row for row in table.scored if row.section == 0][:1]:
        yield from map(Text, untrusted_notices(row.name, row.summary.by_code))


def table_warnings(table: Table) -> list[str]:
    messages = [message for row in table.rows for record in row.records for message in record.warnings]
    if changed := max(sum({r.fold: r.corrected_test_gold for r in row.records}.values()) for row in table.rows):
        messages.append(
            f"Corrections changed {plural(changed, 'tested segment' if table.schema.codes else 'tested label')}. "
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
    elif table.schema.codes and any(map(_guesses, rows)):
        yield Text(
            f"{UNTRAINED} It rests on a head that the method never trains. Such a score is unranked, and such a count "
            "includes the rules that read that head."
        )
    if tested := [row for row in rows if row.interval]:
        yield from map(Text, interval_notices(tested[0].summary, table.schema.metric))
    lone = (len(one.difference.replicates) == 1 for one in table.comparisons.values())
    if any(lone) or any(row.summary.replicates == 1 for row in tested):
        yield Text(ONE_SEED)


def interval_notices(summary: Summary, metric: str) -> Iterator[str]:
    """Why a metric has no interval, or a wider one."""
    if why_not := summary.interval(metric).why_not:
        yield why_not
    elif rare := summary.rare_classes(metric):
        yield f"Fewer than {FEW} test groups have {listed([*rare], 'or')}, so the intervals are widened."


def _headline_metrics(summary: Summary) -> list[str]:
    schema = summary.schema
    if schema.codes:
        own = ["coded_micro_f1", "micro_precision", "micro_recall", *(f"document_{part}" for part in _PER_CLASS)]
    else:
        own = ["macro_precision", "macro_recall", *(f"{name}_f1" for name in schema.positive_sets)]
        own += [f"graded_{part}" for part in _PER_CLASS]
    own += ["document_kappa", "kappa", "auroc", "brier", "calibration_error"]
    return [name for name in dict.fromkeys(("macro_f1", "micro_f1", schema.metric, *own)) if name in summary.metrics]


def overview(systems: Mapping[str, Summary], trained: Callable[[str, str], bool] = lambda *_: True) -> Iterator[Block]:
    """`trained(system, metric)` says whether a figure comes from a head that was trained."""
    first = next(iter(systems.values()))
    metrics = _headline_metrics(first)

    def cell(name: str, metric: str) -> str:
        spread = systems[name].metrics.get(metric)
        return with_sd(spread.score, spread.sd) + ("" if trained(name, metric) else UNTRAINED) if spread else ""

    cells = [[name, *(cell(name, metric) for metric in metrics)] for name in systems]
    title = f"{'Pooled over the test folds' if first.rotating else 'Mean'} ± sd over seeds"
    if len(systems) < 4:  # a few systems read better as columns, and fit a terminal
        yield Grid(title, ("Metric", *systems), list(zip(metrics, *(c[1:] for c in cells), strict=True)))
    else:
        yield Grid(title, ("Method", *metrics), cells)
    if any(UNTRAINED in text for line in cells for text in line[1:]):
        yield Text(f"{UNTRAINED} The method never trains that head.")
    if first.violations:

        def group_cells(name: str, summary: Summary) -> Iterator[str]:
            for group, broken in summary.violations.items():
                rate = summary.metrics.get(f"violation_rate/{group}")
                yield f"{count(broken)} ({rate.score if rate else 0:.1%})" + (
                    "" if trained(name, "micro_f1") else UNTRAINED
                )

        yield Grid(
            "Segments that break a group of rules, in one pass over the coded test documents",
            ("Method", *first.violations),
            [(name, *group_cells(name, summary)) for name, summary in systems.items()],
        )


def by_class(name: str, summary: Summary) -> Iterator[Block]:
    schema, confusion = summary.schema, summary.confusion

    def scores(kind: str) -> list[str]:
        spreads = [summary.metrics.get(f"{part}/{kind}") for part in _PER_CLASS]
        return [with_sd(spread.score, spread.sd) if spread else "" for spread in spreads]

    header = ("Precision", "Recall", "F1")
    if isinstance(confusion, list):
        yield Grid(
            f"{name}: by label, with the confusion matrix summed over seeds",
            ("Gold", *header, *(f"as {label}" for label in schema.labels)),
            [(label, *scores(label), *map(str, line)) for label, line in zip(schema.labels, confusion, strict=True)],
        )
        return
    yield classes_grid(f"{name}: by code", "Code", summary.by_code)
    yield from map(Text, untrusted_notices(name, summary.by_code))
    yield Grid(
        f"{name}: each code's confusion matrix, summed over seeds",
        ("Code", "True off", "False on", "False off", "True on"),
        [(code, *(str(n) for line in confusion[code] for n in line)) for code in schema.outputs],
    )
    if "document_f1" in summary.metrics:
        lines = [(label, *map(str, line)) for label, line in zip(schema.labels, confusion["label"], strict=True)]
        yield Grid(f"{name}: documents", ("Gold", *(f"as {label}" for label in schema.labels)), lines)
    broken = [(rule, count(segments)) for rule, segments in summary.rule_violations.items()]
    yield Grid(f"{name}: violations by rule", ("Rule", "Segments"), broken)


def table_overview(table: Table) -> Iterator[Block]:
    in_order = sorted(table.rows, key=lambda row: row.section)
    rows = {row.name_among_models: row for row in in_order if row.interval}
    if rows:
        summaries = {name: row.summary for name, row in rows.items()}
        yield from overview(summaries, lambda name, metric: rows[name].trained_for(metric))


def table_by_class(table: Table) -> Iterator[Block]:
    return (block for row in table.rows if row.interval for block in by_class(row.name, row.summary))
