"""JavaScript, through QuickJS, which has no way to reach a file, the network or the environment."""

import re
from importlib import resources

import msgspec
import quickjs  # type: ignore[import-untyped]

from paperway.core.document import Document
from paperway.core.errors import DocumentError
from paperway.stages.scripting.changes import Changes, failure, past

_HARNESS = resources.files(__package__).joinpath("document.js").read_text("utf-8")
_LINE = re.compile(r"<input>:(\d+)")


class _Answer(Changes):
    missing: str | None = None
    error: str | None = None
    stack: str = ""


class JavaScript:
    def __init__(self, name: str, source: str, seconds: float, memory: int) -> None:
        self._name, self._source, self._seconds, self._memory = name, source, seconds, memory
        # QuickJS cannot call back while it has a time limit. So a script that asks for content which it
        # was not given stops, and runs again with it. From then on it is given that content at once.
        self._wanted: set[str] = set()
        self._start()

    def _start(self) -> None:
        self._context = context = quickjs.Context()
        context.set_memory_limit(self._memory)
        context.set_time_limit(self._seconds)
        try:
            # The harness is pushed down, so that its lines cannot be taken for the script's.
            script = context.eval(f"(function (document, console, print) {{{self._source}\n}})")
            self._run = context.eval("\n" * self._source.count("\n") + "\n\n" + _HARNESS)(script)
        except quickjs.JSException as error:
            raise ValueError(f"{self._place(str(error))}: {str(error).splitlines()[0]}") from None

    def _place(self, stack: str) -> str:
        lines = (int(it) for it in _LINE.findall(stack))
        line = next((it for it in lines if it <= self._source.count("\n") + 2), None)
        return f"{self._name}:{line}" if line else self._name

    def run(self, document: Document) -> Changes:
        wanted = set(self._wanted)
        while (answer := self._attempt(document, wanted)).missing:
            wanted.add(answer.missing)
            if len(self._wanted) < 20:
                self._wanted.add(answer.missing)
        if answer.error is None:
            return answer
        if answer.error in ("InternalError: out of memory", "null"):
            self._start()
            raise past("memoryLimit")
        raise failure(self._place(answer.stack), answer.error)

    def _attempt(self, document: Document, wanted: set[str]) -> _Answer:
        content: dict[str, object] = {
            f"@{name}": it.body for name, it in document.attachments.items() if f"@{name}" in wanted
        }
        if "bytes" in wanted:
            content["bytes"] = document.body
        if "text" in wanted:
            try:
                content["text"] = document.text
            except DocumentError as error:
                # This document's run may never ask for it.
                content["text"] = {"fault": str(error)}
        given = document.attributes, list(document.attachments), document.media_type, content
        try:
            return msgspec.json.decode(self._run(msgspec.json.encode(given).decode()), type=_Answer)
        except quickjs.JSException as error:
            self._start()
            raise past("timeLimit" if "interrupted" in str(error) else "memoryLimit") from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise failure(self._name, f"its result cannot be stored: {error}") from None
