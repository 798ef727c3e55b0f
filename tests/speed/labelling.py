"""The labelling loop."""

import random
import sys
import time
from pathlib import Path

from commands import measured, show
from votes import wide_encoder

import bench

sys.path.append(str(Path(__file__).parents[1]))
from llm_server import completion, serving

_TASK = 'name = "many"\nfile = "t.csv"\nlabels = ["a", "b"]\ngold_files = []'


def label(options):
    """The server takes 0.1 s an answer, so eight at once allow 80 a second."""
    Path("task.toml").write_text(_TASK)
    bench.write_table(Path("t.csv"), ("document", "text"), [(i, f"Text {i}.") for i in range(2000)])
    with serving(lambda _: time.sleep(0.1) or completion("a")) as server:
        line = "label", "--task=task.toml", "--model=m", f"--server={server.url}", "--out=llm.csv"
        seconds, _ = measured(*line, BENCH_CACHE="cache")
    print(f"  2,000 documents: {seconds:.1f} s, or {2000 / seconds:.0f} answers a second with the start-up")


def next_batch(options):
    """Only a sample of the documents is encoded, so nothing needs to be cached. The encoder is random."""
    draw, words = random.Random(0), [f"w{i}" for i in range(200)]
    wide_encoder(words)
    Path("task.toml").write_text(_TASK + '\n[labellers]\nllm = { column = "llm" }')
    rows = [(i, " ".join(draw.sample(words, 20)), "ab"[i % 2] * (i < 200), draw.choice("ab")) for i in range(100_000)]
    bench.write_table(Path("t.csv"), ("document", "text", "label", "llm"), rows)
    line = "next", "--task=task.toml", "--n=50", "--encoder=wide"
    show("50 of 100,000 documents", *(measured(*line, f"--out={i}.xlsx") for i in range(options.repeats)))
