"""Fine-tuning, beside the papers' style of loop and a stock padded loop."""

import random
from dataclasses import replace

import numpy as np
import torch
import transformers
from accelerate.state import AcceleratorState
from timing import DEVICE, GPU, NoCheckpoint, limit, planned, race
from torch.nn.functional import cross_entropy

from bench.model.hardware import Hardware
from bench.model.network import Network
from bench.runs.trial import encoder_of
from bench.training.assembly import assemble
from bench.training.batches import SegmentIndex, make_examples
from bench.training.classification import Classification
from bench.training.inputs import make_input
from bench.training.loop import train
from bench.training.losses import Supervised
from bench.training.network_model import NetworkModel
from bench.training.terms import Terms
from bench.training.validation import Validation

CPU_USERS = 32


def umd_sized(documents):
    """Users with one to three posts, as Task A has 919 posts for 496 users."""
    draw, users = random.Random(0), []
    for document in draw.sample(documents, CPU_USERS):
        posts = draw.choice((1, 2, 2, 3))
        users.append(replace(document, segments=tuple(s for s in document.segments if s.post < posts)))
    return users


class Rival(torch.nn.Module):
    """The stock Hugging Face model under the same head."""

    def __init__(self, plan, users, head):
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(plan.encoder.folder)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(plan.encoder.folder)
        self.head = torch.nn.Linear(head.in_features, head.out_features)
        self.head.load_state_dict(head.state_dict())
        self.to(DEVICE)
        self.bf16 = Hardware.detect(plan.resolved.settings).bf16
        self.users = [([s.text for s in u.segments], plan.task.schema.labels.index(u.label)) for u in users]
        self.steps = [self.users[start : start + 32] for start in range(0, len(users), 32)]
        self.padded = [self.tokens([text for texts, _ in step for text in texts]) for step in self.steps]

    def tokens(self, texts):
        return self.tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt").to(DEVICE)

    def user_logits(self, texts):
        tokens = self.tokens(texts)
        chunks = ({name: ids[i : i + 32] for name, ids in tokens.items()} for i in range(0, len(texts), 32))
        return self.head(torch.cat([self.model(**chunk).last_hidden_state[:, 0] for chunk in chunks]).mean(0))

    def step_logits(self, step, tokens):
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=self.bf16):
            vectors = self.model(**tokens).last_hidden_state[:, 0].split([len(texts) for texts, _ in step])
            return self.head(torch.stack([own.mean(0) for own in vectors])).float()

    def papers_epoch(self):
        """fp32, one user to a pass, tokenised anew, with the loss read back after each."""
        optimiser, total = torch.optim.Adam(self.train().parameters(), 2e-5), 0.0
        for step in self.steps:
            for texts, label in step:
                loss = cross_entropy(self.user_logits(texts), torch.tensor(label, device=DEVICE)) / len(step)
                loss.backward()
                total += loss.item()
            optimiser.step()
            optimiser.zero_grad()

    def padded_epoch(self):
        """A step's passages in one padded pass, tokenised before; in bf16 where the device has it."""
        optimiser = torch.optim.AdamW(self.train().parameters(), 2e-5, fused=True)
        for step, tokens in zip(self.steps, self.padded, strict=True):
            labels = torch.tensor([label for _, label in step], device=DEVICE)
            cross_entropy(self.step_logits(step, tokens), labels).backward()
            optimiser.step()
            optimiser.zero_grad()

    def forward(self, step):
        labels = torch.tensor([label for _, label in self.steps[step]], device=DEVICE)
        return {"loss": cross_entropy(self.step_logits(self.steps[step], self.padded[step]), labels)}

    def trainer_epoch(self):
        """The same steps in Hugging Face's Trainer, at its defaults but for the precision."""
        arguments = transformers.TrainingArguments(
            num_train_epochs=1,
            per_device_train_batch_size=1,
            use_cpu=not GPU,
            bf16=self.bf16,
            save_strategy="no",
            disable_tqdm=True,
        )
        steps = list(range(len(self.steps)))
        trainer = transformers.Trainer(self, arguments, lambda own: {"step": own[0]}, steps)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        AcceleratorState._reset_state(reset_partial_state=True)  # or the product would inherit its precision


