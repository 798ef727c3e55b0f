import json
from contextlib import chdir

import numpy as np
import pytest
from torch.distributed.run import main as torchrun

import support
from support import FEW_STEPS, NO_DROPOUT, ROUGH, command, flags, own_task, probabilities, write

TWO_RANKS = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone", "--local-addr=127.0.0.1")
ON_CPU = {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo"}
EACH_COMMAND = """
import json, sys
from accelerate.state import AcceleratorState
from bench.cli import main

AcceleratorState._reset_state(True)  # a fork has the state of the process that runs the tests
for line in json.loads(sys.argv[1]):
    try:
        main(line)
    except SystemExit as stop:
        if stop.code:
            raise
    sys.stdout.flush()
"""
UNEQUAL = """
import os, bench
from bench.model import hardware

RANK = int(os.environ["RANK"])
hardware._capacity = lambda: [(True, 80), (False, 5)][RANK]
hardware._of_all_ranks.cache_clear()

class Unequal(bench.Method):
    name = "unequal"
    def training_set(self, run, documents):
        found = hardware.Hardware.detect(run.settings)
        open(f"rank{RANK}", "w").write(f"{found.token_budget} {found.precision}")
        return documents if RANK == 0 or run.seed == 0 else 1 / 0
"""


@pytest.fixture(scope="module")
def lines(encoder, tmp_path_factory):
    """Each case's command."""
    folder = tmp_path_factory.mktemp("task")
    with chdir(folder):
        task = own_task(extra='[pools]\ndepression = "x.csv"\n[levels]\nmedium = "higher"').resolve()
    run = ["run", "--sample", "--seeds=0", f"--encoder={encoder}", "--json"]
    own, voted = [*run, f"--task={task}"], [*run, "--task=youtube", "--gold=20", *flags(**FEW_STEPS)]
    in_steps = flags(**FEW_STEPS, **NO_DROPOUT, first_stage=0.5, batch_size=7, lr=1e-4)
    frozen = "--method=rules+mvl_ksum+pl_depression+constrained,self_training+linear"
    return {
        # Not `rules`: an untrained head lies in its corners, where a rounding error decides the gradient.
        "fine-tuned": [
            *own,
            *in_steps,
            "--method=tap+mvl_word_mask+semantic_loss",
            *flags(fine_tune=True, tap_tokens=999),
        ],
        "frozen": [*own, *in_steps, frozen, "--set=refit=False"],
        "solved": [*own, "--method=rules", *flags(calibration_folds=2, solver_tolerance=1e-2)],
        "codes": [*run, "--task=deli", "--method=dawid_skene+then_gold,relabel+alone", *flags(**ROUGH)],
        "votes": [
            *voted,
            "--method=metal+confident+mixed,fixmatch,setfit,cosine",
            *flags(fixmatch_threshold=0.5, setfit_rounds=1, refit=False),
        ],
    }


@pytest.fixture(scope="module")
def launched(lines, encoder, tmp_path_factory):
    """How the launch ended, and its folder. It runs every command. The last one fails."""
    folder = tmp_path_factory.mktemp("two")
    commands = [[*line, f"--results={folder / case}"] for case, line in lines.items()]
    with chdir(folder):
        failing = ["sweep", f"--method={write('unequal.py', UNEQUAL)}", "--task=cssrs", "--sample"]
        commands.append([*failing, f"--encoder={encoder}", *flags(**FEW_STEPS)])
        line = (
            f"--start-method={support.START_METHOD}",
            "--run-path",
            write("each.py", EACH_COMMAND),
            json.dumps(commands),
        )
        process = support.started("two", *TWO_RANKS[2:], *line, program=torchrun, BENCH_CACHE="cache", **ON_CPU)
    status = support.exit_status(process)
    return support.Finished(status, *((folder / f"two.{name}").read_text("utf-8") for name in ("out", "err"))), folder


@pytest.fixture(scope="module")
def on_two_ranks(lines, launched):
    """Each case's printed runs and results folder."""
    done, folder = launched
    assert len(done.out.splitlines()) == len(lines), done.err
    printed = zip(lines, done.out.splitlines(), strict=True)
    return {case: (json.loads(text)["runs"], folder / case) for case, text in printed}


def assert_same_probabilities(found, expected, tolerance):
    found = probabilities(found)
    for name, values in probabilities(expected).items():
        np.testing.assert_allclose(found[name], values, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("case", ["fine-tuned", "frozen", "solved"])
def test_two_ranks_give_the_one_process_result(lines, on_two_ranks, cli, case):
    runs, results = on_two_ranks[case]
    assert len(runs) == len(list(results.rglob("*.json"))) == len(cli(*lines[case], "--results=one").json["runs"])
    for run in runs:
        assert run["hardware"]["processes"] == 2
        assert any("iterations" in stage for stage in run["curve"]) == (case == "solved")
        assert len(run["documents"]["position"]) == len(set(run["documents"]["position"])) == 21
    assert_same_probabilities(results, "one", 2e-4)


@pytest.mark.parametrize("case", ["votes", "codes"])
def test_the_methods_on_votes_and_unlabelled_text_run_on_two_ranks(lines, on_two_ranks, cli, case):
    runs, results = on_two_ranks[case]
    assert len(runs) == len(cli(*lines[case], "--results=one").json["runs"]) > 1
    assert_same_probabilities(results, "one", 2e-3)


@pytest.mark.exhaustive
def test_every_method_that_fits_gives_the_one_process_result(lines, cli):
    line = ["--method=all" if word.startswith("--method") else word for word in lines["frozen"]]
    assert (
        command(*line, "--results=two", launcher=TWO_RANKS, **ON_CPU).status == cli(*line, "--results=one").status == 0
    )
    assert_same_probabilities("two", "one", 2e-3)


def test_ranks_agree_on_the_smaller_card_and_one_ranks_failure_ends_a_sweep(launched):
    done, folder = launched
    assert (done.status, "seed 1 failed. ZeroDivisionError in unequal.py" in done.err) == (1, True)
    assert {(folder / f"rank{rank}").read_text() for rank in (0, 1)} == {"2560 fp32"}
    assert len(list((folder / "results").rglob("*.json"))) == 1
