"""What models and people put around an answer. Each layer is matched whole, so no word of a sentence is dropped."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress

_MOST_LAYERS = 20
_REASONING = r"think|thinking|thought|reasoning|scratchpad"
_REASONING_END = re.compile(rf"</(?:{_REASONING})>|\[/(?:{_REASONING})\]", re.IGNORECASE)
_AROUND = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (
        r"(```|~~~)(?:[\w+-]*[ \t\r]*\n|json\b)?(?P<inner>(?:(?!\1).)*)\1",
        rf"<(?!(?:{_REASONING}|s|del|strike)\b)(\w+)(?: [^<>]*)?>(?P<inner>.*)</\1>",
        r"(?!<s>)(?P<inner>.*)(?:<\|(?:\w*end\w*|eot_id)\|>|<end_of_turn>|</s>)",
        r"\\(?:boxed|text|textbf)\{(?P<inner>.*)\}",
        r"(?!\*\*[\w ]+(?::\*\*|\*\*:)\s)([*_`$\"'])(?P<inner>.*)\1",
        r"[“„‘«](?P<inner>.*)[”“’»]",
        r"\[(?P<inner>.*)\]",
        r"(?:#{1,6}|[-*•>](?!\s+\d))\s(?P<inner>.*)",
        r"(?P<inner>.*[^.])[.。]",
    )
]
_LEAD = re.compile(
    r"(?:^|(?<=[.!\n]))[ *_#]{0,9}(?:(?:final|predicted|my) )?"
    r"(?:labels?|answer|output|response|codes?|class|classification|category|prediction|rating|result|verdict)"
    r"[*_]{0,2} ?:(?:\*\*|__)?(?=\s)|^(?:labels?|answer|output|codes?):",
    re.IGNORECASE,
)


def _numbered(pairs: list[tuple[str, object]]) -> object:
    """So that a repeated key counts as two fields."""
    return dict(enumerate(value for _, value in pairs))


def _structure(text: str, as_object: Callable[[list[tuple[str, object]]], object] = _numbered) -> object:
    """The object or list that the text is, in JSON or as Python or NumPy prints it, or else None."""
    if not text.startswith(("{", "[", "('")):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text, object_pairs_hook=as_object)
    if re.fullmatch(r"\[(?:'[^'\\]*'\s*)+\]", text):  # Python would join these into one text
        return re.findall(r"'([^']*)'", text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # those of the parser quote the text
        value = ast.literal_eval(text)
        return list(value) if isinstance(value, tuple | set) else value
    return None


def _written(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, default=str)


def items_of(text: str) -> list[str] | None:
    """Those of a written list."""
    value = _structure(text)
    return list(map(_written, value)) if isinstance(value, list) else None


def _inside(text: str) -> str | None:
    """The text without its outermost layer, if it has one."""
    *reasoning, rest = _REASONING_END.split(text)
    if reasoning:
        return rest.strip() or None
    value = _structure(text)
    if isinstance(value, dict):
        return _written(*value.values()) if len(value) == 1 else None
    if isinstance(value, list):
        return _written(value[0]) if len(set(map(_written, value))) == 1 else None
    for layer in _AROUND:
        if match := layer.fullmatch(text):
            return match["inner"]
    if re.match(rf"[<\[](?:{_REASONING})[>\]]", text, re.IGNORECASE):
        return None  # it was cut off while it reasoned
    _, *answers = _LEAD.split(text)
    return answers[0] if len(answers) == 1 and answers[0].strip() else None


def unwrapped(text: str) -> Iterator[str]:
    """The text, and then what is left as each layer comes off. A label may itself look like wrapping."""
    rest: str | None = text
    for _ in range(_MOST_LAYERS):
        if rest is None:
            return
        yield rest.strip()
        rest = _inside(rest.strip())


def structure_in(text: str) -> dict[object, object] | list[object] | None:
    """The object or list that the text is, once any wrapping is off."""
    layers = unwrapped(text) if "{" in text or "[" in text else ()
    values = (_structure(layer, dict) for layer in layers)
    return next((one for one in values if isinstance(one, dict | list)), None)
