"""`bench next`."""

from typing import Any

import click

from bench.cli import common


@click.command("next")
@common.one_task
@click.option("--n", type=int, required=True, help="Documents or conversations in the batch.")
@click.option("--out", required=True, metavar="FILE", help="A new .xlsx or .csv file.")
@click.option("--random", "random_share", type=float, default=0.25, show_default=True, help="Share to test on.")
@click.option("--select", metavar="NAME", help="A selector.  [default: cover with no gold, and then uncertain]")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--encoder", metavar="NAME|DIR", help="A Hugging Face encoder.  [default: that of light]")
@common.settings
@common.data
@common.as_json
def command(**arguments: Any) -> None:
    """Write the sheet that the expert should code next."""
    common.perform("next_documents", **arguments)
