"""Every command with its flags and its help. Each calls the function of `bench` that is named as it is here."""

import json
import shutil
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import click

import bench
from bench.cli import flags


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="weaksup-bench")
def root() -> None:
    """Does cheap, indirect supervision help on your scarce labels? A research tool: it makes no clinical decision."""


def _perform(job: str, as_json: bool, **arguments: Any) -> None:
    """Calls the function `bench.<job>`, and prints its result. Whatever else is printed goes to standard error."""
    with redirect_stdout(sys.stderr):
        result = getattr(bench, job)(**arguments)
    from bench.display.console import is_main_process
    from bench.display.result import for_stdout

    if is_main_process():
        terminal = {"width": shutil.get_terminal_size().columns, "colour": True} if sys.stdout.isatty() else {}
        click.echo(json.dumps(result) + "\n" if as_json else for_stdout(result, **terminal), nl=False)
    if result.get("failed"):
        sys.exit(1)


def command(name: str, group: click.Group = root) -> Callable[[Callable[[], None]], None]:
    """Adds a command with --json. The decorated function gives it its other flags, its help and the name of its job."""

    def add(declared: Callable[[], None]) -> None:
        added = flags.as_json(group.command(name)(declared))
        added.callback = partial(_perform, declared.__name__)

    return add


def _reads_cohort(declared: Callable[[], None]) -> Callable[[], None]:
    """Adds the flags that say how a cohort's table is written."""
    rename = flags.pairs("--role", "roles", "THEIRS=OURS", "A speaker's role in the task. * stands for all new ones.")
    drop = click.option("--drop-role", "drop_roles", multiple=True, metavar="NAME", help="Leave out a speaker, or *.")
    return flags.reading(rename(drop(declared)))


@command("run")
@flags.methods_and_tasks
@click.option("--predictions", metavar="DIR", help="Write test predictions to DIR/<task>/<method>/seed-K.csv.")
@click.option("--save", metavar="DIR", help="Keep each model in DIR/<method>/seed-K.")
@flags.overwrite
@flags.verbose
@flags.training
def run() -> None:
    """Train, test and record; print the verdict and its table.

    A finished run is reused, and an unfinished one goes on from its last epoch. Settings resolve in this order,
    and the last wins: the profile, a method's defaults, the task, the task's settings for a method, and --set.
    NAME=VALUE sets a setting in every part that has it, and PART.NAME=VALUE in one method or learner. The
    engine's part is called shared. If a method has a setting of the same name, only shared.NAME reaches the
    engine's.

    --gold and --labels replace a task's own budget. A training document that is cut stays without its gold, and
    a validation document that is cut is dropped. --labels cuts validation by the same share.

    --save replaces only models of a task with the same name, table and column of gold, and keeps a changed file
    or model card as a .bak. With --overwrite, another task's models are kept as METHOD.bak. The same command
    repairs a damaged model. Seeds share a frozen encoder through hard links, which cp -a and tar keep.
    """


@command("sweep")
@flags.methods_and_tasks
@flags.pairs("--grid", "grid", "KEY=A,B", "Values of a setting, of gold or of labels, to run.", lists=True)
@flags.verbose
@flags.training
@flags.launching
def sweep() -> None:
    """Run methods × tasks × seeds × a grid, here or on Slurm.

    A method that lacks a setting of the grid runs once. A run that fails does not stop the rest: the summary
    names it, and the exit status is 1.
    """


@command("tune")
@flags.methods_and_tasks
@click.option("--trials", type=int, default=8, show_default=True, help="Trials for each method and seed.")
@flags.verbose
@flags.training
@flags.launching
def tune() -> None:
    """Search settings on validation, with equal trials for each method.

    The search is seeded and random, and its first trial is the default settings. It covers each method's own
    ranges, the network's penalty and, in minibatches, the learning rate and dropout. The solver tries each λ
    from 0.1 to 10 times its default. Settings that --set gives are not searched.
    """


@command("reproduce")
@click.argument("paper")
@click.option("--task", metavar="T", help="Run the same design on other data.")
@flags.training
@flags.launching
def reproduce() -> None:
    """Run a paper's experiments: yang2021, medina2023 or wrench2021.

    The profile is paper, or light for wrench2021, unless you name another.

    With --task, it tests the paper's idea and not its figures. Yang et al.'s sweep of shares trains for half
    the epochs, and is scored on validation.
    """


