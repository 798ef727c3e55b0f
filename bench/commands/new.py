"""`bench new`: a working file to start a method or a task from."""

import json
import keyword
import re
import shlex
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from string import Template

from bench.commands._arguments import checked
from bench.data.drafts.columns import USUAL_NAMES
from bench.data.drafts.draft import Draft, listed, seen_from
from bench.data.drafts.gold import await_gold, find_gold
from bench.data.drafts.layout import ask_about_people, find_layout
from bench.data.drafts.speakers import ask_about_speakers
from bench.data.drafts.votes import find_votes
from bench.data.tables.cells import Listed, Nested, as_cell
from bench.data.tables.dialects import Dialect
from bench.data.tables.frames import Frame, TableLike, as_table
from bench.data.tables.main_table import COLUMNS
from bench.data.tables.transcripts import opened
from bench.data.tables.vote_files import VOTE_COLUMNS
from bench.data.task import Task
from bench.display.blocks import Bullets, Text
from bench.display.console import warn
from bench.display.outputs import Outputs
from bench.display.result import Result
from bench.exceptions import InputError, unknown
from bench.runs import plugins
from bench.runs.options import Location, Options, as_list
from bench.runs.session import Session
from bench.training.method import Method

_NEXT = {"method": "bench check {}", "task": "bench run --method baseline --task {} --sample"}
_FILES = Outputs()


def _json_lines(frame: Frame) -> str:
    rows = ([cell.value if isinstance(cell, Listed | Nested) else cell for cell in row] for row in frame.rows)
    return "".join(json.dumps(dict(zip(frame.header, row, strict=True)), default=as_cell) + "\n" for row in rows)


def _drafted(
    name: str, given: TableLike, dialect: Dialect, path: Path, overwrite: bool, answers: Sequence[Sequence[str]]
) -> Result:
    source = as_table(given)
    _FILES.prepare(path, overwrite)
    table = opened(source, dialect, [*USUAL_NAMES, *dialect.taken])
    copy = path.with_name(f"{name}.jsonl")
    draft = Draft(table, dialect, copy.name if isinstance(source, Frame) else seen_from(path.parent, source))
    find_layout(draft)
    if table is not source and not answers[0] and answers[1]:  # transcripts have no codes, but sessions may have labels
        draft.take("label", (column for column in draft.free if column.name == "label"))
    if any(answers):
        await_gold(draft, *answers)
    elif table is not source and not draft.free and not dialect.columns:
        raise InputError(f"{source}: transcripts hold no gold. List the answers with `--codes A,B` or `--labels A,B`.")
    else:
        find_gold(draft)
    find_votes(draft)
    ask_about_people(draft)
    if draft.free:
        draft.notes.append(f"Left out: {listed(draft.free)}.")
    if table is not source and isinstance(source, Path) and (listing := ask_about_speakers(draft, source)):
        _FILES.write(*listing)
    if isinstance(source, Frame):
        _FILES.prepare(copy, overwrite)
        _FILES.write(copy, _json_lines(source))
        draft.notes.append(f"A task file names its table, so {table} is saved beside it, as {copy.name}.")
    _FILES.write(path, draft.text(name))
    try:
        Session().corpus_to_check(path, Options.of())
    except InputError as error:
        warn(f"The draft or the table needs an edit before it runs. {error}")
    then = f"bench data check --task {shlex.quote(str(path))}"
    done = Text(f"Wrote {path}. Check its lines marked CONFIRM, then run: {then}")
    return Result({"file": str(path), "notes": draft.notes}, [Bullets(draft.notes), done])


@checked
def new(
    kind: str,
    name: str,
    *,
    out: Location | None = None,
    from_file: TableLike | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    encoding: str = "utf-8",
    header_row: int = 1,
    first_row: int | None = None,
    sheet: str | None = None,
    overwrite: bool = False,
    labels: str | Sequence[str] = (),
    codes: str | Sequence[str] = (),
) -> Result:
    """Writes NAME.py in the folder `out`, by default this one; or for a table or transcripts, task.toml.

    A DataFrame or a Dataset is saved beside task.toml. With `overwrite`, a file that is there is kept as a .bak.
    `labels` and `codes` are the allowed answers for a table that has no gold yet.
    """
    if kind not in _NEXT:
        raise InputError(unknown("kind", kind, _NEXT))
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name) or name == "all" or keyword.iskeyword(name):
        raise InputError(f"'{name}' cannot be a name. Use lowercase letters, digits and underscores, as in my_{kind}.")
    if name in (plugins.registry(Method) if kind == "method" else plugins.registry(Task)).classes:
        raise InputError(f"The name '{name}' is taken by an installed {kind}. Choose another.")
    if from_file is not None and kind != "task":
        raise InputError("--from makes a task from a table: write `bench new task NAME --from FILE`.")
    folder = Path(out or ".").expanduser()
    dialect = Dialect.of_flags(encoding, header_row, first_row, sheet, columns or {}, (*COLUMNS, *VOTE_COLUMNS))
    answers = [[str(one) for one in as_list(given or ()) if one != ""] for given in (labels, codes)]
    if (answers[0] and dialect.columns.get("label")) or (any(answers) and dialect.columns.get("codes")):
        raise InputError("--labels and --codes are for a table with no gold. Leave them out, or its --column.")
    if from_file is not None:
        return _drafted(name, from_file, dialect, folder / "task.toml", overwrite, answers)
    if dialect != Dialect() or any(answers):
        raise InputError(
            "--column, --encoding, --header-row, --first-row, --sheet, --labels and --codes describe a table. "
            "Add --from FILE."
        )
    path = folder / f"{name}.py"
    _FILES.prepare(path, overwrite)
    template = resources.files("bench").joinpath(f"templates/{kind}.txt").read_text(encoding="utf-8")
    class_name = f"{name.title().replace('_', '')}{kind.title()}"
    _FILES.write(path, Template(template).substitute(name=name, class_name=class_name))
    command = _NEXT[kind].format(shlex.quote(str(path)))
    return Result({"file": str(path)}, [Text(f"Wrote {path}. Try it with: {command}")])
