"""The answers of a server that `bench label` kept in format 1."""

from bench.storage import cache_folder, digest

_FAILURES = ('"unreadable"]', '"empty answer"]')


def earlier_lines(*asker: object) -> list[str]:
    """The lines of its file, whose name says less of the model, without two abstentions that also meant failure."""
    path = cache_folder("answers") / f"{digest(1, *asker)}.jsonl"
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    return [line for line in lines if not line.endswith(_FAILURES)]
