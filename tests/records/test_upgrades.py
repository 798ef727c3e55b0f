"""What each release stored still opens. `released/N` was made by release 0.N.0, with the results that it gave."""

import json
import re
import shutil
from pathlib import Path

import pytest
import regex
from llm_server import failure, serving

import bench
from bench import InputError
from bench.records.compression import unpacked
from bench.records.record import read_record
from bench.records.upgrades.labellers import upgraded_labeller
from bench.reporting.conditions import selector_of
from bench.runs.options import Options
from bench.runs.session import Session
from support import ROOT, read_csv, within, write

RELEASED = ROOT / "tests/records/released"
POSTS = RELEASED / "2/posts.toml"
PLUG_INS = {
    name: f"{RELEASED / file}:{name}"
    for file in ("1/plug_in.py", "2/plugins.py", "3/plugins.py", "3/old_hooks/plugins.py", "3/old_hooks/levels.py")
    for name in re.findall(r'^    name = "(\w+)"', (RELEASED / file).read_text(), re.MULTILINE)
}


def stored(name):
    return json.loads((RELEASED / name).read_text(encoding="utf-8"))


def saved_models():
    """Each model's folder, a table, and its release's predictions for that table's first rows."""
    for name, rows in stored("1/models/predictions.json").items():
        yield f"1/models/{name}", "1/chats.csv", rows
    for release in "23":
        for name, rows in stored(f"{release}/predictions.json").items():
            yield f"{release}/models/{name}", "2/posts.csv" if "posts/" in name else f"{release}/chats.csv", rows
    for name, rows in stored("3/old_hooks/predictions.json").items():
        yield f"3/old_hooks/{name}", "2/posts.csv", rows
    yield "3/keywords/model", "3/keywords/posts.csv", stored("3/keywords/predictions.json")


@pytest.mark.parametrize(("model", "table", "rows"), [pytest.param(*case, id=case[0]) for case in saved_models()])
def test_a_saved_model_predicts_as_it_did_also_through_its_unchanged_plug_in(model, table, rows):
    plug_in = PLUG_INS.get(Path(model).name.partition("+")[0])
    assert within(rows, bench.predict(RELEASED / model, RELEASED / table, method=plug_in)["predictions"][: len(rows)])


@pytest.mark.parametrize(("model", "table"), [("1/models/rules_gold", "1/chats"), ("3/models/posts/means", "2/posts")])
def test_an_old_model_stops_at_a_plug_in_that_has_changed(model, table):
    file, _, name = PLUG_INS[Path(model).name].rpartition(":")
    write("edited.py", Path(file).read_text() + "\nEDIT = 1\n")
    with pytest.raises(InputError, match="--changed-method"):
        bench.predict(RELEASED / model, RELEASED / f"{table}.csv", method=f"edited.py:{name}")


@pytest.mark.parametrize("pattern", [r"\bमन\b", r"^\w+$", r"न\W", r"\Bा", r"^[\w-]+$", r"[^\W\d]$", r"x[\W]", r"\\b"])
def test_an_old_models_pattern_matches_what_pythons_re_does(pattern):
    texts = ["मन", "मना", "मनीषा आई", "x²", "e\u0301", "a-b_7", "]", "\\b", "x y"]
    upgraded = upgraded_labeller({"pattern": pattern})["pattern"]
    assert [bool(regex.search(upgraded, text)) for text in texts] == [bool(re.search(pattern, text)) for text in texts]


def test_a_model_of_format_1_predicts_as_it_did_beside_stray_files(capsys):
    write(shutil.copytree(RELEASED / "1/model", "model") + "/._weights.safetensors", "macOS")
    rows = bench.predict("model", RELEASED / "1/chats.csv")["predictions"]
    expected = [float(row["p(plan)"]) for row in read_csv(RELEASED / "1/predictions.csv")]
    assert [row["p(plan)"] for row in rows] == pytest.approx(expected, abs=1e-4)
    assert "Warning" not in capsys.readouterr().err


