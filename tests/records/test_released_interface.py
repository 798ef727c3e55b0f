"""A program written against a release keeps working. `released/*/interface.json` was made by `interface`, there."""

import inspect
import json

import click

import bench
from bench.cli import bench as command_line
from support import ROOT, own_task

RELEASES = sorted(ROOT.glob("tests/records/released/*/interface.json"))


def signature(function):
    """A line for each parameter: how it may be passed, and its default where that is a plain value."""
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind is parameter.VAR_KEYWORD:
            unpacked = getattr(parameter.annotation, "__args__", ())
            yield from (f"({key}=)" for options in unpacked for key in options.__optional_keys__)
        elif not name.startswith("_"):
            yield f"({name}=)"
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                yield f"({name} at {place})"
            if isinstance(parameter.default, bool | int | float | str | None):
                yield f"({name}={parameter.default!r})"
            if parameter.default is parameter.empty:
                yield f"({name} required)"


def names():
    for name in bench.__all__:
        value = getattr(bench, name)
        yield name
        if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
            yield from (name + line for line in signature(value))
        for owner in value.__mro__ if inspect.isclass(value) else ():
            members = vars(owner) if owner.__module__.startswith("bench") else {}
            for member in (member for member in members if not member.startswith(("_", "model_"))):
                yield f"{name}.{member}"
                if inspect.isroutine(method := getattr(value, member)) and callable(method):
                    yield from (f"{name}.{member}{line}" for line in signature(method))


def flags(command, path):
    yield path
    for parameter in command.params:
        yield from (f"{path} {flag}" for flag in parameter.opts)
        if parameter.required:
            yield f"{path} ({parameter.name} required)"
    for name, inner in command.commands.items() if isinstance(command, click.Group) else ():
        yield from flags(inner, f"{path} {name}")


def keys(value, path):
    yield path
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from keys(inner, f"{path}.{key}")
    for item in value if isinstance(value, list) else ():
        yield from keys(item, path)


def outputs(encoder):
    task, settings = own_task(), {"epochs": 2, "min_epoch_steps": 4}
    quick = {"encoder": encoder, "settings": settings, "seeds": "0,1"}
    yield "run", bench.run("baseline,rules", task, save="models", **quick)
    yield "run", bench.run("majority", "cssrs", sample=True, seeds=0)
    yield "sweep", bench.sweep("baseline", task, grid={"labels": ["50%"]}, jobs=0, **quick)
    yield "sweep", bench.sweep("baseline", task, dry_run=True, **quick)
    yield "tune", bench.tune("baseline", task, trials=1, results="tuned", **quick)
    yield "report", bench.report("helpline")
    yield "compare", bench.compare("rules", "baseline", task)
    yield "errors", dict.fromkeys(bench.errors("rules", task, against="baseline"))
    yield "predict", bench.predict("models/rules", "chats.csv", out="labelled.csv")
    yield "score", bench.score(task, "labelled.csv")
    yield "data check", bench.check_data(task)
    yield "data sample", bench.write_sample(task, "sample")
    yield "data fetch", bench.fetch_data(task, data="carried", encoder=encoder)
    yield "list", bench.catalogue()
    yield "new", bench.new("method", "mine")
    yield "check", bench.check("majority", "cssrs")
    yield "reproduce", bench.reproduce("medina2023", task, profile="light", **{**quick, "seeds": 0})
    yield (
        "leaderboard",
        dict.fromkeys(bench.leaderboard(results=ROOT / "results", check=True, out=ROOT / "leaderboard.md")),
    )


def interface(encoder):
    listed = bench.catalogue()
    return {
        *names(),
        *flags(command_line, "bench"),
        *(f"{kind}: {entry['name']}" for kind in ("methods", "tasks") for entry in listed[kind]),
        *(
            key
            for command, value in outputs(encoder)
            for key in keys(json.loads(json.dumps(value)), f"{command} --json")
        ),
    }


def test_released_names_signatures_flags_and_json_keys_stay(encoder):
    today = interface(encoder)
    assert RELEASES
    for release in RELEASES:
        released = set(json.loads(release.read_text(encoding="utf-8")))
        assert {line for line in released - today if not line.endswith(" required)")} == set(), release
        newly_required = {line for line in today - released if line.endswith(" required)")}
        assert {line for line in newly_required if line.partition("(")[0].strip() in released} == set(), release
