"""`bench agree`: how far gold, experts, labellers and a model agree beyond chance."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import combinations
from typing import Any, Unpack

import numpy as np

from bench.commands._arguments import checked
from bench.commands._stored import Filters, Predicted, load_predictions
from bench.data.answers import GOLD, Answers, Disputes, Rater
from bench.data.corpus import Corpus
from bench.data.heads import Head
from bench.data.raters import Ratings, ratings
from bench.data.scores import Columns, counted, scored, size_name
from bench.data.sources import DataFolder
from bench.display.blocks import Block, Grid, Heading, Text
from bench.display.console import plural, warn
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.reporting.cells import span
from bench.reporting.sections import SAMPLE_NOTICE
from bench.runs.options import Location, Options
from bench.runs.session import Session
from bench.runs.zero_shot import with_described_votes
from bench.scoring.agreement import cohens_kappa, intraclass_correlation, krippendorffs_alpha, robust_icc
from bench.scoring.predictions import decisions_of
from bench.settings import Values

_MOST_RATERS = 30
_NO_INTERVAL = "An interval needs five groups in which each rater gives more than the commonest answer."
_MAJORITY = "The gold is the experts' majority, so each agrees with it in part by construction."
_ICC_ASSUMES = (
    "Report the 95% interval. It allows for skewed counts, and assumes that the coded groups are a random sample. It "
    "needs five groups with other than the commonest score, and raters who differ somewhere. The F interval is for "
    "comparison with other programs: it assumes normal scores, and is too narrow for counts."
)
_Raters = dict[Rater, Ratings]


def _predicted(head: Head, corpus: Corpus, method: Predicted) -> Ratings:
    """A model's test predictions, as a rater's. Where several seeds tested a document, the first decides."""
    table, model = Answers(), Rater("model", "")
    for test in (parts["test"] for parts in reversed(method.seeds)):
        documents = [corpus.documents[position] for position in test.positions]
        decided = decisions_of(corpus.task.schema, head, documents, test.predictions)
        table.column(head, model).update(zip(head.places(documents), map(head.answer_from, decided), strict=True))
    return table.numbers(head, [model], head.places(corpus.documents))


def _raters(head: Head, corpus: Corpus, answers: Answers) -> _Raters:
    raters = dict(ratings(head, answers, head.places(corpus.documents), corpus.task.labellers))
    used = {rater: len(np.unique(numbers[numbers >= 0])) for rater, numbers in raters.items()}
    single = [rater for rater in raters if head.exclusive and rater.kind == "labeller" and used[rater] < 2]
    if single:
        warn(f"Kappa says nothing of a labeller that gives only one label, as a rule does: {len(single):,} left out.")
    return {rater: numbers for rater, numbers in raters.items() if used[rater] and rater not in single}


def _named(raters: Collection[Rater]) -> dict[Rater, str]:
    names = Counter(name for _, name in raters)
    return {r: r.name if names[r.name] == 1 or r == GOLD else f"{r.name} ({r.kind})" for r in raters}


def _counts(head: Head, corpus: Corpus, pair: tuple[Ratings, Ratings]) -> list[Columns]:
    """Two raters' counts in each document, over the segments that both have answered."""
    owners, size = head.owners(corpus.documents), len(corpus.documents)
    shared = (pair[0] >= 0) & (pair[1] >= 0)
    kept, is_shared = shared.any(1), np.bincount(owners, shared.any(1), size) > 0
    tables = (numbers == np.arange(len(head.classes)) if head.exclusive else numbers for numbers in pair)
    counts = (counted(head, np.where(shared, table, np.nan)[kept], owners[kept], size) for table in tables)
    return [{name: np.where(is_shared, column, np.nan) for name, column in one.items()} for one in counts]


def _correlations(corpus: Corpus, raters: Mapping[Head, _Raters], disputes: Disputes) -> Iterator[dict[str, Any]]:
    """The ICC of each count and score: between experts, and between the model and the gold or an expert."""
    heads = corpus.task.schema.segment_heads
    formulas, sizes = corpus.formulas, set(map(size_name, heads))
    groups = np.array([corpus.places[document.id][1] for document in corpus.documents])
    named = _named([*dict.fromkeys(rater for head in heads for rater in raters[head] if rater.kind != "labeller")])
    for first, second in combinations(sorted(named, key=lambda rater: rater.kind == "model"), 2):
        if GOLD in (first, second) and second.kind != "model":
            continue  # the gold is made of the experts' answers
        ours, theirs = Columns(), Columns()
        for head in (head for head in heads if {first, second} <= raters[head].keys()):
            # Without the segments that experts dispute, the gold would flatter the model.
            unsettled = {name for name, _ in disputes[head]} if first == GOLD else set()
            gaps = np.repeat([d.id in unsettled for d in corpus.documents], head.sizes(corpus.documents))
            counts = _counts(head, corpus, (np.where(gaps[:, None], -1, raters[head][first]), raters[head][second]))
            ours, theirs = ours | counts[0], theirs | counts[1]
        ours, theirs = scored(formulas, ours) | ours, scored(formulas, theirs) | theirs
        for name in (name for name in ours if name not in sizes):
            if documents := int(np.count_nonzero(~np.isnan(ours[name] + theirs[name]))):
                icc = intraclass_correlation(ours[name], theirs[name])
                robust = robust_icc(icc.value, ours[name], theirs[name], groups)
                pair = {"first": named[first], "second": named[second], "score": name, "documents": documents}
                bounds = {"low": icc.low, "high": icc.high, "robust_low": robust.low, "robust_high": robust.high}
                yield {**pair, "icc": icc.value, **bounds}


