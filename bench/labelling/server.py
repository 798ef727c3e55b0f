"""An OpenAI-compatible server as a labeller."""

import ipaddress
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from bench.data.heads import Head
from bench.display.console import say
from bench.exceptions import InputError, RunError
from bench.labelling.prompts import Abstention, Outcome
from bench.labelling.replies import BAD_REQUEST, KEY, Failure, Reply, is_same_model, read_completion, read_error

_MANY_IN_A_ROW = 5
_RETRIES_WHEN_BUSY = 10
"""The client then waits about a minute in all, which is the period of most rate limits."""
_HARMLESS_PROMPT = "Good morning. Reply in a few words, or with any JSON that is allowed."
_SCHEMA = "response_format"


def is_on_this_machine(server: str) -> bool:
    try:
        parts = urlsplit(server)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query or "\\" in server:
        raise InputError(f"--server: give an address such as http://127.0.0.1:8080/v1, with any key in {KEY}.")
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@contextmanager
def _without_openai_variables() -> Iterator[None]:
    """The client would send those of the user's OpenAI account to this server, and may be told to log requests."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _schema(head: Head) -> dict[str, Any]:
    one = {"type": "string", "enum": list(head.classes)}
    # Without a limit, a small model repeats a code until its tokens run out.
    answer = {head.name: one if head.exclusive else {"type": "array", "items": one, "maxItems": len(head.classes)}}
    whole = {"type": "object", "properties": answer, "required": [head.name], "additionalProperties": False}
    return {"type": "json_schema", "json_schema": {"name": head.name, "strict": True, "schema": whole}}


def _refused_parameter(status: int, words: str, sent: dict[str, Any]) -> str | None:
    """The first parameter that an error names. Some servers refuse a schema with status 500."""
    words = re.sub(r"json[ _]schema|grammar|structured output", _SCHEMA, words, flags=re.I)
    suspects = [name for name in sent if name in words and (status in BAD_REQUEST or name == _SCHEMA)]
    return min(suspects, key=words.index, default=None)


class Server:
    """`answers_as` is the name that the replies must give. Several threads may ask at once."""

    def __init__(self, server: str, model: str, answers_as: str, head: Head, max_tokens: int, timeout: float) -> None:
        self._model, self._answers_as, self._head = model, answers_as, head
        self._parameters: dict[str, Any] = {
            _SCHEMA: _schema(head),
            "temperature": 0,
            "max_tokens": max_tokens,
            "max_completion_tokens": max_tokens,
        }
        self._has_answered = False
        self._failures_in_a_row = 0
        self._usual_bytes_per_token = 6.0
        with _without_openai_variables():
            try:
                import openai
            except ImportError:
                raise InputError("--server needs the package openai. Install it with: pip install openai") from None
            logging.getLogger("openai").setLevel(logging.WARNING)
            # A proxy may carry an encrypted connection to another machine, and nothing else.
            proxies = not is_on_this_machine(server) and urlsplit(server).scheme == "https"
            http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=proxies)
            key = os.environ.get(KEY, "").strip() or "none"
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{KEY} has a character that no key has. Copy the key again.")
            self._client = openai.OpenAI(base_url=server, api_key=key, timeout=timeout, http_client=http)
            self._patient_client = self._client.with_options(max_retries=_RETRIES_WHEN_BUSY)

    def ask(self, prompt: str) -> Outcome:
        """A vote, an abstention or this text's failure. It raises `RunError` where no other text would fare better."""
        try:
            reply = self._reply(prompt)
            outcome = Abstention.TOO_LONG if self._was_cut(prompt, reply.prompt_tokens) else reply.outcome
        except Failure as failure:
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _MANY_IN_A_ROW or not self._has_answered:
                self._stop_in_an_outage()
            return failure.cause
        self._failures_in_a_row = 0
        return outcome

    def _stop_in_an_outage(self) -> None:
        """A harmless prompt tells an outage from a row of bad texts, which is just what a rerun starts with."""
        self._failures_in_a_row = 0
        try:
            self._reply(_HARMLESS_PROMPT)
        except Failure as outage:
            raise RunError(outage.reason) from None

    def _was_cut(self, prompt: str, tokens: int) -> bool:
        """Whether the server dropped the start of the prompt in silence.

        It then counts few tokens for the text, or a round number: its window, or half of it. A whole prompt may do so
        too, in any script. But only a whole prompt gets a lower count when it is sent without its first words.
        """
        size = len(prompt.encode())
        if not tokens or size < 500:
            return False
        is_round = tokens > 200 and any((tokens + 4) % step <= 8 for step in (250, 256))
        if not is_round and size / tokens <= self._usual_bytes_per_token and tokens >= 0.8 * len(prompt.split()):
            return False
        if not 0 < self._reply(re.sub(r"^(\W*\w){24}", "", prompt)).prompt_tokens < tokens:
            return True
        self._usual_bytes_per_token = max(self._usual_bytes_per_token, 1.1 * size / tokens)
        return False

    def _reply(self, prompt: str) -> Reply:
        """The reply to a prompt. A parameter is dropped for good only once a request has succeeded without it."""
        sent, dropped = dict(self._parameters), []
        while True:
            status, body = self._post(prompt, sent)
            if status == 200:
                break
            try:
                return read_error(status, body)
            except Failure as failure:
                if status in BAD_REQUEST and failure.cause is not Abstention.REJECTED:
                    raise
                name = _refused_parameter(status, body, sent)
                if name is None and status in BAD_REQUEST:
                    name = _SCHEMA
                # What the server has accepted before is not at fault.
                if name not in sent or (self._has_answered and name in self._parameters):
                    raise
                dropped.append(name)
                del sent[name]
        reply = read_completion(self._head, body)
        self._require_model(reply.model, prompt)
        for name in dropped:
            if self._parameters.pop(name, None) is not None:  # another thread may have been first
                say(f"The server refuses `{name}`, so it is not sent.")
        self._has_answered = True
        return reply

    def _post(self, prompt: str, parameters: dict[str, Any]) -> tuple[int, str]:
        """The status and the body, after the client's retries. A busy server gets more of them."""
        import openai

        for client in (self._client, self._patient_client):
            try:
                return 200, client.chat.completions.with_raw_response.create(
                    model=self._model, messages=[{"role": "user", "content": prompt}], **parameters
                ).text
            except openai.APITimeoutError:
                reason = "The server gave no answer within --timeout. Raise it, or lower --jobs."
                raise Failure(Abstention.TIMED_OUT, reason) from None
            except openai.APIConnectionError:
                reason = "The server cannot be reached, or it dropped the connection. Start it, or check --server."
                raise Failure(Abstention.SERVER_ERROR, reason) from None
            except openai.APIStatusError as error:
                status, body = error.status_code, error.response.text
                if status not in (429, 503, 529) or "insufficient_quota" in body:
                    break
        return status, body

    def _require_model(self, name: str, prompt: str) -> None:
        if not name or is_same_model(self._answers_as, name):
            return
        key = os.environ.get(KEY, "").strip()
        is_plain = re.fullmatch(r"[\w.:/\\@+-]{1,200}", name) and name not in prompt and not (key and key in name)
        raise RunError(
            f"Another model{f', {name},' if is_plain else ''} answered in place of {self._answers_as}, so its answer "
            "is not kept. Serve the right model, or give --model the server's name for it. If both names mean one "
            "model, give the server's with --answers-as."
        )
