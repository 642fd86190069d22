"""The manual's links lead somewhere, and its commands and examples run."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from tillwatch.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_python_example_runs(past_orders, new_orders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = ["order_id", "created_at", "total", "card", "ip"]
    past_orders.select(*columns, "chargeback").write_csv("payments.csv")
    new_orders.select(columns).write_csv("new.csv")
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/reference.md").read_text(), re.DOTALL)
    made = {}
    exec(example[1], made)
    assert len(made["decisions"]) == len(new_orders)
    assert made["velocity"].shape == (len(past_orders), 2)


def command_lines(page):
    """The `tillwatch` and `cd` lines of a page's shell examples, each as its words."""
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text(), re.DOTALL)
    for line in "".join(blocks).replace("\\\n", " ").splitlines():
        if found := re.match(r"(?:\$ |[A-Z_]+=\S+ )*((?:tillwatch|cd) [^|&>;]*)", line):
            yield shlex.split(found[1], comments=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_in_the_manual_has_the_arguments_that_it_is_given(page):
    for program, *words in command_lines(page):
        command = typer.main.get_command(app)
        while program == "tillwatch" and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        if program == "tillwatch":
            command.make_context(program, words)


def test_the_reference_names_every_command():
    reference = (ROOT / "docs/reference.md").read_text()
    assert [
        name for name in typer.main.get_command(app).commands if f"`{name}" not in reference
    ] == []


def test_the_tutorial_works_word_for_word(command, monkeypatch):
    for program, *words in command_lines(ROOT / "docs/tutorial.md"):
        if program == "cd":
            monkeypatch.chdir(*words)
        elif words[0] not in ("users", "serve"):  # They wait for a person; tests/live has them.
            code, _, errors = command(*words)
            assert code == 0, errors
    for page in ("model/report.html", "backtest.html", "comparison.html"):
        assert "<svg" in Path(page).read_text()
