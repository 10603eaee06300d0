"""The language server for both languages."""

import os
import re
from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from lsprotocol import types
from pygls import uris
from pygls.lsp.server import LanguageServer

from qsl.errors import Diagnostic, Error, Place, Source
from runtime.editor.analysis import LANGUAGES, Entry, Language, Robots, moved

_KINDS = {
    "keyword": types.CompletionItemKind.Keyword,
    "function": types.CompletionItemKind.Function,
    "value": types.CompletionItemKind.Variable,
}
_MOST_PROBLEMS = 100


class Server(LanguageServer):
    def __init__(self, robots: Robots) -> None:
        super().__init__(
            "acl-qsl", version("acl-qsl"), text_document_sync_kind=types.TextDocumentSyncKind.Full
        )
        self._robots = robots
        self._entries: dict[str, dict[str, Entry]] = {}
        self._readers: dict[str, set[str]] = {}  # for each path, the open files that load it

    def language(self, uri: str) -> Language:
        document = self.workspace.get_text_document(uri)
        by_suffix = LANGUAGES.get(Path(document.path).suffix.lower())
        return by_suffix or LANGUAGES.get(f".{document.language_id}", LANGUAGES[".acl"])

    def source(self, uri: str) -> Source:
        """The text as it would be read from disk, but with the editor's lines and columns."""
        document = self.workspace.get_text_document(uri)
        return Source(document.path, re.sub("\r\n?", "\n", re.sub("^\ufeff", " ", document.source)))

    def changed(self, uri: str) -> None:
        """Check a file that was opened, edited or closed, and the open files that load it."""
        if uri not in self.workspace.text_documents:
            self._entries.pop(uri, None)
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        affected = {uri, *self._readers.get(uris.to_fs_path(uri) or "", ())}
        for each in sorted(affected & self.workspace.text_documents.keys()):
            self._check(each)

    def _check(self, uri: str) -> None:
        unsaved = {source.name: source for source in map(self.source, self.workspace.text_documents)}

        def read(path: str, place: Place | None) -> Source:
            self._readers.setdefault(path, set()).add(uri)
            if path not in unsaved and not Path(path).is_file():  # a pipe would never end
                raise Error(f"cannot read {path}: there is no such file", place)
            return unsaved.get(path) or Source.read(path, place)

        source, language = self.source(uri), self.language(uri)
        found = language.analyse(source, read, self._robots)
        entries = {language.key(entry.name): entry for entry in found.entries}
        # Half-typed text seldom parses, and the names from before it are still the ones wanted.
        self._entries[uri] = entries if found.is_whole else {**entries, **self._entries.get(uri, {})}
        shown = [self._shown(problem, source) for problem in dict.fromkeys(found.problems[:_MOST_PROBLEMS])]
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, shown))

    def _shown(self, problem: Diagnostic, source: Source) -> types.Diagnostic:
        place = problem.place
        if place is None or place.source.name != source.name:
            place = Place(source, 0, 0)
            problem = moved(problem, place)
        severity = types.DiagnosticSeverity.Error
        return types.Diagnostic(self.range(place), problem.message, severity, source="acl-qsl")

    def range(self, place: Place) -> types.Range:
        def position(offset: int) -> types.Position:
            before = place.source.text[:offset]
            units = self.workspace.position_codec.client_num_units(before.rpartition("\n")[2])
            return types.Position(before.count("\n"), units)

        return types.Range(position(place.start), position(place.end))

    def word(self, at: types.TextDocumentPositionParams | types.CompletionParams) -> tuple[Place, int]:
        """The name under the cursor, which may be empty, and the cursor's offset."""
        uri = at.text_document.uri
        source = self.source(uri)
        # pygls's own offsets also break lines at form feeds and the like, which editors do not.
        lines = source.text.split("\n")
        position = self.workspace.position_codec.position_from_client_units(lines, at.position)
        cursor = sum(len(line) + 1 for line in lines[: position.line]) + position.character
        for match in self.language(uri).word.finditer(source.text, source.text.rfind("\n", 0, cursor) + 1):
            if match.start() <= cursor <= match.end():
                return Place(source, *match.span()), cursor
        return Place(source, cursor, cursor), cursor

    def entries(self, uri: str) -> list[Entry]:
        return list(self._entries.get(uri, {}).values())

    def entry(self, at: types.TextDocumentPositionParams) -> Entry | None:
        uri = at.text_document.uri
        known, name = self._entries.get(uri, {}), self.language(uri).key(self.word(at)[0].text)
        return known.get(name) or known.get(name.partition(".")[0])


def serve(robot: str, runs_drivers: bool) -> None:
    """Answer one editor on standard input and output until it leaves."""
    server = Server(Robots(robot, runs_drivers))

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def edited(params: types.DidChangeTextDocumentParams) -> None:
        server.changed(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_COMPLETION)
    def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
        word, cursor = server.word(params)
        typed = server.range(Place(word.source, word.start, cursor))
        return [
            types.CompletionItem(
                entry.name,
                kind=_KINDS[entry.kind],
                detail=entry.signature.partition("\n")[0],
                documentation=entry.help,
                text_edit=types.TextEdit(typed, entry.name),
            )
            for entry in server.entries(params.text_document.uri)
        ]

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.TextDocumentPositionParams) -> types.Hover | None:
        entry = server.entry(params)
        # Plain text, so that a comment in a file cannot put links or images into the editor.
        text = entry and f"{entry.signature}\n\n{entry.help}".strip()
        return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text)) if text else None

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    def definition(params: types.TextDocumentPositionParams) -> types.Location | None:
        entry = server.entry(params)
        if entry is None or entry.place is None:
            return None
        # A bundled library is named from the programs folder. Every other name here is absolute.
        path = Path(str(files("acl.programs")), entry.place.source.name)
        return types.Location(path.as_uri(), server.range(entry.place))

    @server.feature(types.TEXT_DOCUMENT_FORMATTING)
    def formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        uri = params.text_document.uri
        source = server.source(uri)
        with suppress(Error):  # the mistake is already shown as a diagnostic
            text = server.language(uri).reformat(source.text, source.name)
            everything = server.range(Place(source, 0, len(source.text)))
            return [] if text == source.text else [types.TextEdit(everything, text)]
        return None

    # A driver that a file names may print, which must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    server.start_io(stdout=answers)
