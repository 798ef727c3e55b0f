"""The reading of a server's replies. No message quotes one, since it may repeat a text or the key."""

import json
import re
from dataclasses import dataclass

from bench.data.heads import Head
from bench.exceptions import RunError
from bench.labelling.prompts import Abstention, Outcome, read_answer

KEY = "BENCH_LLM_KEY"
BAD_REQUEST = (400, 413, 422)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (model )?length|(prompt|input) is too long|\bn_keep\b", re.I
)
_FILTERED = re.compile(r"content[ _](filter|policy|management)", re.I)
_CAP_REACHED = re.compile(r"max_(completion_)?tokens.{0,40}\breached|\breached.{0,40}max_(completion_)?tokens", re.I)
_BROKEN_OFF = re.compile(r"error|abort|cancel|fail|time_?out|insufficient", re.I)
_ADVICE = {
    401: f"It refuses the key. Put the right one in {KEY}.",
    402: "The account is out of credit.",
    403: f"It refuses the key, the model or the text. Check {KEY} and --model.",
    404: "It has no such model or address. Check --model, and that --server ends in /v1.",
    429: "It takes no more requests for now. Lower --jobs, or wait.",
}
# A name with one of these words is another model than the name without it.
_SIBLINGS = re.compile(
    r"(?<![a-z])(mini|nano|micro|tiny|small|medium|large|lite|flash|turbo|pro|plus|max|air|distill|coder|guard)(?![a-z])"
)


@dataclass
class Failure(Exception):
    """A request that brought no answer. Another request may bring one."""

    cause: Abstention
    reason: str


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    model: str = ""
    prompt_tokens: int = 0
    """0 where the server gives no count."""


def read_error(status: int, words: str) -> Reply:
    """The abstention that an error stands for. Any other error is a `Failure` or, if it is final, a `RunError`."""
    reason = f"The server answered with status {status}. {_ADVICE.get(status, 'Look at its log.')}"
    if "insufficient_quota" in words:
        raise RunError("The account is out of quota. Add to it, or use another server.")
    if 300 <= status < 400:
        raise RunError("The server redirects to another address, and no text follows a redirect. Check --server.")
    if status in (401, 402, 404):
        raise RunError(reason)
    if status not in BAD_REQUEST:
        raise Failure(Abstention.REJECTED if status == 403 else Abstention.SERVER_ERROR, reason)
    if _FILTERED.search(words):
        return Reply(Abstention.REFUSED)
    if status == 413 or _TOO_LONG.search(words):
        return Reply(Abstention.TOO_LONG)
    if _CAP_REACHED.search(words):
        raise Failure(Abstention.SERVER_ERROR, "The server gave up when the answer reached --max-tokens. Raise it.")
    raise Failure(Abstention.REJECTED, reason)


def read_completion(head: Head, body: str) -> Reply:
    """The reply that came with status 200. A gateway sends that status before it knows of a failure."""
    try:
        reply = json.loads(body)
        choice = (reply.get("choices") or [{}])[0]
        ending = str(choice.get("finish_reason")).lower()
        if reply.get("error") or choice.get("error") or _BROKEN_OFF.search(ending):
            raise Failure(Abstention.SERVER_ERROR, "The server reported an error inside its reply. Look at its log.")
        message = choice.get("message") or {} if ending == "content_filter" else choice["message"]
        content = message.get("content") or ""
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        said = "".join(part["text"] for part in parts if part.get("type") in ("text", "output_text")).strip()
        refused = ending == "content_filter" or any(part.get("refusal") for part in (message, *parts))
        tokens = int((reply.get("usage") or {}).get("prompt_tokens") or 0)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        reason = "The server's reply is no chat completion. Check that --server ends in /v1."
        raise Failure(Abstention.SERVER_ERROR, reason) from None
    outcome = read_answer(head, said) if said else Abstention.EMPTY
    # An answer that was cut off may read as a shorter one. Only a closing bracket shows that it is whole.
    if ending.endswith("length") and (isinstance(outcome, Abstention) or not said.rstrip("`\n ").endswith(("}", "]"))):
        outcome = Abstention.CUT_OFF
    return Reply(Abstention.REFUSED if refused else outcome, str(reply.get("model") or ""), tokens)


def _is_spelled_in(short: str, long: str) -> bool:
    stem = re.sub(r"(\.gguf|[:-]latest|@main)$", "", re.split(r"[/\\]", short.rstrip("/\\"))[-1])
    spelled = r"[\W_]*".join(re.findall(r"[^\W\d_]+|\d+", stem))
    # Neither gpt-4o nor gpt-4.1 nor gpt-4-1 is gpt-4.
    whole = rf"(?<![^\W_]){spelled}(?![^\W_]|(?<=\d)(\.\d|-\d(?![\w.])))"
    return bool(spelled) and any(
        re.search(whole, part) and _SIBLINGS.findall(part) == _SIBLINGS.findall(stem)
        for part in re.split(r"[/\\]", long)
    )


def is_same_model(one: str, other: str) -> bool:
    """Whether one name is the other with a date, a folder, a size or a quantisation added."""
    one, other = one.lower(), other.lower()
    return one == other or _is_spelled_in(one, other) or _is_spelled_in(other, one)
