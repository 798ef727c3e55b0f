"""`bench label`: a language model's votes on a task's documents or segments."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Unpack

from bench.commands._arguments import checked
from bench.commands._cohort import Reading, cohort_of
from bench.data.documents import Document
from bench.data.drafts.draft import seen_from
from bench.data.heads import Head
from bench.data.tables.frames import TableLike
from bench.data.tables.vote_files import vote_rows
from bench.display.blocks import Block, Grid, Text
from bench.display.console import plural, warn
from bench.display.csv_files import csv_table
from bench.display.outputs import Outputs
from bench.display.result import Result
from bench.exceptions import InputError, RunError
from bench.labelling.language_model import LanguageModel
from bench.labelling.prompts import Abstention, Outcome, check_wording, is_failure, prompts_of
from bench.labelling.server import is_on_this_machine
from bench.runs.options import Location, Options
from bench.runs.plan import TaskSpec
from bench.runs.session import Session

_VOTES = Outputs("votes")
_ADVICE = {
    Abstention.REFUSED: "Refusals may fall on the people at highest risk: `bench data check` shows them by gold label.",
    Abstention.UNREADABLE: "The answer was not among the allowed ones. Try another model, or --prompt.",
    Abstention.CUT_OFF: "Reasoning may have used them up. Raise --max-tokens, and add --force.",
    Abstention.EMPTY: "The server may have put its answer among the reasoning. Turn reasoning off, and add --force.",
    Abstention.TOO_LONG: "Give the model a longer window, or lower --context or --max-tokens. Then add --force.",
    Abstention.SERVER_ERROR: "Look at the server's log. The same command asks again.",
    Abstention.REJECTED: "The server would not take the prompt. Look at its log. The same command asks again.",
    Abstention.TIMED_OUT: "Raise --timeout, or lower --jobs. The same command asks again.",
    Abstention.MODEL_ERROR: "The model ran out of memory, or its numbers overflowed. The same command asks again.",
}


def _wording(path: Location | None) -> str | None:
    try:
        return None if path is None else Path(path).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError):
        raise InputError(f"--prompt {path}: cannot be read as UTF-8 text. Check the path.") from None


def _vote_table(
    documents: Sequence[Document], codebook: Mapping[str, str], outcomes: Mapping[Head, Sequence[Outcome]]
) -> str:
    """The file of votes: a column for each head, and a row for each prompt."""
    headers, rows = [], []
    for head, answers in outcomes.items():
        votes = [(None, answer.value) if isinstance(answer, Abstention) else (answer, "") for answer in answers]
        header, *lines = vote_rows(head, documents, codebook, votes)
        headers.append(header)
        rows += [dict(zip(map(str, header), line, strict=True)) for line in lines]
    return csv_table(rows, map(str, chain(*zip(*headers, strict=True))))


def _summary(outcomes: Sequence[Outcome], asked: int, unit: str, out: Path, usage: str) -> Result:
    causes: Mapping[Abstention, int] = Counter(outcome for outcome in outcomes if isinstance(outcome, Abstention))
    failures, reused = sum(map(is_failure, outcomes)), len(outcomes) - asked
    answered = len(outcomes) - sum(causes.values())
    values = {"asked": asked, "answered": answered, "abstained": len(outcomes) - answered - failures}
    blocks: list[Block] = [
        Text(
            f"Wrote {out}: {values['answered']:,} of {plural(len(outcomes), unit)} have a vote. The model was "
            f"asked about {values['asked']:,}, and {reused:,} repeat a prompt that it had answered."
        )
    ]
    if causes:
        rows = [(cause.value, f"{count:,}", _ADVICE[cause]) for cause, count in causes.items()]
        blocks.append(Grid("Abstentions", ("Cause", "Count", "What to do"), rows))
    blocks.append(Text(f"To use the votes, {usage}." if answered else "The file has no vote, so it is of no use yet."))
    by_cause = {cause.value: count for cause, count in causes.items()}
    rest = {"failures": failures, "reused": reused, "abstentions": by_cause, "file": str(out), "failed": not answered}
    return Result(values | rest, blocks)


@checked
def label(
    task: TaskSpec,
    model: Location,
    *,
    out: Location | None = None,
    cohort: TableLike | None = None,
    server: str | None = None,
    answers_as: str | None = None,
    on: str | None = None,
    prompt: Location | None = None,
    context: int = 3,
    limit: int | None = None,
    dry_run: bool = False,
    allow_remote: bool = False,
    jobs: int = 8,
    timeout: float = 120.0,
    max_tokens: int = 1024,
    force: bool = False,
    overwrite: bool = False,
    data: Location | None = None,
    sample: bool = False,
    **reading: Unpack[Reading],
) -> Result:
    """Asks `model`, on an OpenAI-compatible `server` or else in this process. The same call resumes.

    With a `cohort`, it asks about that table, which is read as in `predict`, in place of the task's.
    """
    if min(jobs, max_tokens, 1 if limit is None else limit) < 1 or context < 0 or not timeout > 0:
        raise InputError("--jobs, --limit, --max-tokens and --timeout must be above 0, and --context not below it.")
    # Ollama runs a cloud model on its own machines.
    is_remote = server is not None and (not is_on_this_machine(server) or re.search(r":(.*-)?cloud$", str(model)))
    if is_remote and not allow_remote:
        raise InputError("That server or model is not on this machine. If your texts may go there, add --allow-remote.")
    corpus = Session().unfinished_corpus(task, Options.of(data=data, sample=sample), votes=False)
    schema, codebook, wording = corpus.task.schema, corpus.task.codebook, _wording(prompt)
    heads = [head for head in schema.heads if head.name == on] if on else schema.gold_heads
    if not heads:
        raise InputError(f"--on {on}: this task has only {' and '.join(head.name for head in schema.heads)}.")
    if wording is not None:
        check_wording(wording, several_heads=len(heads) > 1)
    elif bare := [name for head in heads for name in head.full_names if name not in codebook]:
        warn(f"[codebook] does not describe {', '.join(bare)}, so the model has only the name to go by.")
    documents = corpus.documents if cohort is None else cohort_of(corpus, cohort, reading).documents
    prompts = {head: [*islice(prompts_of(head, documents, codebook, wording, context), limit)] for head in heads}
    if not any(prompts.values()):
        raise InputError(f"This task has no {heads[0].unit} to ask about.")
    if dry_run:
        shown = "\n\n---\n\n".join(texts[0] for texts in prompts.values() if texts)
        count = sum(len(set(texts)) for texts in prompts.values())
        closing = f"\n\nThe command would make {plural(count, 'request')} of this kind. Nothing was sent.\n"
        return Result({"prompt": shown, "requests": count}, verbatim=shown + closing)
    if out is None:
        raise InputError("Name the file for the votes with --out, or add --dry-run.")
    _VOTES.prepare(target := Path(out).expanduser(), overwrite)
    labeller = LanguageModel(str(model), server, answers_as, max_tokens, timeout, jobs)
    by_head, asked = zip(*(labeller.answers(head, prompts[head], force) for head in heads), strict=True)
    outcomes, unit = list(chain(*by_head)), heads[0].unit if len(heads) == 1 else "prompt"
    if all(map(is_failure, outcomes)):
        cause = Abstention(str(outcomes[0]))
        raise RunError(f"Every {unit} failed ({cause}), so no file is written. {_ADVICE[cause]}")
    _VOTES.write(target, _vote_table(documents, codebook, dict(zip(heads, by_head, strict=True))))
    listed = seen_from(Path(str(task)).expanduser().parent, target)
    usage = f'put `llm = {{ file = "{listed}" }}` under [labellers] in the task file'
    usage = usage if cohort is None else "give this file to `bench predict` with --votes"
    return _summary(outcomes, sum(asked), unit, target, usage)
