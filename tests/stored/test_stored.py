"""Model folders and stores of every format still open, whole, and go on as they would have."""

import json
import tarfile
from pathlib import Path

import msgspec
import pytest

import tillwatch
from tillwatch.model.folder import FORMAT

HERE = Path(__file__).parent
ARCHIVES = sorted(HERE.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def said(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="data")
    return json.loads(Path("said.json").read_text())


def assert_says(found, expected):
    """A later version may say more, and another processor may round a score otherwise."""
    found = json.loads(msgspec.json.encode(found))
    assert {name: found[name] for name in expected} == expected | {
        "score": pytest.approx(expected["score"], rel=1e-9)
    }


def test_todays_formats_are_among_them():
    versions = Path(tillwatch.__file__).parent / "store/migrations/versions"
    revision = len(list(versions.glob("[!_]*.py")))
    assert HERE / f"model-{FORMAT}-store-{revision:04}.tar.xz" in ARCHIVES


def test_the_model_scores_as_it_did(said):
    scores = tillwatch.load("model").score("new.csv").to_dicts()
    for found, expected in zip(scores, said["scores"], strict=True):
        assert_says(found, expected)


def test_the_store_keeps_its_events_rules_lists_and_users(said, command):
    with tillwatch.Service("model") as service:
        for record in said["records"]:
            assert_says(service.event(record["id"]), record)
        for order, answer in zip(said["orders"], said["answers"], strict=True):
            assert_says(service.decide(order), answer)
    assert said["answers"][-1]["decision"] == "decline"
    assert "ann" in command("users", "list", "model")[1]
