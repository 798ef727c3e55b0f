import shutil
from pathlib import Path

import numpy as np
import pytest

import bench
from bench import InputError
from support import FEW_STEPS, ROOT, own_task, read_csv, write, write_csv


def write_cohort(task):
    documents = bench.load_corpus(task, sample=True).split(0).test
    rows = ([d.id, s.title, s.text, s.role, d.group] for d in documents for s in d.segments)
    write_csv("cohort.csv", [["document", "title", "text", "role", "group"], *rows])


@pytest.mark.parametrize(
    ("method", "task", "fine_tune"),
    [
        ("tap", "cssrs", True),
        ("tap+rules+constrained", "annomi", False),
        ("tfidf", "annomi", False),
    ],
)
def test_a_moved_model_repeats_its_runs_test_predictions(encoder, method, task, fine_tune):
    shutil.copytree(encoder, "encoder")
    settings = {**FEW_STEPS, "fine_tune": fine_tune, **({"tap_tokens": 500} if "tap" in method else {})}
    bench.run(
        method, task, seeds=0, sample=True, encoder="encoder", settings=settings, save="models", predictions="own"
    )
    shutil.rmtree("encoder")
    shutil.move(f"models/{method}/seed-0", "moved")
    assert {path.suffix for path in Path("moved").rglob("*.*")} == {".json", ".md", ".safetensors"}
    write_cohort(task)
    bench.predict("moved", "cohort.csv", out="labelled.csv")
    for ours, own in zip(read_csv("labelled.csv"), read_csv(f"own/{task}/{method}/seed-0.csv"), strict=True):
        chances = [name for name in own if name.startswith("p(")]
        assert [float(ours.pop(n)) for n in chances] == pytest.approx([float(own.pop(n)) for n in chances], abs=1e-5)
        assert ours == own | {"text_hash": ours["text_hash"]}


@pytest.fixture(scope="module")
def model(tmp_path_factory, quick):
    folder = tmp_path_factory.mktemp("saved")
    bench.run("baseline", "cssrs", seeds="0,1", save=folder, results=folder / "results", **quick)
    return folder / "baseline"


def test_a_methods_folder_averages_its_seeds_and_leaves_the_cache_alone(model, monkeypatch):
    write_cohort("cssrs")
    monkeypatch.setenv("BENCH_CACHE", "cache")
    first, second, both = (
        np.array([row["p(label.Ideation)"] for row in bench.predict(folder, "cohort.csv")["predictions"]])
        for folder in (model / "seed-0", model / "seed-1", model)
    )
    assert not np.allclose(first, second)
    np.testing.assert_allclose(both, (first + second) / 2, atol=2e-6)
    assert not Path("cache").exists()


def test_the_summary_counts_each_cohort_and_says_what_it_is_not(model, cli):
    write_csv("posts.csv", [["Forum", "post"], *([forum, f"I feel low {i}"] for i, forum in enumerate("aAbbbc"))])
    line = "predict", model, "posts.csv", "--column=text=post", "--by=forum", "--where=forum=a,b", "--summary-only"
    assert "--column document=" in cli(*line).err
    line += ("--column=document=",)
    result = cli(*line, "--json").json
    assert "predictions" not in result
    for cohort, size in (("a", 2), ("b", 3)):
        shares = [share for share in result["summary"] if share["cohort"] == cohort]
        assert sum(share["count"] for share in shares) == size
        assert all(share["low"] <= share["share"] <= share["high"] for share in shares)
    assert "no clinical decision" in cli(*line).out
    assert "--column text=" in cli("predict", model, "posts.csv").err


def test_an_id_cannot_become_a_formula(model):
    ids = ["=1+1", "+cmd", "@sum", "-2+3", "-7", "007"]
    write_csv("cohort.csv", [["document", "text"], *([name, "hello"] for name in ids)])
    bench.predict(model, "cohort.csv", out="out.csv")
    assert [row["document"] for row in read_csv("out.csv")] == ["'=1+1", "'+cmd", "'@sum", "'-2+3", "-7", "007"]


def test_loading_runs_no_code_from_the_folder():
    write_cohort("cssrs")
    shutil.copytree(ROOT / "tests/records/released/1/models/labels", "model")  # whose config.json has no checksum
    write("model/encoder/custom.py", "open('ran', 'w')")
    config = Path("model/encoder/config.json")
    write(config, config.read_text().replace("{", '{"auto_map": {"AutoModel": "custom.Model"},', 1))
    assert bench.predict("model", "cohort.csv")["predictions"]
    assert not Path("ran").exists()


def test_damaged_weights_are_refused_and_nothing_of_the_users_is_overwritten(model, quick):
    write_cohort("cssrs")
    with pytest.raises(InputError, match="other than the cohort's own"):
        bench.predict(model, "cohort.csv", out="cohort.csv")
    shutil.copytree(model / "seed-0", "model")
    write("model/weights.safetensors", "cut")
    with pytest.raises(InputError, match="missing or damaged"):
        bench.predict("model", "cohort.csv")
    write("mine/baseline/seed-0/notes.txt", "precious")
    with pytest.raises(InputError, match="is not a saved model"):
        bench.run("baseline", "cssrs", seeds=0, save="mine", **quick)


def test_seeds_of_different_experiments_are_not_averaged(model, quick):
    write_cohort("cssrs")
    shutil.copytree(model, "models/baseline")
    bench.run("baseline", "cssrs", seeds=0, labels="50%", save="models", **quick)
    with pytest.raises(InputError, match="differ in more than their seed"):
        bench.predict("models/baseline", "cohort.csv")


