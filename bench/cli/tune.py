"""`bench tune`."""

from typing import Any

import click

from bench.cli import common


@click.command("tune")
@common.methods_and_tasks
@click.option("--trials", type=int, default=8, show_default=True, help="Trials for each method and seed.")
@common.verbose
@common.training
@common.launching
def command(**arguments: Any) -> None:
    """Search settings on validation, with equal trials for each method."""
    common.perform("tune", **arguments)
