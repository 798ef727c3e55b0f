"""Speed benchmarks. They are not tests, and nothing here fails on a time.

    python tests/speed/run.py [NAME ...] [--data DIR] [--repeats N]
    python tests/speed/run.py --gpu [--data DIR]

Each times the product beside its rivals on the same inputs, in alternating runs, and first checks that they agree.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import commands
import encoding
import few_shot
import fine_tuning
import labelling
import rules
import torch
import votes

BENCHMARKS = {
    "encoding": encoding.encoding,
    "fine_tuning": fine_tuning.fine_tuning,
    "fine_tuning_fp32": partial(fine_tuning.fine_tuning, precision="fp32"),
    "conversations": fine_tuning.conversations,
    "crowded": commands.crowded,
    "rule_losses": rules.rule_losses,
    "rules_epoch": rules.rules_epoch,
    "cached_seeds": commands.cached_seeds,
    "short_commands": commands.short_commands,
    "finetune_seeds": commands.finetune_seeds,
    "scaling": commands.scaling,
    "label_models": votes.label_models,
    "relabel_on_codes": votes.relabel_on_codes,
    "solver_memory": votes.solver_memory,
    "few_shot": few_shot.few_shot,
    "label": labelling.label,
    "next": labelling.next_batch,
    "many_labels": commands.many_labels,
    "many_records": commands.many_records,
    "transcripts": commands.transcripts,
    "umd_check": commands.umd_check,
    "start_up": commands.start_up,
    "yang_table": commands.yang_table,
}
NEED_A_GPU = ("rules_epoch", "yang_table")
ON_A_GPU = ("encoding", "fine_tuning", "rules_epoch", "yang_table")
GPU_SECONDS = 590


def everything_on_a_gpu(options):
    """The GPU tests, then the GPU benchmarks, offline. What does not end in time is stopped, and fails the command."""
    deadline, failed = time.monotonic() + GPU_SECONDS, []
    steps = {"tests": ["-m", "pytest", "-q", "-m", "gpu", str(Path(__file__).parents[1])]}
    steps |= {name: [__file__, name, "--repeats=1", *commands.data_flag(options)] for name in ON_A_GPU}
    for name, line in steps.items():
        try:
            offline = {**os.environ, "HF_HUB_OFFLINE": "1"}
            subprocess.run(
                [sys.executable, *line], env=offline, timeout=max(0, deadline - time.monotonic()), check=True
            )
        except subprocess.SubprocessError as error:
            failed.append(f"{name} ({type(error).__name__})")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


def absolute(path):
    return Path(path).resolve()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; by default, all")
    parser.add_argument("--data", type=absolute, help="the data folder")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--gpu", action="store_true", help="the GPU tests and benchmarks, offline, within ten minutes")
    parser.add_argument("--results", type=absolute, default="few_shot.jsonl", help="few_shot's finished runs")
    parser.add_argument(
        "--contenders", nargs="*", choices=few_shot.CONTENDERS, default=few_shot.CONTENDERS, help="few_shot's"
    )
    options = parser.parse_args()
    if options.gpu and not torch.cuda.is_available():
        parser.error("--gpu: torch finds no CUDA card")
    if options.gpu:
        everything_on_a_gpu(options)
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"unknown benchmark: {min(unknown)}")
    gpu = torch.cuda.is_available()
    device = torch.cuda.get_device_name() if gpu else f"{platform.machine()} CPU, {torch.get_num_threads()} threads"
    print(f"{device}; torch {torch.__version__}")
    for name in options.names or BENCHMARKS:
        print(f"\n{name}", flush=True)
        if name in NEED_A_GPU and not (gpu or options.names):
            print("  skipped: there is no GPU")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            BENCHMARKS[name](options)
            os.chdir(Path(scratch).parent)


if __name__ == "__main__":
    main()