def test_a_format_1_model_with_no_tokenizer_config_is_refused_only_where_that_changes_its_predictions():
    shutil.copytree(RELEASED / "1/models/labels", "model", ignore=shutil.ignore_patterns("tokenizer_config.json"))
    expected = stored("1/models/predictions.json")["labels"]
    assert within(expected, bench.predict("model", RELEASED / "1/chats.csv")["predictions"][:8])
    cased = json.loads(Path("model/encoder/tokenizer.json").read_text())
    cased["normalizer"]["lowercase"] = False
    write("model/encoder/tokenizer.json", json.dumps(cased))
    with pytest.raises(InputError, match=r"has no tokenizer_config\.json"):
        bench.predict("model", RELEASED / "1/chats.csv")
    write("model/encoder/tokenizer_config.json", "{}")
    assert bench.predict("model", RELEASED / "1/chats.csv")["predictions"]


@pytest.mark.parametrize(("name", "task", "gold"), [("hooks", "posts", 16), ("on_codes", "chats", None)])
def test_a_plug_in_with_the_hooks_that_stay_still_trains_by_its_loss(name, task, gold):
    options = {"encoder": RELEASED / "2/encoder", "settings": {"epochs": 2, "min_epoch_steps": 2}, "gold": gold}
    (run,) = bench.run(PLUG_INS[name], RELEASED / f"2/{task}.toml", seeds=0, **options)["runs"]
    assert any(epoch.get("own", 0) > 0 for epoch in run["curve"])


def test_an_old_label_model_still_runs():
    (run,) = bench.run(f"{PLUG_INS['squared']}+alone", POSTS, seeds=0)["runs"]
    assert run["metrics"]["macro_f1"] > 0.6  # its three labellers are mostly right


@pytest.mark.parametrize("name", ["follower", "minority"])
def test_running_a_plug_in_with_the_old_hooks_gives_the_upgrade_step(name):
    with pytest.raises(InputError, match=r"Subclass `bench\.Learner` instead"):
        bench.run(PLUG_INS[name], POSTS, seeds=0)


def without_intervals(report):
    """Intervals are computed from a record, and have since been widened for so few documents."""
    if isinstance(report, dict):
        return {key: without_intervals(item) for key, item in report.items() if not key.endswith(("low", "high"))}
    return list(map(without_intervals, report)) if isinstance(report, list) else report


