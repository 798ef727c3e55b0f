"""Checks on the open data, which take too long for the tests. Nothing here fails on a score.

python tests/quality/run.py [NAME ...] [--data DIR]
"""

import argparse
import contextlib
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import stdev

import numpy as np
from scipy.special import expit, softmax

import bench
from bench.data.splits import make_split
from bench.methods.linear import closed_form, logistic
from bench.runs.options import Options
from bench.runs.plan import Job
from bench.runs.session import Session
from bench.runs.trial import decide, encoder_of, fit, forget
from bench.scoring.decisions import HeldOut
from bench.scoring.metrics import Scorer
from bench.training.features import Features, mean_vectors, unit_segments
from bench.training.fitting import Fitting


def steadiness(data):
    """One fold and one set of gold documents, with five seeds for the weights and the order of the batches."""
    plan = Session().plan(Job("epitome", "baseline", 0, Options.of(data=data)))
    split, scores = plan.split(plan.prepared), []
    for seed in range(5):
        fitting = Fitting(plan.task, split, encoder_of(plan), seed, Path(f"checkpoints{seed}"))
        found = fitting.fit(plan.resolved.methods, {}, "").model.predict(split.test)
        scores.append(Scorer(plan.task.schema).score("micro_f1", split.test, [item.threshold() for item in found]))
    print(f"  epitome: {', '.join(f'{score:.3f}' for score in scores)}; sd {stdev(scores):.4f}")


def on_validation(data, task, **options):
    """The baseline's mean score on the whole validation part of seeds 0 and 1, and the seconds that a fit takes."""
    session, found = Session(), []
    for seed in (0, 1):
        plan = session.plan(Job(task, "baseline", seed, Options.of(data=data, **options)))
        schema, started = plan.task.schema, time.monotonic()
        fitted, _ = fit(plan, may_refit=False)
        seconds = time.monotonic() - started
        whole = make_split(plan.prepared, plan.corpus.folds, seed, schema, plan.task.hides_codes).validation
        found.append((Scorer(schema).score(schema.metric, whole, decide(plan, fitted, whole).predictions), seconds))
        forget(plan)
    return np.mean(found, 0)


def depths(data):
    for task in ("sad", "semeval", "trec"):
        own = [on_validation(data, task, profile="finetune", settings={"trained_layers": n}) for n in range(1, 7)]
        print(f"  {task}, 1 to 6 layers:", ", ".join("{:.3f} in {:.0f} s".format(*one) for one in own), flush=True)


def int8(data):
    for task in ("cssrs_llm", "deli", "sad", "semeval", "sms", "trec", "youtube"):
        plain, rounded = (on_validation(data, task, settings={"precision": own})[0] for own in ("auto", "int8"))
        print(f"  {task}: {plain:.3f}, and {rounded:.3f} in int8", flush=True)


def calibration(data):
    """The posts of cssrs_llm as a lab's own table, with level 3 and above as one label."""
    posts = bench.read_table(next(data.glob("cssrs_llm/*.csv")), ("content", "severity", "author"))
    table = [(p.number, p["content"], "high" if p.real("severity") >= 3 else "low", p["author"]) for p in posts]
    bench.write_table(Path("posts.csv"), ("document", "text", "label", "group"), table)
    Path("task.toml").write_text('name = "posts"\nfile = "posts.csv"\nlabels = ["low", "high"]')
    result = bench.run("baseline,linear", "task.toml", gold=100)
    for row in result["summary"]:
        bins = [run["reliability"]["label"] for run in result["runs"] if run["method"] == row["method"]]
        said, true, count = (sum(sum(own[name]) for own in bins) for name in ("probability", "true", "count"))
        scores = ", ".join(f"{name} {row['metrics'][name]['score']:.3f}" for name in ("calibration_error", "auroc"))
        print(
            f"  {row['method']}: {scores}; mean probability {said / count:.3f} for a true share of {true / count:.3f}"
        )


