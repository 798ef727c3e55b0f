"""Values of any type as cells of text, and the dotted names that reach into those that are nested."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from bench.data.tables.answer_reader import GAPS
from bench.data.tables.dialects import caseless
from bench.data.tables.wrapping import structure_in

EXACT = 10**15
"""A float this large has lost digits."""
SHEET_ERROR = (
    "a spreadsheet error such as #NAME?, which is what becomes of a text that starts with = or -. Restore those cells "
    "from their source, formatted as text, or empty them"
)
_SHEET_ERRORS = frozenset(
    (
        *("#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", "#N/A", "#SPILL!", "#CALC!", "#FIELD!"),
        *("#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#EXTERNAL!", "#PYTHON!", "#TIMEOUT!", "#GETTING_DATA"),
        *("#ERROR!", *(f"Err:{number}" for number in range(501, 540))),  # Google Sheets and LibreOffice
        *("#WERT!", "#BEZUG!", "#ZAHL!", "#NV", "#NOM?", "#VALEUR!", "#NOMBRE!", "#¿NOMBRE?", "#¡VALOR!", "#¡REF!"),
        *("#¡DIV/0!", "#NOME?", "#VALOR!", "#VALORE!", "#RIF!", "#N/D", "#NAAM?", "#WAARDE!", "#VERW!", "#N/B"),
        *("#NAMN?", "#NAVN?", "#NIMI?", "#NAZWA?", "#NÁZEV?", "#NÉV?", "#AD?", "#ИМЯ?", "#ЗНАЧ!", "#ССЫЛКА!"),
    )
)
"""The error values that spreadsheets write into a CSV file, in English and in other languages."""


class Listed(str):
    """A cell that held a list of plain values, joined as codes are."""

    value: Sequence[object] = ()


class Merged(str):
    """A workbook's cell that is merged with the one above it, whose value it has."""


class Unreadable(str):
    """Stands for a cell with no text to give. It says what the cell holds, and matters only if its column is read."""


class Nested(Unreadable):
    """A cell that held an object, or a list of objects or lists."""

    value: object = None


class Unreached(Unreadable):
    """A cell in which a dotted name met plain text, such as a model's refusal or JSON that is cut off."""


def fault_of(cell: str) -> str | None:
    """What a cell holds in place of a value, if it has none to give."""
    return cell if isinstance(cell, Unreadable) else SHEET_ERROR if cell.strip() in _SHEET_ERRORS else None


def as_cell(value: object) -> str:
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        value = value.tolist()
    if isinstance(value, tuple | set | frozenset):
        value = list(value)
    if value is None or (isinstance(value, float) and value != value):  # NaN is how data frames write a gap
        return ""
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        listed = Listed(";".join(map(as_cell, value)) if value else "none")
        listed.value = value
        return listed
    if isinstance(value, dict | list):
        kind = "an object" if isinstance(value, dict) else "a list of objects or lists"
        nested = Nested(f"{kind}. Give it a plain value, or name a field in it with dots, as in answers.0.value")
        nested.value = value
        return nested
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT:
        return str(int(value))
    if isinstance(value, timedelta) and value.days >= 0:
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    try:
        return value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeError:
        return Unreadable("bytes that are not UTF-8 text. Decode them first")


def _fields(value: object) -> Iterator[tuple[str, object]]:
    """Of an object or a list, which a cell of text may hold as JSON, also inside an answer's wrapping."""
    if isinstance(value, Listed | Nested):
        value = value.value
    elif isinstance(value, str):
        value = structure_in(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return ((caseless(str(key)), inner) for key, inner in pairs)


def reach(value: object, path: str) -> str | None:
    """The field with this dotted name, or None where there is none. A key may itself have dots."""
    if type(value) is str and caseless(value) not in GAPS and (value := structure_in(value)) is None:
        return Unreached("plain text or broken JSON, where its dotted name needs a field. Fix or empty that cell")
    for key, inner in _fields(value):
        if key == path:
            return as_cell(inner)
        if path.startswith(f"{key}.") and (cell := reach(inner, path[len(key) + 1 :])) is not None:
            return cell
    return None
