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


CUT = (
    *("dawid_skene", "metal", "vote+confident", "vote+cosine", "vote+mixed", "vote_placebo"),
    *("self_training", "fixmatch", "setfit", "tap", "tap_placebo"),
    *("mvl_word_mask", "mvl_sent_mask", "mvl_beged", "mvl_ksum", "mvl_placebo"),
    *("pl_depression", "pl_anxiety", "pl_depression_anxiety", "pl_offtopic", "pl_placebo"),
    *("mil", "noisy_or", "semantic_loss", "constrained", "rules_no_code", "rules_codes", "rules_joint", "wrong_rule"),
    *("document_only", "full_labels", "clean_validation"),
)
"""To save time, these run only where a study puts them. Every other method runs on each task that it fits."""

_FORUMS = ("pl_depression", "pl_anxiety", "pl_depression_anxiety", "pl_offtopic", "pl_placebo")
_VIEWS = ("mvl_word_mask", "mvl_sent_mask", "mvl_beged", "mvl_ksum", "mvl_placebo")
_VOTES_ON_LABELS = ("cssrs_llm", "sad", "semeval", "sms", "trec", "youtube")
_MORE_ON_VOTES = ("dawid_skene", "metal", "vote+confident", "vote+mixed")
_BOTH = ("baseline", "relabel")
_ENCODERS = ("bert-base-uncased", "roberta-base", "sentence-transformers/all-mpnet-base-v2")

STUDIES = (
    # The papers' claims
    Study(("cssrs",), (*_FORUMS, "tap", "mvl_word_mask", "mvl_placebo")),
    Study(("cssrs_llm",), (*_FORUMS, *_VIEWS)),
    Study(("sad", "semeval", "sms", "trec", "youtube", "epitome"), ("mvl_word_mask", "mvl_placebo")),
    Study(("epitome",), ("rules_joint", "rules_no_code", "noisy_or", "mil", "document_only")),
    Study(("epitome", "deli"), ("semantic_loss", "constrained", "full_labels")),
    # Votes on labels and on codes
    Study(_VOTES_ON_LABELS, ("vote+cosine", "self_training", "full_labels")),
    Study((*_VOTES_ON_LABELS, "deli"), (*_MORE_ON_VOTES, "relabel+alone", "vote_placebo")),
    Study(("deli",), (*_BOTH, "rules", "relabel+rules"), gold=(4, 8, 20)),
    Study(("annomi", "p4g"), (*_BOTH, "multitask", "rules", "relabel+rules"), gold=(4, 8, 20)),
    # Selectors, encoders and the papers' own recipe
    Study(("sad", "semeval"), _BOTH, gold=(40, 100, 200), selectors=("random", "cover", "uncertain")),
    Study(("sad", "semeval", "trec", "youtube"), (*_BOTH, "vote+then_gold"), encoders=_ENCODERS),
    Study(("cssrs_llm",), (*_BOTH, "pl_depression", "mvl_word_mask"), encoders=_ENCODERS),
    Study(("epitome",), ("baseline", "multitask", "rules"), encoders=_ENCODERS),
    Study(("youtube",), ("baseline", "mvl_word_mask"), "paper", gold=(20,)),
    Study(("deli",), ("baseline",), "paper", gold=(4,)),
)
LEFT_OUT = (
    "A blank cell was not run, or the method does not fit the task. Nothing was tuned. Only the baseline and relabel "
    "have curves on labels, and tap has no placebo. annomi and p4g have methods that train on votes only at 4, 8 and "
    "20 coded conversations.",
    "Selectors ran on two tasks. Other encoders ran on six, with two or three methods on each, and without tap.",
    "paper has the papers' settings and real weights, but on a CPU, on other tasks, and with far less gold: 20 labels "
    "on youtube, and 4 coded conversations on deli. Yang et al.'s best method, pl_depression, does not fit youtube, "
    "so mvl_word_mask stands in. deli lacks Medina Grespan et al.'s best, rules, which takes over 25 core-minutes "
    "a seed.",
    "finetune has four tasks with votes, relabel and vote+then_gold on two of them, and none of the papers' methods.",
)
"""What the page says has not been run."""
