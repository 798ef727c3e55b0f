"""An OpenAI-compatible server as a labeller. No message quotes the server, which may repeat a text or the key."""

import ipaddress
import json
import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from bench.data.heads import Head
from bench.display.console import say
from bench.exceptions import InputError, RunError
from bench.labelling.prompts import Abstention, Outcome, read_answer

KEY = "BENCH_LLM_KEY"
_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum (model )?length|(prompt|input) is too long", re.I)
_FILTERED = re.compile(r"content[ _](filter|policy|management)", re.I)
_PIECES = re.compile(r"\w+|[^\w\s]+")
_FITS_ANY_WINDOW = 400
_ADVICE = {
    401: f"It refuses the key. Put the right one in {KEY}.",
    403: f"It refuses the key or the model. Check {KEY} and --model.",
    404: "It has no such model or address. Check --model, and that --server ends in /v1.",
    429: "It takes no more requests for now. Lower --jobs, or wait.",
}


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


def was_cut(prompt: str, tokens: object) -> bool:
    """Some servers drop the start of a long prompt, and answer. They then count too few tokens, or a full window."""
    pieces = len(_PIECES.findall(prompt))
    if not isinstance(tokens, int) or not tokens or pieces < _FITS_ANY_WINDOW:
        return False
    return tokens < 0.8 * pieces or (tokens >= 2040 and (1 << (tokens - 1).bit_length()) - tokens <= 1)


class Server:
    def __init__(self, server: str, model: str, head: Head, max_tokens: int, timeout: float) -> None:
        self._model, self._head, self._timeout = model, head, timeout
        self._changing = threading.Lock()
        self._parameters: dict[str, Any] = {
            "response_format": _schema(head),
            "temperature": 0,
            "max_tokens": max_tokens,
            "max_completion_tokens": max_tokens,
        }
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

    def ask(self, prompt: str) -> Outcome:
        """The client has already retried whatever might pass."""
        import openai

        while True:
            sent = dict(self._parameters)
            try:
                reply = self._client.chat.completions.with_raw_response.create(
                    model=self._model, messages=[{"role": "user", "content": prompt}], **sent
                )
                return self._read(prompt, reply.text)
            except openai.APITimeoutError:
                raise RunError(
                    f"The server gave no answer within {self._timeout:g} seconds. Raise --timeout, or lower --jobs."
                ) from None
            except openai.APIConnectionError:
                raise RunError("The server cannot be reached. Start it, or check --server.") from None
            except openai.APIStatusError as error:
                if abstention := self._refusal(error.status_code, error.response.text, error.param, sent):
                    return abstention

    def _refusal(self, status: int, words: str, parameter: str | None, sent: dict[str, Any]) -> Abstention | None:
        """None where a parameter has been dropped, so that the request is worth sending again."""
        if status in (400, 413, 422):
            if _FILTERED.search(words):
                return Abstention.REFUSED
            if status == 413 or _TOO_LONG.search(words):
                return Abstention.TOO_LONG
            named = re.findall("|".join([*sent, "json_schema"]), f"{parameter} {words}")
            if (name := next(iter(named), "").replace("json_schema", "response_format")) in sent:
                with self._changing:
                    if self._parameters.pop(name, None) is not None:
                        say(f"The server refuses `{name}`, so it is no longer sent.")
                return None
        if "insufficient_quota" in words:
            raise RunError("The account is out of quota. Add to it, or use another server.")
        if 300 <= status < 400:
            raise RunError("The server redirects to another address, and no text follows a redirect. Check --server.")
        raise RunError(f"The server answered with status {status}. {_ADVICE.get(status, 'Look at its log.')}")

    def _read(self, prompt: str, body: str) -> Outcome:
        try:
            reply = json.loads(body)
            message, ending = reply["choices"][0]["message"], reply["choices"][0].get("finish_reason")
            content, tokens = message.get("content"), (reply.get("usage") or {}).get("prompt_tokens")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RunError("The server's reply is no chat completion. Check that --server ends in /v1.") from None
        if message.get("refusal") or ending == "content_filter":
            return Abstention.REFUSED
        if was_cut(prompt, tokens):
            return Abstention.TOO_LONG
        said = content.strip() if isinstance(content, str) else ""
        found = read_answer(self._head, said) if said else Abstention.EMPTY
        return Abstention.CUT_OFF if isinstance(found, Abstention) and ending == "length" else found