def test_code_shares_leave_out_documents_without_the_coded_role_and_only_predictions_are_replaced():
    bench.run("majority", own_task(), seeds=0, save="models")
    write_csv("cohort.csv", [["document", "role", "text"], ["a", "client", "hello"], ["b", "helper", "hello"]])
    for _ in range(2):
        result = bench.predict("models/majority", "cohort.csv", out="labelled.csv")
    assert {(share["kind"], share["documents"]) for share in result["summary"]} == {("label", 2), ("code", 1)}
    with pytest.raises(InputError, match="did not write it"):
        bench.predict("models/majority", "cohort.csv", out="chats.csv")


def test_flags_and_corrected_shares_for_labels_sets_and_cohorts(quick):
    bench.run("tfidf", "cssrs_llm", sample=True, gold="all", save="models")
    documents = bench.load_corpus("cssrs_llm", sample=True).documents
    write_csv(
        "c.csv",
        [
            ["text", "site", "gold", "group"],
            *([f"{d.segments[0].text} anew", i % 2, d.label * (i % 4 == 0), i] for i, d in enumerate(documents)),
        ],
    )
    by_set, by_level = (
        bench.predict("models/tfidf", "c.csv", recall=0.9, of=of, by="site") for of in ("high_risk", "3")
    )
    flags = np.array([row["flag"] for row in by_set["predictions"]])
    assert flags.tolist() == [row["flag"] for row in by_level["predictions"]]
    assert flags[[d.label >= "3" for d in documents]].mean() >= 0.9 > flags.mean()
    assert sum(row["flagged"] for row in by_set["screening"]) == flags.sum()
    given = [row for row in by_set["summary"] if not row["why_not"]]
    assert "high_risk" in {row["name"] for row in given}
    assert all(row["corrected_low"] <= row["corrected_share"] <= row["corrected_high"] for row in given)
    sampled = bench.predict("models/tfidf", "c.csv", by="site", random_gold="gold", verbose=True)
    sets = [(row["cohort"], row["correction"]) for row in sampled["summary"] if row["name"] == "high_risk"]
    assert (sets, "random sample" in str(sampled)) == ([("0", "PPI++"), ("1", "adjusted counts")], True)
    for options, message in (
        ({"recall": 0.99, "of": "6"}, "needs 99 held-out positives"),
        ({"recall": 90, "of": "6"}, "between 0 and 1"),
    ):
        with pytest.raises(InputError, match=message):
            bench.predict("models/tfidf", "c.csv", **options)


def test_a_codes_recall_is_of_the_documents_that_have_it():
    bench.run("tfidf", own_task(), save="models")
    result = bench.predict("models/tfidf", "chats.csv", recall=0.7, of="plan")
    assert result["screening"][0]["positives"] == 4
    assert {row["flag"] for row in result["predictions"] if row["document"] == "003"} == {1}


def test_a_model_of_format_1_says_why_it_has_no_flags_or_corrections():
    folder = ROOT / "tests/records/released/1"
    result = bench.predict(folder / "model", folder / "chats.csv")
    assert (result["summary"][0]["corrected_share"], "saved in format 1" in str(result)) == (None, True)
    with pytest.raises(InputError, match="saved in format 1"):
        bench.predict(folder / "model", folder / "chats.csv", recall=0.9, of="plan")


def test_a_model_remembers_how_its_tasks_files_were_written():
    import pandas as pd

    rows = [[f"d{i}", "on", f"w{i % 2}", ("low", "high")[i % 2], ("-", "+", "?")[i % 3]] for i in range(20)]
    write_csv("t.csv", [["Our export"], ["ID", "Topic", "Body", "label", "gpt"], *rows])
    answers = [[f"d{i}", "zqx", ("L", "H")[i % 2], "zqxok"] for i in range(20)] + [["d2", "b", "H", "no"]]
    write_csv("v.csv", [["Task", "Worker", "Answer", "State"], *answers])
    task = write(
        "task.toml",
        """name = "own"\nfile = "t.csv"\nlabels = ["low", "high"]\nheader_row = 2
        confirmed = ["accurate_votes"]
        columns = { document = "ID", text = ["Topic", "Body"] }
        labellers.gpt = { column = "gpt", values = { "-" = "low", "+" = "high" }, otherwise = "abstain" }
        [votes_file]\nfile = "v.csv"\ndocument = "Task"\nlabeller = "Worker"\nvote = "Answer"
        values = { L = "low", H = "high" }\nwhere = { State = "zqxok" }""",
    )
    bench.run("vote+alone,tfidf", task, seeds=0, save="models")

    def high(model, table, **options):
        found = bench.predict(f"models/{model}", table, **options)["predictions"]
        return {row["document"]: round(row["p(label.high)"], 2) for row in found[:4]}

    expected = {"d0": 0, "d1": 1, "d2": 0, "d3": 0.5}
    assert high("vote+alone", "t.csv", votes="v.csv") == expected
    assert "zqx" not in Path("models/vote+alone/seed-0/model.json").read_text()
    plain = pd.DataFrame([[row[0], f"on {row[2]}", row[4]] for row in rows], columns=["document", "text", "gpt"])
    votes = pd.DataFrame([[row[0], "a", row[3]] for row in rows], columns=["document", "labeller", "label"])
    assert high("vote+alone", plain, votes=votes) == high("vote+alone", plain, votes={"crowd": votes}) == expected
    flagged = plain.rename(columns={"text": "mine"}).assign(Topic="x", Body="y")
    assert high("tfidf", "t.csv") == high("tfidf", plain) == high("tfidf", flagged, columns={"text": "mine"})
    assert high("tfidf", flagged) != high("tfidf", plain)