def decisions(data):
    """100 random splits of cssrs_llm into labelled posts and a cohort, with `linear`'s head on five rotating folds."""
    plan = Session().plan(Job("cssrs_llm", "linear", 0, Options.of(data=data)))
    posts, encoder = plan.prepared, encoder_of(plan)
    vectors = np.split(
        encoder.vectors([s for post in posts for s in post.segments]), np.cumsum([len(p.segments) for p in posts])[:-1]
    )
    vectors, truth = (
        Features.of(np.array([own.mean(0) for own in vectors])).values,
        np.array([post.label >= "3" for post in posts]),
    )
    for size in (100, 300):
        found = defaultdict(list)
        for split in range(100):
            labelled, cohort = np.split(np.random.default_rng(split).permutation(len(posts)), [size])
            labelled, folds, scores = labelled[np.argsort(truth[labelled], kind="stable")], np.arange(size) % 5, []
            for fold in range(5):
                train = labelled[(folds - fold) % 5 > 1]
                targets = np.eye(2, dtype=np.float32)[truth[train] * 1]
                weights, bias, _ = logistic(vectors[train], targets, np.arange(len(train)) % 3, True)
                scores.append(softmax(vectors @ weights + bias, axis=1)[:, 1])
            held_out = HeldOut(
                folds, np.array(scores)[folds, labelled], truth[labelled], np.ones(size), np.arange(size)
            )
            negatives, half = cohort[~truth[cohort]], truth.mean() / 2
            halved = np.append(negatives, cohort[truth[cohort]][: round(len(negatives) * half / (1 - half))])
            for name, rows in (("the same share", cohort), ("half the share", halved)):
                own = [seed[rows] for seed in scores]
                flags, share = held_out.flags(own, 0.9), held_out.adjusted_share(own, rows, rows)
                low, high = (0, 1) if share.why_not else (share.low, share.high)
                found[name].append(
                    (flags[truth[rows]].mean(), flags.mean(), low <= truth[rows].mean() <= high, high - low)
                )
        for name, own in found.items():
            print(
                "  {} labelled, {}: recall {:.3f}, flagged {:.3f}, covered {:.2f}, width {:.3f}".format(
                    size, name, *np.mean(own, 0)
                ),
                flush=True,
            )


def rates(data):
    """100 random splits of annomi's sessions into halves: one is coded, with five folds, and one is the cohort."""
    plan = Session().plan(Job("annomi", "linear", 0, Options.of(data=data)))
    head, sessions = bench.plan.task.schema.ranked, plan.prepared
    vectors = Features.of(mean_vectors(encoder_of(plan), unit_segments(head, sessions))).values
    vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -256:]
    truth, owners = head.targets(sessions).values[:, :-1], np.repeat(np.arange(len(sessions)), head.sizes(sessions))
    groups, found = np.array([plan.corpus.places[session.id][1] for session in sessions])[owners], []
    for split in range(100):
        folds = np.random.default_rng(split).permutation(groups.max() + 1)[groups] % 10
        coded, cohort, scores = np.flatnonzero(folds < 5), np.flatnonzero(folds >= 5), []
        for fold in range(5):
            train = coded[folds[coded] != fold]
            weights, bias = closed_form(vectors[train], truth[train], np.ones(len(train), np.float32), False, 1.0)
            scores.append(expit(vectors @ weights + bias))
        for own, gold in zip(np.transpose(scores, (2, 0, 1)), truth.T > 0, strict=True):
            held_out = HeldOut(folds[coded], own[folds[coded], coded], gold[coded], np.ones(len(coded)), groups[coded])
            share = held_out.adjusted_share(list(own[:, cohort]), groups[cohort], owners[cohort])
            if not share.why_not:
                found.append((share.low <= gold[cohort].mean() <= share.high, share.high - share.low))
    covered, width = np.mean(found, 0)
    print(f"  covered {covered:.3f}, width {width:.3f}, declined {1 - len(found) / 100 / truth.shape[1]:.3f}")


def suspects(data):
    """sad as a lab's own table, with 5% of its gold changed at random."""
    documents, draw = bench.load_corpus("sad", data=data).documents, random.Random(0)
    labels, planted = sorted({d.label for d in documents}), {d.id for d in draw.sample(documents, len(documents) // 20)}
    table = [
        (d.id, d.segments[0].text, draw.choice([n for n in labels if n != d.label]) if d.id in planted else d.label)
        for d in documents
    ]
    bench.write_table(Path("posts.csv"), ("document", "text", "label"), table)
    Path("task.toml").write_text(f'name = "planted"\nfile = "posts.csv"\nlabels = {labels}')
    bench.run("baseline", "task.toml")
    found = bench.errors("baseline", "task.toml", suspect=50)["suspects"]
    print(f"  {sum(one['document'] in planted for one in found)} of the first 50 suspects were planted")


CHECKS = {check.__name__: check for check in (steadiness, depths, int8, calibration, decisions, rates, suspects)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CHECKS)}; by default, all")
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), default=bench.DataFolder().places[0])
    options = parser.parse_args()
    for name in options.names or CHECKS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            CHECKS[name](options.data)
