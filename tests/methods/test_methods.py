import math
import random
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import bench
from bench import MASK, Output, Schema, Segment
from bench.methods.multiview import nearest_centres
from bench.runs import plugins
from support import FEW_STEPS, ROUGH, fitted, logits_batch, plan_of, probabilities, write_csv

PASSAGE = Segment("").with_sentences(f"s{i} " + "word " * 8 + "end." for i in range(10))


def method(name, **options):
    found = plugins.find(bench.Method, name)
    return found(found.Options(**options))


def view(name, seed=0, **options):
    return method(name, **options).view([PASSAGE], random.Random(seed))[0].sentences


def test_word_mask_hides_its_share_of_each_sentence():
    assert [sentence.count(MASK) for sentence in view("mvl_word_mask", word_mask_rate=0.3)] == [3] * 10


def test_sentence_mask_hides_whole_sentences_and_never_all():
    assert Counter(s.count(MASK) for s in view("mvl_sent_mask", sentence_mask_rate=1)) == {10: 9, 0: 1}
    assert np.mean([MASK in s for seed in range(200) for s in view("mvl_sent_mask", seed)]) == pytest.approx(
        0.1, abs=0.02
    )


def test_beged_keeps_the_first_and_last_sentence():
    assert view("mvl_beged") == (PASSAGE.sentences[0], PASSAGE.sentences[-1])


def test_ksum_keeps_the_middle_of_each_cluster_in_order():
    points = np.array([[20], [0], [10], [1], [11], [2], [12], [21], [22]], np.float32)
    assert nearest_centres(points, 3) == [3, 4, 7]


def test_the_view_loss_is_the_kl_of_the_view_from_the_full_input_with_gradients_on_both():
    full, seen = (torch.tensor([chances]).log().requires_grad_() for chances in ([0.5, 0.5], [0.9, 0.1]))
    output = Output(full, torch.zeros(0, 0), {"mvl_beged": Output(seen, torch.zeros(0, 0))})
    cost = method("mvl_beged").losses(None)[0].cost(output, None)
    assert cost.item() == pytest.approx(0.9 * math.log(1.8) + 0.1 * math.log(0.2))
    assert all(gradient.abs().sum() > 0 for gradient in torch.autograd.grad(cost, [full, seen]))


def added(name, quick, task="clpsych_a", **settings):
    found, split = fitted(name, task, **{**quick, "settings": {**ROUGH, "refit": False, **settings}})
    return [document for document in found.documents if document.added], split


@pytest.mark.parametrize(
    ("name", "settings", "labels"),
    [
        ("pl_depression", {}, {"c": 6}),
        ("pl_anxiety", {"share": 0.25}, {"b": 20}),
        ("pl_depression_anxiety", {}, {"c": 2, "b": 4}),
        ("pl_depression_anxiety", {"mix": "5:1"}, {"c": 5, "b": 1}),
        ("pl_offtopic", {"level": "A"}, {"a": 6}),
        ("pl_placebo", {}, {"c": 6}),
        ("pl_depression+pl_anxiety", {}, {"c": 6, "b": 6}),
    ],
)
def test_added_users_have_their_number_and_level(quick, name, settings, labels):
    assert Counter(document.label for document in added(name, quick, **settings)[0]) == labels


def test_added_users_are_as_long_as_training_users(quick):
    users, split = added("pl_depression", quick, "cssrs", share=2)
    assert np.mean([d.words for d in users]) == pytest.approx(np.mean([d.words for d in split.train]), rel=0.3)


def test_offtopic_gold_adds_training_users_alone_with_their_own_labels(quick):
    users, split = added("offtopic_gold", quick, share=2)
    pool = {d.id: d.segments[0].text for d in bench.load_corpus("clpsych_a", sample=True).pool("offtopic_gold")}
    allowed = {(pool[document.id], document.label) for document in split.train}
    assert len(users) == 160
    assert {(user.segments[1].text, user.label) for user in users} <= allowed


