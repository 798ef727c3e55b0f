import pytest

import bench
from support import FEW_STEPS, ROUGH


@pytest.mark.parametrize(("paper", "rows", "not_run"), [("yang2021", 24, 3), ("medina2023", 6, 0)])
def test_a_paper_is_reproduced_on_its_sample(encoder, capsys, paper, rows, not_run):
    settings = {**ROUGH, "calibration": "none", "refit": False, "tap_tokens": 500}
    result = bench.reproduce(paper, seeds=0, sample=True, profile="light", encoder=encoder, settings=settings)
    assert (len(result["experiments"]), result["failed"]) == (rows, [])
    assert sum(experiment["not_run"] is not None for experiment in result["experiments"]) == not_run
    assert ("(0.498)" if paper == "yang2021" else "(27.2)") in str(result)
    said = capsys.readouterr().err
    assert said.index("stand-in") < said.index(f"{len(result['runs'])} runs") < said.index("seed 0")


def test_reproduce_marks_other_data_and_defaults_to_the_paper_profile(encoder, capsys):
    planned = bench.reproduce("yang2021", "cssrs", sample=True, encoder=encoder, dry_run=True)["planned"]
    said = capsys.readouterr().err
    assert ("profile paper" in said, "OTHER DATA" in said) == (True, True)
    assert len(planned) == 5 * (10 + 5 + 4)  # offtopic_gold does not fit, and the mix 1:2 is a row of the main table


def test_wrench_is_reproduced_on_all_its_tasks_with_other_encoders_marked(encoder):
    result = bench.reproduce(
        "wrench2021", seeds=0, sample=True, encoder=encoder, settings={**FEW_STEPS, "epochs": 1, "refit": False}
    )
    assert (result["task"], len(result["experiments"]), result["other_data"]) == ("youtube,sms,trec,semeval", 28, False)
    assert {(run["method"] == "relabel", run["gold"]) for run in result["runs"]} == {(False, None), (True, 120)}
    assert all(words in str(result) for words in ("OTHER ENCODER", "(0.840)", "profile light"))
