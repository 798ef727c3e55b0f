"""`bench compare`: one paired comparison, in plain words."""

from typing import Unpack

from bench.commands._stored import Filters, choose, load
from bench.display.blocks import Block, Grid, Text
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError, unknown
from bench.reporting.cells import ONE_GROUP, difference_interval, probability, signed
from bench.reporting.sections import SAMPLE_NOTICE, heading
from bench.runs.options import Location
from bench.scoring.intervals import LEVEL, Estimate, over_seeds
from bench.settings import Values


def verdict(a: str, b: str, difference: Estimate, metric: str) -> str:
    span = f"{metric} {signed(difference.value)}, 95% interval {difference_interval(difference)}"
    if difference.one_group:
        return ONE_GROUP
    if difference.replicates == 1:
        return (
            f"With one seed or fold, it cannot be concluded that {a} and {b} differ, or that they do not: the interval "
            "leaves out chance in training. Run both with --seeds 0-4."
        )
    if difference.p_value < LEVEL:
        return f"{a} scores {'higher' if difference.value > 0 else 'lower'} than {b} ({span})."
    return f"No difference between {a} and {b} is significant ({span})."


@keeps_warnings
def compare(
    a: Location,
    b: Location,
    task: Location,
    *,
    metric: str | None = None,
    settings: Values | None = None,
    data: Location | None = None,
    **filters: Unpack[Filters],
) -> Result:
    """The difference A − B, on the seeds that both have run."""
    records = [record for _, record in load([task], data=data, **filters)]
    table, (first, second) = choose(records, (a, b), settings or {})
    metric = metric or table.schema.metric
    if not first.summary.metrics:
        raise InputError(f"{table.conditions.task} has no test labels here, so there is no score to compare.")
    if metric in first.summary.metrics.keys() - first.summary.counted_metrics.keys():
        raise InputError(f"{metric} has no interval, since a record keeps no probabilities. `bench report` shows it.")
    if metric not in first.summary.metrics:
        raise InputError(unknown("metric", metric, first.summary.metrics))
    for row in (row for row in (first, second) if not row.trained_for(metric)):
        raise InputError(f"{row.name} never trains the head that {metric} reads. Choose another with --metric.")
    difference = first.summary.minus(second.summary, metric)
    if difference is None:
        raise InputError(f"{first.name} and {second.name} share no seed. Run both with the same --seeds.")
    seeds = sorted(first.summary.seeds & second.summary.seeds)
    ours, theirs = first.summary.by_seed(metric), second.summary.by_seed(metric)
    paired = (
        over_seeds([ours[seed] - theirs[seed] for seed in seeds]).p_value
        if len(seeds) > 1 and not difference.one_group
        else None
    )
    detectable = difference.detectable if difference.conclusive else None
    words = verdict(first.name, second.name, difference, metric)
    lines = [
        ("Seeds of both", ", ".join(map(str, seeds))),
        (f"{first.name} − {second.name}, {metric}", signed(difference.value)),
        *(
            []
            if difference.one_group
            else [
                ("95% interval", difference_interval(difference)),
                ("p, uncorrected", probability(difference.p_value)),
            ]
        ),
        *([] if paired is None else [("p of a paired t-test over seeds (never the verdict)", probability(paired))]),
        *([] if detectable is None else [("Smallest difference detectable, 4 times in 5", f"{detectable:.3f}")]),
    ]
    blocks: list[Block] = [heading(table), Grid("", ("Comparison", "Value"), lines), Text(words)]
    values = {
        "task": table.conditions.task,
        "a": first.name,
        "b": second.name,
        "metric": metric,
        "sample": table.conditions.sample,
        "seeds": seeds,
        "difference": difference.value,
        "low": difference.bounds()[0],
        "high": difference.bounds()[1],
        "p_value": None if difference.one_group else difference.p_value,
        "seed_test_p_value": paired,
        "detectable": detectable,
        "verdict": words,
    }
    return Result(values, [*blocks, *([Text(SAMPLE_NOTICE)] if table.conditions.sample else [])])
