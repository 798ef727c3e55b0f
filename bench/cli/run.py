"""`bench run`."""

from typing import Any

import click

from bench.cli import common


@click.command("run")
@common.methods_and_tasks
@click.option("--predictions", metavar="DIR", help="Write test predictions to DIR/<task>/<method>/seed-K.csv.")
@click.option("--save", metavar="DIR", help="Keep each model in DIR/<method>/seed-K.")
@common.overwrite
@common.verbose
@common.training
def command(**arguments: Any) -> None:
    """Train, test and record; print the verdict and its table."""
    common.perform("run", **arguments)
