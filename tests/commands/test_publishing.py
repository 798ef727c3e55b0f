"""What a clinic publishes: each code's scores, rates, agreement, suspects, subgroups and the model card."""

import json
import random
import shutil
from contextlib import chdir
from pathlib import Path
from statistics import mean

import openpyxl
import pytest
from sklearn.metrics import cohen_kappa_score

import bench
from bench import InputError
from support import read_csv, write, write_csv

CHATS = """name = "chats"
file = "t.csv"
codes = ["question", "plan"]
coded_role = "client"
{}
[labellers]
zqxalice = {{ column = "gpt" }}
{}
"""
HEADER = ["document", "group", "site", "role", "text", "codes", "gpt"]


def turns(people, shares, seed=0):
    """The LLM gives `question` to a fifth of the other turns too, and nobody finds `plan`."""
    draw, rows = random.Random(seed), []
    for i in range(people):
        site = sorted(shares)[i % len(shares)]
        for turn in range(20):
            asks, plans = draw.random() < shares[site], draw.random() < 0.03
            codes = ";".join(["question"] * asks + ["plan"] * plans) or "none"
            vote = "question" if asks or draw.random() < 0.2 else "none"
            rows.append([f"zqxid{i}", f"zqxperson{i // 2}", site, "client", f"zqxtext {i} {turn}", codes, vote])
    return [HEADER, *rows]


def chats(extra="", labeller=""):
    write_csv("t.csv", turns(60, {"north": 0.3}))
    return write("task.toml", CHATS.format(extra, labeller))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("saved")):
        bench.run("alone", chats(labeller='plans = { keywords = ["zqxword"], code = "plan" }'), save="models")
        write_csv("cohort.csv", turns(80, {"north": 0.5, "south": 0.2}, seed=1))
    return folder


@pytest.fixture
def model(saved):
    shutil.copytree(saved, ".", dirs_exist_ok=True)
    return "models/vote+alone"


def test_each_code_has_intervals_and_calibration_and_a_poor_one_is_named():
    result = bench.run("alone", chats())
    (row,) = result["summary"]
    asks, gold = row["codes"]["question"], bench.check_data("task.toml")["codes"]
    truth = mean("question" in row["codes"] for row in read_csv("t.csv") if row["gpt"] == "question")
    assert truth - 0.06 < asks["precision"]["low"] < truth < asks["precision"]["high"] < truth + 0.06
    assert asks["f1"]["score"] == pytest.approx(row["metrics"]["f1/question"]["score"])
    assert asks["recall"]["low"] < asks["recall"]["score"] == 1
    assert asks["calibration_error"] == pytest.approx(0.14, abs=0.04)
    assert {code: own["support"] for code, own in row["codes"].items()} == gold
    assert (row["untrusted_codes"], row["codes"]["plan"]["precision"]["score"]) == (["plan"], None)
    assert "cannot be trusted with plan" in str(result)


def test_rates_are_corrected_for_the_cohort_and_each_site_or_declined(model):
    result = bench.predict(model, "cohort.csv", by="site")
    rates = {(row["cohort"], row["name"]): row for row in result["rates"]}
    assert result["summary"][0].keys() < rates["all", "plan"].keys()
    for cohort in ("all", "north", "south"):
        own = rates[cohort, "question"]
        truth = mean("question" in row["codes"] for row in read_csv("cohort.csv") if cohort in ("all", row["site"]))
        assert own["corrected_low"] < truth < own["corrected_high"] < own["share"]
        assert own["corrected_high"] - own["corrected_low"] < 0.16
    assert (rates["all", "plan"]["corrected_share"], rates["all", "plan"]["segments"]) == (None, 1600)
    gap, declined = result["rate_differences"]
    assert (gap["first"], gap["second"], declined["corrected_difference"]) == ("north", "south", None)
    assert 0.15 < gap["corrected_low"] < 0.3 < gap["corrected_high"]
    assert "plan cannot be estimated: the held-out scores do not separate" in str(result)
    assert any("cannot be trusted with plan" in notice for notice in result["notices"])


