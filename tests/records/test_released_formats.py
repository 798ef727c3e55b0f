import json
import shutil
from pathlib import Path

import pytest

import bench
from bench import InputError
from bench.records.folder import read_folder
from support import ROOT, read_csv, within, write

RELEASED = ROOT / "tests/records/released"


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


def test_records_of_format_1_give_the_same_report_and_are_written_back_unchanged():
    folder = RELEASED / "1"
    assert within(json.loads((folder / "report.json").read_text()), bench.report(results=folder / "results"))
    ((path, record),) = read_folder(folder / "results")
    record.write(Path("copy.json"))
    assert within(json.loads(path.read_text()), json.loads(Path("copy.json").read_text()))


@pytest.mark.parametrize("name", ["labels", "constrained", "tfidf"])
def test_models_of_format_1_keep_their_predictions_beside_stray_files(name, capsys):
    folder = RELEASED / "1"
    shutil.copytree(folder / "models" / name, "model")
    write("model/._weights.safetensors", "macOS")
    expected = json.loads((folder / "models/predictions.json").read_text())[name]
    assert within(expected, bench.predict("model", folder / "chats.csv")["predictions"][:8])
    assert "Warning" not in capsys.readouterr().err


def test_a_format_1_model_that_may_have_lost_a_tokenizer_file_is_refused_until_it_has_one():
    shutil.copytree(RELEASED / "1/models/labels", "model", ignore=shutil.ignore_patterns("tokenizer_config.json"))
    with pytest.raises(bench.InputError, match=r"has no tokenizer_config\.json"):
        bench.predict("model", RELEASED / "1/chats.csv")
    write("model/encoder/tokenizer_config.json", "{}")
    assert bench.predict("model", RELEASED / "1/chats.csv")["predictions"]