@command("report")
@click.option("--task", metavar="T", help="Only these tasks.")
@click.option("--method", metavar="M", help="Only these methods.")
@click.option(
    "--format",
    metavar="F",
    help="terminal, markdown, csv, json, latex or html; pdf, png or svg for a figure.  [default: by --out's suffix]",
)
@click.option("--out", metavar="FILE", help="Write to a file.")
@click.option("--by", metavar="COLUMN", help="Scores for each value of this column of the task's table.")
@flags.overwrite
@flags.filters
def report() -> None:
    """Make tables and figures from records.

    A table holds the records of one task version, data fingerprint, profile, encoder and study. With no --task,
    every version of a task is shown.

    LaTeX has a table for each head on segments, and for one task also each class's F1. Several tasks also get a
    table of methods × tasks, and budgets and selectors get theirs. HTML has a reliability diagram for each
    head, and the learning curves of runs that were validated in each epoch. It draws at most 40 figures, of at
    most six curves each, so narrow it with --task and --method.

    --by reads the task's table or labels_file, and stores nothing of it. Up to ten subgroups are compared in
    pairs, with no correction for their number.
    """


@command("compare")
@click.argument("a")
@click.argument("b")
@flags.one_task
@click.option("--metric", metavar="NAME", help="[default: the one that ranks the task]")
@flags.with_settings
@flags.filters
def compare() -> None:
    """Compare two methods, A minus B, on the same test documents.

    It gives a verdict for each head, and the smallest difference that the task would detect four times in five.
    It also shows the paired t-test over seeds of Medina Grespan et al., which ignores the choice of test
    documents and is never the verdict.
    """


@command("leaderboard")
@click.option("--check", is_flag=True, help="Write nothing, and fail if a page is stale.")
@click.option("--run", is_flag=True, help="First make the records that are missing.")
@click.option("--study", metavar="S", help="With --run: only these studies, such as main,budgets.")
@click.option("--task", metavar="T", help="With --run: only these tasks.")
@click.option("--method", metavar="M", help="With --run: only these methods.")
@click.option("--profile", metavar="light|finetune", help="With --run: only this profile.")
@flags.jobs
@flags.data
@click.option("--results", metavar="DIR", help="The published records.  [default: results]")
@click.option("--out", metavar="FILE", help="[default: leaderboard.md]")
@flags.overwrite
def leaderboard() -> None:
    """Write leaderboard.md and each task's page from the published records.

    A row is a method on an open task, with seeds 0 to 4. --run prints the time left, can be stopped and started
    again, and keeps no predictions. Commit results/page-receipts.txt with the pages, since it shows which of
    them this command may replace.

    The studies run in this order: main (every method on each task that it fits, and any plug-in that --method
    names), budgets, selectors, wrench2021, tuned, encoders, votes_finetuned, yang_finetuned, adapted (tap,
    setfit and fixmatch), medina_finetuned and yang_bert. bench/studies.py has their rows.
    """


@command("errors")
@click.option("--method", metavar="M", help="A method that has run.  [default: baseline]")
@flags.one_task
@click.option("--against", metavar="M", help="Also count what it fixes or breaks against this method.")
@click.option("--split", type=click.Choice(["validation", "test"]), default="validation", show_default=True)
@click.option(
    "--text",
    type=click.IntRange(0),
    is_flag=False,
    flag_value=10,
    default=0,
    metavar="[N]",
    help="Show the text and id of N mistakes, 10 unless given.",
)
@click.option("--suspect", type=click.IntRange(1), metavar="N", help="List the N gold answers that are most in doubt.")
@click.option("--out", metavar="FILE", help="With --suspect: a new .xlsx or .csv sheet, in which to check them.")
@flags.with_settings
@flags.filters
def errors() -> None:
    """Study a method's mistakes.

    --suspect ranks the gold by how much likelier another answer is, under held-out probabilities mixed with the
    votes. Gold that only trains has no such prediction, and is not checked. On a task with labels and codes,
    only the codes are. With several heads, the column "to check" names the one in doubt. Do not type over "gold
    so far". Run the method again before a second round, which leaves out what earlier sheets list.
    corrections_file may list several sheets, and the later one wins. The folds stay as they were.
    """


