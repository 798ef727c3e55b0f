import inspect
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest

import bench
from bench import InputError
from bench.cli.commands import root
from bench.commands._arguments import check_arguments
from bench.display.result import Result

FRAME = pd.DataFrame({"text": ["a secret"], "label": ["low"]})


def leaves(group):
    for command in group.commands.values():
        yield from leaves(command) if isinstance(command, click.Group) else [command]


JOBS = {command.callback.args[0]: command for command in leaves(root)}


@pytest.mark.parametrize("name", [*JOBS, "load_corpus", "metric"])
def test_each_function_names_an_argument_of_the_wrong_kind(name):
    parameters = inspect.signature(function := getattr(bench, name)).parameters
    first = next(iter(parameters))
    with pytest.raises(InputError, match=f"`{first}` must be .* but has the type DataFrame"):
        function(**{first: FRAME})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"task": FRAME}, "`task` must be .* use bench.Classifier"),
        ({"task": ["sad", None]}, "`task` .* list of NoneType"),
        ({"method": bench.Classifier()}, "`method` .* Classifier"),
        ({"method": bench.Classifier}, r"`method` .* type\[Classifier]"),
        ({"settings": "epochs=3"}, "`settings` must be a dict"),
        ({"settings": {"epochs": [3]}}, "`settings` .* dict of list"),
        ({"seeds": 1.5}, "`seeds` .* float"),
        ({"save": True}, "`save` must be a string or a path"),
        ({"pools": {"unlabelled": ["a secret"]}}, "A table is a path"),
    ],
)
def test_run_says_what_is_wrong_and_quotes_no_text(given, message):
    with pytest.raises(InputError, match=message) as refusal:
        bench.run(**{"method": "baseline", "task": "sad", **given})
    assert "secret" not in str(refusal.value)


def test_numpys_numbers_and_ranges_serve_as_pythons_own():
    options = {"seeds": np.arange(1), "gold": np.int64(20), "sample": np.True_, "results": Path("mine")}
    assert [run["gold"] for run in bench.run(("majority",), "sad", **options)["runs"]] == [20]


@pytest.mark.parametrize("name", JOBS)
def test_the_command_lines_defaults_fit_its_function(name):
    command = JOBS[name]
    given = command.make_context(name, [], resilient_parsing=True).params
    optional = {parameter.name for parameter in command.params if not parameter.required} - {"as_json"}
    assert check_arguments(getattr(bench, name), {key: given[key] for key in optional & given.keys()}) is None


def test_a_results_frame_is_its_summary_or_the_rows_under_a_key(recorded):
    result = bench.report(results=recorded, sample=False)
    assert result.to_frame()["score"].tolist() == [row["score"] for row in result["summary"]] != []
    result = Result({"runs": [{"seed": 0}, {"seed": 1}], "summary": [{"score": 0.5}], "warnings": ["w"]})
    assert result.to_frame().to_dict("list") == {"score": [0.5]}
    assert result.to_frame("runs").to_dict("list") == {"seed": [0, 1]}
    with pytest.raises(InputError, match="Did you mean 'runs'"):
        result.to_frame("run")


def test_a_result_without_rows_is_one_row():
    assert Result({"low": 0.1, "metrics": {"f1": 0.5}}).to_frame().to_dict("list") == {
        "low": [0.1],
        "metrics.f1": [0.5],
    }
