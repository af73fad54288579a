"""The code blocks of the README and the docs."""

import re
from dataclasses import dataclass

from toolchain.shell import ROOT


@dataclass(frozen=True)
class Snippet:
    page: str
    language: str  # empty for a schema
    code: str


def every() -> list[Snippet]:
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    block = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        Snippet(page.name, language, code)
        for page in pages
        for language, code in block.findall(page.read_text(encoding="utf-8"))
    ]


def written_in(language: str) -> list[Snippet]:
    return [snippet for snippet in every() if snippet.language == language]