@command("agree")
@flags.one_task
@click.option("--method", metavar="M", help="Add the test predictions of a method that has run.")
@flags.with_settings
@flags.filters
def agree() -> None:
    """Measure the agreement of gold, experts, labellers and a model: kappa, alpha and ICC.

    Kappa is Cohen's, unweighted, for each pair. Krippendorff's nominal alpha is among the experts where there
    are several, and otherwise among all raters. A crowd of over ten counts as one rater, by its plain vote. An
    interval of either needs five groups in which each rater gives more than the commonest answer.

    ICC(2,1) is of each document's scores and counts. Two raters are compared on the turns that both have coded,
    and the gold only in documents with no open dispute. In --json, icc has the interval to report as
    robust_low and robust_high, and the F interval, as in pingouin, as low and high.
    """


@command("score")
@click.argument("file", nargs=-1, required=True)
@flags.one_task
@flags.pairs("--value", "values", "THEIRS=OURS", "Read this answer as that label or code. THEIRS= abstains.")
@click.option("--otherwise", type=click.Choice(["abstain"]), help="Count an unreadable answer as an abstention.")
@flags.data
@flags.sample
def score() -> None:
    """Score another system's predictions.

    FILE has document,label or document,segment,codes, or a column for each head. Give several for folds or seeds.

    Predict the test split or, where folds rotate, every document out of fold. user_id may stand for document.
    Segments count from 0, over all roles. A column text or text_hash is checked against the task's. Add label
    beside codes for the joint rules, and perhaps no_code.

    An empty label or one_of cell is an abstention, which counts as a miss. An empty cell of codes or of an
    any_of head means none. Leave a head's column empty on other roles' rows. With a column p(label.NAME),
    p(CODE) or p(HEAD.CLASS) for every output, the probabilities are scored too. Those of the labels must add up
    to 1.
    """


@command("predict")
@click.argument("model")
@click.argument("file")
@click.option("--out", metavar="FILE", help="Write a row for each document or segment to this CSV file.")
@click.option("--sessions", metavar="FILE", help="Write each document's counts and scores to this CSV file.")
@flags.overwrite
@click.option("--by", multiple=True, metavar="COLUMN,…", help="Summarise for each value of these columns.")
@click.option("--recall", type=float, metavar="0.9", help="Flag enough documents to catch this share of --of.")
@click.option("--of", metavar="NAME", help="A label (with those above it, if ordered), a positive set or a code.")
@click.option("--gold-sheet", multiple=True, metavar="SHEET", help="A filled sheet of `bench next --cohort`.")
@click.option("--width", type=float, metavar="0.1", help="Say how many random documents such an interval needs.")
@click.option("--random-gold", metavar="COLUMN", help="A column of the cohort with gold on a random sample of it.")
@click.option("--gold-by-segment", is_flag=True, help="--random-gold codes single segments, and not whole documents.")
@click.option("--skipped-at-random", is_flag=True, help="Use a --gold-sheet although its expert has skipped documents.")
@flags.pairs("--where", "where", "COLUMN=A,B", "Count only the rows with these values.", lists=True)
@click.option("--summary-only", is_flag=True, help="Leave the predictions out of --json.")
@click.option("--verbose", is_flag=True, help="Also print the assumptions, and all other shares.")
@_reads_cohort
@click.option("--method", metavar="FILE", help="The plug-in's file, if it decodes or predicts and is not installed.")
@click.option("--changed-method", is_flag=True, help="Predict even if the plug-in has changed since the save.")
@click.option(
    "--votes",
    multiple=True,
    metavar="[NAME=]FILE",
    help="A file of votes on the cohort, for a model that ends in +alone.",
)
@click.option("--allow-unanswered", is_flag=True, help="Go on although many rows have no vote.")
def predict() -> None:
    """Label a new cohort with a saved model.

    MODEL is one seed's folder, or a method's, whose seeds are averaged. FILE is a table with a row per segment.

    FILE may also be a folder of transcripts. A table may have the training table's column names or the plain
    ones. Where the model's table had people or documents of several rows, the cohort needs their ids:
    --column group=NAME names the people, and --column group= says that each document is another person's.
    --column document= says that each row is a document. --where chooses rows after the model has read their
    documents whole.

    --out has the decisions, then p(label.NAME), p(CODE) or p(HEAD.CLASS), and text_hash. A head's columns are
    empty on other roles' rows. A cell that a spreadsheet would run as a formula gets a leading apostrophe.

    --sessions has the id, and those of the cohort's columns that have one value in each document.
    Then come the model's counts and scores, and the expert's as gold_NAME where the whole document is coded. A
    label counts 0 or 1. random is 1 where a document was drawn at random and is coded, and trained_on where the
    model has learnt from it.

    --width plans from the sheet or, before there is one, from the model's held-out documents. An interval is
    about the people whom the cohort stands for, so a small cohort may not reach the width even if it is coded
    whole. A column of --random-gold with a head's name has that head's gold. Any other has labels or, on a task
    with none, codes.

    In --json, summary has the shares of documents, rates those of segments, share_differences those between the
    values of --by, and needed the answer to --width. The expert's own count is gold_share, gold_low and
    gold_high.
    """


