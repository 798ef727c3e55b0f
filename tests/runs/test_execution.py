import json
import shutil
from pathlib import Path

import bench
from support import ROUGH, chat_rows, exit_status, flags, own_task, started, write


def finished_at(*arguments, **options):
    return bench.run(*arguments, seeds=0, **options)["runs"][0]["finished"]


def test_a_finished_run_is_reused_until_its_settings_data_or_encoder_change(encoder):
    shutil.copytree(encoder, "mine")
    task, options = own_task(), {"encoder": "mine", "settings": ROUGH}
    first = finished_at("baseline", task, **options)
    assert finished_at("baseline", task, **options) == first
    assert finished_at("baseline", task, labels="100%", encoder="mine", settings={**ROUGH, "token_budget": 9}) == first
    assert finished_at("baseline", task, **{**options, "settings": {**ROUGH, "l2_penalty": 1}}) != first
    own_task([[cell.replace("reply", "answer") for cell in row] for row in chat_rows()])
    assert finished_at("baseline", task, **options) != first
    own_task()
    assert finished_at("baseline", task, **options) == first
    write("mine/config.json", Path("mine/config.json").read_text().replace('"gelu"', '"relu"'))
    assert finished_at("baseline", task, **options) != first


def test_a_damaged_record_is_made_again(quick):
    first = finished_at("baseline", "cssrs", **quick)
    (path,) = Path("results").rglob("*.json")
    write(path, path.read_text()[:200])
    assert finished_at("baseline", "cssrs", **quick) != first


def test_all_skips_what_does_not_fit_with_its_reason(quick, capsys):
    planned = bench.sweep("all", "p4g", seeds=0, dry_run=True, **quick)["planned"]
    assert {"wrong_rule", "tap", "majority"} <= {run["method"] for run in planned}
    assert "Skipped: rules_codes cannot run on p4g: the task has no 'codes' rules." in capsys.readouterr().err


def test_two_commands_at_once_share_one_set_of_records(encoder):
    line = "run", "--method=baseline,tap", "--task=cssrs", "--sample", "--seeds=0,1", f"--encoder={encoder}", "--json"
    both = [started(name, *line, *flags(tap_tokens=1000, **ROUGH), BENCH_CACHE="cache") for name in "ab"]
    assert list(map(exit_status, both)) == [0, 0]
    assert json.loads(Path("a.out").read_text()) == json.loads(Path("b.out").read_text())
    assert sum(Path(f"{name}.err").read_text("utf-8").count("reused") for name in "ab") == 4
