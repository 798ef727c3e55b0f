import json
import shutil
from pathlib import Path

import pytest

import bench
from bench import InputError
from bench.records.record import read_record
from bench.reporting.conditions import selector_of
from support import ROOT, read_csv, within, write

RELEASED = ROOT / "tests/records/released"


def test_files_of_format_1_still_open_whole():
    folder = RELEASED / "1"
    (path,) = folder.glob("results/*/*.json")
    stored = json.loads(path.read_text())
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


@pytest.mark.parametrize("release", "123")
def test_records_give_the_report_that_their_release_gave(release):
    released = json.loads((RELEASED / release / "report.json").read_text())
    today = bench.report(results=RELEASED / release / "results")
    assert len(released.pop("answer", today["answer"])) == len(today["answer"])  # its words may change
    assert within(released, today)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/results/*/*.json")), ids=lambda path: path.stem)
def test_a_record_opens_whole_and_is_the_same_once_written_in_todays_form(path):
    stored, record = json.loads(path.read_text()), read_record(path)
    shown = record.model_dump(mode="json")
    assert (stored.pop("format"), shown["format"]) == (int(path.parents[2].name), 4)
    assert record.task_schema.counts_absent  # as its protocol scored
    if counts := stored["documents"].pop("counts", None):
        assert [row[4:] for row in counts if any(row[4:])] == list(filter(None, shown["documents"]["code_counts"]))
    assert within(stored, shown)
    record.write(Path("copy.json"))
    assert read_record(Path("copy.json")) == record


def test_a_plug_ins_setting_in_an_old_record_is_not_taken_for_the_engines_of_the_same_name():
    stored = json.loads(next(RELEASED.glob("2/results/posts/baseline*.json")).read_text())
    stored["settings"]["select"] = "mine"
    assert selector_of(bench.Record.model_validate(stored)) == "stratified"


def test_a_task_file_keeps_a_name_that_a_built_in_task_took_later():
    shutil.copy(RELEASED / "1/chats.csv", ".")
    declared = (RELEASED / "1/task.toml").read_text()
    assert bench.check_data(write("task.toml", declared.replace("helpline", "deli")))["task"] == "deli"
    with pytest.raises(InputError, match="'sad' is taken"):
        bench.check_data(write("task.toml", declared.replace("helpline", "sad")))


@pytest.mark.parametrize("name", ["labels", "constrained", "tfidf"])
def test_models_of_format_1_keep_their_predictions_beside_stray_files(name, capsys):
    folder = RELEASED / "1"
    shutil.copytree(folder / "models" / name, "model")
    write("model/._weights.safetensors", "macOS")
    expected = json.loads((folder / "models/predictions.json").read_text())[name]
    assert within(expected, bench.predict("model", folder / "chats.csv")["predictions"][:8])
    assert "Warning" not in capsys.readouterr().err


def test_a_format_1_model_with_no_tokenizer_config_is_refused_only_where_that_changes_its_predictions():
    shutil.copytree(RELEASED / "1/models/labels", "model", ignore=shutil.ignore_patterns("tokenizer_config.json"))
    expected = json.loads((RELEASED / "1/models/predictions.json").read_text())["labels"]
    assert within(expected, bench.predict("model", RELEASED / "1/chats.csv")["predictions"][:8])
    cased = json.loads(Path("model/encoder/tokenizer.json").read_text())
    cased["normalizer"]["lowercase"] = False
    write("model/encoder/tokenizer.json", json.dumps(cased))
    with pytest.raises(bench.InputError, match=r"has no tokenizer_config\.json"):
        bench.predict("model", RELEASED / "1/chats.csv")
    write("model/encoder/tokenizer_config.json", "{}")
    assert bench.predict("model", RELEASED / "1/chats.csv")["predictions"]
