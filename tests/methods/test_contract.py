import random
from dataclasses import replace

import pytest

import bench
from bench import Loss, Method, Task
from bench.runs import plugins
from bench.runs.plan import Plan
from support import VARIANTS, case, fitting_tasks, plan_of

METHODS = plugins.registry(Method).classes
TASKS = plugins.registry(Task).classes


@pytest.mark.parametrize("method", [name for name in METHODS if name != "baseline"])
def test_every_method_meets_the_contract_on_one_of_its_tasks(method):
    tasks = fitting_tasks(method)
    if METHODS[method].needs.unlabelled_text:
        tasks = [task for task in tasks if TASKS[task].default_gold]  # which leaves some text unlabelled
    task = random.Random(method).choice(tasks)
    result = bench.check(method, task, settings={"refit": method not in VARIANTS})
    assert not result["failed"]
    assert result["passed"][task]


@pytest.mark.parametrize("method", [case(name, usual=name == "baseline") for name in METHODS])
def test_a_method_meets_it_on_every_task_that_it_fits(method):
    result = bench.check(method)
    assert not result["failed"]
    assert all("unlabelled text" in result["unfit"][task] for task in {*fitting_tasks(method)} - {*result["passed"]})
    assert all(result["passed"].values()) or method == "baseline"


@pytest.mark.parametrize(
    "method",
    [
        case(name, usual=name not in VARIANTS)
        for name in METHODS
        if name.startswith(("tap", "mvl", "pl_depression")) and name != "mvl_placebo"
    ],
)
def test_yangs_methods_meet_it_with_a_fine_tuned_encoder(method):
    result = bench.check(method, "clpsych_a", profile="paper")
    assert {"tap": "encoder", "mvl": "gradient", "pl_": "training set"}[method[:3]] in result["passed"]["clpsych_a"]


def test_relabels_teacher_meets_it_on_labels_and_on_codes():
    assert bench.check("relabel+alone", ["youtube", "deli", "p4g"])["failed"] == []


def test_a_composition_meets_it_under_the_conversation_papers_profile():
    result = bench.check("tap+mvl_ksum+rules+constrained", "annomi", profile="paper")
    assert result["passed"] == {"annomi": ["encoder", "training set", "gradient", "predictions"]}


class Idle(Method):
    name = "idle"

    def losses(self, run):
        return [Loss("nothing", lambda output, batch: 1 + 0 * output.labels[:, 0], lambda batch: batch.gold, stage=1)]


class Unseeded(Method):
    name = "unseeded"

    def training_set(self, run, documents):
        return random.sample(documents, 20)


class Peeking(Method):
    name = "peeking"

    def training_set(self, run, documents):
        return [*documents, *run.validation]


@pytest.mark.parametrize(
    ("method", "breach"), [(Idle, "equals the baseline"), (Unseeded, "does not repeat"), (Peeking, "Only a control")]
)
def test_a_breach_of_the_contract_is_found(method, breach):
    assert breach in bench.check(method, "cssrs", settings={"refit": False})["failed"][0]["message"]


class RDrop(Method):
    """Liang et al. (2021): two passes under different dropout should agree."""

    name = "r_drop"
    weight = 1

    def views(self, run, documents):
        return documents

    def losses(self, run):
        def symmetric_kl(output, batch):
            first, second = output.labels.log_softmax(1), output.views[self.name].labels.log_softmax(1)
            return self.weight * ((first.exp() - second.exp()) * (first - second)).sum(1) / 2

        return [Loss("agreement", symmetric_kl, lambda batch: batch.labelled)]


@pytest.mark.parametrize("source", [{"fine_tune": True}, {"dropout": 0.2}], ids=["encoder", "flag"])
@pytest.mark.usefixtures("few_documents")
def test_a_method_that_needs_dropout_passes_where_its_run_has_some(source, monkeypatch):
    settings = {**source, "refit": False, "batch_size": 64}
    assert bench.check(RDrop, "youtube", settings=settings)["passed"] == {"youtube": ["gradient"]}
    monkeypatch.setattr(RDrop, "weight", 0)
    assert "equals the baseline" in bench.check(RDrop, "youtube", settings=settings)["failed"][0]["message"]


def test_a_method_keeps_its_settings_that_have_the_names_of_the_engines():
    class Dropping(Method):
        name = "dropping"

        class Options(bench.MethodSettings):
            dropout: float = 0.5
            epochs: int = 7

        def training_set(self, run, documents):
            assert self.options == self.Options()
            return documents[::2]

    assert "training set" in bench.check(Dropping, "cssrs")["passed"]["cssrs"]


def test_a_method_that_needs_more_documents_than_the_quick_trial_has_is_tried_on_the_whole_sample():
    class Sampling(Method):
        name = "sampling"

        def training_set(self, run, documents):
            return run.random("some").sample(documents, 40)

    assert "training set" in bench.check(Sampling, "cssrs")["passed"]["cssrs"]


@pytest.mark.parametrize("task", ["cssrs", "annomi_acts"])
@pytest.mark.usefixtures("few_documents")
def test_a_leak_of_test_gold_would_be_found(monkeypatch, task):
    split = Plan.split

    def leaking(self, *arguments):
        found = split(self, *arguments)
        return replace(found, train=found.train + found.test)

    monkeypatch.setattr(Plan, "split", leaking)
    (breach,) = bench.check("baseline", task, settings={"refit": False})["failed"]
    assert "depend on the test labels" in breach["message"]


def test_settings_resolve_with_the_rightmost_method_and_then_flags_winning(encoder):
    options = {"sample": True, "profile": "paper", "encoder": encoder}
    assert plan_of("multitask+rules", "safeut", **options).settings["lambda_e"] == 1e-4
    assert plan_of("rules+multitask", "safeut", **options).settings["lambda_e"] == 1e-3
    assert plan_of("rules", "safeut", settings={"lambda_e": "0.5"}, **options).settings["lambda_e"] == 0.5
