"""How well a rate from randomly coded sessions holds on `annomi_acts`, beside the expert's own count.

The baseline is fitted once for each fold, and the draws use its held-out predictions. Nothing here fails on a score.

python tests/quality/random_gold.py [--data DIR] [--model FOLDER] [--draws N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import bench
from bench.records.held_out import Tested
from bench.records.model_folder import find_models
from bench.scoring.agreement import intraclass_correlation, robust_icc
from bench.scoring.questions import rate_questions
from bench.scoring.random_gold import Coded, documents_needed, hand_count, ppi_share

PILOT = 15


class Cohort:
    """The sessions as they are or, with `people`, a new cohort of so many of their people, drawn with replacement."""

    def __init__(self, coded, groups, draw, people=None):
        names = np.unique(groups)
        members = [np.flatnonzero(groups == name) for name in (draw.choice(names, people) if people else names)]
        units = np.concatenate(members)
        self.groups = np.repeat(np.arange(len(members)), list(map(len, members)))
        self.sessions = np.unique(self.groups * 10**6 + coded.documents[units], return_inverse=True)[1]
        self.gold, self.scores = coded.gold[units], coded.scores[units]
        self.turn = draw.permutation(self.sessions.max() + 1)[self.sessions]

    def intervals(self, count):
        """The corrected rate and the expert's own count, once the first `count` random sessions are coded."""
        gold = np.where(self.turn < count, self.gold, np.nan)
        return ppi_share(gold, self.scores, self.groups), hand_count(gold, self.groups)

    def needed(self, width, pilot=None):
        first = Coded(*(values[self.turn < PILOT] for values in (self.gold, self.scores, self.sessions)))
        return documents_needed(width, pilot or first, self.scores, self.sessions, self.groups)


def rates(classes, draws):
    for people, count in ((None, 10), (None, 20), (None, 40), (60, 10), (200, 30)):
        print(f"{count} sessions of {f'new cohorts of {people} people' if people else 'the 133'}")
        for name, (coded, groups) in classes.items():
            draw, truth = np.random.default_rng(1), coded.gold.mean()
            pairs = [Cohort(coded, groups, draw, people).intervals(count) for _ in range(draws)]
            low, high = np.array([[(one.low, one.high) for one in pair] for pair in pairs]).T
            covers, widths = ((low <= truth) & (truth <= high)).mean(1), high - low
            ratios = widths[0] / widths[1]
            print(
                f"  {name:21} covers {covers[0]:.1%} (by hand {covers[1]:.1%}), width {widths[0].mean():.3f} "
                f"({widths[1].mean():.3f}), narrower in {(ratios < 1).mean():.0%}, "
                f"99th percentile of the ratio {np.quantile(ratios, 0.99):.2f}"
            )


def widths(classes, draws):
    for width in (0.1, 0.15):
        for source in ("the held-out sessions", f"a first sheet of {PILOT}"):
            print(f"--width {width} on the 133, planned from {source}")
            for name, (coded, groups) in classes.items():
                draw = np.random.default_rng(2)
                cohorts = (Cohort(coded, groups, draw) for _ in range(draws // 4))
                plans = [(cohort, cohort.needed(width, coded if "held" in source else None)) for cohort in cohorts]
                got = [(n, (one := cohort.intervals(n)[0]).high - one.low) for cohort, n in plans if n]
                low, middle, high = np.quantile(got or [(np.nan, np.nan)], [0.1, 0.5, 0.9], axis=0)
                print(
                    f"  {name:21} asks for {middle[0]:.0f}, and gets {middle[1]:.3f} (8 in 10: {low[1]:.3f} to "
                    f"{high[1]:.3f}); out of reach in {1 - len(got) / len(plans):.0%}"
                )


def session_scores(classes):
    """Name → the gold's and the model's value in each session, for each class's count and for two ratios."""
    scores = {}
    for name, (coded, _) in classes.items():
        rivals = [other.scores for key, (other, _) in classes.items() if key.split(".")[0] == name.split(".")[0]]
        sessions, decided = np.unique(coded.documents, return_inverse=True)[1], coded.scores == np.max(rivals, 0)
        scores[name] = np.array([np.bincount(sessions, values) for values in (coded.gold, decided)])
    with np.errstate(all="ignore"):
        scores["reflection / question"] = scores["therapist.reflection"] / scores["therapist.question"]
        scores["share of change"] = scores["client.change"] / (scores["client.change"] + scores["client.sustain"])
    return {name: pair[:, np.isfinite(pair).all(0)] for name, pair in scores.items()}


def correlations(classes, draws):
    for size in (15, 30, 60):
        print(f"The ICC of the gold and the model, on {size} sessions drawn with replacement")
        for name, counts in session_scores(classes).items():
            draw = np.random.default_rng(3)
            truth, samples = intraclass_correlation(*counts).value, draw.choice(counts, (draws, size), axis=1)
            usual = [intraclass_correlation(*sample) for sample in samples.swapaxes(0, 1)]
            ours = [robust_icc(icc.value, *samples[:, i], np.arange(size)) for i, icc in enumerate(usual)]
            for kind, intervals in (("F", usual), ("robust", ours)):
                low, high = np.array([(one.low, one.high) for one in intervals if one.low is not None]).T
                print(
                    f"  {name:21} {truth:.2f}: {kind:6} covers {np.mean((low <= truth) & (truth <= high)):.1%}, "
                    f"median width {np.median(high - low):.2f}, none in {1 - len(low) / draws:.1%}"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", type=Path, help="the baseline's folder, if it has been saved already")
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.model:
            bench.run("baseline", "annomi_acts", data=options.data, results=scratch, save=scratch)
        folders, manifest = find_models(options.model or Path(scratch, "baseline"))
        tested = Tested.read(folders)
    classes = {q.name: (tested.coded(q), tested.on(q).groups) for q in rate_questions(manifest.task_schema)}
    for check in (rates, widths, correlations):
        check(classes, options.draws)