@root.group("data")
def data_commands() -> None:
    """Check, fetch or sample a task's data."""


@command("check", data_commands)
@flags.one_task
@click.option("--folds", metavar="FILE", help="Write each document's fold or split to this CSV file.")
@flags.overwrite
@flags.data
@flags.pools
@flags.sample
def check_data() -> None:
    """Read and validate the data, without training.

    For each labeller, it shows the share of all documents that it votes on (coverage), on which another votes
    too (overlap), and on which another votes otherwise (conflict). Its accuracy on the gold has an interval.
    Its precision, recall and F1 on each code have none, since one conversation's segments are not independent.
    """


@command("fetch", data_commands)
@click.option("--task", metavar="T", help="Only these tasks.  [default: every open one]")
@click.option(
    "--profile", metavar="light|finetune|paper", help="Fetch this profile's encoders.  [default: the tasks' own]"
)
@click.option("--encoder", metavar="NAME|DIR", help="Fetch these encoders.")
@flags.data
def fetch_data() -> None:
    """Put open data and encoders in one folder, ready to carry offline."""


@command("sample", data_commands)
@flags.one_task
@click.option("--out", required=True, metavar="DIR", help="A new or empty folder.")
@flags.overwrite
def write_sample() -> None:
    """Write a task's synthetic sample, to look at."""


@command("list")
@click.option("--method", default="all", metavar="M", help="Only these methods.")
@click.option("--task", metavar="T", help="Only these tasks.")
def catalogue() -> None:
    """Show methods, tasks, settings, and which pairs run."""


@command("new")
@click.argument("kind", type=click.Choice(["method", "task"]))
@click.argument("name")
@click.option("--out", metavar="DIR", help="The folder for NAME.py.  [default: this one]")
@click.option("--from", "from_file", metavar="PATH", help="Write a task.toml for this table or folder of transcripts.")
@click.option("--labels", metavar="A,B", help="The labels, for a table that has no gold yet.")
@click.option("--codes", metavar="A,B", help="The codes, for such a table.")
@flags.reading
@flags.overwrite
def new() -> None:
    """Write a working method or task to start from.

    With --from, --column label=NAME names the gold, and label=A,B several experts' columns. So it goes for codes, text,
    document, group, role and order, and for a crowd's labeller and vote. An empty name, as in group=, leaves one out.

    codes=A,B names a column for each code, speaker or head. A nested field is named with dots, as in
    text=data.text. In Python, from_file may be a DataFrame or a Dataset, which is saved beside task.toml as
    NAME.jsonl.
    """


@command("check")
@click.argument("method")
@click.option("--task", metavar="T", help="Only these tasks.  [default: every one that it fits]")
@click.option("--profile", default="light", show_default=True, metavar="light|finetune|paper")
@flags.settings
def check() -> None:
    """Try a method against the contract that every method must meet.

    On the sample of every task that it fits, the method must run and differ from the baseline. On one task of
    each kind, it must also repeat exactly under one seed and ignore the test gold. A learner's model must
    predict alike once it is saved. The check uses random word vectors, unless the method trains an encoder.
    """


