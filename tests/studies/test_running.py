import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import bench
from bench import InputError
from bench.studies.planning import PROTOCOL
from support import NO_DROPOUT, ROOT, chat_rows, command, own_task, read_csv, write

RELEASED = ROOT / "tests/studies/released"


def finished_at(*arguments, **options):
    return bench.run(*arguments, seeds=0, **options)["runs"][0]["finished"]


def test_a_finished_run_is_reused_until_its_settings_data_or_encoder_change(encoder):
    shutil.copytree(encoder, "mine")
    task, options = own_task(), {"encoder": "mine", "settings": {"epochs": 2}}
    first = finished_at("baseline", task, **options)
    assert finished_at("baseline", task, **options) == first
    assert (
        finished_at("baseline", task, labels="100%", encoder="mine", settings={"epochs": 2, "token_budget": 9}) == first
    )
    assert finished_at("baseline", task, **{**options, "settings": {"epochs": 3}}) != first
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
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: command(*line, BENCH_CACHE="cache"), range(2))
    assert first.json == second.json
    assert (first.err + second.err).count("reused") == 4


PINNED = {
    1: {
        "mvl_word_mask+pl_depression clpsych_a paper": {"label": 1.2846, "mvl_word_mask/label": 0.0007},
        "tap+self_training cssrs light": {"label": 1.424},
        "mvl_ksum+rules annomi light": {
            "codes": 9.2425,
            "mvl_ksum/codes": 0.0012,
            "rules/no_code": 0.1366,
            "rules/codes": 0.0021,
            "rules/joint": 0.0,
            "mvl_ksum/label": 0.0,
            "label": 0.0854,
        },
        "mil+semantic_loss p4g paper": {"codes": 5.8112, "semantic": 0.6462, "label": 0.0798, "mil": 0.078},
    }
}


@pytest.mark.parametrize("run", PINNED[PROTOCOL])
def test_results_move_only_with_the_protocol_number(encoder, run):
    """If this fails and the change is meant, raise PROTOCOL and pin the new numbers under it."""
    method, task, profile = run.split()
    settings = {"epochs": 2, "precision": "fp32", "lr": 1e-3, **NO_DROPOUT}
    (record,) = bench.run(method, task, seeds=1, sample=True, profile=profile, encoder=encoder, settings=settings)[
        "runs"
    ]
    losses = {name: value for name, value in record["curve"][-1].items() if name not in ("stage", "validation")}
    assert losses == pytest.approx(PINNED[PROTOCOL][run], rel=2e-3, abs=2e-4)


def test_files_of_format_1_still_open_whole():
    folder = RELEASED / "1"
    (path,) = folder.glob("results/*/*.json")
    stored = json.loads(path.read_text())
    assert stored.items() <= bench.Record.model_validate(stored).model_dump(mode="json").items()
    (row,) = bench.report(results=folder / "results")["summary"]
    assert stored["metrics"].items() <= {name: spread["score"] for name, spread in row["metrics"].items()}.items()
    assert bench.check_data(folder / "task.toml")["fingerprint"] == stored["fingerprint"]
    assert bench.errors("rules", folder / "task.toml", results=folder / "results")["risk"] is not None
    rows = bench.predict(folder / "model", folder / "chats.csv")["predictions"]
    expected = [float(row["p(plan)"]) for row in read_csv(folder / "predictions.csv")]
    assert [row["p(plan)"] for row in rows] == pytest.approx(expected, abs=1e-4)


def test_a_record_from_a_newer_release_says_so(capsys):
    write("results/local/task/method-seed0-0.json", '{"format": 99}')
    with pytest.raises(InputError, match="has no records"):
        bench.report()
    assert "from a newer release" in capsys.readouterr().err
