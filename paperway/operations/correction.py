"""Sending one ticket again from a stored step, corrected or as it was. Earlier steps keep the original."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from paperway.core import limits
from paperway.core import text as texts
from paperway.core.body import Body
from paperway.core.document import Document
from paperway.core.errors import Conflict, DocumentError, UsageError
from paperway.journal import history, withdrawal, writing
from paperway.journal.search import Filters
from paperway.operations import replay, viewing
from paperway.operations.replay_plans import Start, plans
from paperway.operations.typed_values import encoding_name
from paperway.workers.services import Services

LARGEST_TEXT = limits.MIB

_LINE_END = re.compile(r"\r\n|\r|\n")
_MOVED = "ticket {} has moved on since it was read. Look at it again first."


@dataclass(frozen=True)
class Correction:
    """What is None stays as it is."""

    text: str | None = None
    """It is stored with the original's encoding, byte order mark and line ends."""
    body: Body | None = None
    encoding: str | None = None
    attributes: Mapping[str, Any] | None = None


def resubmit(
    services: Services,
    ticket: int,
    start: Start,
    who: str,
    correction: Correction | None = None,
    steps_seen: int | None = None,
) -> None:
    """With `steps_seen`, a second click or a second person cannot send it twice."""
    journal, revision = services.journal, services.library.current()
    viewing.find(journal, ticket)
    planned, refused = next(plans(journal, revision.project, Filters(tickets=[ticket]), start), ([], {}))
    if not planned:
        raise Conflict(f"ticket {ticket} cannot be replayed: {refused.get(ticket, 'it is gone')}")
    plan = planned[0]
    if steps_seen not in (None, len(history.steps(plan.entries))):
        raise Conflict(_MOVED.format(ticket))
    document, edited = _corrected(plan.snapshot.document, correction or Correction())
    plan = replace(plan, snapshot=structs.replace(plan.snapshot, document=document))
    try:
        services.doorbell.ring(replay.commit(journal, revision, [plan], who, " and ".join(edited)))
    except withdrawal.InFlight:
        raise Conflict(f"ticket {ticket}, or a fork of it, is being delivered just now. Try again.") from None
    except (withdrawal.Changed, writing.PackCollected):
        raise Conflict(_MOVED.format(ticket)) from None


def editable_text(document: Document) -> str | None:
    """None if it is large, is not text, or mixes line ends, which an editor would make all alike."""
    if document.size > LARGEST_TEXT:
        return None
    try:
        text = document.text
    except DocumentError:
        return None
    return None if "\0" in text or len(set(_LINE_END.findall(text))) > 1 else text


def _corrected(original: Document, correction: Correction) -> tuple[Document, list[str]]:
    if correction.text is not None and correction.body is not None:
        raise UsageError("give the corrected body once: as text or as bytes")
    encoding = encoding_name(correction.encoding) if correction.encoding else original.encoding
    body = correction.body if correction.text is None else _retyped(original, correction.text, encoding)
    document = original.replace(body=body, encoding=encoding, attributes=correction.attributes)
    changes = {
        "body": body is not None,
        "encoding": document.encoding != original.encoding,
        "attributes": document.attributes != original.attributes,
    }
    return document, [name for name, changed in changes.items() if changed]


def _retyped(original: Document, text: str, said: str | None) -> Body | None:
    if (before := editable_text(original)) is None:
        raise UsageError("this body cannot be edited as text. Give a corrected file instead.")
    line_end = found[0] if (found := _LINE_END.search(before)) else "\n"
    if (text := _LINE_END.sub(line_end, text)) == before:
        return None
    encoding = texts.encoding_of(original.body, original.encoding)
    if original.body.decode(encoding).startswith("\ufeff"):
        return texts.encoded(["\ufeff", text], encoding)
    if not original.body.startswith((b"<\0?", b"\0<\0?")):
        # The correction may be to the XML declaration itself. Only UTF-16 shows without being declared.
        encoding = encoding_name(texts.encoding_of(text[:200].encode(errors="replace"), said))
    return texts.encoded([text], encoding)
