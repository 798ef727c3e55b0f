"""A saved model's card (Mitchell et al. 2019). It has no text, id, keyword or labeller's name."""

from collections.abc import Iterator, Sequence

import numpy as np

from bench.display import formats
from bench.display.blocks import Block, Bullets, Grid, Heading, Text
from bench.records.held_out import Tested
from bench.records.manifest import CORRECTED, LEAKED, Manifest
from bench.reporting.cells import listed
from bench.reporting.classes import classes_grid, untrusted_notices
from bench.reporting.sections import SAMPLE_NOTICE
from bench.scoring.questions import Question, questions, rate_questions

_MARK = "<!-- Written by bench run --save, which replaces this file. -->\n\n"
_UNCHECKED = (
    "Other sites, languages, years or kinds of conversation than those of its training data.",
    "Subgroups of people. The report can score them, with --by.",
    "Whether the gold is right. Report how far experts agree on it.",
    "Outcomes: the gold is a reader's judgement of text.",
    "Chance in training, which the intervals leave out, and the choice of this method among several.",
)
_FORBIDDEN = (
    "Do not use it to grant, deny or order care, or to assess a member of staff. It is no medical device.",
    "Do not take a prediction of low risk for a sign of safety.",
    "Do not use it to contact, identify or watch people without their consent.",
    "Do not publish it unless the data's terms allow that. Some text may be recovered from its weights.",
)


def _purpose(manifest: Manifest, seeds: Sequence[int]) -> Iterator[Block]:
    gives = (
        f"gives each {head.unit}{f' of the role {head.role}' if head.role else ''} "
        f"{'one' if head.exclusive else 'any'} of {listed(head.classes)}"
        for head in map(manifest.task_schema.head, manifest.trained)
    )
    reads = "labellers' votes on the new data" if manifest.labellers or manifest.crowd else "only text"
    yield Text(
        f"For research on cohorts, it {', and '.join(gives)}. It reads {reads}. "
        + (f"It is seed {seeds[0]}." if len(seeds) == 1 else f"It averages the seeds {listed([*map(str, seeds)])}.")
    )
    yield from [Text(SAMPLE_NOTICE)] if manifest.sample else []


def _asked(manifest: Manifest) -> list[Question]:
    schema = manifest.task_schema
    return [*(question for question in questions(schema) if question.kind != "code"), *rate_questions(schema)]


def _data(manifest: Manifest, tested: Tested) -> Grid:
    with_gold = [tested.coded(question).documents for question in _asked(manifest)]
    scored = np.isin(tested.joined("positions"), np.concatenate(with_gold))
    held_out = {
        f"held-out {kind}": len(np.unique(tested.joined(name)[scored]))
        for kind, name in (("documents", "positions"), ("groups", "groups"))
    }
    return Grid("", ("Count of", "Number"), [(name, f"{n:,}") for name, n in {**manifest.counts, **held_out}.items()])


def _scores(manifest: Manifest, tested: Tested) -> Iterator[Block]:
    for head in manifest.trained:
        if scores := tested.scores([question for question in _asked(manifest) if question.head == head]):
            yield classes_grid("On held-out data", head.title(), scores)
            yield from map(Text, untrusted_notices("It", scores))
        else:
            yield Text(f"No held-out document has gold on the head '{head}', so there are no scores.")
    if CORRECTED in manifest.counts:
        yield Text("Some gold was corrected. If only what a model disputed was checked, these scores are too high.")
    if LEAKED in manifest.counts:
        yield Text("Some scored documents repeat training text. Unless new data does too, these scores are too high.")
    yield Text(
        "Each held-out document was scored by a seed that had not trained on it. The calibration error is the mean "
        "gap between probability and frequency, over ten bins. For a rare answer, even a poor model's is small."
    )


def model_card(manifest: Manifest, seeds: Sequence[int], tested: Tested) -> str:
    blocks: list[Block] = [
        Heading(f"Model card: {manifest.method} of {manifest.task}", 1),
        *(Heading("Purpose"), *_purpose(manifest, seeds)),
        *(Heading("Data"), _data(manifest, tested)),
        *(Heading("Scores and calibration"), *_scores(manifest, tested)),
        *(Heading("What was not checked"), Bullets(_UNCHECKED)),
        *(Heading("What must not be done with it"), Bullets(_FORBIDDEN)),
    ]
    return _MARK + formats.markdown(blocks)