def test_random_gold_corrects_a_rate_that_the_model_cannot(model):
    rows = turns(80, {"north": 0.5}, seed=1)
    write_csv("c.csv", [HEADER, *([*row[:5], row[5] * (i % 5 == 0), row[6]] for i, row in enumerate(rows[1:]))])
    _, plan = bench.predict(model, "c.csv", random_gold="codes", gold_by_segment=True)["rates"]
    assert plan["correction"] == "PPI++"
    assert plan["corrected_low"] < 0.03 < plan["corrected_high"] < 0.1


def test_parts_of_documents_and_much_shorter_ones_get_no_corrected_share(model):
    result = bench.predict(model, "cohort.csv", where={"gpt": ["none"]})
    assert {row["corrected_share"] for row in result["summary"]} == {None}
    assert "only part of 80 documents" in result["summary"][0]["why_not"]
    write_csv("short.csv", [[row[0], *row[2:]] for row in turns(80, {"north": 0.5})[::10]])
    result = bench.predict(model, "short.csv", verbose=True, columns={"group": ""})
    assert {row["corrected_share"] for row in result["summary"]} == {None}
    assert "much shorter" in str(result)
    with pytest.raises(InputError, match="--recall cannot be kept, since the documents are much shorter"):
        bench.predict(model, "short.csv", recall=0.9, of="question", columns={"group": ""})


def test_a_cohort_with_no_vote_is_refused(model):
    write_csv("c.csv", [HEADER, *([*row[:-1], ""] for row in turns(3, {"north": 0.5})[1:])])
    with pytest.raises(InputError, match="60 of 60 segments have no vote"):
        bench.predict(model, "c.csv")


def test_a_card_has_the_scores_of_all_its_seeds_and_nothing_of_the_data(model):
    together, one = (Path(model, folder, "MODEL_CARD.md").read_text() for folder in ("", "seed-3"))
    f1 = bench.report()["summary"][0]["codes"]["question"]["f1"]
    assert f"{f1['score']:.3f} ({f1['low']:.2f} to {f1['high']:.2f})" in together
    assert ["cannot be trusted with plan" in together, "It is seed 3" in one, "must not" in one] == [True] * 3
    assert "zqx" not in together + one


def test_a_card_counts_only_the_held_out_documents_that_have_gold():
    task, (header, *rows) = chats(), turns(60, {"north": 0.3})
    write_csv("t.csv", [header, *([*row[:5], "", row[6]] if int(row[0][5:]) % 2 else row for row in rows)])
    bench.run("alone", task, save="models")
    assert "held-out documents | 30 |" in Path("models/vote+alone/MODEL_CARD.md").read_text()


def test_agreement_on_codes():
    bench.run(
        "alone", chats(labeller='asks = { pattern = " 7$", code = "question" }'), settings={"labellers": "zqxalice"}
    )
    result = bench.agree("task.toml", "alone")
    gold, votes = (["question" in row[column] for row in read_csv("t.csv")] for column in ("codes", "gpt"))
    found = {(p["first"], p["second"], p["output"]): p for p in result["pairs"]}
    assert found["zqxalice", "vote+alone labellers=zqxalice", "question"]["kappa"] == 1
    assert found["gold", "zqxalice", "question"]["kappa"] == pytest.approx(cohen_kappa_score(gold, votes))
    assert [found["gold", "zqxalice", "plan"][key] for key in ("kappa", "low")] == [0, None]
    assert [("gold", "asks", code) in found for code in ("question", "plan")] == [True, False]
    assert result["alpha"].keys() == {"question", "plan"}


