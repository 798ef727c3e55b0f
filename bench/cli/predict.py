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
@click.option("--gold-by-segment", is_flag=True, help="--random-gold codes single segments, and not whole documents.")
@common.pairs("--role", "roles", "THEIRS=OURS", "A speaker's role in the model. * stands for all that it has not met.")
@click.option("--drop-role", "drop_roles", multiple=True, metavar="NAME", help="Leave out this speaker's rows, or *.")
@common.pairs("--where", "where", "COLUMN=A,B", "Count only the rows with these values.", lists=True)
@click.option("--summary-only", is_flag=True, help="Leave the predictions out of --json and --verbose.")
@click.option("--verbose", is_flag=True, help="Also print the assumptions, all other shares and the first predictions.")
@common.reading
@click.option("--method", metavar="FILE", help="The plug-in's file, if it decodes or predicts and is not installed.")
@click.option("--changed-method", is_flag=True, help="Predict even if the plug-in has changed since the save.")
@click.option(
    "--votes",
    multiple=True,
    metavar="[NAME=]FILE",
    help="A file of votes on the cohort, for a model that ends in +alone.",
)
@click.option("--allow-unanswered", is_flag=True, help="Go on although many rows have no vote.")
@common.as_json
def command(**arguments: Any) -> None:
    """Label a new cohort with a saved model.

    MODEL is one seed's folder, or a method's, whose seeds are averaged. FILE is a table with a row per segment.
    """
    common.perform("predict", **arguments)