def _measured(head: Head, corpus: Corpus, raters: _Raters) -> Iterator[tuple[list[dict[str, Any]], dict[str, Any]]]:
    """For an exclusive head, or each code of another: its pairs, and its alpha."""
    groups = np.repeat([corpus.places[document.id][1] for document in corpus.documents], head.sizes(corpus.documents))
    named = _named(raters)
    classes = head.by_question(np.zeros((0, len(head.classes)))).shape[2]
    for i, output in enumerate(head.questions):
        answers = {rater: numbers[:, i] for rater, numbers in raters.items() if (numbers[:, i] >= 0).any()}
        if len(answers) > _MOST_RATERS:
            raise InputError(
                f"There are {len(answers):,} raters, and the limit is {_MOST_RATERS}. Declare fewer labellers."
            )
        pairs = []
        for (first, a), (second, b) in combinations(answers.items(), 2):
            if units := int(((a >= 0) & (b >= 0)).sum()):
                kappa = cohens_kappa(a, b, classes, groups)
                pair = {"first": named[first], "second": named[second], "output": output, "units": units}
                pairs.append({**pair, "kappa": kappa.value, "low": kappa.low, "high": kappa.high})
        # Gold that is the experts' majority would count them twice.
        among = [rater for rater in answers if rater[0] == "expert"] or list(answers)
        alpha = krippendorffs_alpha([answers[rater] for rater in among], classes, groups)
        bounds = {"alpha": alpha.value, "low": alpha.low, "high": alpha.high}
        yield pairs, {"output": output, "among": [named[rater] for rater in among], **bounds}


def _cells(row: Mapping[str, Any], name: str, bounds: str = "") -> tuple[str, str]:
    return "undefined" if row[name] is None else f"{row[name]:.3f}", span(row[f"{bounds}low"], row[f"{bounds}high"])


@keeps_warnings
@checked
def agree(
    task: Location, method: Location | None = None, *, settings: Values | None = None, **filters: Unpack[Filters]
) -> Result:
    """Cohen's kappa for each pair of raters, Krippendorff's alpha, and the ICC of documents' counts and scores.

    `method` adds its test predictions.
    """
    options = Options.of(data=filters.get("data"), sample=filters.get("sample", False))
    if method is None:
        corpus = Session().unfinished_corpus(task, options, votes=True)
    else:
        _, corpus, (model,) = load_predictions(task, [method], settings, filters)
    pairs, alphas, by_head = [], [], dict[Head, _Raters]()
    answers = corpus.answers(with_described_votes(corpus.documents, corpus.task.labellers, DataFolder(options.data)))
    for head in corpus.task.schema.heads:
        raters = by_head[head] = _raters(head, corpus, answers)
        if method is not None and head.name in model.row.first.trained:
            raters[Rater("model", model.row.name)] = _predicted(head, corpus, model)
        for more_pairs, alpha in _measured(head, corpus, raters):
            pairs += more_pairs
            alphas += [alpha] if more_pairs else []
    if not pairs:
        raise InputError(
            f"{corpus.task.name} has no two raters of the same text. Draw sheets with `bench next --coders`, list "
            "several experts under [columns], declare labellers, or add --method."
        )
    iccs = list(_correlations(corpus, by_head, answers.disputes(corpus.task.schema.heads)))
    correlations = Grid(
        "ICC(2,1) of each document's scores and counts",
        ("Score", "First", "Second", "Documents", "ICC", "95% interval, to report", "F interval"),
        [
            (
                *(r["score"], r["first"], r["second"], f"{r['documents']:,}"),
                *(*_cells(r, "icc", "robust_"), span(r["low"], r["high"])),
            )
            for r in iccs
        ],
    )
    blocks: list[Block] = [
        Heading(f"{corpus.task.name}: agreement, in {plural(len(pairs), 'pair')}"),
        Grid(
            "Cohen's kappa, unweighted, where both answer",
            ("Output", "First", "Second", "Units", "Kappa", "95% interval"),
            [(p["output"], p["first"], p["second"], f"{p['units']:,}", *_cells(p, "kappa")) for p in pairs],
        ),
        Grid(
            "Krippendorff's alpha, nominal",
            ("Output", "Among", "Alpha", "95% interval"),
            [(alpha["output"], ", ".join(alpha["among"]), *_cells(alpha, "alpha")) for alpha in alphas],
        ),
        *((correlations, Text(_ICC_ASSUMES)) if iccs else ()),
        *([Text(_MAJORITY)] if corpus.experts else []),
        *([Text(_NO_INTERVAL)] if any(pair["low"] is None for pair in pairs) else []),
        *([Text(SAMPLE_NOTICE)] if corpus.sample else []),
    ]
    by_output = {alpha["output"]: alpha["alpha"] for alpha in alphas}
    values = {"task": corpus.task.name, "pairs": pairs, "alpha": by_output, "alpha_intervals": alphas, "icc": iccs}
    return Result(values, blocks)
