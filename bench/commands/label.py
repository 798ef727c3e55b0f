"""`bench label`: a language model's votes on a task's documents or segments."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from bench.data.drafts.task_file import seen_from
from bench.data.heads import Head
from bench.data.tables.vote_files import vote_rows
from bench.display.blocks import Block, Grid, Text
from bench.display.console import plural, warn
from bench.display.csv_files import csv_text
from bench.display.outputs import Outputs
from bench.display.result import Result
from bench.exceptions import InputError, RunError
from bench.labelling.asking import ask_all
from bench.labelling.journal import earlier_answers, journal_of
from bench.labelling.prompts import Abstention, Outcome, is_failure, questions
from bench.labelling.server import Server, is_on_this_machine
from bench.runs.options import Location, Options
from bench.runs.plan import TaskSpec
from bench.runs.session import Session
from bench.storage import digest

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


def _head(heads: Sequence[Head], on: str | None) -> Head:
    found = [head for head in heads if on in (None, head.name)]
    if not found:
        raise InputError(f"--on {on}: this task has only {' and '.join(head.name for head in heads)}.")
    return found[-1]


def _wording(path: Location | None) -> str | None:
    try:
        return None if path is None else Path(path).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError):
        raise InputError(f"--prompt {path}: cannot be read as UTF-8 text. Check the path.") from None


def _summary(outcomes: Sequence[Outcome], reused: int, head: Head, out: Path, listed: str) -> Result:
    causes: Mapping[Abstention, int] = Counter(outcome for outcome in outcomes if isinstance(outcome, Abstention))
    failures = sum(map(is_failure, outcomes))
    answered = len(outcomes) - sum(causes.values())
    values = {"asked": len(outcomes) - reused, "answered": answered, "abstained": len(outcomes) - answered - failures}
    blocks: list[Block] = [
        Text(
            f"Wrote {out}: {values['answered']:,} of {plural(len(outcomes), head.unit)} have a vote. The model was "
            f"asked about {values['asked']:,}, and {reused:,} repeat a prompt that it had answered."
        )
    ]
    if causes:
        rows = [(cause.value, f"{count:,}", _ADVICE[cause]) for cause, count in causes.items()]
        blocks.append(Grid("Abstentions", ("Cause", "Count", "What to do"), rows))
    if failures:
        warn(f"{plural(failures, head.unit)} got no answer because of a failure. The same command asks again.")
    usage = f'To use the votes, put `llm = {{ file = "{listed}" }}` under [labellers] in the task file.'
    blocks.append(Text(usage if answered else "The file has no vote, so it is of no use yet."))
    by_cause = {cause.value: count for cause, count in causes.items()}
    rest = {"failures": failures, "reused": reused, "abstentions": by_cause, "file": str(out), "failed": not answered}
    return Result(values | rest, blocks)


def label(
    task: TaskSpec,
    model: Location,
    *,
    out: Location | None = None,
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
) -> Result:
    """Asks `model`, on an OpenAI-compatible `server` or else in this process. The same call resumes."""
    if min(jobs, max_tokens, 1 if limit is None else limit) < 1 or context < 0 or not timeout > 0:
        raise InputError("--jobs, --limit, --max-tokens and --timeout must be above 0, and --context not below it.")
    if server is not None and not is_on_this_machine(server) and not allow_remote:
        raise InputError("That server is not on this machine. If your texts may be sent there, add --allow-remote.")
    if server is not None and re.search(r":(.*-)?cloud$", str(model)) and not allow_remote:
        raise InputError(
            "Ollama runs a cloud model on its own machines. If your texts may go there, add --allow-remote."
        )
    corpus = Session().unfinished_corpus(task, Options.of(data=data, sample=sample), votes=False)
    head, codebook = _head(corpus.task.schema.heads, on), corpus.task.codebook
    if prompt is None and (bare := [name for name in head.classes if name not in codebook]):
        warn(f"[codebook] does not describe {', '.join(bare)}, so the model has only the name to go by.")
    asked = list(islice(questions(head, corpus.documents, codebook, _wording(prompt), context), limit))
    if not asked:
        raise InputError(f"This task has no {head.unit} to ask about.")
    keys = [digest(question.prompt) for question in asked]
    if dry_run:
        shown, count = asked[0].prompt, len(set(keys))
        closing = f"\n\nThat is the first of {plural(count, 'request')}. Nothing was sent.\n"
        return Result({"prompt": shown, "requests": count}, verbatim=shown + closing)
    if out is None:
        raise InputError("Name the file for the votes with --out, or add --dry-run.")
    _VOTES.prepare(target := Path(out).expanduser(), overwrite)

    asker = str(model), server is None, head.name, head.classes
    with journal_of(*asker, answers_as if server else _weights(Path(model))) as journal:
        earlier = {key: outcome for key, outcome in earlier_answers(*asker).items() if key not in journal.outcomes}
        if earlier.keys() & keys and (server or _is_plainly_framed(str(model))):
            journal.outcomes.update(earlier)
        known = {key for key, outcome in journal.outcomes.items() if not (force and isinstance(outcome, Abstention))}
        new = {key: question.prompt for key, question in zip(keys, asked, strict=True) if key not in known}
        try:
            if new:
                ask = _asker(str(model), server, answers_as, head, max_tokens, timeout)
                ask_all(ask, new, journal, jobs if server else 1)
        except RunError as error:
            kept = plural(
                sum(key in journal.outcomes and not is_failure(journal.outcomes[key]) for key in keys), "answer"
            )
            raise RunError(f"{error} The {kept} so far are kept, and the same command goes on from there.") from None
        outcomes = [journal.outcomes[key] for key in keys]
    if all(map(is_failure, outcomes)):
        cause = Abstention(str(outcomes[0]))
        raise RunError(f"Every {head.unit} failed ({cause}), so no file is written. {_ADVICE[cause]}")
    votes = [(None, outcome.value) if isinstance(outcome, Abstention) else (outcome, "") for outcome in outcomes]
    _VOTES.write(target, csv_text(vote_rows(head, corpus.documents, codebook, votes)))
    return _summary(
        outcomes, len(keys) - len(new), head, target, seen_from(Path(str(task)).expanduser().parent, target)
    )


def _weights(folder: Path) -> list[tuple[str, int, int]]:
    """The state of a model's folder, so that other weights under the same name are asked afresh."""
    files = (file for suffix in ("safetensors", "bin", "jinja") for file in folder.glob(f"*.{suffix}"))
    return sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)


def _is_plainly_framed(model: str) -> bool:
    from bench.labelling.in_process import Framing

    return Framing(model).is_plain()


def _asker(
    model: str, server: str | None, answers_as: str | None, head: Head, max_tokens: int, timeout: float
) -> Callable[[str], Outcome]:
    if server is not None:
        return Server(server, model, answers_as or model, head, max_tokens, timeout).ask
    from bench.labelling.in_process import InProcess

    return InProcess(model, head).ask
