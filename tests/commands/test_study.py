"""A lab's study: two coders, each session's scores with their ICC, and a cohort's rates from a random sheet."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from llm_server import completion, serving

import bench
from bench import InputError
from bench.scoring.agreement import intraclass_correlation
from support import plan_of, read_csv, write, write_csv

TASK = """name = "study"
file = "t.csv"
labels = ["poor", "good"]
gold_files = {}
[columns]
document = "session"
[heads.act]
role = "coach"
one_of = ["question", "reflection", "other"]
[heads.topic]
any_of = ["drink"]
"""
SCORES = '[scores]\nratio = "reflection / question"\n'
QUICK = {"calibration_folds": 0}
HEADER = ["session", "role", "text", "Arm", "site", "minute"]
CUES = {"question": "why", "reflection": "sounds", "other": "well"}


def sessions(count, prefix):
    """The rows of a table with no gold, and the truth of each turn. One turn in ten has another class's cue."""
    draw, rows, truth = random.Random(prefix), [], {}
    for i in range(count):
        name, label, weights = f"{prefix}{i}", ("poor", "good")[i % 2], [1 + 4 * draw.random(), 1 + 3 * (i % 2), 1]
        for turn in range(draw.randint(6, 16)):
            act, drinks = draw.choices(list(CUES), weights)[0] * (turn % 4 < 3), draw.random() < 0.3
            cue = CUES[act if draw.random() > 0.1 else draw.choice(list(CUES))] if act else "hm"
            text = f"{cue} {cue} {'beer' * drinks} {name}x{turn}"
            rows.append([name, "coach" if act else "pupil", text, "ab"[i % 2], ("north", "south")[i % 3 > 0], turn])
            truth[name, turn] = {"act": act, "topic": "drink" if drinks else "none", "label": label * (turn == 0)}
    return rows, truth


(TRAINING, TRUTH), (COHORT, COHORT_TRUTH) = sessions(30, "t"), sessions(80, "c")
TRUTH |= COHORT_TRUTH


def task(*sheets, scores=SCORES, folder=Path()):
    write_csv(folder / "t.csv", [HEADER, *TRAINING])
    write_csv(folder / "cohort.csv", [HEADER, *COHORT])
    return write(folder / "task.toml", TASK.format(list(sheets)) + scores)


def fill(path, swaps=lambda place: False, wanted=lambda row: True):
    """Codes the `wanted` rows of a CSV sheet. On the turns that it `swaps`, a question is a reflection."""
    rows = read_csv(path)
    for row in filter(wanted, rows):
        place = next(iter(row.values())), int(row["segment"])
        said = TRUTH[place] | ({"act": "reflection"} if TRUTH[place]["act"] == "question" and swaps(place) else {})
        row |= {head: answer for head, answer in said.items() if head in row}
    write_csv(path, [rows[0], *(row.values() for row in rows)])


def counts(name, act):
    return sum(said["act"] == act for (session, _), said in TRUTH.items() if session == name)


