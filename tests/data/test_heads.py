"""Several heads on segments, of both kinds and of different roles, share one segment's codes, votes and target."""

import random
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from sklearn import metrics

import bench
from bench import Document, Head, InputError, Schema, Segment, Worlds
from bench.data.answers import GOLD, Answers, Rater
from bench.data.documents import codes_of
from bench.logic.crisp import broken
from bench.model.network import Network
from bench.model.packing import Packing
from bench.scoring.calibration import calibrated
from bench.scoring.metrics import Scorer
from bench.settings import Settings
from bench.training.batches import SegmentIndex, collate, make_examples
from bench.training.losses import Supervised

ACT = Head("act", ("question", "input", "other"), exclusive=True, role="helper")
TALK = Head("talk", ("change", "other"), exclusive=True, role="client")
TOPIC = Head("topic", ("drink", "smoke"), exclusive=False)
RULES = {"codes": ("not question -> drink", "change -> not smoke"), "joint": ("label.high -> any(change)",)}
SCHEMA = Schema(("low", "high"), named_heads=(ACT, TALK, TOPIC), rules=RULES)


def conversations(draw, count=6, turns=4):
    roles = [[draw.choice(["helper", "client", "nurse"]) for _ in range(turns)] for _ in range(count)]
    return [Document(f"d{i}", tuple(Segment("", role) for role in own)) for i, own in enumerate(roles)]


def some_answer(draw, head):
    if head.exclusive:
        return draw.choice(head.classes)
    return codes_of(draw.sample(head.classes, draw.randint(0, 2)), head.classes[: draw.random() < 0.3])


def answered(seed, share=0.7):
    draw, table = random.Random(seed), Answers()
    documents = conversations(draw)
    for head, rater in product(SCHEMA.heads, (GOLD, Rater("labeller", "llm"))):
        places = (place for place in head.places(documents) if draw.random() < share)
        table.column(head, rater).update({place: some_answer(draw, head) for place in places})
    return table.onto(documents, SCHEMA.heads), table


def guesses(documents, seed=0):
    random = np.random.default_rng(seed)
    chances = {
        h.name: h.chances(2 * random.normal(size=(h.sizes(documents).sum(), len(h.outputs)))) for h in SCHEMA.heads
    }
    return calibrated(SCHEMA, {}, bench.by_document(SCHEMA, documents, chances)), chances


@pytest.mark.parametrize("seed", range(20))
def test_documents_give_back_the_answers_that_were_put_on_them(seed):
    documents, table = answered(seed)
    again = Answers.of(documents, SCHEMA.heads)
    for head, rater in product(SCHEMA.heads, (GOLD, Rater("labeller", "llm"))):
        assert again.column(head, rater) == table.column(head, rater)
    bare = Answers().onto(documents, SCHEMA.heads)
    assert not any(segment.codes is not None or segment.votes for d in bare for segment in d.segments)


def test_a_target_on_one_head_leaves_the_others_gold():
    documents, (_, act, talk, topic) = answered(0)[0], SCHEMA.heads
    size = topic.sizes(documents).sum()
    taught = topic.with_targets(documents, np.full((size, 3), 0.25), np.ones(size, bool), keep_gold=False)
    assert (topic.targets(taught).values == 0.25).all()
    assert all(topic.answer(unit) is None for unit in topic.units(taught))
    for head in (act, talk):
        assert np.array_equal(head.targets(taught).values, head.targets(documents).values)
        assert not head.targets(taught).soft


