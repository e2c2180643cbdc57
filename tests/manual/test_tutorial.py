"""The tutorial, typed into a shell from the page itself."""

import os
import re
import shutil
import subprocess
import sysconfig
from contextlib import ExitStack

import pytest

from devtools.server import free_port
from tests.installation import until
from tests.manual.pages import listings

# Times, durations, revisions and ticket ids in HTTP answers.
VARYING = re.compile(r'\d{4}-\d\d-\d\d \d\d:\d\d:\d\d| +[\d.]+ m?s\b|(?<=revision )\w+|(?<="ticket":")\d+')


@pytest.fixture
def shell(tmp_path):
    """Runs a command in the tutorial's folder, and gives what it has printed once it ends or listens."""
    folder, port = tmp_path / "shop", str(free_port())
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    # Unbuffered, the two streams come in the order that a terminal shows.
    variables = os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "no_proxy": "*"}
    options = {"shell": True, "cwd": folder, "env": variables}

    def run(command):
        if command == "paperway serve":
            log = tmp_path / "log"
            line = f"exec {command} --port {port} >{log} 2>&1"
            running.callback(running.enter_context(subprocess.Popen(line, **options)).terminate)
            said = until(lambda: log.exists() and re.search("^Listening.*\n", log.read_text(), re.MULTILINE))
            return said[0].replace(port, "8080")
        screen = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        result = subprocess.run(command.replace("8080", port), timeout=60, **screen, **options)
        return result.stdout.replace(str(folder), "/tmp/shop")

    with ExitStack() as running:
        yield folder, run


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_tutorial_prints_what_it_shows(shell):
    folder, run = shell
    for listing in listings("docs/tutorial.md"):
        if listing.language != "console":
            listing.save(folder)
            continue
        for command, shown in listing.commands:
            assert VARYING.sub("", run(command)).split() == VARYING.sub("", shown).split(), command
    assert "12.00" in (folder / "out/1004.xml").read_text()
    assert (folder / "out/1006.xml").exists()
