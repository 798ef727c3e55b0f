"""`bench compare`."""

from typing import Any

import click

from bench.cli import common


@click.command("compare")
@click.argument("a")
@click.argument("b")
@common.one_task
@click.option("--metric", metavar="NAME", help="[default: the one that ranks the task]")
@common.pairs("--set", "settings", "KEY=VALUE", "Choose the records that have this setting.")
@common.data
@common.filters
def command(**arguments: Any) -> None:
    """Compare two methods, A minus B, on the same test documents."""
    common.perform("compare", **arguments)
