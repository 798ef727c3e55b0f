"""`bench new`: a working file to start a method or a task from."""

import keyword
import os
import re
import shlex
from importlib import resources
from pathlib import Path
from string import Template

from bench.data.tables.draft import draft_task_file
from bench.data.task import Task
from bench.display.blocks import Text
from bench.display.result import Result
from bench.exceptions import InputError, unknown
from bench.runs import plugins
from bench.runs.options import Location
from bench.storage import write_text
from bench.training.method import Method

_NEXT = {"method": "bench check {}", "task": "bench run --method baseline --task {} --sample"}


def new(kind: str, name: str, *, out: Location | None = None, from_file: Location | None = None) -> Result:
    """Writes NAME.py in the folder `out`, by default this one; or for a table, task.toml. It never overwrites."""
    if kind not in _NEXT:
        raise InputError(unknown("kind", kind, _NEXT))
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name) or name == "all" or keyword.iskeyword(name):
        raise InputError(f"'{name}' cannot be a name. Use lowercase letters, digits and underscores, as in my_{kind}.")
    if name in (plugins.registry(Method) if kind == "method" else plugins.registry(Task)).taken:
        raise InputError(f"The name '{name}' is taken by an installed {kind}. Choose another.")
    if from_file is not None and kind != "task":
        raise InputError("--from makes a task from a table: write `bench new task NAME --from FILE`.")
    path = Path(out or ".").expanduser() / (f"{name}.py" if from_file is None else "task.toml")
    if path.exists():
        raise InputError(
            f"{path} exists. Choose another {'name' if from_file is None else '--out'}, or move that file."
        )
    if from_file is not None:
        table = Path(from_file).expanduser()
        write_text(path, draft_task_file(name, table, Path(os.path.relpath(table, path.parent)).as_posix()))
        then = f"bench data check --task {shlex.quote(str(path))}"
        return Result({"file": str(path)}, [Text(f"Wrote {path}. Check its lines marked CONFIRM, then run: {then}")])
    template = resources.files("bench").joinpath(f"templates/{kind}.txt").read_text(encoding="utf-8")
    class_name = f"{name.title().replace('_', '')}{kind.title()}"
    write_text(path, Template(template).substitute(name=name, class_name=class_name))
    command = _NEXT[kind].format(shlex.quote(str(path)))
    return Result({"file": str(path)}, [Text(f"Wrote {path}. Try it with: {command}")])
