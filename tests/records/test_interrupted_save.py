"""A save is stopped at each of its steps. A kill leaves the disk as it is then, so each step's state is copied."""

import os
import shutil
from pathlib import Path

import pytest

import bench
from bench.records.manifest import read_manifest
from bench.storage import replacing
from support import own_task, write

STEPS = ("mkdir", "rename", "replace", "unlink", "rmdir")


def save(folder="models", seeds="0,1", **more):
    settings = {"calibration": "none", "refit": False}
    return bench.run("tfidf", "task.toml", seeds=seeds, save=folder, settings=settings, **more)


def before_each_step(monkeypatch, act):
    busy = []

    def watched(original):
        def step(*arguments, **more):
            if not busy:
                busy.append(True)
                try:
                    act()
                finally:
                    busy.clear()
            return original(*arguments, **more)

        return step

    for name in STEPS:
        monkeypatch.setattr(os, name, watched(getattr(os, name)))


def test_after_a_kill_at_any_step_the_next_command_finds_a_whole_model(monkeypatch):
    own_task()
    save()
    write("models/tfidf/seed-0/.notes", "mine")
    expected = {name: bench.predict(f"models/{name}", "chats.csv") for name in ("tfidf", "tfidf/seed-0")}
    old, states = read_manifest(Path("models/tfidf/seed-0")).finished, {}

    def copy_state():
        names = tuple(sorted(Path("models").rglob("*")))
        if names not in states:
            states[names] = shutil.copytree("models", f"killed-{len(states)}")

    with monkeypatch.context() as patch:
        before_each_step(patch, copy_state)
        save(seeds=0, force=True)
    assert any(not Path(state, "tfidf/seed-0").exists() for state in states.values())
    found = set()
    for state in states.values():
        for name, predictions in expected.items():
            copy = shutil.copytree(state, f"{state}-{len(name)}")
            assert bench.predict(f"{copy}/{name}", "chats.csv") == predictions
            found.add(read_manifest(Path(copy, "tfidf/seed-0")).finished == old)
        save(state)
        assert sorted(path.name for path in Path(state, "tfidf").iterdir()) == ["MODEL_CARD.md", "seed-0", "seed-1"]
        assert not list(Path(state).rglob("unfinished-*"))
        assert Path(state, "tfidf/seed-0/.notes").read_text() == "mine"
    assert found == {True, False}


@pytest.mark.parametrize("stop", range(6))
def test_ctrl_c_at_any_step_leaves_the_old_or_the_new_folder_in_place(monkeypatch, stop):
    write("model/a", "old")
    write("model/b", "old")
    steps = iter(range(100))

    def interrupt():
        if next(steps) == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), monkeypatch.context() as patch, replacing(Path("model")) as scratch:
        write(scratch / "a", "new")
        write(scratch / "b", "new")
        before_each_step(patch, interrupt)
    assert Path("model/a").read_text() == Path("model/b").read_text() == ("old" if stop < 2 else "new")
