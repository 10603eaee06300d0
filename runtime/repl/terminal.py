"""The REPL on a terminal: editing, history, highlighting, completion and the live tree."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout.processors import HighlightMatchingBracketProcessor
from prompt_toolkit.lexers import Lexer
from pygments.token import Token

from qsl.errors import Error
from runtime.control.event_log import show_commands, tree_lines
from runtime.editor.lexers import AclLexer
from runtime.repl.session import POLL, Session

_WORD_BEFORE = re.compile(r'[^\s()";]*\Z')
_PATH_BEFORE = re.compile(r'\(load\s+"([^"]*)\Z', re.IGNORECASE)
_STYLES = {
    Token.Comment.Single: "italic ansibrightblack",
    Token.String: "ansiyellow",
    Token.String.Symbol: "ansimagenta",
    Token.Number: "ansired",
    Token.Keyword: "bold ansigreen",
}
_MOST_TREE_LINES = 12


class Terminal:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._live: list[str] = []
        self._prompt: PromptSession[str] = PromptSession(
            self._message,
            multiline=True,
            prompt_continuation=lambda width, *_: "... ".rjust(width),
            history=_history(),
            lexer=Highlighter(session),
            completer=Names(session),
            complete_while_typing=False,
            reserve_space_for_menu=6,
            key_bindings=self._keys(),
            input_processors=[HighlightMatchingBracketProcessor(chars="()")],
        )

    def run(self) -> None:
        session = self._session
        print(f"Connected to {session.robot.name}. :help lists the commands, and Ctrl-C stops the robot.")
        while not session.finished:
            try:
                session.enter(self._prompt.prompt(pre_run=self._begin_refreshing))
            except KeyboardInterrupt:
                session.interrupt()
            except EOFError:
                session.enter(":quit")

    def _message(self) -> StyleAndTextTuples:
        session = self._session
        if session.question:
            return [("bold", "stop? ")]
        state = "paused" if session.paused else "running" if session.client.running else "acl"
        live = [] if self._prompt.app.is_done or not session.client.running else self._live
        return [*(("ansibrightblack", f"{line}\n") for line in live), ("bold", f"{state}> ")]

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("enter")
        def _(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            if not self._session.is_unfinished(buffer.text):
                buffer.validate_and_handle()
                return
            tokens = [token for _, token in _tokens(buffer.document.text_before_cursor)]
            buffer.insert_text("\n" + "  " * (tokens.count("(") - tokens.count(")")))

        return keys

    def _begin_refreshing(self) -> None:
        self._prompt.app.create_background_task(self._refresh())

    async def _refresh(self) -> None:
        session, app = self._session, self._prompt.app
        try:
            shown = None
            while True:
                await asyncio.sleep(POLL)
                if session.has_news:
                    async with in_terminal():
                        session.catch_up()
                self._live = await asyncio.to_thread(self._describe) if session.client.running else []
                if shown != (shown := self._message()):
                    app.invalidate()
        except Error as error:
            if not app.is_done:
                app.exit(exception=error)

    def _describe(self) -> list[str]:
        client = self._session.client
        lines = list(tree_lines(client.status()["tree"]))
        if len(lines) > _MOST_TREE_LINES:
            lines[_MOST_TREE_LINES:] = ["... (:tree shows the rest)"]
        return [*lines, f"robot: {show_commands(client.latest.commands if client.latest else {})}"]


def _history() -> History:
    path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "acl", "history")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        return FileHistory(path)
    return InMemoryHistory()


class Highlighter(Lexer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        styles = {
            **dict.fromkeys(self._session.vocabulary(), "ansiblue"),
            **dict.fromkeys(map(str.casefold, self._session.robot.sensors), "ansicyan"),
        }

        lines: list[StyleAndTextTuples] = list(
            split_lines(
                (_STYLES.get(kind) or styles.get(text.casefold(), ""), text)
                for kind, text in _tokens(document.text)
            )
        )
        return lines.__getitem__


def _tokens(text: str) -> list[tuple[Any, str]]:
    return [(kind, token) for _, kind, token in AclLexer().get_tokens_unprocessed(text)]


class Names(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.current_line_before_cursor
        if path := _PATH_BEFORE.search(before):
            yield from PathCompleter().get_completions(Document(path[1]), complete_event)
            return
        match = _WORD_BEFORE.search(before)
        word = match[0].casefold() if match else ""
        if word.startswith(":") and document.text_before_cursor.strip().casefold() == word:
            choices = dict.fromkeys(self._session.commands, "")
        else:
            choices = {name: entry.help for name, entry in self._session.vocabulary().items()}
        for name in sorted(choices):
            if name.startswith(word):
                yield Completion(name, -len(word), display_meta=choices[name])