@command("label")
@flags.one_task
@click.option("--model", required=True, metavar="NAME", help="The server's model; with no server, a Hugging Face one.")
@click.option("--server", metavar="URL", help="An OpenAI-compatible server, such as http://127.0.0.1:8080/v1.")
@click.option("--answers-as", metavar="NAME", help="The name in the server's replies, where --model is an alias.")
@click.option("--allow-remote", is_flag=True, help="Send the texts to a server that is not on this machine.")
@click.option("--out", metavar="FILE", help="The CSV file for the votes.")
@click.option("--cohort", metavar="FILE", help="Ask about this table, for `bench predict --votes`.")
@click.option("--on", metavar="HEAD", help="Only this head.  [default: every head on segments, or else label]")
@click.option("--prompt", metavar="FILE", help="Your own wording, with {codebook}, {context} and {text}.")
@click.option("--context", type=int, default=3, show_default=True, help="Earlier turns that are shown with a segment.")
@click.option("--limit", type=int, metavar="N", help="Label only the first N of each head.")
@click.option("--dry-run", is_flag=True, help="Print each head's first prompt, and send nothing.")
@click.option("--jobs", type=int, default=8, show_default=True, help="Requests at once.")
@click.option("--timeout", type=float, default=120.0, show_default=True, help="Seconds to wait for an answer.")
@click.option("--max-tokens", type=int, default=1024, show_default=True, help="Of an answer, with its reasoning.")
@click.option("--force", is_flag=True, help="Ask again where the model has abstained.")
@flags.overwrite
@flags.data
@flags.sample
@_reads_cohort
def label() -> None:
    """Ask a language model for its votes. A key comes from BENCH_LLM_KEY.

    Each head gets its own prompt, on its own role's segments. A prompt has the codebook first and the text
    last, and never any gold. A server is sent a JSON schema, and a parameter that it refuses is dropped. With
    no server, the model scores each class, or yes and no for each code, and does not reason first.

    No redirect is followed, and a proxy carries only an encrypted connection to another machine. OPENAI_
    variables are ignored. No message quotes the server's errors, since they may repeat a text.

    A text has no vote if the model refuses, if its answer is unreadable, empty or out of tokens, or if the text
    is too long. --force asks about those again. After a server error, a rejected request, a timeout or a model
    error, every run asks again. A run with no vote at all exits with status 1.

    The file of votes has text_hash, so that a row which is added to the table cannot move them. Its columns
    asked and codebook_hash show which codes were asked about, and whether the codebook has changed since.
    """


@command("next")
@flags.one_task
@click.option("--n", type=int, help="Documents or conversations in the batch.")
@click.option("--out", required=True, metavar="FILE", help="A new .xlsx or .csv file.")
@click.option("--random", "random_share", type=float, help="Share to test on.  [default: 0.25]")
@click.option("--select", metavar="NAME", help="A selector.  [default: cover with no gold, and then uncertain]")
@click.option("--coders", metavar="A,B", help="Write a sheet for each of these experts.")
@click.option("--overlap", type=float, help="Share that all the coders code.  [default: 0.2]")
@click.option("--settle", is_flag=True, help="Write a sheet that asks where the coders differ.")
@click.option("--cohort", metavar="FILE", help="Draw at random from this table, for `bench predict --gold-sheet`.")
@click.option("--gold-sheet", multiple=True, metavar="SHEET", help="With --cohort: each of its earlier sheets.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--encoder", metavar="NAME|DIR", help="A Hugging Face encoder.  [default: that of light]")
@flags.settings
@flags.data
@_reads_cohort
def next_documents() -> None:
    """Write the sheet that the expert should code next.

    The random documents are drawn first, each from a group with no gold, and dealt into the folds 0 to 4. Their
    share is raised until every fold has one. Chosen documents have the fold train, and so does all of a sheet
    with no column fold, or for a task with a fixed split. Nothing is chosen from a group that is tested on, or
    the reverse. To free a document for another sheet, delete its rows.

    A sheet lists the codes that it asks about, in its tab Codebook or its column asked. A code that you add
    later is trained, scored and counted only where it was asked. To code an earlier sheet for it too, add it to
    that list.

    The overlap is taken from the random documents first, since chosen ones may be harder to agree on. A sheet
    names its expert in the column coder. Among three or more coders, the majority decides. An answer in a sheet
    with no coder, or in the main table, is final.
    """
