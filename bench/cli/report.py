"""`bench report`."""

from typing import Any

import click

from bench.cli import common


@click.command("report")
@click.option("--task", metavar="T", help="Only these tasks.")
@click.option("--method", metavar="M", help="Only these methods.")
@click.option(
    "--format",
    metavar="F",
    help="terminal, markdown, csv, json, latex or html; pdf, png or svg for a figure.  [default: by --out's suffix]",
)
@click.option("--out", metavar="FILE", help="Write to a file.")
@click.option("--by", metavar="COLUMN", help="Scores for each value of this column of the task's table.")
@common.overwrite
@common.data
@common.filters
def command(**arguments: Any) -> None:
    """Make tables and figures from records."""
    common.perform("report", **arguments)
