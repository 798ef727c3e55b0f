"""`bench agree`."""

from typing import Any

import click

from bench.cli import common


@click.command("agree")
@common.one_task
@click.option("--method", metavar="M", help="Add the test predictions of a method that has run.")
@common.data
@common.pairs("--set", "settings", "KEY=VALUE", "Choose the records that have this setting.")
@common.filters
def command(**arguments: Any) -> None:
    """Measure the agreement of gold, experts, labellers and a model."""
    common.perform("agree", **arguments)
