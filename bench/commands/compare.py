"""`bench compare`: one paired comparison, in plain words."""

from typing import Unpack

from bench.commands._arguments import checked
from bench.commands._stored import Filters, choose, load
from bench.display.blocks import Grid, Text
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError, unknown
from bench.reporting.cells import SIGNED, probability, signed, span
from bench.reporting.comparison import Comparison
from bench.reporting.comparison import compare as paired
from bench.reporting.sections import ONE_SEED, SAMPLE_NOTICE, heading
from bench.runs.options import Location
from bench.scoring.intervals import over_seeds
from bench.scoring.summary import main_metrics
from bench.settings import Values


def _verdict(comparison: Comparison, metric: str) -> str:
    a, b, interval = comparison.row.name, comparison.against.name, comparison.interval
    if comparison.p_holm is None:
        return interval.why_not or ONE_SEED
    numbers = f"{metric} {signed(comparison.gain)}, 95% interval {span(interval.low, interval.high, SIGNED)}"
    if metric.startswith("violation_rate") and comparison.direction:  # where less is better
        comparison = comparison.reversed()
    return f"{a} is {comparison.verdict(b)} ({numbers})."


@keeps_warnings
@checked
def compare(
    a: Location,
    b: Location,
    task: Location,
    *,
    metric: str | None = None,
    settings: Values | None = None,
    **filters: Unpack[Filters],
) -> Result:
    """The difference A − B, on the seeds that both have run. With no `metric`, each further head gets a verdict too."""
    table, (first, second) = choose(load([task], None, filters, likely=(a, b)), (a, b), settings)
    metric, *further = [metric] if metric else main_metrics(table.schema).values()
    if not first.summary.metrics:
        raise InputError(f"{table.conditions.task} has no test labels here, so there is no score to compare.")
    if metric not in (counted := first.summary.counted_metrics):
        raise InputError(f"{unknown('metric', metric, counted)} Metrics of probabilities are only in `bench report`.")
    for row in (row for row in (first, second) if not row.trained_for(metric)):
        raise InputError(f"{row.name} never trains the head that {metric} reads. Choose another with --metric.")
    if (comparison := paired(first, second, metric)) is None:
        raise InputError(f"{first.name} and {second.name} share no seed. Run both with the same --seeds.")
    difference, interval, verdict = comparison.difference, comparison.interval, _verdict(comparison, metric)
    seeds = sorted(first.summary.seeds & second.summary.seeds)
    ours, theirs = first.summary.by_seed(metric), second.summary.by_seed(metric)
    p_value = None if interval.why_not else difference.p_value
    seed_test = over_seeds([ours[s] - theirs[s] for s in seeds]).p_value if seeds[1:] and not interval.why_not else None
    lines = {
        "Seeds of both": ", ".join(map(str, seeds)),
        f"{first.name} − {second.name}, {metric}": signed(comparison.gain),
        "95% interval": span(interval.low, interval.high, SIGNED),
        "p, uncorrected": probability(p_value),
        "p of a paired t-test over seeds (never the verdict)": probability(seed_test),
        "Smallest difference detectable, 4 times in 5": f"{difference.detectable:.3f}" if difference.detectable else "",
    }
    grid = Grid("", ("Comparison", "Value"), [line for line in lines.items() if line[1]])
    values = {
        **{"task": table.conditions.task, "a": first.name, "b": second.name, "metric": metric},
        **{"sample": table.conditions.sample, "seeds": seeds},
        **{"difference": comparison.gain, "low": interval.low, "high": interval.high, "p_value": p_value},
        **{"seed_test_p_value": seed_test, "detectable": difference.detectable, "verdict": verdict},
    }
    others = {
        name: _verdict(one, name) for name in further if (one := paired(first, second, name)) and one.p_holm is not None
    }
    verdicts = map(Text, (verdict, *others.values(), *[SAMPLE_NOTICE] * table.conditions.sample))
    return Result({**values, "further_verdicts": others}, [*verdicts, heading(table), grid])
