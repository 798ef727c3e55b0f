"""What 0.2.0 gave, it still gives. That release made the files in `released/2`, with the functions below."""

import json

import pytest

import bench
from support import ROOT, probabilities, within

FOLDER = ROOT / "tests/records/released/2"
POSTS, CHATS, PLUGINS = FOLDER / "posts.toml", FOLDER / "chats.toml", FOLDER / "plugins.py"
SETTINGS = {"epochs": 3, "min_epoch_steps": 6, "lr": 0.02, "shared.refit": False, "weigh_layers": False}
"""With the settings that later profiles turn on at their defaults."""
ON_POSTS = (
    *("baseline", "vote", "then_gold", "cosine", "relabel", "linear", "tfidf"),
    "alone",  # dawid_skene and metal have since been corrected, so only their saved models are held
    *(f"{PLUGINS}:{name}" for name in ("hooks", "squared")),
    f"{PLUGINS}:squared+then_gold",
    f"{PLUGINS}:squared+alone",
)
RUNS = {
    method.replace(f"{PLUGINS}:", "") + f" on {task.stem}": (method, task)
    for task, methods in ((POSTS, ON_POSTS), (CHATS, ("rules", "linear", "tfidf", f"{PLUGINS}:on_codes")))
    for method in methods
}


def ran(name, **options):
    method, task = RUNS[name]
    budget = {"gold": 16} if task == POSTS else {}
    bench.run(method, task, seeds=0, encoder=FOLDER / "encoder", settings=SETTINGS, **budget, **options)
    (found,) = probabilities(options["results"]).values()
    return found.tolist()


def predicted(model):
    """A model's folder is `TABLE/METHOD`."""
    table, method = model.split("/")
    own = [f"{PLUGINS}:{name}" for name in method.split("+") if name in ("hooks", "squared", "centroids")]
    found = bench.predict(FOLDER / "models" / model, FOLDER / f"{table}.csv", method=own[0] if own else None)
    return found["predictions"][:8]


def stored(name):
    return json.loads((FOLDER / name).read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RUNS)
def test_methods_and_plug_ins_give_the_released_probabilities_at_the_released_settings(name):
    assert ran(name, results="results") == pytest.approx(stored("runs.json")[name], abs=2e-3)


@pytest.mark.parametrize("model", [f"{path.parent.name}/{path.name}" for path in sorted(FOLDER.glob("models/*/*"))])
def test_saved_models_keep_their_predictions(model, capsys):
    assert within(stored("predictions.json")[model], predicted(model))
    assert "has changed" not in capsys.readouterr().err


def test_the_predictions_beside_a_record_still_open():
    assert bench.errors("relabel", POSTS, results=FOLDER / "results")["risk"]
