"""The leaderboard's studies: which rows it has, in the order in which they run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from bench.settings import Value


@dataclass(frozen=True)
class Row:
    """A method on a task, over five seeds."""

    task: str
    method: str
    gold: int | None = None
    """None is all of it."""
    profile: str = "light"
    encoder: str = ""
    """Empty for the profile's own."""
    trials: int = 0
    settings: tuple[tuple[str, Value], ...] = ()
    """Those that differ from the defaults, sorted by name."""


@dataclass(frozen=True)
class Cross:
    """Each of some methods on each of some tasks, at each budget, encoder and selector."""

    tasks: str
    methods: str
    gold: tuple[int, ...] = ()
    """Empty for each task's own budget."""
    encoders: tuple[str, ...] = ("",)
    selectors: tuple[str, ...] = ("",)


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    seconds: float
    """A guess at one run on one slow core. It only starts the estimate of the time left."""
    crosses: tuple[Cross, ...] = ()
    profile: str = "light"
    trials: int = 0
    paper: str = ""
    """The paper whose experiments it repeats."""

    def rows(self, own_gold: Mapping[str, int | None]) -> Iterator[Row]:
        """Encoders alternate, since only one process at a time encodes with each."""
        for cross in self.crosses:
            for task in cross.tasks.split():
                variants = cross.gold or [own_gold[task]], cross.selectors, cross.methods.split(), cross.encoders
                for gold, select, method, encoder in product(*variants):
                    settings = (("select", select),) if select else ()
                    yield Row(task, method, gold, self.profile, encoder, self.trials, settings)


OFF_MAIN = ("tap", "tap_placebo", "setfit", "fixmatch", "clean_validation")
"""The main study has every other method on each open task that it fits."""

_VOTED = "cssrs_llm sad semeval sms trec youtube"
_CURVED = "cssrs_llm sad semeval trec"
_TO_CODES = "baseline multitask rules rules_gold noisy_or full_labels"
_CLAIMED = "baseline multitask rules rules_joint full_labels"
_YANG = (
    "baseline pl_depression pl_anxiety pl_depression_anxiety pl_offtopic pl_placebo tap tap_placebo "
    "mvl_word_mask mvl_sent_mask mvl_beged mvl_ksum mvl_placebo"
)
_YANGS_BEST = "baseline pl_depression pl_placebo mvl_word_mask mvl_placebo"
_LARGER = ("roberta-base", "sentence-transformers/all-mpnet-base-v2")

MAIN = Study("main", "Every method on each task that it fits", 5, (Cross(f"{_VOTED} deli", "relabel+alone"),))
STUDIES = (
    MAIN,
    Study(
        "budgets",
        "Budgets of gold",
        6,
        (
            Cross(_CURVED, "baseline codebook relabel", (20, 100, 300)),
            Cross("epitome irf cssrs_posts", _TO_CODES, (20, 100)),
            Cross("epitome irf", "baseline", (300, 1000)),
            Cross("annomi p4g", f"{_TO_CODES} relabel", (4, 8, 20)),
            Cross("deli", "baseline relabel", (4, 8, 20)),
        ),
    ),
    Study(
        "selectors",
        "Which documents to label",
        6,
        (Cross("sad semeval trec", "baseline relabel", (40, 100, 200), selectors=("random", "cover", "uncertain")),),
    ),
    Study("wrench2021", "WRENCH's experiments", 12, paper="wrench2021"),
    Study(
        "tuned",
        "Medina Grespan et al., tuned",
        24,
        (Cross("epitome irf", _CLAIMED, (20, 100)), Cross("annomi p4g", _CLAIMED, (8,))),
        trials=8,
    ),
    Study(
        "encoders",
        "Larger frozen encoders",
        27,
        (
            Cross(_CURVED, "baseline codebook relabel", (100,), _LARGER),
            Cross("epitome irf", "baseline multitask rules noisy_or", (20,), _LARGER),
        ),
    ),
    Study("votes_finetuned", "Votes, fine-tuned", 90, (Cross(_VOTED, "baseline relabel", (100,)),), "finetune"),
    Study("yang_finetuned", "Yang et al., fine-tuned", 140, (Cross("cssrs_llm", _YANG, (500,)),), "finetune"),
    Study(
        "adapted",
        "Methods that encode the data anew",
        150,
        (Cross("sad semeval trec youtube", "setfit fixmatch"), Cross("cssrs cssrs_llm", "tap tap_placebo")),
    ),
    Study(
        "medina_finetuned",
        "Medina Grespan et al., fine-tuned",
        180,
        (Cross("epitome irf", "baseline multitask rules", (20,)),),
        "finetune",
    ),
    Study(
        "yang_bert",
        "Yang et al.'s best, on their encoder",
        500,
        (Cross("cssrs_llm", _YANGS_BEST, (500,), ("bert-base-uncased",)),),
        "finetune",
    ),
)