def posts(extra="", wrong=(), columns=""):
    """The LLM errs on every third post from the south, and one site is tiny."""
    rows = [["document", "text", "label", "gpt", "site"]]
    for i in range(200):
        site, truth = "zqxtiny" if i < 9 else ("north", "south")[i // 2 % 2], i % 2
        vote = "ab"[truth ^ (site == "south" and i % 3 == 0)]
        rows.append([f"d{i}", f"={('calm', 'alarmed')[truth]} {i}", "ab"[truth ^ (i in wrong)], vote, site])
    write_csv("t.csv", rows)
    keys = f'name = "posts"\nfile = "t.csv"\nlabels = ["a", "b"]\n{extra}\n[labellers]\ngpt = {{ column = "gpt" }}\n'
    return write("task.toml", keys + columns)


def test_agreement_of_experts_leaves_their_majority_out_of_alpha(cli):
    rows = [[i, "So.", "ab"[i % 2], "ab"[i % 2], "ab"[i % 2 ^ (i < 10)]] for i in range(40)]
    write_csv("t.csv", [["document", "text", "x", "y", "z"], *rows])
    write("task.toml", 'name = "t"\nfile = "t.csv"\nlabels = ["a", "b"]\n[columns]\nlabel = ["x", "y", "z"]')
    found = cli("agree", "--task", "task.toml", "--json").json
    assert [pair["kappa"] for pair in found["pairs"]] == [1, 1, 0.5, 1, 0.5, 0.5]
    assert found["alpha_intervals"][0]["among"] == ["x", "y", "z"]
    write("task.toml", 'name = "t"\nfile = "t.csv"\nlabels = ["a", "b"]\n[columns]\nlabel = "x"')
    assert "no two raters" in cli("agree", "--task", "task.toml").err


def test_suspects_come_back_as_corrections_that_keep_the_folds_and_are_reported():
    task = posts(wrong=(20, 41, 100))
    folds = bench.load_corpus(task).folds
    bench.run("tfidf", task)
    found = bench.errors("tfidf", task, suspect=3, out="check.xlsx")["suspects"]
    assert {one["document"] for one in found} == {"d20", "d41", "d100"}
    book = openpyxl.load_workbook("check.xlsx")
    assert next(book.active.values) == ("document", "text", "gold so far", "label")
    for _, _, gold, cell in list(book.active.rows)[1:3]:
        cell.value = "ab"[gold.value == "a"]
    book.save("check.xlsx")
    with pytest.raises(InputError, match="begun to fill"):
        bench.errors("tfidf", task, suspect=3, out="check.xlsx")
    task = posts('corrections_file = "check.xlsx"', wrong=(20, 41, 100))
    assert bench.load_corpus(task).folds == folds
    assert bench.run("tfidf", task, results="after")["summary"][0]["metrics"]["micro_f1"]["score"] == 199 / 200
    report = bench.report(results="after", format="markdown")
    assert "changed 2 tested labels" in report["warnings"][0]
    assert report["warnings"][0] in str(report)


def test_a_second_round_keeps_the_first_and_asks_nothing_twice():
    write_csv("first.csv", [["document", "label"], ["d20", "a"], ["d41", ""], ["Checked on Monday", ""]])
    task = posts('corrections_file = "first.csv"', wrong=(20, 41, 100))
    bench.run("tfidf", task, save="models")
    result = bench.errors("tfidf", task, suspect=3, out="second.csv")
    assert [one["document"] for one in result["suspects"]] == ["d100"]
    assert 'add "second.csv" after the earlier sheets' in str(result)
    card = Path("models/tfidf/MODEL_CARD.md").read_text()
    assert ["corrections changed | 1 |" in card, "scores are too high" in card] == [True, True]


def test_a_cohort_whose_groups_may_be_arms_is_refused():
    bench.run("alone", posts(), save="models", seeds=0)
    rows = [[i, f"calm {i}", "ab"[i % 3 == 0], ("treated", "control")[i % 2]] for i in range(60)]
    write_csv("c.csv", [["document", "text", "gpt", "group"], *rows])
    with pytest.raises(InputError, match="only 2 groups"):
        bench.predict("models/vote+alone", "c.csv", by="group")
    named, none = (
        bench.predict("models/vote+alone", "c.csv", by="group", columns={"group": people})
        for people in ("document", "")
    )
    assert (named["warnings"], {row["cohort"] for row in named["summary"]}) == ([], {"treated", "control"})
    assert none == named


def test_by_and_where_read_the_arms_although_the_model_remembers_another_group():
    bench.run("alone", posts(columns='[columns]\ngroup = "document"'), save="models", seeds=0)
    rows = [[i, f"calm {i}", "ab"[i % 3 == 0], ("treated", "control")[i % 2]] for i in range(60)]
    write_csv("c.csv", [["document", "text", "gpt", "group"], *rows])
    result = bench.predict("models/vote+alone", "c.csv", by="group", where={"group": ["treated"]})
    assert {(row["cohort"], row["documents"]) for row in result["summary"]} == {("treated", 30)}
    assert result["warnings"] == []


def test_a_label_is_not_dropped_in_silence_from_a_sheet_of_codes():
    write_csv("t.csv", [["document", "text", "label", "codes"], *([i, "So.", "ab"[i % 2], "plan"] for i in range(20))])
    write_csv("check.csv", [["document", "segment", "codes", "label"], [0, 0, "none", "a"], [1, 0, "", "a"]])
    keys = 'name = "t"\nfile = "t.csv"\nlabels = ["a", "b"]\ncodes = ["plan"]\ncorrections_file = "check.csv"'
    with pytest.raises(InputError, match=r"row 3: .*only codes"):
        bench.load_corpus(write("task.toml", keys))


def test_a_flag_is_of_the_whole_document_whatever_rows_are_kept(model):
    part, whole = (
        {row["document"]: row["flag"] for row in result["predictions"]}
        for where in ({"gpt": ["none"]}, {})
        for result in [bench.predict(model, "cohort.csv", where=where, recall=0.9, of="question")]
    )
    assert part == whole
    assert any(part.values())


def test_suspect_segments_are_corrected_one_by_one():
    bench.run("alone", chats())
    first, *_ = bench.errors("alone", "task.toml", suspect=5, out="check.csv")["suspects"]
    lines = Path("check.csv").read_text().splitlines()
    write("check.csv", "\n".join([lines[0], f"{lines[1]}plan;question", *lines[2:]]))
    (changed,) = (d for d in bench.load_corpus(chats('corrections_file = "check.csv"')).documents if d.corrected)
    assert (changed.id, changed.segments[first["segment"]].codes) == (first["document"], {"plan", "question"})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["d1", "a"], ["d1", "b"]], "row 3: row 2 gives"),
        ([["d1", "c"]], "row 2: .*label"),
        ([["x", "a"]], "no document"),
    ],
)
def test_a_bad_correction_is_refused(rows, message):
    write_csv("check.csv", [["document", "label"], *rows])
    with pytest.raises(InputError, match=message):
        bench.load_corpus(posts('corrections_file = "check.csv"'))


