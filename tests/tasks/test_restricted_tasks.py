import shutil
from pathlib import Path

import pytest

import bench
from bench import InputError
from support import plan_of, read_csv, write, write_csv

RELEASE = Path("data/umd/umd_reddit_suicidewatch_dataset_v2/crowd")


@pytest.fixture
def release():
    bench.write_sample("clpsych_a", "data")
    Path("data/SYNTHETIC.txt").unlink()


def as_2019_release():
    for part, name in (("train", "clpsych19_training_data"), ("test", "clpsych19_test_data")):
        shutil.move(RELEASE / part, Path("data/umd", name))
    labels = Path("data/umd/clpsych19_training_data/crowd_train.csv")
    write(labels, labels.read_text().replace("label", "raw_label", 1))


def test_both_layouts_give_the_same_documents(release):
    before = bench.load_corpus("clpsych_b", data="data").fingerprint
    as_2019_release()
    assert bench.load_corpus("clpsych_b", data="data/umd").fingerprint == before


def test_the_three_tasks_differ_in_their_posts_and_controls(release):
    a, b, c = (bench.check_data(f"clpsych_{letter}", data="data") for letter in "abc")
    assert (a["documents"], b["documents"], c["documents"]) == (133, 133, 166)
    assert b["segments"] == a["segments"] + 133
    assert c["labels"]["a"] == a["labels"]["a"] + 33
    assert a["splits"] == {"train": 80, "validation": 20, "test": 33}


def test_without_test_labels_there_are_predictions_and_no_score(release, cli):
    as_2019_release()
    Path("data/umd/clpsych19_test_data/crowd_test.csv").unlink()
    done = cli("run", "--method=tfidf", "--task=clpsych_a", "--data=data", "--seeds=0")
    assert (done.status, "no test score" in done.out) == (0, True)
    assert len(read_csv("predictions/clpsych_a/tfidf/seed-0.csv")) == 33


def test_a_user_with_no_text_is_kept_scored_and_counted(release, cli, encoder):
    path = RELEASE / "test/shared_task_posts_test.csv"
    rows = [row | {"post_title": "", "post_body": ""} if row["user_id"] == "101" else row for row in read_csv(path)]
    write_csv(path, [list(rows[0]), *(row.values() for row in rows)])
    options = "--data=data", "--seeds=0", "--profile=light", f"--encoder={encoder}", "--json"
    done = cli("run", "--method=baseline", "--task=clpsych_a", *options)
    assert "1 document with no text" in done.err
    assert sum(map(sum, done.json["runs"][0]["confusion"])) == 33


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("shared_task_posts.csv", lambda text: text[: text.index("\n", len(text) // 2) + 1], "truncated"),
        ("crowd_train.csv", lambda text: text[: text.index("\n", len(text) // 2) + 1], "has no label"),
        ("crowd_train.csv", lambda text: text.replace(",d", ",e", 1), "row 2: unknown label 'e'"),
        ("shared_task_posts.csv", lambda text: text.replace("post_body", "body", 1), "no column 'post_body'"),
    ],
)
def test_a_damaged_release_is_refused(release, file, change, message):
    write(RELEASE / "train" / file, change((RELEASE / "train" / file).read_text()))
    with pytest.raises(InputError, match=message):
        bench.load_corpus("clpsych_a", data="data")


def test_real_restricted_data_defaults_to_the_paper_profile(release, encoder):
    settings = plan_of("baseline", "clpsych_a", data="data", encoder=encoder).resolved.settings
    assert (settings.fine_tune, settings.pooling, settings.lr, settings.batch_size) == (True, "cls", 2e-5, 32)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("baseline", {"lr": 2e-4, "batch_size": 16, "epochs": 150, "patience": 50, "pooling": "last_four"}),
        ("multitask", {"lr": 5e-5, "batch_size": 4, "lambda_e": 1e-3}),
        ("tap+rules", {"lr": 2e-5, "batch_size": 8, "lambda_e": 1e-4, "lambda_codes": 1e-4, "lambda_joint": 1e-3}),
        ("rules_no_code", {"lr": 2e-5, "batch_size": 4, "lambda_e": 1e-3, "lambda_no_code": 10}),
        ("rules_codes", {"lr": 5e-5, "batch_size": 16, "lambda_e": 1e-4, "lambda_codes": 1e-3}),
        ("rules_joint", {"lr": 5e-5, "batch_size": 4, "lambda_e": 1e-4, "lambda_joint": 1e-2}),
    ],
)
def test_safeut_takes_the_papers_settings_for_each_method(encoder, method, expected):
    settings = plan_of(method, "safeut", sample=True, profile="paper", encoder=encoder).settings
    assert {name: settings[name] for name in expected} == expected