def test_a_users_own_pool_is_used_without_its_held_out_texts(quick):
    held = plan_of("baseline", "cssrs", **quick).split().test[0].segments[0].text
    write_csv("pool.csv", [["text"], [held], ["Our own words."]])
    users, _ = added("pl_depression", {**quick, "pools": {"depression": "pool.csv"}}, "cssrs")
    assert {segment.text for user in users for segment in user.segments} == {"Our own words."}


def test_tap_reads_training_text_and_never_held_out_text(quick, monkeypatch):
    from bench.training import adaptation

    seen = set()
    monkeypatch.setattr(
        adaptation, "adapt", lambda encoder, segments, *_: seen.update(s.text for s in segments) or encoder
    )
    _, split = fitted("tap", "clpsych_a", **quick)
    train, held = ({s.text for d in part for s in d.segments} for part in (split.train, split.validation + split.test))
    assert train < seen
    assert {text for text in (held - train) & seen if len(text.split()) > 15} == set()


def test_rule_losses_join_in_the_second_stage_whose_best_epoch_is_kept(quick):
    history = fitted("rules_joint", "annomi", **{**quick, "settings": {**FEW_STEPS, "epochs": 4, "first_stage": 0.5}})[
        0
    ].history
    losses = [sorted(epoch.keys() - {"stage", "validation"}) for epoch in history.curve]
    assert losses == [["codes", "label"]] * 2 + [["codes", "label", "rules/joint"]] * 2
    assert history.best_epoch > 2


def test_losses_and_documents_of_one_name_count_once(quick):
    bench.run("rules,multitask+rules", "annomi", seeds=0, **quick)
    assert np.array_equal(*probabilities("results").values())


def test_mil_supervises_the_strongest_high_risk_segment():
    schema = Schema(labels=("low", "high"), codes=("mild", "grave"), rules={"joint": ("label.low -> not grave",)})
    loss = method("mil").losses(SimpleNamespace(schema=schema, label_loss=lambda weight: None))[-1]
    output, batch = logits_batch(
        torch.logit(torch.tensor([[0.99, 0.2, 0.5], [0.1, 0.7, 0.5]] * 2)), torch.zeros(2, 2), [2, 2]
    )
    batch.labels[1] = 1
    assert loss.cost(output, batch).tolist() == pytest.approx([-math.log(0.3), -math.log(0.7)], abs=1e-5)


@pytest.mark.parametrize("task", ["annomi", "cssrs_posts", "p4g", "safeut"])
def test_constrained_breaks_no_rule(encoder, task):
    """The heads stay random, and so break many."""
    settings = {**FEW_STEPS, "lr": 1e-6, "l2_penalty": 0, "calibration": "none", "refit": False}
    plain, constrained = bench.run(
        "baseline,constrained", task, seeds=0, sample=True, encoder=encoder, settings=settings
    )["runs"]
    assert sum(plain["violations"].values()) > 0
    assert set(constrained["violations"].values()) == {0}


def test_controls_get_their_extra_labels_and_stand_outside_the_ranking(quick):
    clean, split = fitted("clean_validation", "annomi", **quick)
    assert (len(clean.documents), clean.history.best_epoch) == (len(split.train) + len(split.validation), 3)
    full, split = fitted("full_labels", "annomi", **quick)
    assert sum(document.coded for document in full.documents) == sum(
        map(len, (split.train, split.uncoded, split.validation))
    )
    assert {plan_of(name, "annomi", **quick).composition.kind for name in ("clean_validation", "tap+full_labels")} == {
        "control"
    }


def test_label_noise_changes_its_share_of_e_and_nothing_else(quick):
    clean = plan_of("multitask", "safeut", **quick).split()
    noisy = plan_of("multitask", "safeut", **{**quick, "settings": {"label_noise": 0.2}}).split()
    assert sum(a != b for a, b in zip(clean.uncoded, noisy.uncoded, strict=True)) == round(0.2 * 539)
    assert (clean.train, clean.validation, clean.test) == (noisy.train, noisy.validation, noisy.test)


