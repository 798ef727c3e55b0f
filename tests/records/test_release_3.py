"""What 0.3.0 stored still opens. That release made the files in `released/3`, from `released/2`'s encoder."""

import json

import pytest

import bench
from support import ROOT, within

FOLDER = ROOT / "tests/records/released/3"
TASKS = {"posts": FOLDER.parent / "2/posts.toml", "chats": FOLDER / "chats.toml"}
PLUG_INS = ("means", "cubed", "nearest", "lengths", "codebook")
PREDICTIONS = json.loads((FOLDER / "predictions.json").read_text())


@pytest.mark.parametrize("model", PREDICTIONS)
def test_saved_models_keep_their_predictions(model, capsys):
    table, method = model.split("/")
    plug_in = next((f"{FOLDER}/plugins.py:{name}" for name in method.split("+") if name in PLUG_INS), None)
    predicted = bench.predict(
        FOLDER / "models" / model, TASKS[table].with_suffix(".csv"), method=plug_in, allow_unanswered=True
    )
    assert within(PREDICTIONS[model], predicted["predictions"][:8])
    assert "has changed" not in capsys.readouterr().err


def test_the_predictions_beside_a_record_still_open():
    for task in TASKS.values():
        assert bench.errors("linear", task, results=FOLDER / "results")["risk"]
