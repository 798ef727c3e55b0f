"""The real open data against its documented counts."""

import pytest

import bench
from bench.runs import plugins
from bench.storage import file_digest
from support import OPEN_DATA, needs_open_data

pytestmark = needs_open_data

COUNTS = {
    "cssrs": {
        "documents": 500,
        "segments": 9127,
        "labels": {"Supportive": 108, "Indicator": 99, "Ideation": 171, "Behavior": 77, "Attempt": 45},
    },
    "cssrs_posts": {
        "labels": {"lower": 378, "higher": 122},
        "coded_documents": 226,
        "annotated_segments": 2416,
        "segments_with_no_code": 1654,
        "codes": {"indicator": 762, "ideation": 385, "behavior": 101, "attempt": 39},
    },
    "annomi": {
        "labels": {"high": 110, "low": 23},
        "groups": 119,
        "annotated_segments": 4882,
        "segments_with_no_code": 1588,
        "codes": {
            **{"question": 1634, "open": 940, "closed": 686, "reflection": 1489, "simple": 802, "complex": 667},
            **{"input": 747, "information": 419, "advice": 139, "negotiation": 132, "options": 43},
        },
    },
    "annomi_acts": {
        "groups": 119,
        "annotated_segments": 9699 - 12 - 19,
        "heads": {
            "therapist": {"question": 1384, "reflection": 1295, "input": 611, "other": 1580},
            "client": {"change": 1173, "neutral": 3090, "sustain": 535},
        },
    },
    "cssrs_llm": {"labels": dict(zip("0123456", (351, 200, 302, 72, 37, 50, 158), strict=True))},
    "sad": {"documents": 6850, "groups": 6824},
    "youtube": {"splits": {"train": 1686, "validation": 120, "test": 250}},
    "sms": {"splits": {"train": 4571, "validation": 500, "test": 500}},
    "trec": {"splits": {"train": 5033, "validation": 500, "test": 500}},
    "semeval": {"splits": {"train": 1749, "validation": 178, "test": 600}},
    "epitome": {
        "labels": {"absent": 2007, "weak": 866, "strong": 150},
        "groups": 2979,
        "annotated_segments": 11162,
        "codes": {"reaction": 1889},
    },
    "irf": {
        "documents": 3519,
        "segments": 24588,
        "labels": {"neither": 1122, "belonging": 1251, "burden": 472, "both": 674},
        "codes": {"thwarted": 1847, "burdensome": 1125},
    },
    "p4g": {
        "labels": {"donated": 545, "declined": 472},
        "coded_documents": 300,
        "annotated_segments": 3027,
        "segments_with_no_code": 2178,
        "codes": {
            **{"provide-donation-amount": 234, "agree-donation": 182, "ask-donation-procedure": 158},
            **{"negative-reaction-to-donation": 152, "ask-persuader-donation-intention": 80},
            **{"disagree-donation": 69, "confirm-donation": 31, "disagree-donation-more": 14},
        },
    },
}
BROKEN_IN_GOLD = {"cssrs_posts": 20, "annomi": 34, "p4g": 11, "epitome": 10, "irf": 79}


@pytest.mark.parametrize("task", COUNTS)
def test_the_data_has_its_documented_counts(task):
    found = bench.check_data(task, data=OPEN_DATA)
    assert {name: found[name] for name in COUNTS[task]} == COUNTS[task]
    assert max((rule["documents"] for rule in found["gold_violations"].values()), default=0) == BROKEN_IN_GOLD.get(
        task, 0
    )


def test_the_pools_have_260_posts_a_forum():
    corpus = bench.load_corpus("cssrs", data=OPEN_DATA)
    assert {name: len(corpus.pool(name)) for name in corpus.pools} == {
        "depression": 260,
        "anxiety": 260,
        "unlabelled": 260,
        "offtopic": 1300,
    }


def test_the_llms_agree_with_gold_as_published():
    found = bench.check_data("cssrs_llm", data=OPEN_DATA)["labellers"]
    assert [own["accuracy"] for own in found.values()] == pytest.approx([0.72, 0.73, 0.59, 0.65, 0.71], abs=0.011)


@pytest.mark.parametrize("task", ["epitome", "irf", "sad", "youtube", "sms", "trec", "semeval"])
def test_the_pinned_checksums_are_those_of_the_files(task):
    source = plugins.find(bench.Task, task).source
    assert all(file_digest(OPEN_DATA / source.name / one.name) == one.sha256 for one in source.downloads)
