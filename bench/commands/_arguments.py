"""Refuses an argument of the wrong kind by its name, before it can fail somewhere else with a TypeError."""

import inspect
import numbers
import os
from collections import abc
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, Unpack, get_args, get_origin

import numpy as np

from bench.data.tables.frames import InMemory
from bench.exceptions import InputError, unknown

_P = ParamSpec("_P")
_Returned = TypeVar("_Returned")
_ACCEPTED: Mapping[Any, Any] = {
    Path: os.PathLike,
    int: numbers.Integral,
    float: numbers.Real,
    bool: (numbers.Integral, np.bool_, NoneType),
    Any: object,
    InMemory: object,  # `as_table` says what is wrong with it
}
_NOUNS: Mapping[Any, str] = {
    **{str: "a string", Path: "a path", int: "a whole number", float: "a number", bool: "a boolean", type: "a class"},
    **{abc.Sequence: "a list", abc.Iterable: "a list", abc.Mapping: "a dict"},
}
_TABLE = " To learn from a table in memory, use bench.Classifier, or make it a task with bench.new."


def _choices(annotation: Any) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """The types of a union, each with its parameters."""
    origin, parameters = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        yield from (choice for member in parameters for choice in _choices(member))
    else:
        yield (str, ()) if origin is Literal else (origin or annotation, parameters)


def _misfit(value: Any, annotation: Any) -> str | None:
    """The name of the value's type, if the annotation does not allow it or one of its items."""
    choices, misfit = dict(_choices(annotation)), type(value).__name__
    if isinstance(value, numbers.Real) and str in choices and choices.keys().isdisjoint((Path, abc.Iterable)):
        return None  # such as a label that is a number
    for kind, parameters in _choices(annotation):
        if not isinstance(value, _ACCEPTED.get(kind, kind)):
            continue
        if kind is type:
            misfit = "" if issubclass(value, parameters) else f"type[{value.__name__}]"
        elif kind in (abc.Mapping, abc.Sequence):
            items = value.values() if kind is abc.Mapping else value
            inner = next(filter(None, (_misfit(item, parameters[-1]) for item in items)), None)
            misfit = f"{type(value).__name__} of {inner}" if inner else ""
        else:
            misfit = ""
        if not misfit:
            return None
    return misfit


def check_arguments(function: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """Checks values, by name, against the function's annotations. None may stand for an empty default."""
    parameters, annotations = inspect.signature(function).parameters, dict[str, Any]()
    empty = {name for name, parameter in parameters.items() if not parameter.default}
    for name, parameter in parameters.items():
        hint = Any if parameter.annotation is parameter.empty else parameter.annotation
        annotations |= get_args(hint)[0].__annotations__ if get_origin(hint) is Unpack else {name: hint}
    for name in given:
        if name not in annotations:
            raise InputError(unknown("argument", name, annotations))
        if (misfit := _misfit(given[name], annotations[name])) and not (given[name] is None and name in empty):
            *others, last = dict.fromkeys(
                _NOUNS.get(kind, f"a {kind.__name__}")
                for kind, _ in _choices(annotations[name])
                if kind is not NoneType
            )
            advice = _TABLE if name == "task" and hasattr(given[name], "shape") else ""
            kinds = f"{', '.join(others)} or {last}" if others else last
            raise InputError(f"`{name}` must be {kinds}, but has the type {misfit}.{advice}")


def checked(function: Callable[_P, _Returned]) -> Callable[_P, _Returned]:
    names = list(inspect.signature(function).parameters)

    @wraps(function)
    def checking(*arguments: _P.args, **keywords: _P.kwargs) -> _Returned:
        check_arguments(function, dict(zip(names, arguments, strict=False)) | keywords)
        return function(*arguments, **keywords)

    return checking
