"""What a method can do, and what it is told where a hook would do nothing."""

from dataclasses import replace

import pytest
import torch

import bench
from bench import Loss, Method, Output, RunError, Schema, Segment, Stage
from bench.training.batches import SegmentIndex, collate, make_examples
from bench.training.losses import Supervised
from support import fitted


def method(**hooks):
    return type("Own", (Method,), {"name": "own", **{name: staticmethod(hook) for name, hook in hooks.items()}})


def extra_head(run, held=True):
    head = torch.nn.Linear(run.width, 1)
    return [
        Loss("extra", lambda o, _: (head(o.documents)[:, 0] - 5) ** 2, lambda b: b.gold, module=head if held else None)
    ]


@pytest.mark.parametrize("task", ["cssrs", "annomi"])
def test_an_extra_head_is_trained(encoder, task):
    settings = {"calibration": "none", "refit": False}
    curve = fitted(method(losses=extra_head), task, sample=True, encoder=encoder, settings=settings)[0].history.curve
    assert "iterations" in curve[-1] and curve[-1]["extra"] < 0.1


def test_a_soft_target_and_a_weight_make_the_label_loss():
    document = bench.Document("d", (Segment("x"),), target=(0.25, 0.75), weight=2.0)
    batch = collate(make_examples([document, bench.Document("e", (), "a")], Schema(("a", "b")), SegmentIndex()))
    logs = torch.tensor([0.2, 0.8]).log()
    costs = Supervised(Schema(("a", "b"))).label_cost(Output(logs.expand(2, 2), torch.zeros(0, 0)), batch)
    assert costs.tolist() == pytest.approx([-2 * (0.25 * logs[0] + 0.75 * logs[1]).item(), -logs[0].item()])


def test_a_step_has_gold_and_unlabelled_documents_with_views_drawn_anew_and_knows_the_progress(quick):
    steps, epochs = [], []

    def views(run, documents, epoch):
        epochs.append(epoch)
        return {
            name: [replace(d, segments=(Segment(name),)) if d.label is None else None for d in documents]
            for name in ("rain", "bus")
        }

    def cost(output, batch):
        differs = [(output.views[name].documents != output.documents).any(1) for name in ("rain", "bus")]
        steps.append(
            (batch.progress, all(torch.equal(own, ~batch.labelled) for own in differs), len(batch.labelled.unique()))
        )
        return output.views["rain"].labels.sum(1) * 0

    hooks = {"training_set": lambda run, documents: [*documents, *run.uncoded], "epoch_views": views}
    quick = {**quick, "settings": {"epochs": 3, "min_epoch_steps": 40, "refit": False, "calibration_folds": 0}}
    fitted(method(**hooks, losses=lambda _: [Loss("own", cost, lambda b: ~b.labelled)]), "cssrs", gold=20, **quick)
    progress, viewed, kinds = zip(*steps, strict=True)
    assert (epochs, set(viewed), set(kinds)) == ([1, 2, 3], {True}, {2})
    assert 0 < progress[0] < 0.01 < 0.99 < progress[-1] < 1


def changed(**fields):
    return method(training_set=lambda run, documents: [replace(document, **fields) for document in documents])


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (method(losses=lambda run: extra_head(run, held=False)), "`losses`: no optimiser holds .* 'extra'"),
        (method(losses=lambda _: [Loss("own", lambda o, _: o.documents[:, 0], lambda b: b.gold)]), "has no gradient"),
        (method(views=lambda run, documents: documents), "No loss reads the view 'own'"),
        (method(epoch_views=lambda run, documents, _: {"idle": documents}), "No loss reads the view 'idle'"),
        (changed(target="Ideation"), "`training_set` of 'own' gave a document a target that is not 5"),
        (changed(target=(0.5, 0.5, 0.5, 0, 0)), "which sum to 1"),
        (changed(label=(0.2,) * 5), "Probabilities go in its `target`"),
        (changed(weight=-1), "a weight that is not"),
        (method(later_stages=lambda run: [Stage(run.train, settings={"pooling": "cls"})]), "cannot change 'pooling'"),
    ],
)
def test_a_hook_that_would_do_nothing_is_an_error_that_names_it(quick, own, message):
    with pytest.raises(RunError, match=message):
        fitted(own, "cssrs", **quick)
