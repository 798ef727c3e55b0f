"""From a command's lists of methods, tasks and seeds to its jobs, and the lines that say what will run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bench.data.labellers import CROWD, chosen_labellers
from bench.display.console import say, warn
from bench.model.hardware import Hardware, processes
from bench.model.hub import encoder_name
from bench.runs import plugins
from bench.runs.composition import MethodSpec
from bench.runs.options import Options, Seeds, as_list, parse_seeds
from bench.runs.plan import Job, TaskSpec
from bench.runs.session import Session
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
    numbers, pairs = parse_seeds(seeds), [(method, options) for options in variants for method in methods]
    runs = [(spec, *run) for spec in tasks for pair in pairs for run in _expanded(spec, *pair)]
    return [Job(spec, method, seed, options) for spec, method, options in runs for seed in numbers]


def _expanded(spec: TaskSpec, method: MethodSpec, options: Options) -> list[tuple[MethodSpec, Options]]:
    """`each_labeller` stands for `vote+alone`, once with each of the task's labellers."""
    if method != EACH_LABELLER:
        return [(method, options)]
    task = plugins.load_task(spec)
    names = chosen_labellers(str(options.settings.get("labellers", "")), task.labellers, task.crowd)
    variants = [with_settings(options, labellers="crowd" if name == CROWD else name) for name in names]
    return [("vote+alone", variant) for variant in variants or [options]]


def with_settings(options: Options, **values: bool | int | float | str) -> Options:
    return replace(options, settings={**options.settings, **values})


def announce(session: Session, jobs: Sequence[Job], elsewhere: bool = False) -> None:
    """Refuses wrong names, then names each task's profile, encoder and device. `elsewhere` is on a cluster."""
    session.check_names(jobs)
    for job in {job.task: job for job in jobs}.values():
        task, profile = session.task(job.task), session.profile(job.task, job.options)
        variants = {(j.method, repr(j.options.settings)): j for j in jobs if j.task == job.task}.values()
        settings = [session.composition(j.method).resolve(task, profile, j.options.settings).settings for j in variants]
        encoders = ", ".join(dict.fromkeys(encoder_name(one.encoder) for one in settings))
        hardware, count = Hardware.detect(settings[0]), processes().num_processes
        device = "chosen by Slurm" if elsewhere else hardware.name + (f" × {count}" if count > 1 else "")
        name = f"{task.name} (synthetic sample)" if job.options.sample else task.name
        say(f"Task {name}, profile {profile}, encoder {encoders}, device {device}", style="bold")
        if profile == "paper" and hardware.device.type == "cpu" and not elsewhere:
            warn("The paper profile can take days without a GPU. --profile light runs on a laptop.")
