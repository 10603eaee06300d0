"""Makes images/finding-bugs.png from that page's first steps. Needs Chromium."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

DOCS = Path(__file__).resolve().parent
BROWSER = (
    "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --window-size=1300,640"
)

steps = (DOCS / "finding-bugs.md").read_text().partition("## Fix it")[0]
with TemporaryDirectory() as name:
    folder = Path(name)
    for title, text in re.findall(r'title="(.+?)"\n(.*?)```', steps, re.DOTALL):
        (folder / title).write_text(text)
    for command in re.findall(r"^\$ acl ([^#\n]*)", steps, re.MULTILINE):
        subprocess.run([Path(sys.executable).with_name("acl"), *command.split()], cwd=folder)
    options = [
        f"--user-data-dir={folder / 'profile'}",
        f"--screenshot={DOCS / 'images' / 'finding-bugs.png'}",
    ]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    subprocess.run(
        [*BROWSER.split(), *options, (folder / "crash.html").as_uri()], check=True, capture_output=True
    )
