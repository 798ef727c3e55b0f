"""`bench score`."""

from typing import Any

import click

from bench.cli import common


@click.command("score")
@click.argument("file", nargs=-1, required=True)
@common.one_task
@common.pairs("--value", "values", "THEIRS=OURS", "Read this answer as that label or code. THEIRS= abstains.")
@click.option("--otherwise", type=click.Choice(["abstain"]), help="Count an unreadable answer as an abstention.")
@common.data
@common.sample
@common.as_json
def command(**arguments: Any) -> None:
    """Score another system's predictions.

    FILE has document,label or document,segment,codes, or a column for each head. Give several for folds or seeds.
    """
    common.perform("score", **arguments)
