"""Whole commands, each in a process of its own: wall time and peak memory. It needs a POSIX system."""

import csv
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import docx

import bench
from bench import SampleText, write_sample_table
from bench.model.tiny import write_tiny_encoder
from bench.records.folder import read_folder
from bench.runs import plugins

# A small parent starts the command, since a child's peak memory counts that of the process it was forked from.
_MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "bench", *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def measured(*arguments, **environment):
    started = time.perf_counter()
    line = [sys.executable, "-c", _MEASURE, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, env={**os.environ, **environment}, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, float(done.stdout)


def show(title, *runs):
    print(f"  {title}: {median(s for s, _ in runs):.2f} s, {max(peak for _, peak in runs):,.0f} MiB", flush=True)


def data_flag(options):
    return [f"--data={options.data}"] if options.data else []


def cached_seeds(options):
    """The CPU seconds of a seed, with calibration and refit, in this process."""
    for task, method in (("youtube", "baseline"), ("deli", "baseline"), ("deli", "rules")):
        bench.run("linear", task, data=options.data)  # fills the cache
        started = time.process_time()
        runs = bench.run(method, task, data=options.data)["runs"]
        print(f"  {method} on {task}: {(time.process_time() - started) / len(runs):.2f} s a seed")


def scaling(options):
    """The encoder is tiny, so that the time is the engine's and not the encoder's."""
    text = SampleText("scaling")
    write_tiny_encoder(Path("tiny"), [text.post(None) for _ in range(100)])
    for factor in (1, 10):
        sizes = {"train": (135, 5393), "validation": (144, 0), "test": (146, 597)}
        sizes = {split: (factor * coded, factor * uncoded) for split, (coded, uncoded) in sizes.items()}
        table, schema = Path(f"data{factor}/safeut/utterances.csv"), plugins.load_task("safeut").schema
        write_sample_table(table, schema, sizes=sizes, other_role="counselor", length=23, coded_share=0.12)
        line = "run", "--method=rules", "--task=safeut", f"--data=data{factor}", "--profile=light", "--encoder=tiny"
        run = measured(*line, "--seeds=0", "--set=epochs=2", BENCH_CACHE=f"cache{factor}")
        show(f"rules, two epochs, cold, at {factor}× SafeUT's 6,415 sessions", run)


def umd_check(options):
    bench.write_sample("clpsych_b", "data")
    (posts,) = Path("data").rglob("shared_task_posts.csv")
    text = SampleText("umd")
    bodies = [text.small_talk(sentences).replace(". ", ".\n", 1) for sentences in range(1, 20)]
    with posts.open("a", encoding="utf-8", newline="") as file:
        rows = (
            (f"x{i}", 10**6 + i // 100, 1_400_000_000 + i, "other", bodies[0], bodies[i % 19]) for i in range(1_200_000)
        )
        csv.writer(file).writerows(rows)
    runs = (measured("data", "check", "--task=clpsych_b", "--data=data") for _ in range(options.repeats))
    show(f"data check on 1.2 million posts, {posts.stat().st_size / 2**20:,.0f} MiB", *runs)


def transcripts(options):
    """The CPU seconds of `data check` in this process, on sessions of 100 turns: a quarter in each format."""
    text, seconds = SampleText("transcripts"), {}
    for count in (4, 200, 2000):  # the first only imports the libraries
        (folder := Path(str(count))).mkdir()
        for i in range(count):
            lines = [f"{('Host', f'Guest {i}')[n % 2]}: {text.small_talk(1)} ({i}, {n})" for n in range(100)]
            cues = "".join(f"{n + 1}\n{n:02}:00:00.000 --> {n:02}:00:09.000\n{x}\n\n" for n, x in enumerate(lines))
            if suffix := ("vtt", "srt", "txt", "")[i % 4]:
                content = {"vtt": f"WEBVTT\n\n{cues}", "srt": cues.replace(".000", ",000"), "txt": "\n".join(lines)}
                (folder / f"{i}.{suffix}").write_text(content[suffix], encoding="utf-8")
            else:
                document = docx.Document()
                for line in lines:
                    document.add_paragraph(line)
                document.save(folder / f"{i}.docx")
        (folder / "speakers.csv").write_text("speaker,role\nHost,therapist\n*,client")
        Path(f"{count}.toml").write_text(f'name = "mi"\nfile = "{count}"\ncodes = ["question"]\ngold_files = []')
        for _ in range(options.repeats):
            started = time.process_time()
            assert bench.check_data(f"{count}.toml")["segments"] == 100 * count
            seconds.setdefault(count, []).append(time.process_time() - started)
    few, many = median(seconds[200]), median(seconds[2000])
    print(f"  200 transcripts: {few:.1f} s; 2,000: {many:.1f} s ({many / few:.1f}×)")


def start_up(options):
    show("bench --help", *(measured("--help") for _ in range(5)))
    line = "run", "--method=pl_depression", "--task=clpsych_a", "--sample"
    runs = (measured(*line, f"--results={i}", BENCH_CACHE=f"cache{i}") for i in range(options.repeats))
    show("the headline command, with an empty cache", *runs)


def short_commands(options):
    published = Path(__file__).parents[2] / "results"
    cached = "run", "--method=baseline", "--task=youtube", "--seeds=0", "--force", *data_flag(options)
    compare = "compare", "relabel", "baseline", "--task=sad", "--gold=100", "--profile=light"
    lines = {
        "a run with cached vectors": cached,
        "compare, on the published records": (*compare, "--encoder=all-MiniLM-L6-v2", f"--results={published}"),
        **{f"check {method}": ("check", method) for method in ("relabel", "rules", "mvl_word_mask")},
    }
    measured(*cached)
    for title, line in lines.items():
        show(title, *(measured(*line) for _ in range(options.repeats)))


def finetune_seeds(options):
    """Each seed in a process of its own, on one thread, with an empty cache."""
    line = "run", "--method=baseline", "--task=cssrs_llm", "--profile=finetune", "--gold=500", *data_flag(options)
    runs = (measured(*line, f"--seeds={seed}", OMP_NUM_THREADS="1", BENCH_CACHE=f"cache{seed}") for seed in range(5))
    show("cssrs_llm with 500 gold labels", *runs)


def yang_table(options):
    """At Task A's size: 496 training and 125 test users, with two posts of about 200 words each. A seed is a fifth."""
    text = SampleText("yang")
    splits = ["train"] * 396 + ["validation"] * 100 + ["test"] * 125
    rows = [(i, text.small_talk(16) + text.post(i % 4), "abcd"[i % 4], s) for i, s in enumerate(splits) for _ in "12"]
    bench.write_table(Path("users.csv"), ("document", "text", "label", "split"), rows)
    bench.write_table(Path("pool.csv"), ("document", "text"), [(i // 2, text.small_talk(20)) for i in range(792)])
    Path("task.toml").write_text('name = "sized"\nextends = "clpsych_a"\nfile = "users.csv"')
    experiments = plugins.find(bench.Paper, "yang2021").experiments
    methods = ",".join(dict.fromkeys(experiment.method for experiment in experiments))
    pools = [f"--pool={name}=pool.csv" for name in ("depression", "anxiety", "offtopic", "offtopic_gold")]
    line = "run", f"--method={methods}", "--task=task.toml", "--profile=paper", *pools, *data_flag(options)
    show("eleven methods × one seed", measured(*line, "--seeds=0", BENCH_CACHE="cache"))


def many_labels(options):
    """Each label has words of its own. The encoder is tiny, so that the memory is the engine's."""
    draw, labels = random.Random(0), [f"l{i}" for i in range(50)]
    texts = [" ".join(f"w{draw.choice((i % 50, draw.randrange(50)))}" for _ in range(6)) for i in range(50_000)]
    bench.write_table(
        Path("t.csv"), ("document", "text", "label"), [(i, t, labels[i % 50]) for i, t in enumerate(texts)]
    )
    Path("task.toml").write_text(f'name = "many"\nfile = "t.csv"\nlabels = {json.dumps(labels)}')
    write_tiny_encoder(Path("tiny"), texts[:1000])
    line = "run", "--method=baseline,majority", "--task=task.toml", "--encoder=tiny", "--set=epochs=2"
    show("run, two methods × five seeds, 50,000 documents × 50 labels", measured(*line, BENCH_CACHE="cache"))
    show("report, as HTML", measured("report", "--out=report.html"))
    print(f"  the largest record: {max(path.stat().st_size for path in Path('results').rglob('*.json')) / 1e6:.2f} MB")


def many_records(options):
    """Copies of the published records: as one long sweep on each task, and as a hundred and more tables."""
    published = [r for _, r in read_folder(Path(__file__).parents[2] / "results") if r.study == "main"]
    for folder in ("sweep", "tables"):
        for number in range(3000):
            record, copy = published[number % len(published)], number // len(published)
            swept = {"overridden": {"lr": 1 / (copy + 1)}, "settings": {**record.settings, "lr": 1 / (copy + 1)}}
            change = swept if folder == "sweep" else {"task": f"{record.task}{number // 25}"}
            record.model_copy(update=change).write(Path(folder, f"{number}-seed{record.seed}.json"))
        runs = (measured("report", f"--results={folder}", "--out=report.html") for _ in range(options.repeats))
        show(f"an HTML report of 3,000 records, as {folder}", *runs)


def crowded(options):
    """One multitask seed on annomi, with its features cached."""
    line = "run", "--method=multitask", "--task=annomi", "--seeds=0", "--results=own", "--force", *data_flag(options)

    def timed(**environment):
        """The whole command, and the run inside it."""
        wall = measured(*line, **environment)[0]
        return wall, json.loads(next(Path("own").rglob("*.json")).read_text())["seconds"]

    timed()
    idle = [timed() for _ in range(options.repeats)]
    print(
        f"  idle: {median(run for _, run in idle):.1f} s in the run, {median(w - run for w, run in idle):.1f} s outside"
    )
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            pairs = [(timed()[1], timed(OMP_NUM_THREADS="1")[1]) for _ in range(options.repeats)]
        finally:
            busy.kill()
    default, single = map(median, zip(*pairs, strict=True))
    print(f"  beside a busy program: {default:.1f} s, and {single:.1f} s with one thread ({default / single:.2f}×)")
