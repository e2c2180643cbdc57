"""Delivery to a folder."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property
from typing import Self

from pydantic import model_validator

from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.errors import PassingFault
from paperway.core.stage import BulkStage, Effect
from paperway.core.templates import PathTemplate
from paperway.stages.writers import disk
from paperway.stages.writers.writer import WORTH_A_LOOK, Writer


def _is_suffix(done_file: PathTemplate) -> bool:
    return done_file.source[:1] == "." and "/" not in done_file.source


class FileWriter(Writer, BulkStage):
    """Write the document to a file. The file appears whole or not at all."""

    output_file: PathTemplate
    """The file, from the working directory. Missing folders are made."""

    append: bool = False
    """Add the document to the end of the file."""

    done_file: PathTemplate | None = None
    """An empty file to make once the output is whole: a path, or a suffix such as `.done`."""

    @model_validator(mode="after")
    def _appending_has_no_clashes(self) -> Self:
        if self.append and self.if_exists != "fail":
            raise ValueError("append adds to a file that exists, so it cannot be combined with ifExists")
        return self

    @property
    def effect(self) -> Effect:
        return Effect.ONCE if self.append else Effect.REPEATABLE

    @property
    def threads(self) -> int:
        # Syncs that overlap share the disk's commits. Appends keep their order instead.
        return 1 if self.append else 8

    @property
    def most_at_once(self) -> int:
        # Each holds a file open.
        return 1 if self.append else 8

    def written_paths(self) -> Mapping[str, PathTemplate]:
        if self.done_file and _is_suffix(self.done_file):
            return {"output_file": self.output_file}
        return super().written_paths()

    @cached_property
    def _unsynced(self) -> set[str]:
        return set()

    def name(self, document: Document, context: Context) -> str:
        return self.output_file.absolute(document, context)

    def output(self, document: Document, context: Context) -> tuple[str, bytes] | None:
        return None if self.append else super().output(document, context)

    @cached_property
    def _unnamed(self) -> disk.Unnamed:
        return disk.Unnamed()

    def process_all(
        self, documents: Sequence[Document], contexts: Sequence[Context]
    ) -> Sequence[Document | Exception]:
        pairs = list(zip(documents, contexts, strict=True))
        results: list[Document | Exception] = []
        with closing(self._unnamed):
            for document, context in pairs if len(pairs) > 1 and not self.append else ():
                if document.size <= WORTH_A_LOOK:
                    with suppress(Exception):
                        self._unnamed.write_ahead(
                            context.output or self.name(document, context), self.content(document)
                        )
            for document, context in pairs:
                try:
                    results.append(self.process(document, context))
                except Exception as fault:
                    results.append(fault)
        return results

    def process(self, document: Document, context: Context) -> Document:
        flag = self.done_file.render(document, context) if self.done_file else None
        try:
            if self.append:
                name = self.name(document, context)
                mark = "".encode(self.encoding or "utf-8")
                disk.append(name, self.content(document), mark, context.idempotency_key)
                context.note(f"appended to {name}")
            else:
                name = self.deliver(disk.Disk(context, self._unnamed), document, context)
        except OSError as error:
            raise disk.fault(self.name(document, context), error) from None
        self._unsynced.add(os.path.dirname(name))
        if self.done_file and flag:
            self._raise_flag(name + flag.name if _is_suffix(self.done_file) else str(flag))
        return document

    def _raise_flag(self, name: str) -> None:
        # After a power cut, the flag must not be there without its file.
        self.flush()
        try:
            disk.touch(name)
        except OSError as error:
            fault = disk.fault(name, error)
            if isinstance(fault, PassingFault):
                fault.in_doubt = self.append
            raise fault from None
        self._unsynced.add(os.path.dirname(name))

    def flush(self) -> None:
        for folder in list(self._unsynced):
            try:
                disk.sync_folder(folder)
            except OSError as error:
                raise PassingFault(f"cannot sync {folder}: {error.strerror}", in_doubt=self.append) from None
            self._unsynced.discard(folder)
