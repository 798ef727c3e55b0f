"""Ctrl-C, a full disk, and a terminal that is not UTF-8."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from support import own_task, write

DISGUISING = """
import bench, signal

def interrupted():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        pass
    raise ImportError("as a compiled library does")

class Disguising(bench.Learner):
    name = "disguising"
    def {}(self, *arguments):
        interrupted()
"""
WAITING = """
import pathlib, time
from bench.methods.references import Majority

class Waiting(Majority):
    name = "waiting"
    def fit(self, run, documents):
        print("noise", flush=True)
        if run.seed == 1:
            pathlib.Path("started").touch()
            time.sleep(60)
        return super().fit(run, documents)
"""


@pytest.mark.parametrize(
    "hook", ["fit", "why_not", "unused(self): ...\n    interrupted()\n    def other"], ids=["run", "plan", "load"]
)
def test_ctrl_c_is_no_error_whatever_it_is_turned_into(cli, hook):
    done = cli("run", f"--method={write('m.py', DISGUISING.format(hook))},majority", f"--task={own_task()}")
    assert (done.status, "Error" in done.err, "Interrupted" in done.err) == (130, False, True)
    assert not list(Path().rglob("*.json"))


@pytest.mark.skipif(os.name != "posix", reason="process groups are POSIX's")
def test_ctrl_c_stops_a_sweeps_workers_quietly_and_keeps_what_they_have_finished():
    line = [sys.executable, "-m", "bench", "sweep", f"--method={write('m.py', WAITING)}", f"--task={own_task()}"]
    with subprocess.Popen(line, stdout=PIPE, stderr=PIPE, text=True, start_new_session=True) as process:
        while not Path("started").exists() and process.poll() is None:
            time.sleep(0.1)
        os.killpg(process.pid, signal.SIGINT)
        printed, said = process.communicate(timeout=50)
    assert (process.returncode, "Traceback" in said, "failed" in said) == (130, False, False)
    assert (printed, "noise" in said, len(list(Path().rglob("waiting-seed*.json")))) == ("", True, 1)


@pytest.mark.parametrize(
    ("writer", "error", "path"),
    [
        ("numpy.savez", OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), "majority-seed0-"),
        ("bench.training.model.save_file", Exception(f"I/O error: {os.strerror(errno.ENOSPC)}"), "seed-0"),
    ],
)
def test_a_full_disk_names_the_path(cli, monkeypatch, writer, error, path):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(writer, fail)
    done = cli("run", "--method=majority", f"--task={own_task()}", "--seeds=0", "--save=models")
    assert done.status == 1
    assert path in done.err.partition("no space left for ")[2]
    assert not list(Path().rglob("unfinished-*"))


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_output_takes_the_encoding_of_stdout_and_files_stay_utf_8(cli, recorded, monkeypatch, encoding):
    def printed(*line):
        with Path("out").open("w", encoding=encoding) as stream, monkeypatch.context() as patched:
            patched.setattr(sys, "stdout", stream)
            assert cli(*line).status == 0
        return Path("out").read_bytes()

    table = printed("compare", "rules", "baseline", "--task=chats", f"--results={recorded}").decode(encoding)
    assert ("-----" in table, "\\u" in table) == (True, False)
    assert b"lambda_e" in printed("list")
    assert b"--grid" in printed("sweep", "--help")
    assert "±" in printed("report", f"--results={recorded}", "--format=markdown").decode("utf-8")
