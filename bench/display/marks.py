"""How text, Markdown and figures say which command wrote them. Other formats are known by their usual start."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Mark:
    command: str

    @property
    def words(self) -> str:
        """Later releases know a file by them, so they never change."""
        return f"Written by bench {self.command}, which replaces this file."

    def on_text(self, text: str) -> str:
        return f"{self.words}\n\n{text}"

    def on_markdown(self, text: str) -> str:
        return f"<!-- {self.words} -->\n\n{text}"

    @property
    def starts(self) -> list[str]:
        """A paper that includes a figure, or an editor that changes one, may keep its metadata. So a figure must also
        start as matplotlib starts it, and a PDF must have nothing added at its end, as annotations are."""
        words = re.escape(self.words)
        return [
            rf"(<!-- )?{words}",
            rf'(?s)<\?xml version="1.0" encoding="utf-8" standalone="no"\?>\n<!DOCTYPE svg.{{,1000}}<dc:title>{words}',
            rf"(?s)\x89PNG.{{,40}}tEXtSoftware\0{words}",
            rf"(?s)%PDF-1\.\d\n%\xac\xdc \xab\xba\n(?!.*\n%%EOF\n.).*/Creator \({words}\)",
        ]
