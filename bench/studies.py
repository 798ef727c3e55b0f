"""The leaderboard's studies, beyond the tables and curves that each task declares for itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Study:
    """Every method on every task that it fits, under each combination of the rest. None is the usual value."""

    tasks: tuple[str, ...]
    methods: tuple[str, ...]
    profile: str = "light"
    encoders: tuple[str | None, ...] = (None,)
    gold: tuple[int | None, ...] = (None,)
    selectors: tuple[str | None, ...] = (None,)


COSTLY = ("tap", "tap_placebo", "setfit", "fixmatch")
"""These encode the data anew, and run only where a study puts them. Every other method runs on each task it fits."""

_BOTH = ("baseline", "relabel")
_ENCODERS = ("bert-base-uncased", "roberta-base", "sentence-transformers/all-mpnet-base-v2")

STUDIES = (
    Study(("cssrs",), ("tap",)),
    Study(("cssrs_llm", "sad", "semeval", "sms", "trec", "youtube", "deli"), ("relabel+alone",)),
    Study(("deli",), (*_BOTH, "rules", "relabel+rules"), gold=(4, 8, 20)),
    Study(("annomi", "p4g"), (*_BOTH, "multitask", "rules", "relabel+rules"), gold=(4, 8, 20)),
    Study(("sad", "semeval"), _BOTH, gold=(40, 100, 200), selectors=("random", "cover", "uncertain")),
    Study(("sad", "semeval", "trec", "youtube"), (*_BOTH, "vote+then_gold"), encoders=_ENCODERS),
    Study(("cssrs_llm",), (*_BOTH, "pl_depression", "mvl_word_mask"), encoders=_ENCODERS),
    Study(("epitome",), ("baseline", "multitask", "rules"), encoders=_ENCODERS),
    Study(("youtube",), ("baseline", "mvl_word_mask"), "paper", gold=(20,)),
    Study(("deli",), ("baseline",), "paper", gold=(4,)),
)