def test_document_only_validates_on_a_tenth_of_e_where_validation_has_no_labels(quick):
    from support import chat_rows, own_task

    header, *rows = chat_rows()
    splits = ["train"] * 12 + ["validation"] * 12 + ["test"] * 12 + ["train"] * 9
    table = [
        [*row[:4], "" if split == "validation" else row[4], row[5], split]
        for row, split in zip(rows, splits, strict=True)
    ]
    found, _ = fitted("document_only", own_task([[*header, "split"], *table]), **{**quick, "sample": False})
    assert (found.validation.metric, len(found.validation.documents), len(found.documents)) == ("document_f1", 1, 2)


def test_a_pool_that_cannot_serve_is_refused_before_any_training(quick):
    write_csv("pool.csv", [["document", "text"], ["a stranger", "Our own words."]])
    with pytest.raises(bench.InputError, match="is the id of a labelled training document"):
        bench.run("baseline,offtopic_gold", "cssrs", pools={"offtopic_gold": "pool.csv"}, **quick)
    assert not probabilities("results")


def test_noisy_or_supervises_the_chance_that_any_segment_has_the_code():
    schema = Schema(labels=("low", "high"), codes=("mild", "grave"), rules={"joint": ("label.low -> not grave",)})
    loss = method("noisy_or").losses(SimpleNamespace(schema=schema, label_loss=lambda weight: None))[-1]
    codes = torch.logit(torch.tensor([[0.99, 0.2, 0.5], [0.1, 0.7, 0.5]] * 2))
    output, batch = logits_batch(codes, torch.zeros(2, 2), [2, 2])
    batch.labels[1] = 1
    assert loss.stage == 0
    assert loss.cost(output, batch).tolist() == pytest.approx(
        [-math.log(0.8 * 0.3), -math.log(1 - 0.8 * 0.3)], abs=1e-5
    )
    extreme = (1e4 * codes).requires_grad_()
    assert (
        torch.autograd.grad(loss.cost(Output(output.labels, -extreme.abs()), batch).sum(), extreme)[0].isfinite().all()
    )


def test_taps_placebo_reads_off_topic_words_in_segments_of_taps_own_lengths(quick, monkeypatch):
    from bench.training import adaptation

    seen = []
    monkeypatch.setattr(adaptation, "adapt", lambda encoder, segments, *_: seen.append(segments) or encoder)
    for name in ("tap", "tap_placebo"):
        fitted(name, "annomi", **quick)
    own, placebo = dict.fromkeys((s.role, s.text) for s in seen[0]), seen[1]
    assert [(role, len(text.split())) for role, text in own] == [(s.role, len(s.text.split())) for s in placebo]
    pool = {
        word for d in bench.load_corpus("annomi", sample=True).pool("offtopic") for word in d.segments[0].text.split()
    }
    assert {word for s in placebo for word in s.text.split()} <= pool


def test_the_placebo_view_costs_only_what_dropout_makes_of_it(quick):
    for dropout in (0, 0.3):
        found, _ = fitted("mvl_placebo", "cssrs", **{**quick, "settings": {**FEW_STEPS, "dropout": dropout}})
        assert found.notes == {"segments changed by mvl_placebo": 0}
        assert (found.history.curve[-1]["mvl_placebo/label"] > 1e-6) == bool(dropout)


def test_rules_gold_reads_the_label_of_a_document_whose_codes_a_step_has_guessed():
    run = SimpleNamespace(settings=SimpleNamespace(rules_train_label=True))
    output, batch = logits_batch(torch.zeros(2, 2), torch.tensor([[0.0, 9.0], [0.0, 9.0]]), [1, 1])
    batch = replace(batch, gold=torch.tensor([False, False]), labelled=torch.tensor([True, False]))
    label_read = method("rules_gold").reading_labels(run, lambda seen, _: seen.labels.argmax(1))
    assert label_read(output, batch).tolist() == [0, 1]


def test_rules_gold_is_tuned_only_on_the_weights_of_its_losses():
    assert set(method("rules_gold").search) == {"lambda_e", "lambda_joint"}