def test_each_head_is_scored_on_its_roles_segments_alone_as_scikit_learn_does():
    documents = answered(1, share=0.9)[0]
    probabilities, chances = guesses(documents)
    outcomes = (scorer := Scorer(SCHEMA)).outcomes(documents, [item.threshold() for item in probabilities])
    scores, confusion = scorer.scores(outcomes), scorer.confusion(outcomes)
    assert SCHEMA.metric == "act.macro_f1"
    for head in SCHEMA.segment_heads[:2]:
        gold = head.targets(documents)
        truth, said = gold.values[gold.known].argmax(1), chances[head.name][gold.known].argmax(1)
        assert scores[f"{head.name}.macro_f1"] == pytest.approx(metrics.f1_score(truth, said, average="macro"))
        assert confusion[head.name] == metrics.confusion_matrix(truth, said, labels=range(len(head.classes))).tolist()
    gold = SCHEMA.head("topic").targets(documents)
    asked = gold.asked[:, :2]
    expected = metrics.f1_score(gold.values[:, :2][asked], chances["topic"][:, :2][asked] > 0.5)
    assert scores["topic.micro_f1"] == pytest.approx(expected)


def test_the_network_gives_an_exclusive_head_a_softmax_and_its_cross_entropy():
    schema = Schema(named_heads=(ACT, TALK))
    turns = Segment("a", "helper", frozenset({"act.input"})), Segment("b", "client", frozenset({"talk.change"}))
    batch, network = (
        collate(make_examples([Document("d", turns)], schema, SegmentIndex())),
        Network(4, schema, Settings()),
    )
    vectors = torch.randn(2, 4)
    labels, codes, *_ = network(vectors, Packing(np.array([2]), torch.device("cpu")), torch.arange(2), batch.applies)
    raw = network.code_head(vectors)
    expected = torch.block_diag(raw[0, :3].softmax(0), raw[1, 3:].softmax(0))
    assert torch.allclose(codes.sigmoid(), expected, atol=1e-6)
    assert torch.allclose(
        Supervised(schema).code_cost(bench.Output(labels, codes), batch), -expected[[0, 1], [1, 3]].log()
    )


def test_a_rule_holds_only_on_its_heads_role_and_names_a_shared_class_with_its_head():
    document = Document("d", (Segment("", "helper"), Segment("", "client")))
    decided = np.array([[name in on for name in SCHEMA.outputs] for on in (["act.input"], ["talk.other"])])
    rule = next(rule for rule in SCHEMA.parsed_rules if rule.text == "not question -> drink")
    assert broken([rule], decided, 0, SCHEMA.applies([document])).tolist() == [[True, False]]
    assert replace(SCHEMA, rules={"mine": ("act.other -> drink",)}).rule_groups == ("no_code", "mine")
    for text, cause in (("other -> drink", "Write HEAD.other"), ("question -> change", "no segment has both")):
        with pytest.raises(InputError, match=cause):
            replace(SCHEMA, rules={"mine": (text,)}).parsed_rules  # noqa: B018


@pytest.mark.parametrize("seed", range(4))
def test_exact_inference_agrees_with_a_sum_over_every_prediction(seed):
    document = Document("d", (Segment("", "helper"), Segment("", "client")))
    (probabilities,), applies = guesses([document], seed)[0], SCHEMA.applies([document])
    topics = [["topic.no_code"], ["topic.drink"], ["topic.smoke"], ["topic.drink", "topic.smoke"]]
    worlds = []
    for label, act, first, talk, second in product(range(2), ACT.outputs, topics, TALK.outputs, topics):
        codes = np.array([[name in on for name in SCHEMA.outputs] for on in ([act, *first], [talk, *second])])
        factors = np.where(codes, probabilities.codes, np.where(SCHEMA.one_of, 1, 1 - probabilities.codes))
        if not broken(SCHEMA.parsed_rules, codes, label, applies).any():
            worlds.append((probabilities.labels[label] * factors.prod(), label, codes.tolist()))
    best = Worlds(SCHEMA).most_probable(probabilities)
    assert (best.label, best.codes.tolist()) == max(worlds)[1:]
    logits = torch.from_numpy(probabilities.codes).logit().clamp(min=-30)
    output = bench.Output(torch.from_numpy(probabilities.labels[None]).log(), logits)
    cost = Worlds(SCHEMA).cost(output, collate(make_examples([document], SCHEMA, SegmentIndex())))
    assert cost.sum().item() == pytest.approx(-np.log(sum(chance for chance, *_ in worlds)), rel=1e-4)
