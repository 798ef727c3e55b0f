"""`bench reproduce`."""

from typing import Any

import click

from bench.cli import common


@click.command("reproduce")
@click.argument("paper")
@click.option("--task", metavar="T", help="Run the same design on other data.")
@common.training
@common.launching
def command(**arguments: Any) -> None:
    """Run a paper's experiments: yang2021 or medina2023.

    The profile is paper unless you name another.
    """
    common.perform("reproduce", **arguments)
