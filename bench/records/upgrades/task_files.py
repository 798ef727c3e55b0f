"""Task files of earlier releases. Their keys are still today's, but a built-in task may since have taken their name."""

_ALWAYS_TAKEN = (
    "annomi clpsych_a clpsych_b clpsych_c cssrs cssrs_llm cssrs_posts epitome p4g sad safeut semeval sms trec youtube"
)


def keeps_its_name(name: str) -> bool:
    """Whether a task file of 0.3.0 could have this name. Its records and saved models go by it."""
    return name not in _ALWAYS_TAKEN.split()
