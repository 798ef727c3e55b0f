"""What several test files share."""

import csv
import json
import multiprocessing
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

from bench import Batch, Output, catalogue
from bench.cli import main
from bench.runs.options import Options
from bench.runs.plan import Job
from bench.runs.session import Session
from bench.runs.trial import fit, forget

ROOT = Path(__file__).parents[1]
OPEN_DATA = Path(os.environ.get("BENCH_TEST_DATA", ROOT.parent / "shared" / "data"))
needs_open_data = pytest.mark.skipif(not OPEN_DATA.is_dir(), reason="no open data: name its folder in BENCH_TEST_DATA")
START_METHOD = "spawn" if torch.cuda.is_available() else "fork"  # CUDA cannot be forked
NO_DROPOUT = {"dropout": 0.0, "context_dropout": 0.0}
FEW_STEPS = {"epochs": 2, "min_epoch_steps": 2, "calibration_folds": 0}
"""Settings for a short run in minibatches."""
ROUGH = {"solver_tolerance": 1e-2, "calibration_folds": 0}
"""Settings for a short run of the solver."""

VARIANTS = {
    *("codebook_placebo", "tap_placebo", "vote_placebo", "mvl_placebo", "pl_placebo", "wrong_rule"),
    *("rules_no_code", "rules_codes", "rules_joint", "mvl_sent_mask", "mvl_beged", "dawid_skene", "metal"),
    *("pl_anxiety", "pl_depression_anxiety", "pl_offtopic", "offtopic_gold"),
}
"""Methods that train as another does, but on other text, targets or rules."""

TASK_FILE = """name = "helpline"
file = "chats.csv"
labels = ["lower", "higher"]
codes = ["ideation", "plan"]
coded_role = "client"
{}
[rules]
codes = ["plan -> ideation"]
joint = ["label.lower -> not plan"]
"""


def needs_gpu(test):
    return pytest.mark.gpu(pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")(test))


def case(*values, usual):
    """A test's parameters. Unless they are `usual`, only `pytest -m exhaustive` tries them."""
    return pytest.param(*values, marks=() if usual else pytest.mark.exhaustive)


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def python(*arguments, **environment):
    line = [sys.executable, *map(str, arguments)]
    changed = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    done = subprocess.run(line, capture_output=True, text=True, env=changed, timeout=900, check=False)
    return Finished(done.returncode, done.stdout, done.stderr)


def command(*arguments, launcher=(), **environment):
    """Runs the command in a process of its own."""
    return python(*launcher, "-m", "bench", *arguments, **environment)


def _run_logged(name, program, arguments, environment):
    os.environ.update(environment)
    sys.stdout, sys.stderr = (Path(f"{name}.{stream}").open("w", encoding="utf-8") for stream in ("out", "err"))  # noqa: SIM115
    program(arguments)


def started(name, *arguments, program=main, **environment):
    """Starts the command in a fork, which need not import anything again. It prints to NAME.out and NAME.err."""
    given = name, program, [*map(str, arguments)], environment
    process = multiprocessing.get_context(START_METHOD).Process(target=_run_logged, args=given)
    process.start()
    return process


def exit_status(process):
    process.join(600)
    return process.exitcode


def fitting_tasks(method):
    return [pair["task"] for pair in catalogue(method)["pairs"] if pair["runs"]]


def flags(**settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8", newline="")
    return Path(path)


def write_csv(path, rows, encoding="utf-8", **dialect):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def chat_rows():
    """A header, and 15 sessions of three rows, with ids and texts that careless readers change."""
    texts = ["None", "NA", 'She said "no", twice; then left', "two\nlines", "café 007", "null"]
    rows = [["document", "role", "text", "codes", "label", "order"]]
    for number in range(15):
        label, codes = ("higher", "ideation;plan") if number % 3 == 0 else ("lower", "none")
        rows += [
            [f"{number:03}", "client", texts[number % 6], codes if number < 12 else "", label, "1"],
            [f"{number:03}", "helper", f"reply {number}", "", label, "2"],
            [f"{number:03}", "client", f"more {number}", "ideation" if number < 12 else "", "", "10"],
        ]
    return rows


def within(old, new):
    """Whether a later release's JSON says all that the earlier one's did."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return new == pytest.approx(old, abs=1e-5)


def own_task(rows=None, extra=""):
    write_csv("chats.csv", chat_rows() if rows is None else rows)
    return write("task.toml", TASK_FILE.format(extra))


def plan_of(method, task, seed=0, **options):
    return Session().plan(Job(task, method, seed, Options.of(**options)))


def fitted(method, task, seed=0, **options):
    """The fitted model, and its split."""
    plan = plan_of(method, task, seed, **options)
    try:
        return fit(plan)
    finally:
        forget(plan)


def probabilities(results, part="test"):
    """Record name → all the probabilities beside it."""
    found = {}
    for path in Path(results).rglob("*.npz"):
        with np.load(path) as arrays:
            parts = (arrays[f"{part}_{kind}_probabilities"].ravel() for kind in ("label", "code"))
            found[path.name.rpartition("-")[0]] = np.concatenate(list(parts))
    return found


def logits_batch(codes, labels, sizes):
    """An output and its batch, for documents with `sizes` coded segments."""
    sizes = torch.tensor(sizes)
    owner = torch.repeat_interleave(torch.arange(len(sizes)), sizes)
    known = torch.ones(len(sizes), dtype=torch.bool)
    position = torch.arange(len(owner)) - (sizes.cumsum(0) - sizes)[owner]
    batch = Batch(sizes * 0, known, known, torch.zeros_like(codes), owner >= 0, owner, position, int(sizes.max()))
    return Output(labels, codes), batch


def random_rule(draw, names, depth=3, existentials=True):
    if depth == 0 or draw.random() < 0.2:
        return draw.choice(names)
    a, b = (random_rule(draw, names, depth - 1, existentials) for _ in range(2))
    forms = [f"not ({a})", *(f"({a}) {operator} ({b})" for operator in ("and", "or", "->", "<->"))]
    return draw.choice([*forms, f"any({a})"] if existentials else forms)
