"""Rule losses beside LTNtorch, and an epoch of `rules` beside a plain fp32 loop."""

from dataclasses import replace
from types import SimpleNamespace

import ltn
import numpy as np
import torch
from timing import DEVICE, GPU, NoCheckpoint, race

from bench import Document, Output, Relaxation, Segment, Settings
from bench.methods.rules import Rules
from bench.model.hardware import Hardware
from bench.model.network import Network
from bench.profiles import profile_settings
from bench.runs import plugins
from bench.training.batches import SegmentIndex, collate, make_examples
from bench.training.classification import Classification
from bench.training.inputs import FrozenInput
from bench.training.loop import train
from bench.training.losses import Supervised
from bench.training.network_model import NetworkModel
from bench.training.terms import Terms
from bench.training.validation import Validation

SCHEMA = plugins.load_task("safeut").schema
PASSES = 300


def sessions(count, coded):
    """Of 23 utterances, 13 of them the client's."""
    index = SegmentIndex()

    def session(number):
        codes = frozenset() if number < coded else None
        turns = (Segment(f"{number} {i}", *(("client", codes) if i < 13 else ("counselor",))) for i in range(23))
        return Document(str(number), tuple(turns), SCHEMA.labels[number % 7 == 0])

    return make_examples(list(map(session, range(count))), SCHEMA, index, labels_of_u=False)


def by_group():
    rules = SCHEMA.parsed_rules
    return [Relaxation([r for r in rules if r.group == group], len(SCHEMA.codes)) for group in SCHEMA.rule_groups]


def ltn_cost(output, batch):
    """The same losses, a rule at a time, from LTNtorch's connectives."""
    ops = ltn.fuzzy_ops
    negate, implies = ltn.Connective(ops.NotStandard()), ltn.Connective(ops.ImpliesGoguen(stable=False))
    either, both = ltn.Connective(ops.OrMax()), ltn.Connective(ops.AndProd(stable=False))
    columns = [*output.codes.sigmoid().T, output.labels.softmax(1)[batch.owner, 0]]
    truth = {name: ltn.LTNObject(p, ["x"]) for name, p in zip((*SCHEMA.outputs, "label.lower"), columns, strict=True)}
    truths = []
    for text in (*SCHEMA.rules["codes"], *SCHEMA.rules["joint"]):
        a, b = (negate(truth[side[4:]]) if side.startswith("not ") else truth[side] for side in text.split(" -> "))
        truths.append(either(implies(a, b), implies(negate(b), negate(a))))
    some = truth[SCHEMA.codes[0]]
    for code in SCHEMA.codes[1:]:
        some = either(some, truth[code])
    forms = (truth["no_code"], negate(some)), (negate(truth["no_code"]), some)
    truths.append(either(*(both(implies(a, b), implies(b, a)) for a, b in forms)))
    return sum(-found.value.log().sum() for found in truths)


def rule_losses(options):
    batch, relaxations = collate(sessions(8, 8)).to(DEVICE), by_group()
    torch.manual_seed(0)
    logits = [torch.randn(shape, device=DEVICE, requires_grad=True) for shape in ((8, 2), (8 * 13, 9))]

    def product(output, batch):
        return sum(relaxation(output, batch).sum() for relaxation in relaxations)

    def gradients(cost, passes=PASSES):
        return [torch.autograd.grad(cost(Output(*logits), batch), logits) for _ in range(passes)]

    torch.testing.assert_close(product(Output(*logits), batch), ltn_cost(Output(*logits), batch), rtol=1e-4, atol=0)
    torch.testing.assert_close(gradients(product, 1), gradients(ltn_cost, 1), rtol=1e-3, atol=1e-3)
    print(f"  {PASSES} forward and backward passes of SafeUT's 12 rules on 8 sessions")
    contenders = {"product": lambda: gradients(product), "LTNtorch": lambda: gradients(ltn_cost)}
    race(contenders, 3 * options.repeats, PASSES, "passes")


def plain_twin(network):
    """torch's own transformer layers, with the network's weights."""
    layers = []
    for ours in network.context.layers:
        layer = torch.nn.TransformerEncoderLayer(network.width, ours.heads, ours.up.out_features, batch_first=True)
        layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = ours.qkv.weight, ours.qkv.bias
        layer.self_attn.out_proj, layer.linear1, layer.linear2 = ours.out, ours.up, ours.down
        layer.norm1, layer.norm2 = ours.first_norm, ours.second_norm
        layers.append(layer)
    return torch.nn.Sequential(*layers)


def rules_epoch(options):
    """Without a GPU, a hundredth of an epoch shows that the benchmark works."""
    settings = Settings(**{**profile_settings("paper", True), "batch_size": 8, "lr": 2e-5})
    examples = sessions(5528, 135) if GPU else sessions(56, 8)
    vectors = torch.randn(23 * len(examples), 3072)
    source, supervised = FrozenInput(vectors, Hardware.detect(settings)), Supervised(SCHEMA)
    classifier = NetworkModel(SCHEMA, SimpleNamespace(settings=settings), None, Network(3072, SCHEMA, settings)).eval()
    rule_terms = Rules(Rules.Options()).losses(
        SimpleNamespace(schema=SCHEMA, settings=settings, label_loss=supervised.label_loss)
    )
    losses = [supervised.code_loss(), *(replace(loss, stage=0) for loss in rule_terms)]
    objective = Classification(classifier, source, examples, Terms(losses), (Validation([], ""), []), 0)
    network, twin = classifier.network, plain_twin(classifier.network).eval()

    def plain(step):
        hidden = vectors[np.stack([example.rows for example in step])].to(DEVICE) + network.context.positions[:23]
        hidden = twin(network.context.dropout(network.context.norm(hidden)))
        return Output(network.label_head(hidden.mean(1)), network.code_head(hidden[:, :13].flatten(0, 1)))

    def plain_epoch():
        twin.train()
        optimiser, total = torch.optim.AdamW(network.train().parameters(), 2e-5), 0.0
        for start in range(0, len(examples), 8):
            output, batch = plain(examples[start : start + 8]), collate(examples[start : start + 8]).to(DEVICE)
            loss = sum(t.weight * t.cost(output, batch)[t.over(batch)].mean() for t in losses if t.over(batch).any())
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            total += loss.item()

    with torch.no_grad():
        ours, theirs = classifier(examples[:8], source).codes, plain(examples[:8]).codes
    torch.testing.assert_close(ours, theirs, atol=5e-2 if GPU else 1e-4, rtol=0)
    print(f"  one epoch of {len(examples):,} sessions under the paper profile")
    race(
        {"product": lambda: train(objective, [1], 0, 0, NoCheckpoint(), ""), "plain fp32": plain_epoch}, options.repeats
    )
