"""A digest of a method's code, so that an edit which could change its results makes it run again."""

import ast
import inspect
import sys
import uuid
from collections.abc import Callable
from functools import cache
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import ModuleType

from bench.records.upgrades.sources import earlier_digests
from bench.storage import digest

_ENGINE = "bench.training."


@cache
def _source(module: ModuleType) -> str | None:
    path = Path(getattr(module, "__file__", None) or "")
    return decode_source(path.read_bytes()) if path.suffix == ".py" and path.is_file() else None


def _meaning(node: object) -> object:
    """A syntax tree as plain values, less docstrings and the descriptions of settings.

    Empty fields are left out, since each version of Python adds some.
    """
    if isinstance(node, list):
        return [_meaning(n) for n in node if not (isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))]
    if isinstance(node, ast.Constant) or not isinstance(node, ast.AST):
        return ascii(node.value if isinstance(node, ast.Constant) else node)
    parts = dict(ast.iter_fields(node))
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Field", "pydantic.Field"):
        parts["keywords"] = [keyword for keyword in node.keywords if keyword.arg != "description"]
    meanings = {name: _meaning(part) for name, part in parts.items() if part is not None}
    return type(node).__name__, {name: meaning for name, meaning in meanings.items() if meaning}


@cache
def _code_digest(text: str) -> str:
    return digest(_meaning(ast.parse(text)))


def _with_helpers(modules: list[ModuleType]) -> list[ModuleType]:
    """These modules, and whatever they import from their own folders or packages."""
    for module in modules:  # the list grows meanwhile
        if text := _source(module):
            folder = Path(inspect.getfile(module)).parent
            others = map(sys.modules.get, _imported(text, module.__package__))
            modules += {other for other in others if other and lies_in(other, folder)}.difference(modules)
    return modules


@cache
def _imported(text: str, package: str | None) -> list[str]:
    """The names of all that a module's text imports."""
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return names


def lies_in(module: ModuleType, folder: Path) -> bool:
    """Whether it is a file of this folder, or of a package in it, other than the engine and installed libraries."""
    file = getattr(module, "__file__", None)
    in_engine = module.__name__.partition(".")[0] == "bench" and not module.__name__.startswith("bench.methods.")
    if not file or in_engine:
        return False
    return folder in Path(file).parents[: module.__name__.count(".") + 2] and folder.name != "site-packages"


def _texts(method: type) -> dict[str, str]:
    """The text of each of the method's modules. It is empty for a class with no file, as in a notebook."""
    homes = [sys.modules[cls.__module__] for cls in method.__mro__[:-1] if not cls.__module__.startswith(_ENGINE)]
    texts = {module.__name__: _source(module) for module in _with_helpers(homes)}
    return {} if None in texts.values() else {name: text or "" for name, text in texts.items()}


note_source: Callable[[type], dict[str, str]] = cache(_texts)


def source_digest(method: type) -> str:
    """A digest of the method's code, without comments or layout. With no file to read, it is never the same twice."""
    texts = note_source(method).values()
    return digest(sorted(map(_code_digest, texts))) if texts else uuid.uuid4().hex[:16]


def source_digests(method: type) -> list[str]:
    """Every digest by which a record or a saved model may name the method's present code."""
    texts = list(note_source(method).values())
    return [source_digest(method), *earlier_digests(texts, list(map(_code_digest, texts)))]


def plug_in_digest(method: type) -> str:
    """A digest of a plug-in's own code. The built-in methods that it extends are left out: a release changes them."""
    texts = note_source(method)
    return digest(sorted(_code_digest(text) for module, text in texts.items() if not module.startswith("bench.")))


def extends_built_in(method: type) -> bool:
    return any(module.startswith("bench.") for module in note_source(method))
