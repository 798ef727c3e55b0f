"""A sweep on a real one-node Slurm that the test starts on loopback. Run it as root: pytest -m slurm"""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import command, write

PROGRAMS = ("mungekey", "munged", "slurmctld", "slurmd", "sbatch", "srun")
pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif(not all(map(shutil.which, PROGRAMS)) or os.geteuid() != 0, reason="needs Slurm, munge and root"),
]

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={home}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=small Nodes={host} Default=YES
"""
FAILING = """
import os, subprocess, time, bench

class Failing(bench.Method):
    name = "failing"
    def training_set(self, run, documents):
        if run.seed == 0:
            subprocess.run(["scancel", "{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}".format(**os.environ)])
            os._exit(1)
        raise ValueError
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition):
    for _ in range(120):
        if condition():
            return
        time.sleep(0.5)
    pytest.fail("Slurm did not start")


@pytest.fixture
def slurm(monkeypatch):
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(*line):
            process = stack.enter_context(subprocess.Popen(line))
            stack.callback(process.terminate)

        config = CONFIG.format(host=socket.gethostname().partition(".")[0], home=home, ports=[free_port(), free_port()])
        monkeypatch.setenv("SLURM_CONF", str(write(home / "slurm.conf", config)))
        home.chmod(0o755)
        subprocess.run(["mungekey", "-c", "-k", home / "munge.key"], check=True)
        files = (f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "log", "seed"))
        start("munged", "--foreground", f"--socket={home}/munge.socket", *files)
        wait_until((home / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: b"idle" in subprocess.run(["sinfo"], capture_output=True, check=False).stdout)
        yield


def test_a_sweep_runs_as_a_job_array_and_names_its_failures(slurm, encoder):
    line = ["sweep", f"--method=baseline,{write('failing.py', FAILING)}", "--task=cssrs", "--sample", "--seeds=0,1"]
    line += [f"--encoder={encoder}", "--set=epochs=2", "--slurm", "--time=10", "--memory=2G", "--json"]
    refused = command(*line, "--partition=absent")
    assert (refused.status, "Slurm refused" in refused.err) == (2, True)
    done = command(*line, "--partition=small")
    assert done.status == 1, done.err
    result = json.loads(done.out)
    assert [(run["method"], run["seed"]) for run in result["runs"]] == [("baseline", 0), ("baseline", 1)]
    cancelled, raised = (failure["message"] for failure in result["failed"])
    assert ("ended early" in cancelled, "ValueError" in raised) == (True, True)


SLOW = """
import os, signal, time, bench

class Slow(bench.Learner):
    name = "slow"
    def fit(self, run, documents):
        os.kill(os.getpid(), signal.SIGUSR2)  # Slurm's warning, a minute early
        time.sleep(60)
"""


def test_a_run_that_reaches_its_time_limit_says_to_raise_it(slurm):
    done = command(
        "sweep", f"--method={write('slow.py', SLOW)}", "--task=cssrs", "--sample", "--seeds=0", "--slurm", "--time=5"
    )
    assert (done.status, "ended early. Raise --time" in done.err) == (1, True), done.err