def early(place):
    return place[1] < 2


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder in which ann and bo have coded all 30 sessions, 12 of them twice, and `tfidf` has learnt from them."""
    folder = tmp_path_factory.mktemp("study")
    options = {"random_share": 1, "coders": "ann,bo", "overlap": 0.4}
    bench.next_documents(task(folder=folder), 30, folder / "b.csv", **options)
    fill(folder / "b-ann.csv")
    fill(folder / "b-bo.csv", early)
    bench.next_documents(task("b-ann.csv", "b-bo.csv", folder=folder), out=folder / "third.csv", settle=True)
    fill(folder / "third.csv", wanted=lambda row: bool(row["to settle"]))
    settled = task("b-ann.csv", "b-bo.csv", "third.csv", folder=folder)
    places = {"results": folder / "results", "save": folder / "models", "predictions": folder / "out"}
    bench.run("tfidf", settled, settings=QUICK, **places)
    return folder


def documents_in(sheet):
    return set(pd.read_csv(sheet).iloc[:, 0])


def predicted(study, *sheets, **options):
    return bench.predict(study / "models/tfidf/seed-0", study / "cohort.csv", gold_sheet=sheets, **options)


def random_sheet(study, size, name="r.csv", **options):
    bench.next_documents(study / "task.toml", size, name, cohort=study / "cohort.csv", **options)
    fill(name)
    return name


def test_two_coders_share_the_overlap_and_split_the_rest(study):
    ann, bo = (documents_in(study / f"b-{coder}.csv") for coder in ("ann", "bo"))
    assert (len(ann), len(bo), len(ann & bo)) == (21, 21, 12)


def test_the_overlap_is_of_random_documents_and_a_workbook_asks_for_every_head(encoder, cli):
    flags = "--n=10", "--out=b.xlsx", "--coders=ann,bo", "--overlap=0.2", f"--encoder={encoder}", "--json"
    listed = cli("next", "--task", task(), *flags).json["documents"]
    assert [one["chosen_by"] for one in listed if one["coders"] == ["ann", "bo"]] == ["random"] * 2
    header, *rows = openpyxl.load_workbook("b-bo.xlsx").active.rows
    shaded = Counter(h.value for row in rows for h, cell in zip(header, row, strict=True) if cell.fill.fill_type)
    assert shaded == {"label": 6, "act": sum(row[2].value == "coach" for row in rows), "topic": len(rows)}
    assert "begun to fill" in cli("next", "--task", task(), *flags).err


@pytest.mark.parametrize("third", ["none", "unfilled", "filled", "made by hand"])
def test_where_coders_differ_there_is_no_gold_until_a_third_sheet_settles_it(study, third):
    ann, bo = (study / f"b-{coder}.csv" for coder in ("ann", "bo"))
    twice = documents_in(ann) & documents_in(bo)
    disputed = {
        place for place, said in TRUTH.items() if place[0] in twice and said["act"] == "question" and early(place)
    }
    bench.next_documents(task(str(ann), str(bo)), out="unfilled.csv", settle=True)
    marked = {
        (r["\ufeffsession"], int(r["segment"])): r["to settle"] for r in read_csv("unfilled.csv") if r["to settle"]
    }
    assert marked == dict.fromkeys(disputed, "act: question or reflection") != {}
    write_csv("own.csv", [["session", "segment", "act"], *([*place, "question"] for place in disputed)])
    more = {"none": [], "unfilled": ["unfilled.csv"], "filled": [study / "third.csv"], "made by hand": ["own.csv"]}
    corpus = bench.load_corpus(task(*map(str, [*more[third], ann, bo])))
    act = corpus.task.schema.head("act")
    gold = dict(zip(act.places(corpus.documents), map(act.answer, act.units(corpus.documents)), strict=True))
    assert {gold[place] for place in disputed} == {None if third in ("none", "unfilled") else "question"}
    assert all(
        answer == TRUTH[place]["act"] for place, answer in gold.items() if place[0] in twice and place not in disputed
    )
    assert all(document.label == TRUTH[document.id, 0]["label"] for document in corpus.documents)
    assert Counter(corpus.folds) == dict.fromkeys(range(5), 6)


def test_agree_gives_the_icc_between_experts_and_against_held_out_predictions(study):
    result = bench.agree(study / "task.toml", "tfidf", results=study / "results")
    rows = {(row["first"], row["second"].split()[0], row["score"]): row for row in result["icc"]}
    assert {pair[:2] for pair in rows} == {("ann", "bo"), ("gold", "tfidf"), ("ann", "tfidf"), ("bo", "tfidf")}

    def icc(*tables):
        tallies = [pd.crosstab(table.iloc[:, 0], table["act"]) for table in tables]
        ratios = pd.concat([t["reflection"] / t["question"].replace(0, np.nan) for t in tallies], axis=1).dropna()
        expected = intraclass_correlation(*ratios.to_numpy().T)
        return pytest.approx([len(ratios), expected.value, expected.low, expected.high])

    ann, bo = (pd.read_csv(study / f"b-{coder}.csv") for coder in ("ann", "bo"))
    held_out = pd.concat(map(pd.read_csv, study.glob("out/**/*.csv")), ignore_index=True)
    for pair, tables in {("ann", "bo"): (ann, bo), ("bo", "tfidf"): (bo, held_out)}.items():
        assert [rows[*pair, "ratio"][key] for key in ("documents", "icc", "low", "high")] == icc(*tables)
    assert rows["ann", "bo", "act.other"]["icc"] == 1 > rows["ann", "bo", "act.question"]["icc"]


def test_open_disputes_stop_a_score_and_once_confirmed_count_in_no_icc_of_the_gold(study):
    unsettled = task(*(str(study / f"b-{coder}.csv") for coder in ("ann", "bo")))
    for scores in (lambda: bench.run("majority", unsettled), lambda: bench.score(unsettled, "none.csv")):
        with pytest.raises(InputError, match=r"coders differ on 10 answers to be tested on.*--settle.*incomplete_gold"):
            scores()
    write(unsettled, f'confirmed = ["incomplete_gold"]\n{Path(unsettled).read_text()}')
    assert "can raise scores" in bench.run("majority", unsettled, settings=QUICK)["runs"][0]["warnings"][0]
    result = bench.agree(unsettled, "majority")
    sizes = {row["first"]: row["documents"] for row in result["icc"] if row["score"] == "act.other"}
    assert sizes["gold"] == 30 - len(documents_in(study / "third.csv")) < 30
    of_the_runs, of_the_ties = result["warnings"]
    assert "can raise scores" in of_the_runs
    assert "--settle" in of_the_ties


def test_a_sheet_settles_the_ties_of_the_tables_own_experts_and_the_hard_posts_then_count():
    rows = [[i, f"post {i}", "ab"[i % 2], "ab"[i % 2 ^ (i < 10)]] for i in range(40)]
    write_csv("t.csv", [["document", "text", "x", "y"], *rows])
    write_csv("system.csv", [["document", "label"], *([row[0], row[3]] for row in rows)])
    keys = 'name = "t"\nfile = "t.csv"\nlabels = ["a", "b"]\ncolumns.label = ["x", "y"]\nmetric = "micro_f1"\n'
    with pytest.raises(InputError, match="differ on 10 answers"):
        bench.score(write("task.toml", keys), "system.csv")
    bench.next_documents("task.toml", out="third.csv", settle=True)
    sheet = pd.read_csv("third.csv")
    sheet.assign(label=[rows[i][2] for i in sheet["document"]]).to_csv("third.csv", index=False)
    assert (
        bench.score(write("task.toml", f'{keys}gold_files = ["third.csv"]'), "system.csv")["metrics"]["micro_f1"]
        == 0.75
    )


def test_a_few_ties_stop_no_run_unless_they_are_much_of_a_rare_class():
    def split(common):
        gold = ["a"] * common + ["b"] * (197 - common)
        rows = [[i, f"post {i}", *pair] for i, pair in enumerate([*zip(gold, gold, strict=True), *["ab"] * 3])]
        write_csv("t.csv", [["document", "text", "x", "y"], *rows])
        keys = 'name = "t"\nfile = "t.csv"\nlabels = ["a", "b"]\ncolumns.label = ["x", "y"]'
        return bench.load_corpus(write("task.toml", keys)).split(0)

    assert split(100).test
    with pytest.raises(InputError, match="differ on 3 answers"):
        split(187)


def test_one_skipped_post_in_a_hundred_stops_no_run():
    write_csv("t.csv", [["document", "text"], *([i, f"post {i}"] for i in range(100))])
    rows = [[i, f"post {i}", i % 5, "ab"[i % 2] * (i != 7)] for i in range(100)]
    write_csv("b.csv", [["document", "text", "fold", "label"], *rows])
    corpus = bench.load_corpus(
        write("t.toml", 'name = "t"\nfile = "t.csv"\nlabels = ["a", "b"]\ngold_files = ["b.csv"]')
    )
    assert sum(document.has_gold for document in corpus.split(2).test) == 19


def test_a_tasks_sheet_may_be_unfinished_at_its_end_but_not_skip_what_is_tested_on(capsys):
    order = [one["document"] for one in bench.next_documents(task(), 30, "b.csv", random_share=1)["documents"]]
    fill("b.csv", wanted=lambda row: next(iter(row.values())) in order[:25])
    assert bench.load_corpus(task("b.csv")).split(0).test
    fill("b.csv", wanted=lambda row: next(iter(row.values())) == order[27])
    with pytest.raises(InputError, match=r"skipped 2 documents to be tested on \(first: b.csv, row"):
        bench.run("majority", "task.toml")
    bench.check_data("task.toml")
    assert "It cannot be run yet" in capsys.readouterr().err


def test_scores_change_no_key_and_a_saved_model_follows_them(study):
    sheets = [str(study / name) for name in ("b-ann.csv", "b-bo.csv", "third.csv")]
    assert plan_of("tfidf", task(*sheets)).key == plan_of("tfidf", task(*sheets, scores="")).key
    for scores in ("", SCORES):
        bench.run("tfidf", task(*sheets, scores=scores), seeds=0, save="models", settings=QUICK)
    assert "ratio" in bench.predict("models/tfidf", "cohort.csv", sessions="s.csv")["sessions"][0]
    with pytest.raises(InputError, match=r"\[scores\] ratio: .*Did you mean 'question'"):
        bench.load_corpus(task(*sheets, scores=SCORES.replace("question", "questions")))


def test_a_task_inherits_the_scores_that_its_codes_allow():
    own = write("task.toml", 'name = "t"\nfile = "t.csv"\nextends = "annomi"\n[scores]\nmine = "advice / segments"')
    assert list(bench.load_corpus(own, sample=True).formulas)[2:] == ["complex_share", "mine"]
    own = write(
        "task.toml",
        'name = "t"\nfile = "t.csv"\nextends = "annomi_acts"\n[heads.a]\none_of = ["question", "reflection"]',
    )
    assert list(bench.load_corpus(own, sample=True).formulas) == ["reflections_per_question"]


def test_the_sessions_table_has_the_cohorts_columns_and_both_sides_counts_and_ppi_py_reads_it(study):
    from ppi_py import ppi_ols_ci

    result = predicted(study, random_sheet(study, 30), sessions="s.csv")
    table = pd.read_csv("s.csv", index_col="document")
    assert (list(table)[:2], "minute" in table, "why" in Path("s.csv").read_text()) == (["Arm", "site"], False, False)
    said = pd.DataFrame(result["predictions"])
    assert table["act.question"].to_dict() == (said["act"] == "question").groupby(said["document"]).sum().to_dict()
    ratios = table["act.reflection"] / table["act.question"].replace(0, np.nan)
    assert ratios.isna().any()
    assert table["ratio"].tolist() == pytest.approx(ratios.tolist(), nan_ok=True, abs=1e-6)
    coded, rest = table[table["random"] == 1], table[table["random"] == 0]
    assert coded["gold_act.reflection"].to_dict() == {
        name: counts(name, "reflection") for name in documents_in("r.csv")
    }
    assert rest.filter(like="gold_").isna().all(axis=None)

    def design(rows):
        return np.column_stack([np.ones(len(rows)), rows["Arm"] == "b"])

    gold, model, others = (
        c.to_numpy(float) for c in (coded["gold_act.reflection"], coded["act.reflection"], rest["act.reflection"])
    )
    low, high = ppi_ols_ci(design(coded), gold, model, design(rest), others, alpha=0.05)
    assert (
        0
        < low[1]
        < np.mean([counts(f"c{i + 1}", "reflection") - counts(f"c{i}", "reflection") for i in range(0, 80, 2)])
        < high[1]
    )


def test_a_random_sheet_corrects_every_head_beside_the_experts_own_count(study):
    result = predicted(study, random_sheet(study, 15))
    rate, drawn = result["rates"][0], documents_in("r.csv")
    everyone, coded = (
        [said["act"] == "question" for (n, _), said in COHORT_TRUTH.items() if said["act"] and n in (names or [n])]
        for names in (None, drawn)
    )
    assert (rate["gold_share"], rate["gold"]) == (pytest.approx(np.mean(coded)), len(coded))
    assert rate["corrected_low"] < np.mean(everyone) < rate["corrected_high"]
    assert rate["corrected_high"] - rate["corrected_low"] < rate["gold_high"] - rate["gold_low"]
    assert {row["correction"] for row in (*result["rates"], *result["summary"])} == {"PPI++"}
    assert "By hand" in str(result)


def test_a_second_sheet_of_the_size_that_width_asks_for_has_new_sessions_and_gives_about_that_width(study):
    assert 10 < predicted(study, width=0.16)["needed"] < 80
    needed = predicted(study, random_sheet(study, 10), width=0.16)["needed"]
    result = predicted(study, "r.csv", random_sheet(study, needed - 10, "more.csv", gold_sheet="r.csv"), width=0.02)
    assert len(documents_in("r.csv") | documents_in("more.csv")) == needed
    assert max(row["corrected_high"] - row["corrected_low"] for row in result["rates"]) == pytest.approx(0.16, rel=0.25)
    assert (result["needed"], "need a larger cohort" in result["notices"][1]) == (None, True)


def test_a_sheet_that_was_drawn_to_train_on_fills_the_sessions_table_and_corrects_nothing(study):
    pd.read_csv(random_sheet(study, 10), keep_default_na=False).assign(fold="train").to_csv("chosen.csv", index=False)
    result = predicted(study, "chosen.csv", sessions="s.csv")
    assert [row["random"] for row in result["sessions"] if row["gold_act.other"] is not None] == [0] * 10
    assert {(row["correction"], row["gold_share"]) for row in result["rates"]} == {("adjusted counts", None)}


def test_a_cohorts_coders_must_be_settled_and_one_may_be_behind(study):
    cohort = {"task": study / "task.toml", "cohort": study / "cohort.csv"}
    sheets = bench.next_documents(n=20, out="r.csv", coders="ann,bo", overlap=0.5, **cohort)["files"]
    with pytest.raises(InputError, match="no document has gold in that sheet"):
        predicted(study, *sheets)
    fill("r-ann.csv")
    assert sum(row["random"] for row in predicted(study, *sheets, sessions="s.csv")["sessions"]) == 15
    fill("r-bo.csv", early)
    with pytest.raises(InputError, match="--settle"):
        predicted(study, *sheets)
    bench.next_documents(out="third.csv", settle=True, gold_sheet=sheets, **cohort)
    fill("third.csv", wanted=lambda row: bool(row["to settle"]))
    assert sum(row["random"] for row in predicted(study, *sheets, "third.csv", sessions="s.csv")["sessions"]) == 20


@pytest.mark.parametrize("how", ["from the top", "only the short ones", "from the top, once sorted", "the lab's own"])
def test_a_random_sheet_that_is_half_coded_counts_only_if_none_was_skipped(study, how):
    bench.next_documents(study / "task.toml", 30, "r.csv", cohort=study / "cohort.csv")
    sheet = pd.read_csv("r.csv")
    if "sorted" in how:
        (sheet := sheet.sort_values(["document", "segment"])).to_csv("r.csv", index=False)
    if "own" in how:
        (sheet := sheet.drop(columns="bench_format").sort_values(["document", "segment"])).to_csv("r.csv", index=False)
    sizes = sheet.groupby("document", sort=False).size()
    coded = set((sizes.sort_values() if "short" in how else sizes).index[:15])
    fill("r.csv", wanted=lambda row: next(iter(row.values())) in coded)
    if skips := how not in ("from the top", "the lab's own"):
        with pytest.raises(InputError, match=r"has skipped \d+ documents.*--skipped-at-random"):
            predicted(study, "r.csv")
    rate = predicted(study, "r.csv", skipped_at_random=skips)["rates"][0]
    assert rate["gold_share"] * rate["gold"] == pytest.approx(sum(counts(name, "question") for name in coded))


def test_by_takes_several_columns(study, cli):
    lines = ["--by=arm,site"], ["--by=arm", "--by=site"]
    one, other = (
        cli("predict", study / "models/tfidf/seed-0", study / "cohort.csv", "--json", *by).json for by in lines
    )
    sizes = {row["cohort"]: row["documents"] for row in one["rates"]}
    assert (sizes, other) == ({"all": 80, "a / north": 14, "a / south": 26, "b / north": 13, "b / south": 27}, one)


def test_label_asks_about_a_cohort(study):
    write_csv("few.csv", [["call", "role", "text"], ["k", "pupil", "Hello."], ["k", "Trainer", "Why?"]])
    reading = {"columns": {"document": "call"}, "roles": {"trainer": "coach"}}
    with serving(lambda _: completion(json.dumps({"act": "question"}))) as server:
        bench.label(study / "task.toml", "m", server=server.url, cohort="few.csv", on="act", out="v.csv", **reading)
    assert [(row["document"], row["segment"], row["act"]) for row in read_csv("v.csv")] == [("k", "1", "question")]


@pytest.mark.parametrize("source", ['column = "llm"', 'file = "t.csv", vote = "llm"'])
def test_predict_reads_the_votes_that_label_writes_for_a_cohort_wherever_the_tasks_were(source):
    rows = [[i, f"post {i}", "ab"[i % 2], "ab"[i % 2 ^ (i < 6)]] for i in range(30)]
    write_csv("t.csv", [["document", "text", "label", "llm"], *rows])
    own = write("task.toml", f'name = "t"\nfile = "t.csv"\nlabels = ["a", "b"]\nlabellers.llm = {{ {source} }}')
    bench.run("vote+alone", own, seeds=0, save="models")
    write_csv("few.csv", [["text"], ["zqx"], ["other"], ["zqx again"]])
    with serving(lambda request: completion(json.dumps({"label": "ab"["zqx" in str(request)]}))) as server:
        bench.label(own, "m", server=server.url, cohort="few.csv", out="v.csv")
    for votes in ("v.csv", ["llm=v.csv"], {"llm": pd.read_csv("v.csv")}):
        assert bench.predict("models/vote+alone", "few.csv", votes=votes).to_frame()["label"].tolist() == [*"bab"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give --n"),
        ({"n": 5, "overlap": 0.2}, "two or more --coders"),
        ({"n": 5, "coders": "ann,a/b"}, "different names"),
        ({"n": 5, "coders": "ann,Ann"}, "different names"),
        ({"n": 5, "cohort": "cohort.csv", "select": "cover"}, "all drawn at random"),
        ({"n": 5, "gold_sheet": "r.csv"}, "for a --cohort"),
        ({"settle": True}, "differ nowhere"),
    ],
)
def test_flags_that_do_not_fit_together_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        bench.next_documents(task(), out="b.csv", **options)


def test_the_sessions_table_never_takes_the_place_of_a_sheet(study):
    with pytest.raises(InputError, match="other than the cohort's own, a sheet"):
        predicted(study, random_sheet(study, 5), sessions="r.csv", overwrite=True)
