"""`bench leaderboard`."""

from typing import Any

import click

from bench.cli import common


@click.command("leaderboard")
@click.option("--check", is_flag=True, help="Write nothing, and fail if a page is stale.")
@click.option("--run", is_flag=True, help="First make the records that are missing.")
@click.option("--task", metavar="T", help="With --run: only these tasks.")
@click.option("--method", metavar="M", help="With --run: only these methods.")
@click.option(
    "--profile", metavar="light|finetune|paper", help="With --run: only this profile.  [default: light and finetune]"
)
@common.jobs
@common.data
@click.option("--results", metavar="DIR", help="The published records.  [default: results]")
@click.option("--out", metavar="FILE", help="[default: leaderboard.md]")
@common.overwrite
@common.as_json
def command(**arguments: Any) -> None:
    """Write leaderboard.md and each task's page from the published records."""
    common.perform("leaderboard", **arguments)
