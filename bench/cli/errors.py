"""`bench errors`."""

from typing import Any

import click

from bench.cli import common


@click.command("errors")
@click.option("--method", metavar="M", help="A method that has run.  [default: baseline]")
@common.one_task
@click.option("--against", metavar="M", help="Also count what it fixes or breaks against this method.")
@click.option("--split", type=click.Choice(["validation", "test"]), default="validation", show_default=True)
@click.option(
    "--text",
    type=click.IntRange(0),
    is_flag=False,
    flag_value=10,
    default=0,
    metavar="[N]",
    help="Show the text and id of N mistakes, 10 unless given.",
)
@click.option("--suspect", type=click.IntRange(1), metavar="N", help="List the N gold answers that are most in doubt.")
@click.option("--out", metavar="FILE", help="With --suspect: a new .xlsx or .csv sheet, in which to check them.")
@common.data
@common.pairs("--set", "settings", "KEY=VALUE", "Choose the records that have this setting.")
@common.filters
def command(**arguments: Any) -> None:
    """Study a method's mistakes."""
    common.perform("errors", **arguments)
