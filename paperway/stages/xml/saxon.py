"""XSLT 2.0, 3.0 and XQuery programs, as a worker sees them. Saxon itself runs in a sidecar."""

import base64
import re
from collections.abc import Mapping

from paperway.core import limits, text, xml
from paperway.core.document import Document
from paperway.core.errors import DocumentError
from paperway.core.extras import require
from paperway.stages.sidecar.job import Job, within
from paperway.stages.xml.sources import Sources

_READERS = r"(?<![\w.-])(?:document|doc|doc-available|json-doc|unparsed-text(?:-lines|-available)?)\s*\(\s*"
_MODULES = r"""<(?:[\w.-]+:)?(?:include|import)\s[^>]*?href\s*=\s*|\bimport\s+module\b[^;]*?\bat\s*"""
LOOK_UP = re.compile(rf"""{_READERS}(["'])([^"']*)\1(?=\s*[,)])""")
REFERENCE = re.compile(rf"""(?:(?P<module>{_MODULES})|{_READERS})(["']|&quot;)(?P<name>[^"'&]*)\2""")


class SaxonProgram:
    """Saxon may read only `data:` addresses, so each file that a program names is written into it as one."""

    def __init__(self, language: str, sources: Sources, surround: str = "") -> None:
        """`surround` is a program to run instead, in which `MAIN` is the address of the main source."""
        require("saxonche", "saxon")
        self.language, self._sources = language, sources
        program = self._joined(sources.main)
        if surround:
            program = surround.replace("MAIN", _address(sources.main, text.encode(program, "utf-8")))
        self._job = Job("Saxon", "paperway.stages.xml.saxon_sidecar", (language, program, sources.main))
        self._job.check()

    def _joined(self, path: str) -> str:
        def written_in(match: re.Match[str]) -> str:
            if (target := self._sources.references.get((path, match["name"]))) is None:
                return match[0]
            module = match["module"] and target != path
            data = text.encode(self._joined(target), "utf-8") if module else self._sources.contents[target]
            return f"{match.string[match.start() : match.start('name')]}{_address(target, data)}{match[2]}"

        return REFERENCE.sub(written_in, text.decode(self._sources.contents[path], None))

    def run(
        self, document: Document, parameters: Mapping[str, str], timeout: float
    ) -> tuple[bytes, list[str]]:
        """The result in UTF-8, and the program's messages."""
        try:
            data, messages = self._job.call((_guarded(document), parameters), within(timeout))
        except DocumentError as error:
            if error.kind == "malformed":
                # Our own parser's words are the same in every stage.
                document.xml  # noqa: B018
            raise
        return data, messages


def _address(path: str, data: bytes) -> str:
    return f"data:text/x-{path.encode().hex()};base64,{base64.b64encode(data).decode()}"


def _guarded(document: Document) -> str:
    """Saxon never sees a DTD. Without one there are no entities, and parsing twice can be spared."""
    if 0 < document.size <= limits.WHOLE_TREE and "<!DOCTYPE" not in (source := document.text):
        return source
    return xml.serialise(document.xml).decode()
