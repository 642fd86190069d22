import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch import InputError, Model
from tillwatch.report import charts, pages
from tillwatch.report.wording import about
from tillwatch.studies.compare import compare

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def comparison(market, reading, hostile):
    found = compare(*reading(market.tail(1500)), None, None, ["logistic"], [])
    axis, leaf = {"name": hostile, "format": "share"}, {"text": hostile, "detail": hostile}
    leaf |= {"yes": None, "no": None}
    line, mark = {"x": [0, 1], "y": [None, 1]}, {"name": hostile, "x": 1, "y": 0}
    shap = {"name": hostile, "values": [None, 1], "contributions": [-1, 1]}
    contents = {
        "table": {"columns": [axis | {"format": "text"}, axis], "rows": [[hostile, None]]},
        "curves": {"x": axis, "y": axis, "lines": [line | {"name": hostile}], "marks": [mark]},
        "tree": {"root": leaf | {"yes": leaf, "no": leaf}},
        "shap": {"features": [shap]},
    }
    heading = {"title": hostile, "section": hostile, "note": f"`{hostile}`", "headline": False}
    exhibits = [heading | {"kind": kind} | content for kind, content in contents.items()]
    return found | {"exhibits": exhibits, "skipped": [{"name": hostile, "reason": hostile}]}


@pytest.fixture(params=["market_model", "replayed", "comparison"])
def opened(request, page, tmp_path):
    """The page of each kind of report, its data, and every address that it asked for."""
    findings, asked = request.getfixturevalue(request.param), []
    pages.write_report(findings, tmp_path / "report.html")
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    return page, getattr(findings, "report", findings), asked


def test_it_opens_offline_fits_a_phone_and_keeps_text_as_text(opened, hostile):
    page, _, asked = opened
    assert asked == [page.url]
    assert page.locator("img, script, #column").count() == 0
    text = page.inner_text("body")
    assert hostile in text
    assert "<b id='column'>" in text
    assert not re.search(r"\b(nan|inf|None)\b", text)
    assert page.locator("svg polyline, svg circle").count() > 2
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_the_first_screen_answers_a_manager(opened):
    page, findings, _ = opened
    leader = findings.get("leaderboard", [findings["judged"]])[0]
    for words in (
        about(leader["money_saved"]["value"]),
        "beyond today's controls",
        "Dispute rate",
        "Good customers turned away",
        "Reviews a day",
        "Against today's score",
        "for luck",
    ):
        box = page.get_by_text(words).first.bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"], words


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ((900, 100, 2000), "Confident that it pays"),
        ((900, -100, 2000), "Not sure that it pays"),
        ((-900, -2000, -100), "would have lost"),
    ],
)
def test_how_sure_we_are_follows_the_interval(market_model, saved, words):
    report = market_model.report
    judged = report["judged"] | {
        "money_saved": dict(zip(("value", "low", "high"), saved, strict=True))
    }
    text = pages.page(report | {"judged": judged})
    assert words in text
    assert ("Confident" in text) == (saved[1] > 0)


def test_what_has_no_report_or_is_no_page_is_refused(market_model, tmp_path):
    with pytest.raises(InputError, match="only a trained model"):
        pages.write_report(Model.from_spec(market_model.spec), tmp_path / "report.html")
    with pytest.raises(InputError, match="must end in"):
        pages.write_report(market_model, tmp_path / "orders.csv")
    assert not list(tmp_path.iterdir())


@given(st.lists(st.none() | st.floats(width=32), max_size=8))
def test_any_numbers_are_drawn_inside_the_frame_and_labels_stay_text(values):
    labels = ["<x>"] * len(values)
    for chart in (
        charts.lines([charts.Series("<x>", values, style="joined")], labels=labels),
        charts.lines([charts.Series("<x>", values, values, "dots")], x_title="<x>", y_range=None),
        charts.columns(labels, {"<x>": values, "more": values[::-1]}, y_title='"><x>'),
        charts.bars([charts.Bar("<x>", value, note="<x>") for value in values]),
    ):
        assert "<x>" not in chart
        assert "style=" not in chart
        assert all(-0.1 <= float(at) <= 100.1 for at in re.findall(r'="([^" ]+)%"', chart))
