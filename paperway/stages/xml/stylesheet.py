"""A stylesheet with every file it refers to. They are read once, at load, and nothing else ever is."""

import codecs
import posixpath
import re
from typing import Any
from urllib.parse import quote, unquote

from lxml import etree

from paperway.core import xml
from paperway.core.errors import DocumentError
from paperway.core.files import ProjectFile
from paperway.stages.xml import java_calls
from paperway.stages.xml.saxon import LOOK_UP, SaxonProgram
from paperway.stages.xml.sources import Sources
from paperway.stages.xml.xpath import REGEXP

_XSL = "{http://www.w3.org/1999/XSL/Transform}"

# libxslt resolves references between absolute names. These are deep enough for paths that start with "..".
_BASE = "/paperway" + "/_" * 16

# Reading is left on because the resolver answers for it, and refuses what was not loaded.
_ACCESS = etree.XSLTAccessControl(write_file=False, create_dir=False, read_network=False, write_network=False)


class Stylesheet:
    """The sources, and what they declare. Threads share it, and each has a Transformer of its own."""

    def __init__(self, file: ProjectFile, source: bytes, *, saxon: bool = False) -> None:
        """With `saxon`, even XSLT 1.0 runs on Saxon."""
        self.output: dict[str, str] = {}
        self.parameters: set[str] = set()
        self.instructions: set[str] = set()
        self.reads_attributes = False
        self.saxon: SaxonProgram | None = None
        self._path = file.path
        self._sources = Sources(file, source)
        self._newer = saxon
        self._regexp = False
        """lxml registers these functions anew for each document, so only where they can be called."""
        self._gather(file, ())
        try:
            codecs.lookup(self.output.get("encoding", "utf-8"))
        except LookupError as error:
            raise ValueError(f"xsl:output has an {error}") from None
        if self._newer:
            surround = java_calls.surround(self.parameters) if self.reads_attributes else ""
            self.saxon = SaxonProgram("xslt", self._sources, surround)
        else:
            self.compile()

    def _gather(self, file: ProjectFile, within: tuple[str, ...]) -> None:
        root = self._sources.parse(file.path)
        version = root.get("version" if str(root.tag).startswith(_XSL) else f"{_XSL}version", "")
        self._newer |= version.strip().startswith(("2", "3", "4"))
        # In document order, so that a later xsl:output wins, as it does over an imported one.
        for element in root.iter("*"):
            tag, place = str(element.tag), f"{file}:{element.sourceline}"
            instruction = tag.removeprefix(_XSL) if tag.startswith(_XSL) else ""
            self.instructions.add(instruction)
            self._regexp |= REGEXP in element.nsmap.values()
            if instruction in ("include", "import"):
                module = self._sources.fetch(file, element.get("href", ""), place)
                if module.path in (*within, file.path):
                    raise ValueError(f"{place}: {module} includes itself")
                self._gather(module, (*within, file.path))
            elif instruction == "output" and not element.get("name"):
                self.output.update(element.items())
            elif instruction == "param" and element.getparent() is root:
                self.parameters.add(element.get("name", ""))
            for value in element.values():
                if instruction or "{" in value:
                    self.reads_attributes |= java_calls.reads_attributes(element, value, place)
                    self._look_ups(file, value, place)
            if self._newer and "{" in (element.text or ""):
                self._look_ups(file, element.text or "", place)

    def _look_ups(self, file: ProjectFile, expression: str, place: str) -> None:
        for match in LOOK_UP.finditer(expression):
            found = self._sources.fetch(file, match[2].partition("#")[0], place)
            if match[0].startswith("doc"):
                self._sources.parse(found.path)

    def compile(self, extensions: Any = None) -> etree.XSLT:
        """It writes UTF-8 whatever `output` says: libxslt would put character references in plain text."""
        parser = xml.parser()
        parser.resolvers.add(_Loaded(self._sources.contents))
        try:
            url = quote(posixpath.normpath(posixpath.join(_BASE, self._path)))
            root = etree.fromstring(self._sources.contents[self._path], parser, base_url=url)
            if str(root.tag).startswith(_XSL):
                etree.SubElement(root, f"{_XSL}output", encoding="UTF-8")
            compiled = etree.XSLT(root, extensions=extensions, regexp=self._regexp, access_control=_ACCESS)
        except etree.LxmlError as error:
            raise ValueError(self.describe(error.error_log) or f"{self._path}: {error}") from None
        # libxslt accepts some faults, such as an unknown instruction, and leaves their output out.
        if faults := self.describe(compiled.error_log):
            raise ValueError(faults)
        return compiled

    def describe(self, log: Any) -> str:
        """libxslt's log in one line, from the first place it names."""
        entries = [it for it in log if it.domain != etree.ErrorDomains.PARSER]
        placed = next((it for it in entries if it.line > 0), None)
        lines = [it.message.strip() for it in entries]
        causes = [
            it
            for it in dict.fromkeys(lines)
            if not re.match(r"(compilation|runtime) error|unknown error", it)
        ]
        place = f"{_project_path(placed.filename)}:{placed.line}" if placed else self._path
        return f"{place}: {'; '.join(causes[:4])}" if causes else ""


class _Loaded(etree.Resolver):
    def __init__(self, sources: dict[str, bytes]) -> None:
        super().__init__()
        self._sources = sources

    def resolve(self, url: str | None, public_id: str | None, context: Any, /) -> Any:
        source = self._sources.get(_project_path(url or ""))
        if source is None:
            # Returning None would hand the name to libxml2, which reads the disk.
            raise DocumentError(
                f'the stylesheet may not read "{(url or "").removeprefix(_BASE + "/")}". It has only '
                "the files that it names literally, as in document('rates.xml').",
                kind="transform",
            )
        return self.resolve_string(source, context, base_url=url)


def _project_path(url: str) -> str:
    return posixpath.relpath(posixpath.join(_BASE, unquote(url)), _BASE)
