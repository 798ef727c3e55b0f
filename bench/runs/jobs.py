"""From a command's lists of methods, tasks and seeds to its jobs, and the lines that say what will run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bench.data.labellers import CROWD, chosen_labellers
from bench.display.console import say, warn
from bench.model.hardware import Hardware, processes
from bench.model.hub import encoder_name
from bench.runs import plugins
from bench.runs.composition import Composition, MethodSpec
from bench.runs.options import Options, Seeds, as_list, parse_seeds
from bench.runs.plan import Job, TaskSpec
from bench.runs.planning import Session
from bench.settings import LATEST
from bench.training.method import Method

EACH_LABELLER = "each_labeller"

Methods = MethodSpec | Sequence[MethodSpec]
Tasks = TaskSpec | Sequence[TaskSpec]


def method_specs(method: Methods) -> tuple[list[MethodSpec], bool]:
    """The methods, and whether `all` was among them: then one that does not fit is merely skipped."""
    named: list[MethodSpec] = as_list(method)
    installed = plugins.registry(Method).classes
    every = sorted(installed, key=lambda name: installed[name].kind != "baseline")
    return list(dict.fromkeys(m for spec in named for m in (every if spec == "all" else [spec]))), "all" in named


def make_jobs(methods: Sequence[MethodSpec], task: Tasks, seeds: Seeds, variants: Iterable[Options]) -> list[Job]:
    tasks: list[TaskSpec] = as_list(task)
    numbers, options = parse_seeds(seeds), list(variants)
    pairs = [pair for own in options for pair in zip(methods, _for_each(methods, own), strict=True)]
    return [Job(t, m, seed, own) for t in tasks for pair in pairs for m, own in _expanded(t, *pair) for seed in numbers]


def _expanded(spec: TaskSpec, method: MethodSpec, options: Options) -> list[tuple[MethodSpec, Options]]:
    """`each_labeller` stands for `vote+alone`, once with each of the task's labellers."""
    if not _is_each_labeller(method):
        return [(method, options)]
    task = plugins.load_task(spec)
    names = chosen_labellers(str(options.settings.get("labellers", "")), task.labellers, task.crowd)
    own = [with_settings(options, labellers="crowd" if name == CROWD else name) for name in names]
    return [("vote+alone", one) for one in own or [options]]


def _is_each_labeller(method: MethodSpec) -> bool:
    return method == EACH_LABELLER and method not in plugins.registry(Method).classes


def _for_each(methods: Sequence[MethodSpec], options: Options) -> list[Options]:
    """Where a plug-in has a setting whose name the engine took after 0.2.0, that flag reaches no other method."""
    newer = LATEST & options.settings.keys()
    classes = [
        Composition.parse(method).classes if newer and not _is_each_labeller(method) else () for method in methods
    ]
    owned = [newer.intersection(name for one in own for name in one.Options.model_fields) for own in classes]
    others = (set().union(*owned) - own for own in owned)
    return [replace(options, settings={n: v for n, v in options.settings.items() if n not in lost}) for lost in others]


def with_settings(options: Options, **values: bool | int | float | str) -> Options:
    return replace(options, settings={**options.settings, **values})


def announce(session: Session, jobs: Sequence[Job], elsewhere: bool = False) -> None:
    """Refuses wrong names, then names each task's profile, encoder and device. `elsewhere` is on a cluster."""
    session.check_names(jobs)
    for job in {job.task: job for job in jobs}.values():
        task, profile = session.task(job.task), session.profile(job.task, job.options)
        own = {(j.method, repr(j.options.settings)): j for j in jobs if j.task == job.task}.values()
        settings = [session.composition(j.method).resolve(task, profile, j.options.settings).settings for j in own]
        encoders = ", ".join(dict.fromkeys(encoder_name(one.encoder) for one in settings))
        hardware, count = Hardware.detect(settings[0]), processes().num_processes
        device = "chosen by Slurm" if elsewhere else hardware.name + (f" × {count}" if count > 1 else "")
        name = f"{task.name} (synthetic sample)" if job.options.sample else task.name
        say(f"Task {name}, profile {profile}, encoder {encoders}, device {device}", style="bold")
        if profile == "paper" and hardware.device.type == "cpu" and not elsewhere:
            warn("The paper profile can take days without a GPU. --profile light runs on a laptop.")
