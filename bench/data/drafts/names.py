"""What a column's name says about it."""

import re
from enum import IntEnum

_ID = r"( ?(id|uuid|key|no|nr|num|number|name))?"
_MEANINGS = {
    "conversation": rf"(session|transcript|conversation|convo?|dialog(ue)?|chat|interview|call|encounter|thread){_ID}",
    "recording": rf"(file|audio|video|recording|meeting|episode|visit|case|ticket){_ID}|.*id",
    "document": r"doc|(doc|document|post|response|record|item|text|tweet|comment|example|sample|task|hit|unit|uu)? ?id",
    "patient": rf"(patient|participant|subject|client|person|respondent|student){_ID}",
    "author": rf"(author|user|account|screen){_ID}|group ?id",
    "role": r"(\w+ )?role|(speaker|sender|author)( ?(type|label|id|name))?|interlocutor|party|who|from|actor",
    "turn": r"(utterance|utt|turn|message|msg|line|segment|sentence) ?(id|no|nr|num|number|index|idx|order)?"
    r"|order|position|seq(uence)?",
    "time": r"start( ?time)?|begin|time( ?stamp)?|(created|sent)( ?(at|utc))?|date( ?time)?",
    "text": r"(\w+ )?(text|body|content|selftext|post|message|utterance|comment|review|sentence|tweet|transcript)",
    "split": r"split|set|subset|partition",
    "worker": rf"(worker|turker|contributor|crowd ?worker){_ID}",
    "annotator": rf"(annotator|rater|coder|labell?er|judge|reviewer){_ID}",
    "status": r"(assignment ?)?status",
}
_MODEL = (
    r"(chat)?gpt\w*|llms?\w*|(claude|gemini|gemma|llama|mistral|mixtral|qwen|deepseek|grok|openai)\w*|\w*bert\w?|sonnet"
    r"|opus|haiku|phi|ai|ml|model\w*|machine|auto(matic|mated)?|classifier|clf|pred|preds|predict\w+|hat|guess|system"
    r"|suggest\w+|weak|silver|pseudo|noisy|distant|lf|rules?|heuristic|keywords?|lexicon|vader|shot|zeroshot|completion"
    r"|(chat)?bot|generated|synthetic|inferred|estimated|api|textblob|flan|kimi|glm|olmo|cohere|anthropic"
)
_CROWD = r"crowd\w*|workers?|m?turk\w*|toloka|prolific|appen|votes?|majority|output"
_GOLD = r"gold(en)?(label)?|(ground)?truth|true(label)?|gt|adjudicated|consensus|final|actual|reference"
_EXPERT = r"experts?|human|manual|clinician|doctor|physician|psychiatrist|psychologist|specialist"
_RATER = r"annotator|rater|coder|judge|reviewer|nurse|therapist|counsell?or"
_LABEL = (
    r"labels?|class|category|severity|risk|sentiment|polarity|stance|emotion|intent|diagnosis|outcome|level|rating"
    r"|codes?|tags?|annotations?|choices|responses|accept|y"
)
_NEVER = (
    r"ids?|\w*(worker|user|author|rater|annotator)(id|name)s?|uuid|users?|emails?|initials|by|urls?|status|cancelled"
    r"|time\w*|date|at|reason\w*|explanation|rationale|prompt|conf(idence)?|prob\w*|agent|version|fold"
)
_PROPERTY = (
    r"age|years?|months?|weeks?|days?|hours?|\w*(score|count|length|votes)|len|words|tokens|duration|likes|ups|downs"
    r"|retweets|replies|comments|followers|stars|rating|topic|category|subreddit|language|lang|country|fold"
)


class Trust(IntEnum):
    """How surely a column's name says that it holds the gold."""

    NONE = 0
    RATER = 1
    LABEL = 2
    EXPERT = 3
    GOLD = 4


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name)


def _has(name: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in _words(name))


def means(name: str, *meanings: str) -> bool:
    """A prefix, as in `Input.text` or `ASSIGNMENT:worker_id`, does not count."""
    last = " ".join(_words(re.split(r"[.:]", name)[-1]))
    return any(re.fullmatch(_MEANINGS[meaning], last) for meaning in meanings)


def is_id(name: str) -> bool:
    return _has(name, r"ids?|uuid")


def is_a_property(name: str) -> bool:
    """Whether the name is that of a count, a score or a topic, whose values repeat and are nobody's id."""
    return _has(name, _PROPERTY) and not is_id(name)


def is_beside_the_point(name: str) -> bool:
    """Of ids, people, times and a model's reasons, which are never labels or votes."""
    return _has(name, _NEVER) or (_has(name, r"names?") and not says_label(name))


def says_label(name: str) -> bool:
    return _has(name, _LABEL)


def says_only_label(name: str) -> bool:
    """Any other word, as in `o3_label`, may be the name of a model."""
    return all(re.fullmatch(_LABEL, word) for word in _words(name))


def says_codes(name: str) -> bool:
    return _has(name, r"codes|tags") or name == "code"


def says_answers(name: str) -> bool:
    """A list in it has an item for each person who answered."""
    return _has(name, r"responses|answers|annotations|votes|ratings")


def weak_source(name: str) -> str | None:
    """Whose answers it holds, where those are not gold."""
    if _has(name, _MODEL):
        return "a model"
    return "a crowd" if _has(name, _CROWD) or name.startswith("answer.") else None


def trust(name: str) -> Trust:
    if _has(name, _GOLD):
        return Trust.GOLD
    if _has(name, _EXPERT):
        return Trust.EXPERT
    # As in `rater_b` or `nurse_label`, but not `therapist_talk`.
    if _has(name, _RATER) and all(re.fullmatch(rf"{_RATER}|{_LABEL}|\w", word) for word in _words(name)):
        return Trust.RATER
    return Trust.LABEL if says_label(name) else Trust.NONE


def says_a_person(name: str) -> bool:
    """Or says only that it holds labels. No list of models' names is complete."""
    return trust(name) not in (Trust.NONE, Trust.LABEL) or (says_label(name) and says_only_label(name))


def may_name_people(name: str) -> bool:
    """A column `clinician` may hold the clinician's label, or the clinician's name."""
    return trust(name) in (Trust.EXPERT, Trust.RATER, Trust.NONE) and not says_label(name)
