"""Label models, beside Snorkel's, and at scale."""

import random
from functools import partial
from pathlib import Path

import numpy as np
from commands import measured, show
from timing import race

import bench
from bench.methods.label_models import DawidSkene, Metal, Vote
from bench.model.tiny import write_tiny_encoder


def label_models(options):
    """100,000 documents × 100 labellers, with 5% of the cells filled, and 10 labels."""
    from snorkel.labeling.model import LabelModel

    draw, labels = np.random.default_rng(0), tuple("abcdefghij")
    truth, accuracies = draw.integers(0, 10, 100_000), draw.uniform(0.3, 0.9, 100)
    matrix = np.where(
        draw.random((len(truth), 100)) < accuracies, truth[:, None], draw.integers(0, 10, (len(truth), 100))
    )
    matrix[draw.random(matrix.shape) > 0.05] = -1
    documents = [
        bench.Document("", (), votes={str(j): labels[row[j]] for j in np.flatnonzero(row >= 0)}) for row in matrix
    ]
    found = {}

    def ours(kind):
        model, votes = kind(kind.Options()), next(bench.Poll.of(bench.Schema(labels).label, documents).questions())
        found[kind.name] = model.predict_votes(model.fit_votes(votes), votes)

    def snorkel():
        model = LabelModel(10, verbose=False)
        model.fit(matrix, seed=0, progress_bar=False)
        found["Snorkel"] = model.predict_proba(matrix)

    race(
        {**{kind.name: partial(ours, kind) for kind in (DawidSkene, Metal, Vote)}, "Snorkel": snorkel}, options.repeats
    )
    print("  accuracy: " + ", ".join(f"{name} {np.mean(own.argmax(1) == truth):.3f}" for name, own in found.items()))
    bench.write_table(
        Path("t.csv"), ("document", "text", "label"), ((i, "a text", labels[k]) for i, k in enumerate(truth))
    )
    cast = ((i, name, vote) for i, document in enumerate(documents) for name, vote in document.votes.items())
    bench.write_table(Path("votes.csv"), ("document", "labeller", "label"), cast)
    Path("task.toml").write_text(f'name = "crowd"\nfile = "t.csv"\nvotes_file = "votes.csv"\nlabels = {list(labels)}')
    show(
        "the whole of run dawid_skene+alone",
        measured("run", "--method=dawid_skene+alone", "--task=task.toml", "--seeds=0"),
    )


def wide_encoder(words):
    import transformers

    config = transformers.BertConfig.from_pretrained(write_tiny_encoder(Path("wide"), words, width=384))
    config.num_hidden_layers, config.intermediate_size = 6, 16
    transformers.BertModel(config).save_pretrained("wide")


def relabel_on_codes(options):
    """Three labellers on 20 codes, and 40 coded chats. The encoder is random, with vectors as wide as MiniLM's.

    Epochs cost time and no memory, so it trains for three, in minibatches.
    """
    draw, codes, words = random.Random(0), [f"c{i}" for i in range(20)], [f"w{i}" for i in range(200)]
    wide_encoder(words)
    labellers = "".join(f'{name} = {{ column = "{name}" }}\n' for name in "xyz")
    Path("task.toml").write_text(f'name = "many"\nfile = "t.csv"\ncodes = {codes}\n[labellers]\n{labellers}')

    def row(turn):
        said = draw.sample(range(len(words)), 3)
        gold = ";".join(codes[i] for i in said if i < len(codes)) or "none"
        votes = (gold if draw.random() < 0.8 else draw.choice(codes) for _ in "xyz")
        return turn // 50, " ".join(words[i] for i in said), gold if turn < 2000 else "", *votes

    rows = [row(turn) for turn in range(200_000)]
    for size in (200_000, 50_000):
        bench.write_table(Path("t.csv"), ("document", "text", "codes", *"xyz"), rows[:size])
        line = "run", "--task=task.toml", "--seeds=0", "--encoder=wide", "--set=epochs=3"
        measured(*line, "--method=relabel+alone")  # fills the cache
        show(f"relabel on {size:,} segments", measured(*line, "--method=relabel"))


def solver_memory(options):
    """rules_gold on chats of 20 segments, 100 of them coded. The encoder is random, and as wide as MiniLM."""
    draw, words = random.Random(0), [f"w{i}" for i in range(200)]
    wide_encoder(words)
    rules = '[rules]\njoint = ["label.low -> not cue", "label.high -> any(cue)"]'
    Path("task.toml").write_text(f'name = "many"\nfile = "t.csv"\nlabels = ["low", "high"]\ncodes = ["cue"]\n{rules}')
    rows = []
    for chat in range(10_000):
        turns = [draw.sample(words, 3) for _ in range(20)]
        label = "high" if any("w0" in turn for turn in turns) else "low"
        rows += [(chat, " ".join(turn), label, ("none", "cue")["w0" in turn] * (chat < 100)) for turn in turns]
    for size in (200_000, 50_000):
        bench.write_table(Path("t.csv"), ("document", "text", "label", "codes"), rows[:size])
        line = "run", "--task=task.toml", "--seeds=0", "--encoder=wide", "--method=rules_gold"
        show(f"rules_gold on {size:,} segments, with their encoding", measured(*line))
