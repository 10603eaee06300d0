"""The daemon's run, served to a browser on this machine. It only ever asks the daemon to be a watcher."""

from __future__ import annotations

import json
import secrets
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs

from qsl.errors import Error
from runtime.daemon import Client
from runtime.daemon.protocol import tick_from_json
from runtime.view.page import page
from runtime.view.story import Story

MOST_KEPT = 48 << 20  # bytes of chapters, past which the picture starts again
_LONGEST_CHAPTER = 2000  # ticks
_LOOPBACK = ("127.0.0.1", "localhost")  # on any port, since SSH may forward another
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Feed:
    """The story so far."""

    def __init__(self, client: Client) -> None:
        self.lost: str | None = None
        self._client = client
        self._lock = threading.Lock()
        self._volume = 0
        self._begin()

    def _begin(self) -> None:
        self._story, self._volume = Story(self._client.header), self._volume + 1
        self._chapters: list[str] = []
        self._size, self._has_news = 0, False

    def follow(self) -> None:
        """Until the daemon has gone."""
        try:
            while True:
                self._fill_volume()
                with self._lock:
                    self._begin()
        except Error as error:
            self.lost = str(error)

    def _fill_volume(self) -> None:
        for message in self._client.watch_messages(forms=True):
            with self._lock:
                if stored := message.get("tick") or message.get("latest"):
                    self._story.add(tick_from_json(stored))
                elif "forms" in message:
                    self._story.add_forms(message["forms"])
                self._has_news = True
                if len(self._story.ticks) >= _LONGEST_CHAPTER:
                    self._close_chapter()
                if self._size > MOST_KEPT:
                    return

    def _close_chapter(self) -> None:
        self._chapters.append(json.dumps(self._story.chapter(), separators=(",", ":")))
        self._size, self._has_news = self._size + len(self._chapters[-1]), False

    def after(self, chapters: int) -> str:
        with self._lock:
            if self._has_news:
                self._close_chapter()
            rest = ",".join(self._chapters[chapters:])
            return f'{{"volume":{self._volume},"lost":{json.dumps(self.lost)},"chapters":[{rest}]}}'


class Server(ThreadingHTTPServer):
    def __init__(self, client: Client, port: int) -> None:
        self.feed, self.token = Feed(client), secrets.token_urlsafe(24)
        self.page = page(f"{client.header.robot.name}, live", None)
        try:
            super().__init__((_LOOPBACK[0], port), _Handler)
        except OSError as error:
            raise Error(f"cannot listen on port {port}: {error.strerror}") from None

    @property
    def address(self) -> str:
        return f"http://{_LOOPBACK[0]}:{self.server_port}/?token={self.token}"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def handle(self) -> None:
        with suppress(OSError):  # the browser has gone
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        asked = {name: values[-1] for name, values in parse_qs(query).items()}
        after = asked.get("after", "")
        has_token = secrets.compare_digest(asked.get("token", "").encode(), self.server.token.encode())
        if not (self._is_local() and has_token):
            self._answer(HTTPStatus.FORBIDDEN, "text/plain", "Open the address that acl view printed.\n")
        elif path == "/":
            self._answer(HTTPStatus.OK, "text/html", self.server.page)
        elif path == "/chapters" and after.isdecimal() and len(after) < 10:
            self._answer(HTTPStatus.OK, "application/json", self.server.feed.after(int(after)))
        else:
            self._answer(HTTPStatus.NOT_FOUND, "text/plain", "There is nothing here.\n")

    def _is_local(self) -> bool:
        """Another site can have its name resolve to this machine, but its Host and Origin give it away."""
        host = self.headers.get("Host", "")
        name, _, port = host.partition(":")
        is_loopback = name in _LOOPBACK and (port or "80").isdecimal()
        return is_loopback and self.headers.get("Origin") in (None, f"http://{host}")

    def _answer(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        about = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | about).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Each line would hold the token."""
