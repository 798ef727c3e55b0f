"""`bench list`: methods, tasks, their settings, and which pairs run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from bench.commands._arguments import checked
from bench.data.task import Task
from bench.display.blocks import Block, Grid, Heading, first_line
from bench.display.result import Result
from bench.profiles import PROFILES, profile_settings
from bench.runs import plugins
from bench.runs.composition import Composition
from bench.runs.jobs import Methods, Tasks, method_specs
from bench.runs.options import as_list
from bench.runs.plan import TaskSpec
from bench.runs.requirements import unmet_by_task
from bench.settings import MethodSettings, Settings, pick
from bench.training.method import Method
from bench.training.selector import Selector

_TASK_CELLS = itemgetter("name", "data", "metric", "summary")


def _settings(model: type[MethodSettings]) -> dict[str, dict[str, Any]]:
    defaults = model().model_dump(mode="json")
    return {name: {"default": defaults[name], "description": f.description} for name, f in model.model_fields.items()}


def _method(composition: Composition) -> dict[str, Any]:
    return {
        "name": composition.name,
        "kind": composition.kind,
        "summary": " ".join(map(first_line, composition.classes)),
        "citation": "; ".join(dict.fromkeys(filter(None, (method.citation for method in composition.classes)))),
        "settings": {name: facts for m in composition.classes for name, facts in _settings(m.Options).items()},
    }


def _task(task: Task) -> dict[str, Any]:
    return {
        "name": task.name,
        "summary": first_line(type(task)),
        "citation": task.citation,
        "data": "own" if task.source is None else "restricted" if task.restricted else "open",
        "metric": task.schema.metric,
        "labels": list(task.schema.labels),
        "codes": list(task.schema.codes),
        "heads": {h.name: {"unit": h.unit, "role": h.role, h.kind: [*h.classes]} for h in task.schema.heads},
        "rules": {group: list(rules) for group, rules in task.schema.rules.items()},
        "pools": list(task.pools),
    }


def _shared_settings() -> Grid:
    columns = {
        f"{profile}, {'codes' if codes else 'labels'}": pick(Settings, profile_settings(profile, codes))
        for profile in PROFILES
        for codes in (False, True)
    }
    rows = [
        (name, *(str(getattr(settings, name)) for settings in columns.values()), field.description or "")
        for name, field in Settings.model_fields.items()
    ]
    return Grid("Shared, by profile and kind of task", ("Setting", *columns, "Meaning"), rows)


def _method_settings(methods: Sequence[Mapping[str, Any]]) -> Grid:
    owners = defaultdict(list)
    for method in methods:
        for name, facts in method["settings"].items():
            owners[name, str(facts["default"]), facts["description"] or ""].append(method["name"])
    rows = [(*setting, ", ".join(names)) for setting, names in owners.items()]
    return Grid("The methods' own", ("Setting", "Default", "Meaning", "Methods"), rows)


@checked
def catalogue(method: Methods = "all", task: Tasks | None = None) -> Result:
    """Describes what is installed, or the methods and tasks named. No data is read."""
    compositions = [Composition.parse(spec) for spec in method_specs(method)[0]]
    specs: list[TaskSpec] = as_list(task or list(plugins.registry(Task).classes))
    tasks = [plugins.load_task(spec) for spec in specs]
    why_not = {
        (c.name, t.name): unmet_by_task(c.resolve(t, "light", {}).methods, t, t.pools)
        for c in compositions
        for t in tasks
    }
    methods, described = [_method(composition) for composition in compositions], [_task(one) for one in tasks]
    ticks = [(c.name, *("-" if why_not[c.name, t.name] else "yes" for t in tasks)) for c in compositions]
    selectors = {name: first_line(selector) for name, selector in plugins.registry(Selector).classes.items()}
    blocks: list[Block] = [
        Grid("Methods", ("Method", "Kind", "What it does"), [(m["name"], m["kind"], m["summary"]) for m in methods]),
        Grid("Tasks", ("Task", "Data", "Ranked by", "What it is"), [*map(_TASK_CELLS, described)]),
        Grid("Selectors, for --set select=NAME and `bench next`", ("Selector", "What it buys"), [*selectors.items()]),
        Grid("Which pairs run. --method or --task shows why not", ("Method", *(one.name for one in tasks)), ticks),
    ]
    if (task or method != "all") and (reasons := [(*pair, why) for pair, why in why_not.items() if why]):
        blocks.append(Grid("", ("Method", "Task", "Why not"), reasons))
    theirs = _method_settings(methods)
    blocks += [Heading("Settings, for --set"), _shared_settings(), *([theirs] if theirs.rows else [])]
    values = {
        "methods": methods,
        "tasks": described,
        "pairs": [{"method": m, "task": t, "runs": why is None, "why_not": why} for (m, t), why in why_not.items()],
        "selectors": selectors,
        "settings": _settings(Settings),
        "broken": {**plugins.registry(Method).broken, **plugins.registry(Task).broken},
    }
    return Result(values, blocks)
