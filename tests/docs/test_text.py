"""The manual's links lead somewhere, and its reference leaves nothing out."""

import ast
import dataclasses
import inspect
import re
import shlex
from pathlib import Path

import pytest
import typer
from manual import PAGES, blocks

import tillwatch
import tillwatch.identity
from tillwatch.api.routes import ROUTES
from tillwatch.cli import app
from tillwatch.learn.names import LEARNER_TITLES, RESAMPLER_TITLES
from tillwatch.spec import ROLES, settings

SOURCE = Path(tillwatch.__file__).parent


def text(page):
    return PAGES[page].read_text()


def anchors(path):
    prose = re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def commands(group=None, before=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield before + name, command


def missing(names, text):
    """Those that do not stand as whole words in any code span."""
    code = " | ".join(re.findall("`([^`\n]+)`", text))
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code)]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_readme_lists_every_page():
    index = text("README").partition("## Documentation")[2]
    assert set(re.findall(r"docs/(\w+)\.md", index)) == PAGES.keys() - {"README"}


def test_only_the_page_of_figures_runs_benchmarks():
    assert [page for page in PAGES if "python benchmarks/" in text(page)] == ["figures"]


def test_the_few_blocks_that_cannot_run_here_still_parse():
    unrun = [block for page in PAGES for block in blocks(page) if not block.is_run]
    assert len(unrun) <= 6
    for block in unrun:
        if block.language == "python":
            ast.parse(block.text)
        for line, _ in block.commands:
            program, *words = shlex.split(line, comments=True)
            if program == "tillwatch":
                dict(commands())[words[0]].make_context(program, words[1:])


@pytest.mark.parametrize("page", PAGES)
def test_a_file_that_a_page_shows_is_used_by_a_later_command(page):
    unused = set()
    for block in blocks(page):
        unused |= {block.file} - {None}
        unused -= {word for line, _ in block.commands if block.is_run for word in line.split()}
    assert not unused


def test_the_reference_gives_every_command_with_its_options():
    shared, rest, _ = re.split("### Training and scoring|### Environment", text("reference"))
    for name, command in commands():
        [row] = re.findall(rf"^\| (?:`[^`]*`, )*`{name}[ `].*", rest, re.MULTILINE)
        shown = [one for one in command.params if not getattr(one, "hidden", False)]
        options = [flag for one in shown for flag in one.opts if flag.startswith("--")]
        assert not missing(options, shared + row), name


def test_the_reference_names_no_option_that_is_gone():
    options = {flag for _, command in commands() for one in command.params for flag in one.opts}
    assert set(re.findall(r"--[a-z][a-z-]*", text("reference"))) <= options | {
        "--help",
        "--version",
    }


def test_the_reference_gives_every_variable():
    source = "".join(path.read_text() for path in SOURCE.rglob("*.py"))
    assert not missing(set(re.findall(r"TILLWATCH_[A-Z_]+", source)), text("reference"))


@pytest.mark.parametrize(
    ("package", "page"), [(tillwatch, "reference"), (tillwatch.identity, "identity")]
)
def test_every_public_name_is_described(package, page):
    assert not missing(package.__all__, text(page))


@pytest.mark.parametrize(
    "name", ["train", "features", "compare", "backtest", "culprits", "health", "model.score"]
)
def test_the_reference_gives_each_functions_arguments(name):
    function = tillwatch.Model.score if name == "model.score" else getattr(tillwatch, name)
    shown = re.search(rf"^\| `{name}\((.*?)\)`", text("reference"), re.MULTILINE)[1]
    actual = [one for one in inspect.signature(function).parameters if one != "self"]
    assert re.findall(r"(?:^|, )(\w+)", shown) == actual


def test_the_specs_page_gives_every_setting_and_role():
    tables = filter(dataclasses.is_dataclass, vars(settings).values())
    own = [table for table in tables if table.__module__ == settings.__name__]
    names = [field.name for table in own for field in dataclasses.fields(table)]
    assert "review_share" in names
    assert not missing([*names, *ROLES], text("spec"))


def test_every_learner_and_resampler_is_described():
    assert not missing([*LEARNER_TITLES, *RESAMPLER_TITLES], text("compare"))


def test_the_table_of_routes_is_the_services_own():
    table = text("service").partition("## Routes")[2].partition("\n## ")[0]
    shown = set(re.findall(r"`([A-Z]+) (/[^`?]*)", table))
    assert shown == {(route.method, route.path.replace(":path", "")) for route in ROUTES}
