"""Models that 0.3.0 saved through plug-ins with hooks and names that have gone. It made `released/3/old_hooks`."""

import json

import pytest

import bench
from support import ROOT, within

RELEASED = ROOT / "tests/records/released"
FOLDER = RELEASED / "3/old_hooks"
PLUG_INS = {
    "follower": f"{RELEASED}/2/plugins.py:follower",
    "softened": f"{FOLDER}/plugins.py:softened",
    "minority": f"{FOLDER}/plugins.py:minority",
}
PREDICTIONS = json.loads((FOLDER / "predictions.json").read_text())


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_saved_model_predicts_as_before_through_its_unchanged_plug_in(name):
    predicted = bench.predict(FOLDER / name, RELEASED / "2/posts.csv", method=PLUG_INS.get(name), allow_unanswered=True)
    assert within(PREDICTIONS[name], predicted["predictions"][:4])


@pytest.mark.parametrize("name", ["follower", "minority"])
def test_running_a_plug_in_with_the_old_hooks_gives_the_upgrade_step(name):
    with pytest.raises(bench.InputError, match=r"Subclass `bench\.Learner` instead"):
        bench.run(PLUG_INS[name], RELEASED / "2/posts.toml", seeds=0)
