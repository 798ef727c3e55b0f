from pathlib import Path

import numpy as np
import pytest

import bench
from bench import InputError
from support import chat_rows, own_task


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Records with their predictions, on a fixed split with labels and on rotating folds with codes."""
    folder = tmp_path_factory.mktemp("trained")
    bench.run(
        "majority,tfidf", "clpsych_a", seeds="0,1", results=folder, sample=True, settings={"calibration_folds": 0}
    )
    bench.run("tfidf", "annomi", seeds="0,1", results=folder, sample=True, settings={"calibration_folds": 0})
    return folder


def confusion(trained, task, method):
    return next(row["confusion"] for row in bench.report(task, method, results=trained)["summary"])


def test_label_mistakes_agree_with_the_confusion_matrices(trained):
    found = bench.errors("tfidf", "clpsych_a", against="majority", split="test", results=trained)
    ours, theirs = (np.array(confusion(trained, "clpsych_a", method)) for method in ("tfidf", "majority"))
    assert found["risk"] == {"under": np.tril(ours, -1).sum(), "right": ours.trace(), "over": np.triu(ours, 1).sum()}
    assert found["label_confusions"][0]["count"] == (ours - np.diag(np.diag(ours))).max()
    assert sum(change["mended"] - change["broken"] for change in found["changes"]) == ours.trace() - theirs.trace()


def test_missed_codes_by_length_add_up_to_the_false_negatives(trained):
    lengths = bench.errors("tfidf", "annomi", split="test", results=trained)["missed_by_length"]
    matrices = [m for code, m in confusion(trained, "annomi", "tfidf").items() if code not in ("label", "no_code")]
    assert sum(row["missed"] for row in lengths) == sum(matrix[1][0] for matrix in matrices)
    assert sum(row["codes"] for row in lengths) == sum(sum(matrix[1]) for matrix in matrices)


def test_it_reads_validation_and_shows_text_only_when_asked(trained, cli):
    line = "errors", "--method=majority", "--task=clpsych_a", f"--results={trained}", "--json"
    plain = cli(*line).json
    assert (plain["split"], sum(plain["risk"].values()), plain["examples"]) == ("validation", 2 * 20, [])
    assert [bool(example["text"]) for example in cli(*line, "--text", "2").json["examples"]] == [True, True]


def test_other_data_than_the_records_is_refused(trained):
    bench.write_sample("annomi", "data")
    path = Path("data/annomi/AnnoMI-full.csv")
    path.write_text(path.read_text().replace("market", "harbour"))
    with pytest.raises(InputError, match="other data"):
        bench.errors("tfidf", "annomi", data="data", results=trained)


def test_after_the_data_is_fixed_its_records_serve(capsys):
    for word in ("reply", "answer"):
        task = own_task([[cell.replace("reply", word) for cell in row] for row in chat_rows()])
        bench.run("majority", task, seeds=0)
    assert bench.errors("majority", task)["seeds"] == [0]
    assert "1 record of other versions" in capsys.readouterr().err
