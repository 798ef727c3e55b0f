"""How text, Markdown and figures say which command wrote them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mark:
    command: str

    @property
    def words(self) -> str:
        return f"Written by bench {self.command}, which replaces this file."

    def on_text(self, text: str) -> str:
        return f"{self.words}\n\n{text}"

    def on_markdown(self, text: str) -> str:
        return f"<!-- {self.words} -->\n\n{text}"
