"""Workers are forks here, which import nothing again. tests/cli/test_environment.py starts one as a sweep does."""

import json
import multiprocessing
from functools import partial
from pathlib import Path

import loky
import pytest

import bench
from bench.runs.launch.workers import environments
from support import START_METHOD, write

DYING = """
import os, signal
from bench.methods.references import Majority

class Dying(Majority):
    name = "dying"
    def fit(self, run, documents):
        if run.seed == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(run, documents) if run.seed == 1 else 1 / 0
"""
GROWING = """
import loky, os, pathlib
from bench.methods.references import Majority

class Growing(Majority):
    name = "growing"
    def fit(self, run, documents):
        loky.process_executor._MEMORY_LEAK_CHECK_DELAY = 0  # or it looks at the memory only once a second
        loky.process_executor._MAX_MEMORY_LEAK_SIZE = 20_000_000
        pathlib.Path(f"worker-{os.getpid()}").touch()
        if run.seed == 1:
            os.ballast = b"x" * 30_000_000
        return super().fit(run, documents)
"""


@pytest.fixture(autouse=True)
def _forked(monkeypatch):
    context = multiprocessing.get_context(START_METHOD)
    monkeypatch.setattr(loky, "ProcessPoolExecutor", partial(loky.ProcessPoolExecutor, context=context))


def test_a_failed_or_killed_run_does_not_stop_a_sweep(cli):
    line = f"sweep --method={write('dying.py', DYING)},majority --task=cssrs --sample --seeds=0-2 --jobs=2 --json"
    done = cli(*line.split())
    result = json.loads(done.out)
    assert done.status == 1
    assert [(run["method"], run["seed"]) for run in result["runs"]] == [
        ("dying", 1),
        *(("majority", s) for s in range(3)),
    ]
    messages = {failure["seed"]: failure["message"] for failure in result["failed"]}
    assert ("was killed" in messages[0], "ZeroDivisionError in dying.py" in messages[2]) == (True, True)


def test_a_worker_that_has_grown_is_replaced_without_a_warning(recwarn):
    result = bench.sweep(str(write("growing.py", GROWING)), "cssrs", seeds="0-2", jobs=1, sample=True)
    assert (len(result["runs"]), len(list(Path().glob("worker-*")))) == (3, 2)
    assert [str(one.message) for one in recwarn if "worker" in str(one.message)] == []


def test_a_finished_sweep_is_read_again_with_no_worker(monkeypatch):
    first = bench.sweep("majority", "cssrs", seeds=0, sample=True)
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert bench.sweep("majority", "cssrs", seeds=0, sample=True, jobs=2)["runs"] == first["runs"]


def test_workers_share_the_gpus_and_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    found = environments(3, ["4", "7"], cores=12)
    assert [(one["CUDA_VISIBLE_DEVICES"], one["OMP_NUM_THREADS"]) for one in found] == [
        ("4", "4"),
        ("7", "4"),
        ("4", "4"),
    ]