def fine_tuning(options, precision="auto"):
    small = {} if GPU else {"encoder": "all-MiniLM-L6-v2"}
    plan, users = planned(options, "cssrs", profile="paper", settings={"precision": precision}, **small)
    users = [replace(user, segments=user.segments[:100]) for user in (users if GPU else umd_sized(users))]
    schema, encoder, index = plan.task.schema, encoder_of(plan), SegmentIndex()
    examples, backbone = make_examples(users, schema, index), encoder.load()
    source = make_input(encoder, backbone, index)
    classifier = NetworkModel(schema, encoder, backbone, Network(source.width, schema, encoder.settings)).eval()
    rival = Rival(plan, users, classifier.network.label_head).eval()
    with torch.no_grad():
        ours, tolerance = (
            classifier(examples[:32], source).labels,
            {"atol": 5e-2 if classifier.hardware.bf16 else 1e-4, "rtol": 0},
        )
        torch.testing.assert_close(ours, torch.stack([rival.user_logits(t) for t, _ in rival.steps[0]]), **tolerance)
        torch.testing.assert_close(ours, rival.step_logits(rival.steps[0], rival.padded[0]), **tolerance)
    objective = Classification(
        classifier, source, examples, Terms([Supervised(schema).label_loss()]), (Validation([], ""), []), 0
    )

    def epoch():
        train(objective, [1], 0, 0, NoCheckpoint(), "")

    tokens = sum(source.sizes[example.rows].sum() for example in examples)
    print(f"  one epoch of {len(users)} users, {tokens:,} real tokens, {plan.encoder.name}")
    contenders = {"product": epoch, "the papers' style": rival.papers_epoch, "stock padded": rival.padded_epoch}
    contenders["Trainer"] = rival.trainer_epoch
    for warm_up in contenders.values() if GPU else [epoch]:
        warm_up()
    race(contenders, options.repeats, tokens, "tokens", limit(backbone, classifier.hardware.bf16) / 3)
    if GPU:
        race({"compiling": lambda: backbone.compile_layers(classifier.hardware.autocast())}, 1)
        race({"product, compiled": epoch}, options.repeats, tokens, "tokens")


def conversations(options):
    """An epoch of annomi under finetune, beside a stock padded loop over the coded utterances alone, 16 a step."""
    plan, _ = planned(options, "annomi", profile="finetune", settings={"epochs": 1, "compile": "off"})
    documents = plan.split(plan.prepared).train
    schema, encoder, index, supervised = (
        plan.task.schema,
        encoder_of(plan),
        SegmentIndex(),
        Supervised(plan.task.schema),
    )
    examples = [example.coded_only() for example in make_examples(documents, schema, index)]
    classifier, source = assemble(schema, encoder, index, examples, examples, supervised, 0)
    objective = Classification(
        classifier, source, examples, Terms([supervised.code_loss()]), (Validation([], ""), []), 0
    )

    rival = Rival(plan, [], torch.nn.Linear(classifier.backbone.model.config.hidden_size, len(schema.outputs)))
    rival.model.embeddings.requires_grad_(False)
    texts = [index.segments[row].text for example in examples for row in example.rows]
    targets = torch.from_numpy(np.concatenate([example.codes.values for example in examples])).to(DEVICE)
    order = np.random.default_rng(0).permutation(len(texts))
    steps = [(rival.tokens([texts[i] for i in own]), targets[own]) for own in np.array_split(order, len(order) // 16)]

    def stock():
        optimiser = torch.optim.AdamW(rival.train().parameters(), 1e-4, fused=True)
        for tokens, gold in steps:
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=rival.bf16):
                mask = tokens["attention_mask"][..., None]
                logits = rival.head((rival.model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1))
            torch.nn.functional.binary_cross_entropy_with_logits(logits.float(), gold).backward()
            optimiser.step()
            optimiser.zero_grad()

    tokens = sum(source.sizes[example.rows].sum() for example in examples)
    print(f"  one epoch of {len(examples)} sessions, {len(texts):,} coded utterances, {tokens:,} tokens")
    contenders = {"product": lambda: train(objective, [1], 0, 0, NoCheckpoint(), ""), "stock padded": stock}
    race(contenders, options.repeats, tokens, "tokens", limit(classifier.backbone, rival.bf16) / 3)
