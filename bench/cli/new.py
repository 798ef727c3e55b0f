"""`bench new`."""

from typing import Any

import click

from bench.cli import common


@click.command("new")
@click.argument("kind", type=click.Choice(["method", "task"]))
@click.argument("name")
@click.option("--out", metavar="DIR", help="The folder for NAME.py.  [default: this one]")
@click.option("--from", "from_file", metavar="FILE", help="Write a task.toml for this table, in place of NAME.py.")
@click.option("--labels", metavar="A,B", help="The labels, for a table that has no gold yet.")
@click.option("--codes", metavar="A,B", help="The codes, for such a table.")
@common.reading
@common.overwrite
@common.as_json
def command(**arguments: Any) -> None:
    """Write a working method or task to start from.

    With --from, --column label=NAME names the gold, and label=A,B several experts' columns. So it goes for codes, text,
    document, group, role and order, and for a crowd's labeller and vote. An empty name, as in group=, leaves one out.
    """
    common.perform("new", **arguments)
