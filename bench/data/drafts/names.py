"""The words by which a draft knows a column."""

_ID = r"( ?(id|uuid|key|no|nr|num|number|name))?"
NAMES = {
    "conversation": rf"(session|transcript|conversation|convo?|dialog(ue)?|chat|interview|call|encounter){_ID}",
    "recording": rf"(file|audio|video|recording|meeting|episode|visit|case|ticket|thread){_ID}",
    "document": r"doc|(doc|document|post|response|record|item|text|tweet|comment|example|sample|task|hit|unit|uu)? ?id",
    "patient": rf"(patient|participant|subject|client|person|respondent|student){_ID}",
    "author": rf"(author|user|account|screen){_ID}|group ?id",
    "role": r"(\w+ )?role|(speaker|sender)( ?(type|label|id|name))?|interlocutor|party|who|from|actor",
    "turn": r"(utterance|utt|turn|message|msg|line|segment|sentence) ?(id|no|nr|num|number|index|idx|order)?"
    r"|order|position|seq(uence)?",
    "time": r"start( ?time)?|begin|time( ?stamp)?|(created|sent)( ?(at|utc))?|date( ?time)?",
    "text": r"(\w+ )?(text|body|content|selftext|post|message|utterance|comment|review|sentence|tweet|transcript)",
    "split": r"split|set|subset|partition",
    "labeller": rf"(worker|turker|contributor|crowd ?worker|annotator|rater|coder|labell?er|judge|reviewer){_ID}",
    "status": r"(assignment ?)?status",
}
"""A meaning → the whole names that have it."""
WORDS = {
    "model": r"(chat)?gpt\w*|llms?\w*|(claude|gemini|gemma|llama|mistral|mixtral|qwen|deepseek|grok|openai)\w*|sonnet"
    r"|\w*bert\w?|opus|haiku|phi|ai|ml|model\w*|machine|auto(matic|mated)?|classifier|clf|preds?|predict\w+|hat|guess"
    r"|system|suggest\w+|weak|silver|pseudo|noisy|distant|lf|rules?|heuristic|keywords?|lexicon|vader|(zero)?shot"
    r"|completion|(chat)?bot|generated|synthetic|inferred|estimated|api|textblob|flan|kimi|glm|olmo|cohere|anthropic",
    "crowd": r"crowd\w*|workers?|m?turk\w*|toloka|prolific|appen|votes?|majority|output",
    "gold": r"gold(en)?(label)?|(ground)?truth|true(label)?|gt|adjudicated|consensus|final|actual|reference",
    "expert": r"experts?|human|manual|clinician|doctor|physician|psychiatrist|psychologist|specialist|annotator|rater"
    r"|coder|judge|reviewer|nurse",
    "label": r"labels?|class|category|severity|risk|sentiment|polarity|stance|emotion|intent|diagnosis|outcome|level"
    r"|rating|codes?|tags?|annotations?|choices|responses|accept|y",
    "codes": r"codes|tags",
    "answers": r"responses|answers|annotations|votes|ratings",
    "id": r"ids?|uuid",
    # Ids, people, times and a model's reasons are never labels or votes.
    "no answer": r"ids?|\w*(worker|user|author|rater|annotator)(id|name)s?|uuid|users?|emails?|initials|by|urls?|status"
    r"|cancelled|time\w*|date|at|reason\w*|explanation|rationale|prompt|conf(idence)?|prob\w*|agent|version|fold",
}
"""A kind → the words that show it anywhere in a name."""
LEVELS = (
    *("very negative", "negative", "neg", "no", "none", "absent", "minimal", "very low", "low", "lower", "mild"),
    *("neutral", "mid", "medium", "moderate", "moderately severe", "high", "higher", "very high", "severe"),
    *("present", "yes", "pos", "positive", "very positive"),
)
PERSONAL = (
    r"\S+@\S+|@\w+|/?u/\S+|(dr|mrs?|ms|prof)\b.+|(?=.*\d)[\da-f-]{8,}|\d{4,}|[a-z]{2,}[_-]?\d{3,}"
    r"|(id|[upws]|user|worker|patient|client|author|rater|annotator|speaker)[ _-]?\d+"
)
"""Values that are people's addresses, names or ids."""
