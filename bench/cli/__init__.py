"""The `bench` command. Its modules import only click, so that `--help` is instant."""

import atexit
import gc
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from bench import interrupts
from bench.exceptions import InputError, RunError, explain_os_error

_MODULES = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "common"]


@click.group(
    commands=[import_module(f"bench.cli.{name}").command for name in _MODULES],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="weaksup-bench")
def bench() -> None:
    """Does cheap, indirect supervision help on your scarce labels? A research tool: it makes no clinical decision."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 2 on bad usage or input, with 1 where a run or a check failed, and with 130 on Ctrl-C."""
    # A full collection walks all of torch and transformers. With Python's defaults, that is a third of a short command.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with interrupts.watched():
            status = bench(arguments, prog_name="bench", standalone_mode=False)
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
