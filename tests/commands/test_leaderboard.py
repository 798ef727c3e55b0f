"""The leaderboard's pages."""

import json
import re
from pathlib import Path

import pytest
from invented import row_records, write_records

import bench
from bench import RunError
from bench.runs import plugins
from bench.runs.publishing import design
from bench.studies import Row
from support import ROOT, command, write


def page(name="leaderboard.md"):
    return Path(name).read_text(encoding="utf-8")


def publish(rights):
    records = (row_records(Row("trec", method, gold), right, own_gold=100) for (method, gold), right in rights.items())
    write_records("results", [record for row in records for record in row])
    return bench.leaderboard()


@pytest.fixture
def board():
    """A few of the planned rows of one task, and the result of publishing them."""
    rights = {("baseline", 20): 60, ("baseline", 100): 100, ("baseline", 300): 140}
    return publish(rights | {("relabel", 20): 100, ("relabel", 100): 120, ("relabel", 300): 141, ("vote", 100): 60})


def test_the_page_counts_the_losses_of_fine_tuning_beside_its_gains():
    rights = {"baseline": 100, "relabel": 60}
    rows = (row_records(Row("trec", m, 100, "finetune"), right, own_gold=100) for m, right in rights.items())
    write_records("results", [record for row in rows for record in row])
    said = "gold 100), the gain is significant in 0 of 1 comparison, and the loss in 1"
    assert said in bench.leaderboard()["findings"][0]


def test_a_table_has_its_own_best_in_bold_and_names_the_methods_that_it_leaves_out():
    planned = [row for row in design().rows if row == Row("trec", row.method, 100)]
    publish({(row.method, 100): {"setfit": 180, "relabel": 150}.get(row.method, 100) for row in planned})
    assert r"**0.750\***" in page()
    assert re.search("shown on their pages: .*setfit", page())


def test_the_page_says_where_a_kind_helps_by_how_much_and_what_that_is_worth(board):
    assert board["findings"][0].endswith(
        "relabel is significantly better at some budget on 1 of 9 tasks, by 0.100 to 0.200: trec. "
        "Significantly worse on some task: vote. Runs are still missing on every task."
    )
    # With 100 gold documents, relabel is half way from the baseline's 100 to its 300: √(100 × 300) = 173.
    gains = re.escape(r"| relabel | trec | 20 / 100 / 300 | +0.200\* / +0.100\* / +0.005 |")
    assert re.search(gains + r" 80 \(.+\) / 73 \(.+\) / — \|", page())
    assert "designed on these tasks, with test scores in view" in page()
    assert len(page().splitlines()) <= 150
    links = re.findall(r"\]\((.+?)\)", page())
    assert {"results/trec/README.md", "results/curves.svg", "results/wrench2021.md"} <= set(links)
    assert all(Path(link).is_file() or (link.startswith("docs") and (ROOT / link).is_file()) for link in links)

    planned = len(design().rows)
    assert len(board["missing"]) == planned - 7
    assert f"Incomplete: {planned - 7} of {planned} planned rows have not run yet." in page()
    assert "No significant gain" not in page()
    assert {claim["verdict"] for claim in board["claims"]} == {"not tested"}
    header, vote = (
        re.search(rf"^\| {start} .*", page(), re.M)[0].split(" | ") for start in (r"Method \| cssrs", "vote")
    )
    assert [vote[header.index(task)] for task in ("trec", "sms", "irf")] == [r"0.300\*", "…", "—"]


def test_a_gain_has_no_worth_while_the_baseline_has_no_curve():
    publish({("baseline", 100): 100, ("relabel", 20): 100, ("relabel", 100): 140})
    assert r"| relabel | trec | 20 / 100 / 300 | … / +0.200\* / … | … / ? / … |" in page()


def test_check_fails_once_a_page_is_stale_and_unfit_records_stay_off_it(board, capsys):
    assert "is current" in str(bench.leaderboard(check=True))
    write("results/trec/README.md", "edited")
    with pytest.raises(RunError, match=r"README\.md is stale"):
        bench.leaderboard(check=True)
    for method, change in (("relabel", {"sample": True}), ("vote", {"overridden": {"lr": 1.0}})):
        for path in Path("results/trec").glob(f"{method}-*.json"):
            write(path, json.dumps(json.loads(path.read_text()) | change))
    min(Path("results/trec").glob("baseline-seed0*.json")).unlink()
    with pytest.raises(RunError, match=r"leaderboard\.md is stale"):
        bench.leaderboard(check=True)
    assert [row["method"] for row in bench.leaderboard(overwrite=True)["summary"]] == ["baseline"] * 2
    assert "Left out: 24 records" in capsys.readouterr().err


@pytest.mark.exhaustive
def test_with_all_its_rows_the_page_is_short_whole_and_the_same_in_another_process():
    planned, tasks, records = design(), plugins.registry(bench.Task).classes, []
    for i, row in enumerate(planned.rows):
        about = planned.kinds[row.method], planned.own_gold[row.task], tasks[row.task].schema
        records += row_records(row, 10 if row.method == "baseline" else i % 31, *about, size=30)
    write_records("results", records)
    result = bench.leaderboard()
    assert len(page().splitlines()) <= 150
    assert result["missing"] == []
    assert "not tested" not in {claim["verdict"] for claim in result["claims"]}
    for path in ("leaderboard.md", *Path("results").glob("*.md")):
        assert not re.search("…|incomplete|still missing|to come", page(path), re.IGNORECASE), path
    assert command("leaderboard", "--check", PYTHONHASHSEED=1).status == 0
