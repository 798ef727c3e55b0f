"""The flags that commands share."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _together(*decorators: Decorator) -> Decorator:
    return lambda function: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), function)


def pairs(flag: str, name: str, metavar: str, help: str, lists: bool = False) -> Decorator:
    """A repeatable KEY=VALUE flag, as a mapping. With `lists`, each value is a comma list."""

    def parse(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
        parsed: dict[str, Any] = {}
        for key, equals, value in (item.partition("=") for item in given):
            if not (equals and key.strip()):
                raise click.BadParameter(f"write it as {metavar}.")
            if key.strip() in parsed:
                raise click.BadParameter(f"'{key.strip()}' is given twice.")
            parsed[key.strip()] = [part.strip() for part in value.split(",")] if lists else value.strip()
        return parsed

    return click.option(flag, name, multiple=True, metavar=metavar, callback=parse, help=help)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON value, and nothing else.")
verbose = click.option("--verbose", is_flag=True, help="Also print other metrics, each class's scores and confusions.")
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace a file that you wrote or edited, and keep it as a .bak."
)
one_task = click.option(
    "--task", required=True, metavar="T", help="A task's name, a task.toml, a .py file or a WRENCH FOLDER[:METRIC]."
)
data = click.option("--data", metavar="DIR", help="The data folder.  [default: BENCH_DATA, or the platform's]")
sample = click.option("--sample", is_flag=True, help="Use the task's synthetic sample.")
pools = pairs("--pool", "pools", "NAME=FILE", "A pool of your own: a table with a text column.")
settings = pairs("--set", "settings", "KEY=VALUE", "Change a setting; `bench list` describes them.")
with_settings = pairs("--set", "settings", "KEY=VALUE", "Choose the records that have this setting.")
profile = click.option(
    "--profile", metavar="light|finetune|paper", help="[default: paper on real restricted data, else light]"
)
results = click.option("--results", metavar="DIR", help="The folder of records.  [default: results/local]")
jobs = click.option("--jobs", type=click.IntRange(1), metavar="N", help="Runs at once, spread over the GPUs present.")

methods_and_tasks = _together(
    click.option(
        "--method",
        required=True,
        metavar="M",
        help="Names or .py files: a,b runs both, a+b joins them; all; or each_labeller.",
    ),
    click.option(
        "--task",
        required=True,
        metavar="T",
        help="A comma list of names, task.toml or .py files, or WRENCH FOLDER[:METRIC].",
    ),
)
training = _together(
    data,
    pools,
    sample,
    click.option("--seeds", metavar="0,1,2|0-4", help="[default: 0-4]"),
    profile,
    click.option("--encoder", metavar="NAME|DIR", help="A Hugging Face encoder.  [default: the profile's]"),
    settings,
    click.option("--gold", metavar="N|all", help="All the gold documents that a run may see: 3/4 train, 1/4 validate."),
    click.option("--labels", metavar="N|P%", help="A budget of the gold training documents alone."),
    results,
    click.option(
        "--force", is_flag=True, help="Run again what has finished, as after editing a file that a plug-in reads."
    ),
)
launching = _together(
    jobs,
    click.option("--dry-run", is_flag=True, help="List the runs, and start none."),
    click.option("--slurm", is_flag=True, help="Submit the runs as a Slurm job array, and wait for them."),
    click.option("--partition", metavar="NAME", help="With --slurm: the partition."),
    click.option("--time", metavar="MIN|H:MM:SS", help="With --slurm: each run's time limit.  [default: 240]"),
    click.option("--memory", "--mem", metavar="16G", help="With --slurm: each run's memory."),
    click.option("--gpus", type=click.IntRange(0), metavar="N", help="With --slurm: each run's GPUs.  [default: 0]"),
    click.option("--cpus", type=click.IntRange(1), metavar="N", help="With --slurm: each run's cores."),
)
reading = _together(
    pairs("--column", "columns", "OURS=THEIRS", "Where the table's names differ, as in text=post."),
    click.option("--encoding", default="utf-8", show_default=True, help="The table's encoding."),
    click.option("--header-row", type=click.IntRange(1), default=1, help="The header's row, if a title is above it."),
    click.option(
        "--first-row", type=click.IntRange(2), help="The first row of data, if more headers follow the first."
    ),
    click.option("--sheet", help="The sheet of a workbook that has several."),
)
filters = _together(
    results,
    data,
    click.option("--sample", is_flag=True, help="Only records of synthetic samples."),
    click.option("--profile", metavar="light|finetune|paper", help="Only records of this profile."),
    click.option("--encoder", metavar="NAME|DIR", help="Only records of this encoder."),
    click.option("--gold", metavar="N|all", help="Only records of this --gold budget."),
    click.option("--labels", metavar="N|P%", help="Only records of this --labels budget."),
    click.option("--tuned", is_flag=True, help="Only records of `bench tune`."),
    click.option("--seeds", metavar="0,1,2|0-4", help="Only records of these seeds."),
)
