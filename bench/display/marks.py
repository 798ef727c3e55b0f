"""How a Markdown file says which command wrote it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mark:
    command: str

    @property
    def words(self) -> str:
        return f"Written by bench {self.command}, which replaces this file."

    def on_markdown(self, text: str) -> str:
        return f"<!-- {self.words} -->\n\n{text}"
