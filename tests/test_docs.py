"""The manual's links lead somewhere, and its Python example runs."""

import re
from pathlib import Path

import pytest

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
