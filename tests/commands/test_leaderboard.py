"""The leaderboard's pages."""

import json
import re
from pathlib import Path

import pytest
from invented import SEEDS, invented_record, write_records

import bench
from bench import RunError
from support import ROOT, write


@pytest.fixture
def board():
    """Invented records of an open task, at two budgets, and the result of publishing them."""
    rights = {"baseline": 100, "relabel": 140, "vote": 60, "self_training": 101}
    records = [
        invented_record("sms", method, right + more, seed=seed, key=f"{method}{seed}{more}", **budget)
        for more, budget in ((0, {"gold": 100}), (50, {"gold": 300, "gold_documents": 225, "study": "budget"}))
        for method, right in rights.items()
        for seed in SEEDS
    ]
    write_records("results", records)
    return bench.leaderboard()


def test_the_page_claims_what_the_corrected_tests_find_and_its_links_lead_somewhere(board):
    assert [finding.partition(" In further")[0] for finding in board["findings"]] == [
        f"On sms with {gold} gold documents, relabel is significantly better than the baseline (+0.200)."
        for gold in (100, 300)
    ]
    assert "| vote | 0.300\\* |" in Path("leaderboard.md").read_text(encoding="utf-8")
    links = re.findall(r"\]\((.+?)\)", Path("leaderboard.md").read_text(encoding="utf-8"))
    assert "results/sms/README.md" in links
    assert all(Path(link).is_file() or (link.startswith("docs") and (ROOT / link).is_file()) for link in links)


def test_check_fails_once_a_page_is_stale_and_unfit_records_stay_off_it(board, capsys):
    assert "is current" in str(bench.leaderboard(check=True))
    write("results/sms/README.md", "edited")
    with pytest.raises(RunError, match=r"README\.md is stale"):
        bench.leaderboard(check=True)
    for method, change in (("relabel", {"sample": True}), ("vote", {"overridden": {"lr": 1.0}})):
        for path in Path("results/sms").glob(f"{method}-*.json"):
            write(path, json.dumps(json.loads(path.read_text()) | change))
    for path in Path("results/sms").glob("self_training-seed0*.json"):
        path.unlink()
    with pytest.raises(RunError, match=r"leaderboard\.md is stale"):
        bench.leaderboard(check=True)
    assert {row["method"] for row in bench.leaderboard(overwrite=True)["summary"]} == {"baseline"}
    assert "Left out: 28 records" in capsys.readouterr().err
