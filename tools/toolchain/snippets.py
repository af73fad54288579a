"""The code blocks of the README and the docs."""

import re
from dataclasses import dataclass
from typing import Any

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


def defined(name: str) -> Any:  # noqa: ANN401
    """The function or class of that name, from the Python snippet that defines it."""
    (code,) = (s.code for s in written_in("python") if re.search(rf"(def|class) {name}\(", s.code))
    names: dict[str, Any] = {"__name__": __name__}
    exec(code, names)
    return names[name]


def written_in(language: str) -> list[Snippet]:
    return [snippet for snippet in every() if snippet.language == language]
