"""`bench sweep`."""

from typing import Any

import click

from bench.cli import common


@click.command("sweep")
@common.methods_and_tasks
@common.pairs("--grid", "grid", "KEY=A,B", "Values of a setting, of gold or of labels, to run.", lists=True)
@common.verbose
@common.training
@common.launching
def command(**arguments: Any) -> None:
    """Run methods × tasks × seeds × a grid, here or on Slurm."""
    common.perform("sweep", **arguments)
