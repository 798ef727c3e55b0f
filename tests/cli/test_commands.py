import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from invented import SEEDS, invented_record, write_records

import bench
from support import own_task

RUN = "run --sample --seeds=0 --method=baseline --task=cssrs"


def test_the_headline_command_takes_the_sample_unasked_and_says_so(cli, encoder, monkeypatch):
    shutil.copytree(encoder, "home/models/all-MiniLM-L6-v2")
    monkeypatch.setenv("BENCH_DATA", "home")
    done = cli("run", "--method", "pl_depression", "--task", "clpsych_a", "--verbose")
    first, second = done.err.splitlines()[:2]
    assert first.startswith("Task clpsych_a (synthetic sample), profile light, encoder all-MiniLM-L6-v2, device ")
    assert all("data-use agreement" in text and "synthetic sample" in text for text in (second, done.out))
    assert all(word in done.out for word in ("macro_f1", "micro_f1", "flagged_f1", "urgent_f1", "95% interval", "as d"))
    assert len(list(Path("results/local/clpsych_a").glob("*.json"))) == 5
    assert "\x1b" not in done.out + done.err


def test_json_output_is_one_value_with_the_promised_keys(cli, encoder):
    (run,) = cli(*RUN.split(), f"--encoder={encoder}", "--json").json["runs"]
    keys = {"format", "task", "method", "seed", "profile", "sample", "confusion", "violations", "resumed_from_epoch"}
    assert keys | {"seconds"} <= run.keys()
    assert all(0 <= value <= 1 for value in run["metrics"].values())
    assert str(encoder.parent) not in json.dumps(run)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{RUN} --method=pl_depresion", "Unknown method 'pl_depresion'. Did you mean 'pl_depression'?"),
        (f"{RUN} --task=csrs", "Did you mean 'cssrs'?"),
        (f"{RUN} --set epoch=3", "Did you mean 'epochs'?"),
        (f"{RUN} --set epochs=many", "Bad setting epochs=many"),
        (f"{RUN} --set lr=nan", "Bad setting lr=nan"),
        (f"{RUN} --set share=0.1", "It belongs to pl_depression"),
        (f"{RUN} --set epochs", "KEY=VALUE"),
        (f"{RUN} --profile=lite", "Did you mean 'light'?"),
        (f"{RUN} --encoder=no-such-encoder", "Unknown encoder 'no-such-encoder'"),
        (f"{RUN} --seeds=4-1", "--seeds"),
        (f"{RUN} --labels=4000", "only 48 gold training documents"),
        (f"{RUN} --pool depression=absent.csv", "no such file"),
        (f"{RUN} --method=rules", "rules cannot run on cssrs: it needs a task with codes"),
        (f"{RUN} --method=tap+tfidf", "does not read it"),
        ("run --method=baseline --task=clpsych_a --data=nowhere", "no such folder"),
        ("run --method=baseline --task=clpsych_a --data=.", "No umd data"),
        ("sweep --method=baseline --task=clpsych_a", "No umd data"),
        ("sweep --method=baseline --task=cssrs --sample --gpus=1", "Add --slurm"),
        ("data check --task=safeut", "No safeut data"),
        ("report", "no such folder of records"),
        ("predict nowhere cohort.csv", "not a saved model"),
        ("reproduce yang2020", "Did you mean 'yang2021'?"),
    ],
)
def test_bad_input_gives_one_message_status_2_and_no_record(cli, line, message):
    done = cli(*line.split(), "--json")
    assert (done.status, done.out, done.err.count("Error:")) == (2, "", 1)
    assert message in done.err
    assert not list(Path().rglob("*.json"))


def test_list_says_which_pairs_run_and_why_not(cli):
    pairs = {(pair["method"], pair["task"]): pair["why_not"] for pair in cli("list", "--json").json["pairs"]}
    assert (pairs["tap", "annomi"], pairs["rules_codes", "p4g"]) == (None, "the task has no 'codes' rules")
    assert "word_mask_rate" in cli("list").out


def test_data_check_counts_and_writes_folds(cli):
    found = cli("data", "check", "--task", own_task(), "--folds=folds.csv", "--json").json
    assert (found["documents"], found["segments"]) == (15, 45)
    assert (found["labels"], found["codes"]) == ({"lower": 10, "higher": 5}, {"ideation": 16, "plan": 4})
    assert Path("folds.csv").read_text().splitlines()[1][:4] == "000,"


def test_a_written_sample_stays_a_sample_and_never_lands_on_other_files(cli):
    assert cli("data", "sample", "--task=p4g", "--out=sample").status == 0
    found = cli("data", "check", "--task=p4g", "--data=sample", "--json").json
    assert (found["sample"], found["fingerprint"]) == (True, bench.load_corpus("p4g", sample=True).fingerprint)
    assert cli("data", "sample", "--task=p4g", "--out=.").status == 2


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["--help"], ("numpy", "torch", "pydantic")),
        (["compare", "tap", "baseline", "--task=cssrs", "--results=results"], ("torch", "sklearn", "matplotlib")),
    ],
    ids=["help", "compare"],
)
def test_light_commands_import_nothing_heavy(arguments, heavy):
    write_records(
        "results",
        [invented_record("cssrs", m, 9, seed=s, size=20, key=f"{m}{s}") for m in ("baseline", "tap") for s in SEEDS],
    )
    line = [sys.executable, "-X", "importtime", "-m", "bench", *arguments]
    imports = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    imported = {entry.rpartition("|")[2].strip() for entry in imports.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint(heavy)


def test_every_export_resolves():
    assert all(getattr(bench, name) is not None for name in bench.__all__)
