"""The manual's pages, and the listings in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]


class Listing(NamedTuple):
    language: str
    text: str

    @property
    def file(self):
        """The file that a comment in the first line names."""
        named = re.match(r"(?:#|<!--) ([\w/.-]+\.\w+)(?: -->)?\n", self.text)
        return named and named[1]

    @property
    def commands(self):
        """Of a `console` listing: each command, with the output that is shown for it."""
        return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", self.text, re.MULTILINE)

    def save(self, folder, otherwise=None):
        """Write the file or, for a `diff`, change it."""
        path, text = folder / (self.file or otherwise), self.text
        if self.language == "diff":
            lines, text = text.splitlines(keepends=True)[1:], path.read_text("utf-8")
            old, new = ("".join(it[1:] for it in lines if it[0] != sign) for sign in "+-")
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def listings(page, *languages):
    text = (ROOT / page).read_text("utf-8")
    found = [Listing(*it) for it in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)]
    return [it for it in found if not languages or it.language in languages]


def page_name(page):
    return str(page.relative_to(ROOT))
