"""Finds methods, tasks and papers: built in, by entry point, or by path. A broken plug-in costs only itself."""

import inspect
import pkgutil
import re
import sys
import traceback
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, invalidate_caches, metadata
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar, cast

from bench.data.task import Task
from bench.data.wrench import WrenchFolder
from bench.display.console import warn
from bench.exceptions import InputError, unknown
from bench.interrupts import stop_if_interrupted
from bench.paper import Paper
from bench.records.upgrades.task_files import keeps_its_name
from bench.runs.method_source import lies_in, note_source
from bench.storage import digest
from bench.training.method import Method
from bench.training.selector import Selector

Plugin = TypeVar("Plugin", Method, Task, Paper, Selector)
_helpers: dict[Path, list[str]] = {}
"""Folder → the modules that its plug-in files have imported from it."""


@dataclass
class Registry(Generic[Plugin]):
    classes: dict[str, type[Plugin]] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)


def is_built_in(plugin: type) -> bool:
    return plugin.__module__.startswith("bench.")


def describe(error: BaseException) -> str:
    """What went wrong in a plug-in's code while it loaded, and where."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def _named(loaded: object, base: type[Plugin]) -> list[type[Plugin]]:
    """The plug-in classes that a module defines, or the one that an entry point names."""
    if isinstance(loaded, ModuleType):
        candidates = [value for value in vars(loaded).values() if getattr(value, "__module__", "") == loaded.__name__]
    else:
        candidates = [loaded]
    classes = [c for c in candidates if isinstance(c, type) and issubclass(c, base) and vars(c).get("name")]
    for plugin in classes:
        if not re.fullmatch(r"[A-Za-z]\w*", plugin.name) or plugin.name == "all":
            raise InputError(f"'{plugin.name}' cannot be a name: use letters, digits and underscores, and not 'all'")
        if issubclass(plugin, Method) and any(field.is_required() for field in plugin.Options.model_fields.values()):
            raise InputError(f"'{plugin.name}' has a setting with no default: give each of its Options one")
    return classes


@cache
def _registry(base: Any) -> Registry[Any]:
    package = "bench.methods" if base in (Method, Selector) else "bench.tasks"
    modules = pkgutil.iter_modules(import_module(package).__path__)
    built_in = [metadata.EntryPoint(module.name, f"{package}.{module.name}", package) for module in modules]
    installed: Registry[Any] = Registry()
    for point in (*built_in, *metadata.entry_points(group=package)):
        try:
            classes = _named(loaded := point.load(), base)
            if not (classes or _named(loaded, Selector) or point in built_in) and base in (Method, Task):
                raise InputError(f"it defines no subclass of bench.{base.__name__} with a `name`")
            for plugin in classes:
                if installed.classes.setdefault(plugin.name, plugin) is not plugin:
                    raise InputError(f"the name '{plugin.name}' is taken")
                if base is Method:
                    note_source(plugin)  # now, while the files are those that were imported
        except (Exception, SystemExit) as error:
            stop_if_interrupted(error)
            installed.broken[point.name] = describe(error)
            warn(f"The {base.__name__.lower()} plug-in '{point.name}' is broken, and left out. {describe(error)}")
    return installed


def registry(base: type[Plugin]) -> Registry[Plugin]:
    return _registry(cast(Any, base))


def open_tasks() -> list[str]:
    """The names of the installed tasks whose data can be downloaded."""
    return [name for name, task in registry(Task).classes.items() if task.source and task.source.downloads]


def _from_file(path: Path) -> ModuleType:
    """Runs the file and its helpers as they are now. Python's bytecode cache can miss an edit in the same second."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    module = ModuleType(f"bench_plugin_{digest(str(path.resolve()))}")
    module.__file__ = str(path.resolve())
    folder, bytecode = path.resolve().parent, sys.dont_write_bytecode
    for helper in _helpers.pop(folder, ()):
        sys.modules.pop(helper, None)
    sys.modules[module.__name__], sys.dont_write_bytecode = module, True
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        stop_if_interrupted(error)
        raise InputError(f"The plug-in {path} is broken. {describe(error)}") from None
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = bytecode
        _helpers[folder] = [name for name in sys.modules.keys() - before if lies_in(sys.modules[name], folder)]
    for method in _named(module, Method):
        note_source(method)  # now, while its helpers are those that it imported
    return module


def find(base: type[Plugin], name: str, any_name: bool = False) -> type[Plugin]:
    """The plug-in with a name, in `path.py`, or at `path.py:name` where the file has several.

    With `any_name`, that of a file may have an installed one's name, as a saved model's method may.
    """
    kind, known = base.__name__.lower(), registry(base)
    if not (match := re.fullmatch(r"(.+\.py)(?::(\w+))?", name)):
        if name in known.classes:
            return known.classes[name]
        broken = name in known.broken and f"The {kind} plug-in '{name}' is broken. {known.broken[name]}"
        raise InputError(broken or unknown(kind, name, known.classes))
    file, named = match[1], _named(_from_file(Path(match[1]).expanduser()), base)
    classes = {plugin.name: plugin for plugin in named if match[2] in (None, plugin.name)}
    if len(classes) != 1:
        choices = " or ".join(f"{file}:{plugin.name}" for plugin in named)
        fix = f"Write {choices}." if named else f"It needs a subclass of bench.{base.__name__} with a `name`."
        raise InputError(f"{name} defines {'several' if classes else f'no {kind}'}. {fix}")
    ((name, plugin),) = classes.items()
    if not any_name and name in known.classes and inspect.getfile(known.classes[name]) != str(Path(file).resolve()):
        raise InputError(f"{file}: the name '{name}' is taken by an installed {kind}. Choose another `name`.")
    return plugin


def _folder_and_metric(spec: str | Path) -> tuple[Path, str]:
    whole, (folder, _, metric) = Path(spec).expanduser(), str(spec).rpartition(":")
    return (Path(folder).expanduser(), metric) if folder and not whole.is_dir() else (whole, "")


def is_folder(spec: str | Path) -> bool:
    """Whether a task is named by its folder. A task's bare name is that task, even beside a folder of that name."""
    return (isinstance(spec, Path) or spec not in registry(Task).classes) and _folder_and_metric(spec)[0].is_dir()


def load_task(spec: str | Path | type[Task]) -> Task:
    """A task by name, plug-in file, task.toml or WRENCH folder, with its declaration checked."""
    from bench.data.task_file import OwnTask
    from bench.runs.declarations import check_declaration

    if isinstance(spec, type):
        task = spec()
    elif str(spec).lower().endswith(".toml"):
        task = OwnTask(Path(spec).expanduser(), lambda name: find(Task, name)())
        installed = registry(Task).classes.get(task.name)
        if installed and not (is_built_in(installed) and keeps_its_name(task.name)):
            raise InputError(f"{spec}: the name '{task.name}' is taken by a built-in task. Choose another.")
    elif is_folder(spec):
        folder, metric = _folder_and_metric(spec)
        task = WrenchFolder(folder, registry(Task).classes, metric)
    else:
        task = find(Task, str(spec))()
    try:
        check_declaration(task)
    except InputError as error:
        raise InputError(f"{task.name if isinstance(spec, type) else spec}: {error}") from None
    return task