def test_subgroups_are_compared_and_a_small_one_is_not_shown_or_stored():
    bench.run("alone", posts())
    result = bench.report("task.toml", by="Site")
    north, south = result["subgroups"]
    assert (north["value"], north["method"], north["score"], north["high"]) == ("north", "vote+alone", 1, 1)
    assert 0.9 < north["low"] < 1
    assert south["low"] < 2 / 3 < south["high"]
    assert 0 < result["subgroup_differences"][0]["low"] < 1 / 3
    assert "1 subgroup with under 10" in str(result)
    assert "zqx" not in str(result) + json.dumps(result)
    assert "south" not in "".join(path.read_text() for path in Path("results").rglob("*.json"))
    for task, by, message in (("task.toml", "sex", "no column 'sex'"), (None, "site", "name one task.toml")):
        with pytest.raises(InputError, match=message):
            bench.report(task, by=by)


def test_a_runs_warning_is_in_later_reports():
    task = posts(columns='copy = { column = "label" }')
    bench.run("alone", write(task, f'confirmed = ["accurate_votes"]\n{task.read_text()}'), seeds=0)
    assert "copy of the gold" in bench.report()["warnings"][0]


def test_an_abstention_keeps_its_probabilities_and_they_must_add_up():
    def scored(change):
        rows = [
            [f"d{i}", "ab"[i % 3 == 0], *((0.2, 0.8) if i % 3 == 0 or i % 4 == 1 else (0.7, 0.3))] for i in range(200)
        ]
        write_csv("p.csv", [["document", "label", "p(label.a)", "p(label.b)"], [*rows[0][:1], *change], *rows[1:]])
        return bench.score(posts(), "p.csv")

    whole = scored(["b", 0.2, 0.8])["metrics"]["auroc"]
    assert scored(["", 0.2, 0.8])["metrics"]["auroc"] == whole
    blank = scored(["", "", ""])
    assert (blank["metrics"]["auroc"], len(blank["warnings"])) == (pytest.approx(whole, abs=0.01), 1)
    with pytest.raises(InputError, match="row 2: the probabilities of 'label' add up to 2"):
        scored(["b", 1, 1])
