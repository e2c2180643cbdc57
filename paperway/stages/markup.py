"""Writing XML as text, which is several times faster than building a tree."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Annotated

from lxml import etree
from pydantic import AfterValidator

from paperway.core.errors import DocumentError

FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DECLARATION = re.compile(rb"\A<\?xml\s[^>]*\?>\s*")


def _element_name(name: str) -> str:
    try:
        if not name.startswith("{"):
            return etree.QName(name).localname
    except ValueError:
        pass
    raise ValueError(f'"{name}" cannot name an XML element. Start with a letter, and use no spaces')


Name = Annotated[str, AfterValidator(_element_name)]
"""An option that names an element."""


def element_names(headings: Sequence[str]) -> list[str]:
    """A legal and distinct name for each heading: `Unit Price` is `Unit_Price`, and `2nd` is `_2nd`."""
    plain = [_name(heading) or f"column_{number}" for number, heading in enumerate(headings, 1)]
    taken, counts, names = set(plain), dict[str, int](), []
    for stem in plain:
        name = stem
        while stem in counts and name in taken:
            counts[stem] += 1
            name = f"{stem}_{counts[stem]}"
        counts.setdefault(stem, 1)
        taken.add(name)
        names.append(name)
    return names


def _name(heading: str) -> str:
    # The compatible form turns "m²" into "m2", and joins a letter with its accent.
    letters = (it if _legal(it) else " " for it in unicodedata.normalize("NFKC", heading))
    name = "_".join("".join(letters).split())
    return name if not name or name[0].isalpha() or name[0] == "_" else f"_{name}"


def _legal(character: str) -> bool:
    return character in "_-." or unicodedata.category(character) in ("Lu", "Ll", "Lo", "Lm", "Mn", "Mc", "Nd")


def elements(names: Iterable[str]) -> str:
    """A template with an element for each name."""
    return "".join(f"<{name}>%s</{name}>" for name in names)


def escape(value: str) -> str:
    # Looking for a character is many times quicker than replacing it nowhere.
    if "&" not in value and "<" not in value and ">" not in value and "\r" not in value:
        return value
    return value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;")


def quoted(value: str) -> str:
    """An attribute's value, with its quotes."""
    return '"' + escape(value).replace('"', "&quot;").replace("\n", "&#10;").replace("\t", "&#9;") + '"'


def unfit(place: str, character: str) -> DocumentError:
    return DocumentError(
        f"{place}: the value holds U+{ord(character):04X}, which XML cannot. Remove it, or check the "
        "file's encoding.",
        kind="malformed",
    )


def without_declaration(data: bytes) -> bytes:
    return _DECLARATION.sub(b"", data)
