"""`bench label`."""

from typing import Any

import click

from bench.cli import common


@click.command("label")
@common.one_task
@click.option("--model", required=True, metavar="NAME", help="The server's model; with no server, a Hugging Face one.")
@click.option("--server", metavar="URL", help="An OpenAI-compatible server, such as http://127.0.0.1:8080/v1.")
@click.option("--answers-as", metavar="NAME", help="The name in the server's replies, where --model is an alias.")
@click.option("--allow-remote", is_flag=True, help="Send the texts to a server that is not on this machine.")
@click.option("--out", metavar="FILE", help="The CSV file for the votes.")
@click.option("--on", metavar="HEAD", help="Only this head.  [default: every head on segments, or else label]")
@click.option("--prompt", metavar="FILE", help="Your own wording, with {codebook}, {context} and {text}.")
@click.option("--context", type=int, default=3, show_default=True, help="Earlier turns that are shown with a segment.")
@click.option("--limit", type=int, metavar="N", help="Label only the first N of each head.")
@click.option("--dry-run", is_flag=True, help="Print each head's first prompt, and send nothing.")
@click.option("--jobs", type=int, default=8, show_default=True, help="Requests at once.")
@click.option("--timeout", type=float, default=120.0, show_default=True, help="Seconds to wait for an answer.")
@click.option("--max-tokens", type=int, default=1024, show_default=True, help="Of an answer, with its reasoning.")
@click.option("--force", is_flag=True, help="Ask again where the model has abstained.")
@common.overwrite
@common.data
@common.sample
@common.as_json
def command(**arguments: Any) -> None:
    """Ask a language model for its votes. A key comes from BENCH_LLM_KEY."""
    common.perform("label", **arguments)
