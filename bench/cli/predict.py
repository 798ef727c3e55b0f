"""`bench predict`."""

from typing import Any

import click

from bench.cli import common


@click.command("predict")
@click.argument("model")
@click.argument("file")
@click.option("--out", metavar="FILE", help="Write a row for each document or segment to this CSV file.")
@common.overwrite
@click.option("--by", metavar="COLUMN", help="Summarise for each value of this column.")
@click.option("--recall", type=float, metavar="0.9", help="Flag enough documents to catch this share of --of.")
@click.option("--of", metavar="NAME", help="A label (with those above it, if ordered), a positive set or a code.")
@click.option(
    "--random-gold", metavar="COLUMN", help="Gold labels on a random sample of the cohort, to correct its shares."
)
@common.pairs("--where", "where", "COLUMN=A,B", "Keep only the rows with these values.", lists=True)
@click.option("--summary-only", is_flag=True, help="Print the summary, and none of the predictions.")
@common.reading
@click.option("--method", metavar="FILE", help="The plug-in's file, if it decodes or predicts and is not installed.")
@click.option("--changed-method", is_flag=True, help="Predict even if the plug-in has changed since the save.")
@click.option(
    "--votes",
    multiple=True,
    metavar="[NAME=]FILE",
    help="A file of votes on the cohort, for a model that ends in +alone.",
)
@common.as_json
def command(**arguments: Any) -> None:
    """Label a new cohort with a saved model.

    MODEL is one seed's folder, or a method's, whose seeds are averaged. FILE is a table with a row per segment.
    """
    common.perform("predict", **arguments)
