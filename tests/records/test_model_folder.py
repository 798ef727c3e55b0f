import errno
import shutil
from pathlib import Path

import pytest

import bench
from bench import Encoder, InputError
from support import ROUGH, own_task, write, write_csv

FILES = (
    "model.json",
    "weights.safetensors",
    *(f"encoder/{name}" for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")),
)


@pytest.fixture
def save(encoder):
    task = own_task()
    return lambda method="baseline", seeds="0,1": bench.run(
        method, task, seeds=seeds, encoder=encoder, settings=ROUGH, save="models"
    )


def predictions(folder="models/baseline"):
    return bench.predict(folder, "chats.csv")["predictions"]


def test_models_share_one_frozen_encoder_which_predict_runs_once_and_one_can_be_moved_alone(save, monkeypatch):
    save("baseline,multitask")
    assert len({path.stat().st_ino for path in Path("models").rglob("model.safetensors")}) == 1
    calls, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda *arguments: calls.append(1) or encode(*arguments))
    predictions()
    assert calls == [1]
    expected = predictions("models/baseline/seed-1")
    shutil.move("models/baseline/seed-1", "moved")
    shutil.rmtree("models")
    assert predictions("moved") == expected


def test_a_disk_without_hard_links_gets_copies(save, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    save()
    assert len({path.stat().st_ino for path in Path("models").rglob("model.safetensors")}) == 2
    assert predictions()


@pytest.mark.parametrize("lost", [True, False], ids=["lost", "changed"])
def test_every_file_is_checked_and_save_repairs_it(save, lost):
    save(seeds=0)
    expected, folder = predictions(), Path("models/baseline/seed-0")
    whole = shutil.copytree(folder, Path("whole"))
    for name in FILES:
        shutil.copytree(whole, folder, dirs_exist_ok=True)
        if lost:
            (folder / name).unlink()
        else:
            (folder / name).write_bytes((whole / name).read_bytes().replace(b"true", b"false", 1) + b" ")
        with pytest.raises(InputError, match=f"{name} is missing or damaged"):
            predictions()
        if name in ("model.json", "encoder/model.safetensors"):
            write(folder / "notes.txt", "mine")
            save(seeds=0)
            assert predictions() == expected
            assert (folder / "notes.txt").read_text() == "mine"


def test_stray_files_are_ignored_unless_loading_would_read_them(save):
    save(seeds=0)
    expected = predictions()
    for name in ("._weights.safetensors", ".DS_Store", "encoder/._spiece.model", "encoder/model copy.safetensors"):
        write(f"models/baseline/seed-0/{name}", "stray")
    assert predictions() == expected
    write("models/baseline/seed-0/encoder/added_tokens.json", '{"more": 999}')
    with pytest.raises(InputError, match="was not saved with the model"):
        predictions()


def test_save_clears_what_a_killed_save_left(save):
    left = write(f"models/majority/.{'a' * 32}.partial/weights.safetensors", "half").parent
    save("majority", seeds=0)
    assert not left.exists()


def test_a_model_is_saved_again_when_only_its_tasks_column_names_have_changed():
    for column in ("post", "message"):
        write_csv("t.csv", [["document", column, "label"], *([i, f"words {i % 2}", i % 2] for i in range(20))])
        task = write("task.toml", f'name = "own"\nfile = "t.csv"\nlabels = [0, 1]\n[columns]\ntext = "{column}"')
        bench.run("tfidf", task, seeds=0, save="models")
        assert len(bench.predict("models/tfidf", "t.csv")["predictions"]) == 20


def posts(name="posts", labels=("low", "high")):
    write_csv(f"{name}.csv", [["text", "label"], *([f"words {i % 2} {i}", labels[i % 2]] for i in range(20))])
    return write(f"{name}.toml", f'name = "{name}"\nfile = "{name}.csv"\nlabels = {list(labels)}')


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("task", "options"),
    [({"name": "other"}, {}), ({"name": "other"}, {"seeds": 1}), ({}, {"sample": True}), ({"labels": ("a", "b")}, {})],
    ids=["task", "another seed", "sample", "labels"],
)
def test_another_tasks_models_are_refused_and_with_overwrite_kept_whole(task, options):
    bench.run("majority", posts(), seeds=0, save="models")
    first, options = contents("models/majority"), {"seeds": 0, "save": "models", **options}
    with pytest.raises(InputError, match=r"holds a model.*--overwrite"):
        bench.run("majority", posts(**task), **options)
    assert contents("models/majority") == first
    bench.run("majority", posts(**task), overwrite=True, **options)
    assert contents("models/majority.bak") == first
    assert [path.name for path in Path("models/majority").glob("seed-*")] == [f"seed-{options['seeds']}"]


def test_a_new_save_keeps_links_modes_and_every_file_that_was_changed():
    seed, real = Path("models/majority/seed-0"), Path("vault/model")
    real.mkdir(parents=True, mode=0o700)
    seed.parent.mkdir(parents=True)
    seed.symlink_to(real.resolve())
    bench.run("majority", posts(), seeds=0, save="models")
    (real / "model.json").chmod(0o600)
    edited = {"weights.safetensors": "tuned", "weights.safetensors.bak": "older", "MODEL_CARD.md": "filled in"}
    for name, text in {**edited, "encoder/notes.txt": "mine"}.items():
        write(real / name, text)
    bench.run("majority", posts(), seeds=0, save="models")
    assert seed.is_symlink()
    assert [path.stat().st_mode & 0o777 for path in (real, real / "model.json")] == [0o700, 0o600]
    kept = {path.name: path.read_text() for path in [*real.glob("*.bak"), real / "encoder/notes.txt"]}
    assert kept == {
        "weights.safetensors.bak": "older",
        "weights.safetensors.2.bak": "tuned",
        "MODEL_CARD.md.bak": "filled in",
        "notes.txt": "mine",
    }
    assert len(bench.predict("models/majority", "posts.csv")["predictions"]) == 20


CONSTANT = """
import bench, numpy as np

class Constant(bench.Learner):
    name = "constant"
    needs = bench.Needs(settings=())
    calibrated = False
    def fit_head(self, run, head, documents):
        return {{"shares": np.array([0.75, 0.25], np.float32)}}
    def predict_head(self, head, arrays, documents, vectors):
        return np.tile(arrays["shares"][::{}], (len(documents), 1))
"""


def test_a_plug_in_that_has_changed_since_the_save_predicts_only_when_asked():
    bench.run(str(write("constant.py", CONSTANT.format(1))), posts(), seeds=0, save="models")
    arguments = {"model": "models/constant", "file": "posts.csv", "method": write("constant.py", CONSTANT.format(-1))}
    with pytest.raises(InputError, match="--changed-method"):
        bench.predict(**arguments)
    assert bench.predict(**arguments, changed_method=True)["predictions"][0]["label"] == "high"
