"""Debian's chromium, driven over the pipe of its DevTools protocol."""

import base64
import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
FLAGS += "--disable-component-update --disable-sync --remote-debugging-pipe --window-size=1500,950"
FLAGS += " --no-sandbox" * (os.geteuid() == 0)


class Page:
    def __init__(self, process):
        self._process, self._unread, self._count, self._session = process, b"", 0, {}
        self.events = []
        target = self.ask("Target.createTarget", url="about:blank")
        self._session = self.ask("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.ask(f"{domain}.enable")

    def _hear(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "the browser has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def ask(self, method, **params):
        self._count += 1
        request = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._hear()).get("id") != self._count:
            pass
        return answer["result"]

    def open(self, address):
        self.events.clear()
        self.ask("Page.navigate", url=address)
        while not self.heard("Page.loadEventFired"):
            self._hear()

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    @property
    def complaints(self):
        return self.heard("Runtime.exceptionThrown") + self.heard("Log.entryAdded")

    def value(self, expression):
        """Once the page has drawn what it was about to."""
        drawn = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        code = f"{drawn}.then(() => ({expression}))"
        answer = self.ask("Runtime.evaluate", expression=code, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map((each) => each.textContent)")

    def drag(self, selector, start, end, shift=False):
        """From one share of an element's width to another."""
        box = self.value(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
        for kind, share in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            where = {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}
            self.ask("Input.dispatchMouseEvent", type=kind, button="left", modifiers=8 * shift, **where)

    def press(self, key):
        self.ask("Input.dispatchKeyEvent", type="keyDown", key=key)

    def screenshot(self):
        return base64.b64decode(self.ask("Page.captureScreenshot")["data"])


@contextmanager
def browser(profile):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    # It takes its pipe on descriptors 3 and 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", chromium, *FLAGS.split()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, f"--user-data-dir={profile}"], **pipes) as process:
        try:
            yield Page(process)
        finally:
            process.terminate()