@pytest.mark.parametrize("release", "1234")
def test_records_give_the_scores_that_their_release_reported(release):
    released, today = stored(f"{release}/report.json"), bench.report(results=RELEASED / release / "results")
    assert len(released.pop("answer", today["answer"])) == len(today["answer"])  # its words may change
    assert within(without_intervals(released), today)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/results/*/*.json")), ids=lambda path: path.stem)
def test_a_record_opens_whole_and_is_the_same_once_written_in_todays_form(path):
    content, record = dict(unpacked(stored(path))), read_record(path)
    shown = record.model_dump(mode="json")
    assert (content.pop("format"), shown["format"]) == (int(path.parents[2].name), 4)
    if counts := content["documents"].pop("counts", None):
        assert [row[4:] for row in counts if any(row[4:])] == list(filter(None, shown["documents"]["code_counts"]))
    assert within(content, shown)
    record.write(Path("copy.json"))
    assert read_record(Path("copy.json")) == record


def test_an_old_record_is_checked_by_the_macro_average_of_its_own_protocol():
    content = stored(next(RELEASED.glob("3/results/posts/relabel+alone*.json")))
    content["schema"]["labels"].append("absent")  # three labels with an F1 of 1, and now a fourth
    content["confusion"] = [*([*row, 0] for row in content["confusion"]), [0] * 4]
    for name in ("precision", "recall", "f1"):
        content["metrics"] |= {f"macro_{name}": 0.75, f"{name}/absent": 0.0}
    assert read_record(write("old.json", json.dumps(content))).metrics["macro_f1"] == 0.75
    with pytest.raises(InputError, match="its scores are not those of its test documents"):
        read_record(write("new.json", json.dumps(content | {"protocol": 4})))


@pytest.mark.parametrize(
    ("method", "task"),
    [
        ("rules", "1/task"),
        ("relabel", "2/posts"),
        ("rules", "2/chats"),
        ("linear", "3/chats"),
    ],
)
def test_a_task_file_is_still_the_data_of_its_records_and_their_predictions_open(method, task):
    assert bench.errors(method, RELEASED / f"{task}.toml", results=RELEASED / task[0] / "results")["risk"] is not None


def test_a_model_of_several_heads_gives_the_same_scores_to_transcripts_and_their_sheet():
    study = RELEASED / "4"
    today = bench.predict(
        study / "models/baseline", study / "cohort", gold_sheet=study / "random.csv", sessions="s.csv"
    )
    assert within(stored("4/predictions.json"), today)
    assert sum(row["random"] for row in today["sessions"]) == 3 and "reflections_per_question" in read_csv("s.csv")[0]


def test_coders_sheets_the_one_that_settles_them_and_votes_agree_as_they_did():
    assert within(stored("4/agreement.json"), bench.agree(RELEASED / "4/task.toml"))
    errors = bench.errors("baseline", RELEASED / "4/task.toml", results=RELEASED / "4/results")
    assert errors["confusion"] == {"therapist": [[3, 0], [0, 3]], "client": [[5, 0], [0, 1]]}


def test_the_answers_that_release_4_kept_give_its_votes_again(monkeypatch):
    monkeypatch.setenv("BENCH_CACHE", str(Path("cache").resolve()))
    shutil.copytree(RELEASED / "4/answers", "cache/answers")
    with serving(lambda _: failure(400)) as server:
        assert bench.label(RELEASED / "4/task.toml", "m", server=server.url, limit=12, out="llm.csv")["asked"] == 0
    assert within(read_csv(RELEASED / "4/llm.csv"), read_csv("llm.csv"))


def test_a_folder_of_release_4_keeps_its_speakers_roles_and_its_sessions_groups():
    corpus = Session().unfinished_corpus(RELEASED / "4/transcripts.toml", Options.of(), votes=False)
    read = {document.id: (document.group, [s.role for s in document.segments]) for document in corpus.documents}
    assert read == {"s1": ("p1", ["therapist", "client"]), "s2": ("p2", ["therapist", "client"] * 2)}


def test_a_record_from_a_newer_release_says_so(capsys):
    write("results/local/task/method-seed0-0.json", '{"format": 99}')
    with pytest.raises(InputError, match="has no records"):
        bench.report()
    assert "from a newer release" in capsys.readouterr().err


def test_a_plug_ins_setting_in_an_old_record_is_not_taken_for_the_engines_of_the_same_name():
    content = stored(next(RELEASED.glob("2/results/posts/baseline*.json")))
    content["settings"]["select"] = "mine"
    assert selector_of(bench.Record.model_validate(content)) == "stratified"


def test_a_model_opens_where_the_names_of_its_plug_in_and_its_settings_have_become_built_in(monkeypatch):
    from pydantic import create_model

    from bench import settings
    from bench.runs import saved_models

    later = {"context": (bool, False), "prefix": (str, "")}
    monkeypatch.setattr(saved_models, "Settings", create_model("Later", __base__=bench.Settings, **later))
    for name, (_, default) in later.items():
        monkeypatch.setitem(settings.DEFAULTS, name, default)
    model = RELEASED / "3/models/posts/codebook"
    saved = saved_models.load(model, PLUG_INS["codebook"])
    assert (saved.settings.context, saved.settings.prefix) == (False, "")
    assert saved.learner.options.context > 1 and saved.learner.options.prefix
    with pytest.raises(InputError, match="needs the method 'codebook'"):
        saved_models.load(model)


def test_a_task_file_keeps_a_name_that_a_built_in_task_took_later():
    shutil.copy(RELEASED / "1/chats.csv", ".")
    declared = (RELEASED / "1/task.toml").read_text()
    assert bench.check_data(write("task.toml", declared.replace("helpline", "deli")))["task"] == "deli"
    with pytest.raises(InputError, match="'sad' is taken"):
        bench.check_data(write("task.toml", declared.replace("helpline", "sad")))
