"""A template for a command line. The author's text fixes the program, its options and where words end."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.templates.script import Own
from paperway.core.templates.template import Template
from paperway.core.templates.values import as_text, shown, unfilled

# Stands for a piece of data while the line is split. No argument can hold a NUL of its own.
_DATA = "\0"

# Programs whose first operand is code or another program, and those for which every operand is.
_LAUNCHER = re.compile(
    r"(ba|da|z|k|c|tc|fi|a|pw)?sh|(python|perl|ruby|php|lua|tclsh)[\d.]*|node|java|[gm]?awk|sed|jq"
    r"|env|sudo|doas|nice|ionice|nohup|setsid|stdbuf|time|timeout|xargs|busybox"
)
_SECOND_SHELL = {"ssh", "su", "watch"}
_LAUNCHER_SETTING = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"\|\|?|&&?|;|<|[12]?>.*")


class CommandTemplate(Template[list[str]]):
    """A program and its arguments, with a shell's quoting and nothing else of a shell."""

    def _prepare(self, kind: Any) -> None:
        self.render = self._command
        if self.script.constant is not None:
            self._fix(_words(self.script.constant))
        elif self.script.head is not None:
            # Only the text before the first data is known yet, and it may stop inside quotes.
            for closing in ("", '"', "'"):
                with suppress(_Unbalanced):
                    _words(self.script.head + _DATA + closing)
                    break
        if self.constant and _DATA in self.source:
            raise ValueError("a command cannot hold a NUL")

    def _command(self, document: Document, context: Context) -> list[str]:
        pieces = self.script.pieces(document, context)
        try:
            words = _words("".join(piece if type(piece) is Own else _DATA for piece in pieces))
            return _filled(words, [as_text(piece) for piece in pieces if type(piece) is not Own])
        except ValueError as error:
            raise unfilled(self.source, error) from None


class _Unbalanced(ValueError):
    pass


def _words(line: str) -> list[str]:
    try:
        words = shlex.split(line)
    except ValueError:
        raise _Unbalanced("a quote is not closed, or a backslash ends the command") from None
    if not words:
        raise ValueError("this needs a program to run")
    for word in words:
        if _SHELL_SYNTAX.fullmatch(word) and re.search(rf"(?<!\S){re.escape(word)}(?!\S)", _unquoted(line)):
            raise ValueError(
                f"no shell reads this command, so {word} would be a plain argument. Put it in a script"
            )
    _refuse_data_as_code(words)
    return words


def _unquoted(line: str) -> str:
    return re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "_", line)


def _refuse_data_as_code(words: Sequence[str]) -> None:
    for index, word in enumerate(words):
        name = word.rpartition("/")[2]
        if _DATA in word or (name in _SECOND_SHELL and _DATA in "".join(words)):
            raise ValueError(
                "a document cannot choose the program, or be part of its code. Name a script, and give "
                "the value as an argument after it"
            )
        if not _LAUNCHER.fullmatch(name) and not (index and _LAUNCHER_SETTING.fullmatch(word)):
            return


def _filled(words: Sequence[str], values: Sequence[str]) -> list[str]:
    if any(_DATA in value for value in values):
        raise ValueError("a value holds a NUL, which no argument can")
    remaining, command, options_ended = iter(values), [], False
    for word in words:
        own, *rest = word.split(_DATA)
        text = own + "".join(next(remaining) + after for after in rest)
        # Many programs read further options from a file that is named as @FILE.
        if rest and not options_ended and text.startswith(("-", "+", "@")) and "=" not in own:
            raise ValueError(
                f"{shown(text)} could be read as an option. Write --name={{{{ value }}}}, or put -- before it"
            )
        options_ended |= word == "--"
        command.append(text)
    return command
