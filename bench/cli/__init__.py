"""The `bench` command. Its modules import only click, so that `--help` is instant."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

import click

from bench import interrupts
from bench.cli.commands import root
from bench.exceptions import InputError, RunError, explain_os_error


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 2 on bad usage or input, with 1 where a run or a check failed, and with 130 on Ctrl-C."""
    # A full collection walks all of torch and transformers. With Python's defaults, that is a third of a short command.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with interrupts.watched():
            status = root(arguments, prog_name="bench", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except KeyboardInterrupt:
        click.echo("Interrupted. The same command goes on from the last finished step.", err=True)
        status = 130
    except (InputError, RunError, OSError) as error:
        from bench.display.console import DEBUG, say

        if os.environ.get(DEBUG):
            raise
        say(f"Error: {explain_os_error(error) if isinstance(error, OSError) else error}", every_process=True)
        status = 2 if isinstance(error, InputError) else 1
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            os._exit(status)  # an orderly exit can wait for the other ranks; the launcher ends them
    sys.exit(status or 0)
