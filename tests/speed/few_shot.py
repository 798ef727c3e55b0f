"""Eight examples of each class: `codebook` and our `setfit` beside the SetFit library, in scores and CPU seconds.

All contenders get the same texts and the same encoder, on one thread. Each finished run is added to `--results`, and a
run that is already there is not made again.
"""

import json
import os
import tempfile
import time
from itertools import product
from operator import itemgetter
from pathlib import Path
from statistics import mean
from unittest import mock

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from bench.data.splits import Split, take
from bench.data.text import prepare
from bench.grouping import grouped
from bench.runs.options import Options
from bench.runs.plan import Job
from bench.runs.session import Session
from bench.runs.trial import encoder_of
from bench.scoring.metrics import Scorer
from bench.scoring.predictions import Probabilities
from bench.storage import derive_seed
from bench.training.fitting import Fitting

TASKS, DRAWS, SHOTS, MOST_TESTED = ("trec", "sad", "semeval"), range(5), 8, 1000
LIBRARY = "library"
CONTENDERS = ("baseline", "codebook", "setfit", "setfit+codebook", LIBRARY)


def drawn(plan):
    """The training examples and the test documents of the plan's seed."""
    draw, split = plan.job.seed, plan.corpus.split(plan.job.seed)
    shuffled = sorted(split.train, key=lambda document: derive_seed("shots", draw, document.id))
    by_label = ([d for d in shuffled if d.label == label][:SHOTS] for label in plan.task.schema.labels)
    return [document for alike in by_label for document in alike], take(split.test, MOST_TESTED, "shots")


def texts(documents):
    return [document.segments[0].text for document in documents]


def library(plan, examples, test):
    """With all its defaults, except that it writes no checkpoint."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    started = time.process_time()
    labels = [plan.task.schema.labels.index(document.label) for document in examples]
    model = SetFitModel.from_pretrained(str(plan.encoder.folder), device="cpu")
    quiet = TrainingArguments(
        seed=plan.job.seed, save_strategy="no", logging_strategy="no", report_to="none", show_progress_bar=False
    )
    Trainer(model, quiet, train_dataset=Dataset.from_dict({"text": texts(examples), "label": labels})).train()
    chances = model.predict_proba(texts(test), as_numpy=True)
    return [Probabilities(row, np.zeros((1, 0))) for row in chances], time.process_time() - started


def ours(plan, examples, test):
    """With no validation, no unlabelled text and no cached vectors."""
    encoder_of(plan).load()  # the library's imports are not timed either
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, BENCH_CACHE=scratch):
        started = time.process_time()
        examples, test = ([prepare(d, plan.resolved.settings, True) for d in part] for part in (examples, test))
        fitting = Fitting(plan.task, Split(tuple(examples), (), (), ()), encoder_of(plan), plan.job.seed, Path(scratch))
        return fitting.fit(plan.resolved.methods, {}, plan.title).predict(test), time.process_time() - started


def finished(results):
    rows = map(json.loads, results.read_text().splitlines())
    return {(row["task"], row["draw"], row["contender"]): row for row in rows}


def table(results):
    runs = grouped(finished(results).values(), itemgetter("task", "contender"))
    lines = [["", *(f"`{task}`" for task in TASKS)], ["---", *["--:"] * len(TASKS)]]
    for contender in CONTENDERS:
        lines.append(["The SetFit library" if contender == LIBRARY else f"`{contender}`"])
        for draws in (runs.get((task, contender), ()) for task in TASKS):
            score, seconds = (mean([row[name] for row in draws] or [0]) for name in ("score", "seconds"))
            lines[-1].append(f"{score:.3f} in {seconds:.0f} s ({len(draws)})".removeprefix("0") if draws else "")
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def few_shot(options):
    options.results.touch()
    session, threads, flags = Session(), torch.get_num_threads(), Options.of(data=options.data, gold="all")
    torch.set_num_threads(1)
    for task, draw, contender in product(TASKS, DRAWS, options.contenders):
        if (task, draw, contender) in finished(options.results):
            continue
        plan = session.plan(Job(task, "baseline" if contender == LIBRARY else contender, draw, flags))
        examples, test = drawn(plan)
        with threadpool_limits(1):
            chances, seconds = (library if contender == LIBRARY else ours)(plan, examples, test)
        score = Scorer(plan.task.schema).score(plan.task.schema.metric, test, [item.threshold() for item in chances])
        with options.results.open("a") as file:
            run = {"task": task, "draw": draw, "contender": contender, "score": score, "seconds": seconds}
            print(json.dumps(run), file=file)
    torch.set_num_threads(threads)
    print(f"Means of the score and of the CPU seconds to fit and predict (draws):\n\n{table(options.results)}")
