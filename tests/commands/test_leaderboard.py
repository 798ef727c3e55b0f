"""The published records, and the pages that they give."""

import json
import re
import shutil
from pathlib import Path

import pytest

import bench
from bench import RunError
from bench.runs.options import Options
from bench.runs.planning import Session
from bench.runs.publishing import task_jobs
from bench.studies import CUT
from support import ROOT, write

FLOORS = {
    **{"cssrs": 0.289, "annomi": 0.608, "cssrs_posts": 0.61, "p4g": 0.519, "epitome": 0.511, "deli": 0.75},
    **{"sad": 0.55, "cssrs_llm": 0.345, "youtube": 0.959, "sms": 0.92, "trec": 0.72, "semeval": 0.68},
}


@pytest.fixture(scope="module")
def published():
    return bench.leaderboard(check=True, results=ROOT / "results", out=ROOT / "leaderboard.md")


def main_rows(published, task):
    rows = published["summary"]
    main = task, "main", "light", "all-MiniLM-L6-v2", {}
    return {
        r["method"]: r for r in rows if (r["task"], r["study"], r["profile"], r["encoder"], r["overridden"]) == main
    }


def test_the_published_baselines_reach_their_floors(published):
    """A check of the published data. tests/methods/test_baseline.py checks the same of today's code."""
    for task, floor in FLOORS.items():
        rows = main_rows(published, task)
        assert rows["baseline"]["score"] >= floor
        if "multitask" in rows:
            assert rows["baseline"]["score"] >= rows["linear"]["score"] - 0.02
            assert sum(rows["rules"]["violations"].values()) < sum(rows["multitask"]["violations"].values())


def test_a_finding_claims_a_gain_exactly_where_the_corrected_test_finds_one(published):
    wins = (
        re.match(r"On (\w+), \S+ is significantly better than the baseline with MiniLM \(", text)
        for text in published["findings"]
    )
    claimed = {win[1] for win in wins if win}
    rows = [row for task in FLOORS for row in main_rows(published, task).values() if row["kind"] == "method"]
    assert claimed == {row["task"] for row in rows if row["against"] and row["p_holm"] < 0.05 and row["difference"] > 0}


def test_the_page_is_short_its_links_lead_somewhere_and_every_claim_has_been_tested(published):
    page = (ROOT / "leaderboard.md").read_text(encoding="utf-8")
    links = re.findall(r"\]\((.+?)\)", page)
    assert len(page.splitlines()) <= 150
    assert {f"results/{task}/README.md" for task in FLOORS} <= set(links)
    assert all((ROOT / link).is_file() for link in links)
    assert published["claims"] and all(any(claim["tasks"].values()) for claim in published["claims"])


def test_check_fails_once_a_page_is_stale_and_unfit_records_stay_off_it(capsys):
    shutil.copytree(ROOT / "results/cssrs_posts", "results/cssrs_posts")
    bench.leaderboard()
    assert "is current" in str(bench.leaderboard(check=True))
    write("results/cssrs_posts/README.md", "edited")
    with pytest.raises(RunError, match=r"README\.md is stale"):
        bench.leaderboard(check=True)
    for method, change in (("rules", {"sample": True}), ("tfidf", {"overridden": {"lr": 1.0}})):
        for path in Path("results/cssrs_posts").glob(f"{method}-*.json"):
            write(path, json.dumps(json.loads(path.read_text()) | change))
    next(Path("results/cssrs_posts").glob("majority-*.json")).unlink()
    with pytest.raises(RunError, match=r"leaderboard\.md is stale"):
        bench.leaderboard(check=True)
    summary = bench.leaderboard(overwrite=True)["summary"]
    assert {row["method"] for row in summary}.isdisjoint({"rules", "tfidf", "majority"})
    assert "Left out: 14 records" in capsys.readouterr().err


def asked(task, method=None, profile=None):
    session = Session()
    jobs = task_jobs(session, task, method, Options.of(profile=profile))
    return {
        (session.composition(j.method).name, j.options.profile or "light", j.options.budget and j.options.budget.gold)
        for j in jobs
    }


def test_run_asks_for_each_tasks_own_studies():
    assert asked("sms", "relabel") == {("relabel", "light", gold) for gold in (None, 50, 100, 300)}
    assert asked("p4g", "multitask") == {("multitask", "light", gold) for gold in (None, 4, 8, 20)}
    assert asked("deli", profile="paper") == {("baseline", "paper", 4)}
    finetuned = "baseline", "relabel", "vote+then_gold", "vote+cosine"
    assert asked("trec", profile="finetune") == {(name, "finetune", None) for name in finetuned}


def test_a_cut_method_runs_only_in_its_study_or_by_name():
    assert ("tap", "light", None) in asked("cssrs")
    assert {name for name, *_ in asked("cssrs_posts")}.isdisjoint(CUT)
    assert asked("cssrs_posts", "tap") == {("tap", "light", None)}
