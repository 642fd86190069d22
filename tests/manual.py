"""Follows a page of the manual as a reader would. docs/development.md has the conventions."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from tillwatch.cli import app

ROOT = Path(__file__).parent.parent
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# The pages that train most, which are followed in a test file of their own to share out the work.
JOBS = ["tutorial", "clicks", "listings"]
ADDRESS = "http://127.0.0.1:8000"
# Added to these commands, so that they are quick. Of a repeated option, the last counts.
QUICKER = {"demo": ["--rows", "2000"], "compare": ["--budget", "1"]}
# An error status fails the page. It is tried again, as a busy server is slow to notice a new key.
CURL = 'fail-with-body\nno-progress-meter\nnoproxy = "*"\n'
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n+)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    note: str
    language: str
    text: str

    @property
    def is_run(self):
        return not self.note.startswith("not run: ")

    @property
    def file(self):
        """The name that a TOML block gives itself, in a comment on its first line."""
        named = re.match(r"# (\S+\.toml)\n", self.text)
        return named and named[1]

    @property
    def commands(self):
        """Each shell command, with the output that the page shows for it."""
        text = self.text.replace("\\\n", " ")
        if self.language == "console":
            return re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE)
        return [(line, "") for line in text.splitlines() if line and self.language == "sh"]


def blocks(page):
    return [Block(*found) for found in BLOCK.findall(PAGES[page].read_text())]


def tillwatch(*words):
    """In this process, since importing it again would take longer than most commands do."""
    with redirect_stdout(io.StringIO()) as output:
        code = app(words, prog_name="tillwatch", standalone_mode=False)
    assert not code or (words[0], code) == ("monitor", 1), output.getvalue()
    return output.getvalue()


class Reader:
    """Works in the current folder, with one shell, one Python session and at most one server."""

    def __init__(self, monkeypatch):
        self.patch, self.names, self.server, self.address = monkeypatch, {}, ExitStack(), None
        Path(".curlrc").write_text(CURL)
        monkeypatch.setenv("CURL_HOME", str(Path.cwd()))
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        for name in [name for name in os.environ if name.startswith("TILLWATCH_")]:
            monkeypatch.delenv(name)

    def follow(self, page):
        with self.server:
            for block in blocks(page):
                if block.is_run:
                    self.run(block)

    def run(self, block):
        match block.language:
            case "sh" | "console":
                for line, shown in block.commands:
                    printed = self.type(line)
                    assert not shown or printed.split() == shown.split(), printed
            case "python":
                exec(block.text, self.names)
            case "toml" if block.file:
                Path(block.file).write_text(block.text)
            case "toml":
                Path("example.toml").write_text(block.text)
                tillwatch("features", "orders.csv", "--spec", "example.toml", "--out", "x.parquet")
            case "json":
                json.loads(block.text)
            case other:
                assert other == "text", f"name this block's language:\n{block.text}"

    def type(self, line):
        print("$", line)
        program, *words = shlex.split(line, comments=True)
        if program != "tillwatch" or re.search("[$|<>;]", line.partition(" # ")[0]):
            return self.shell(line)
        words += QUICKER.get(words[0], [])
        if words[0] == "serve" or "--serve" in words:
            return self.serve(words)
        self.patch.setattr(sys, "stdin", io.StringIO("a password for the tests\n"))
        return tillwatch(*words)

    def shell(self, line):
        """The folder and the variables that a line leaves behind hold for the next."""
        if ADDRESS in line:
            assert self.address, "the page has started no server"
            line = line.replace(ADDRESS, self.address)
        script = f"{line}\nenv -0 >&2"
        done = subprocess.run(["bash", "-eauc", script], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        left = dict(re.findall(r"(?:^|\0|\n)(\w+)=([^\0]*)", done.stderr))
        for name, value in left.items() - os.environ.items():
            self.patch.setenv(name, value)
        self.patch.chdir(left["PWD"])
        return done.stdout

    def serve(self, words):
        """On a free port of loopback, which stands in for the page's address."""
        self.server.close()
        command = [sys.executable, "-m", "tillwatch", *words, "--port", "0"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.server.enter_context(process)
        self.server.callback(process.terminate)
        for line in process.stdout:
            if found := re.search(r"http://127\.0\.0\.1:\d+", line):
                self.address = found[0]
                return self.shell(f"curl {ADDRESS}/healthz")
        raise AssertionError("the server did not start")
