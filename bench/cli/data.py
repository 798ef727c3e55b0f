"""`bench data`."""

from typing import Any

import click

from bench.cli import common


@click.group("data")
def command() -> None:
    """Check, fetch or sample a task's data."""


@command.command()
@common.one_task
@click.option("--folds", metavar="FILE", help="Write each document's fold or split to this CSV file.")
@common.overwrite
@common.data
@common.pools
@common.sample
@common.as_json
def check(**arguments: Any) -> None:
    """Read and validate the data, without training."""
    common.perform("check_data", **arguments)


@command.command()
@click.option("--task", metavar="T", help="Only these tasks.  [default: every open one]")
@click.option(
    "--profile", metavar="light|finetune|paper", help="Fetch this profile's encoders.  [default: the tasks' own]"
)
@click.option("--encoder", metavar="NAME|DIR", help="Fetch these encoders.")
@common.data
@common.as_json
def fetch(**arguments: Any) -> None:
    """Put open data and encoders in one folder, ready to carry offline."""
    common.perform("fetch_data", **arguments)


@command.command()
@common.one_task
@click.option("--out", required=True, metavar="DIR", help="A new or empty folder.")
@common.overwrite
@common.as_json
def sample(**arguments: Any) -> None:
    """Write a task's synthetic sample, to look at."""
    common.perform("write_sample", **arguments)
