"""Structured logs on standard error: readable on a terminal, and JSON lines elsewhere."""

import logging
import sys
from functools import cached_property, partialmethod
from typing import Any

from paperway.core import secrets

_LOGGER = logging.getLogger("paperway")


class Log:
    """Takes an event's fields as keywords: `log.warning("ticket failed", ticket=7)`."""

    def __init__(self, **fields: Any) -> None:
        self._fields = fields

    def bind(self, **fields: Any) -> "Log":
        return Log(**self._fields | fields)

    def _write(self, level: int, event: str, /, exc_info: Any = None, **fields: Any) -> None:
        _LOGGER.log(level, event, exc_info=exc_info or None, extra={"fields": self._fields | fields})

    info = partialmethod(_write, logging.INFO)
    warning = partialmethod(_write, logging.WARNING)
    error = partialmethod(_write, logging.ERROR)


def get_logger() -> Log:
    return Log()


def _with_fields(_: object, __: str, event: Any) -> Any:
    return {**getattr(event["_record"], "fields", {}), **event}


def _mask(_: object, __: str, event: Any) -> Any:
    """Before rendering, since escaping for JSON would disguise a secret that has a quote in it."""
    return {
        key: it if isinstance(it, int | float | None) else secrets.mask(str(it)) for key, it in event.items()
    }


class _Formatter(logging.Formatter):
    """Imports structlog for the first line. That takes a tenth of a short command, and most log nothing."""

    def format(self, record: logging.LogRecord) -> str:
        return self._rendering.format(record)

    @cached_property
    def _rendering(self) -> logging.Formatter:
        from structlog import dev, processors, stdlib

        return stdlib.ProcessorFormatter(
            processors=[
                _with_fields,
                stdlib.add_log_level,
                processors.TimeStamper(fmt="iso"),
                stdlib.ProcessorFormatter.remove_processors_meta,
                processors.format_exc_info,
                _mask,
                dev.ConsoleRenderer() if sys.stderr.isatty() else processors.JSONRenderer(),
            ]
        )


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    _LOGGER.setLevel(logging.INFO)


def only_errors() -> None:
    """For a command whose own output says what happened."""
    _LOGGER.setLevel(logging.ERROR)
