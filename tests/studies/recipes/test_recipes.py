import json
import tomllib
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import tillwatch
from tillwatch.ingest import read_events
from tillwatch.model.secret import Secret
from tillwatch.report.pages import page
from tillwatch.simulate import simulate
from tillwatch.spec import Labels, Spec
from tillwatch.studies.recipes import RECIPES, chargebacks, clicks, listings, run, write_lists
from tillwatch.studies.recipes.blocklists import MARK


@pytest.fixture(scope="module", autouse=True)
def small_grids():
    def first(grids):
        small = {"n_estimators": (2,)}
        return {
            learner: {name: small.get(name, values[:1]) for name, values in grid.items()}
            for learner, grid in grids.items()
        }

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listings, "GRIDS", {n: first(grids) for n, grids in listings.GRIDS.items()})
        patch.setattr(listings, "REPEATS", 1)
        patch.setattr(chargebacks, "GRIDS", first(chargebacks.GRIDS))
        patch.setattr(clicks, "GRIDS", first(clicks.GRIDS))
        yield


def compared(recipe, table, spec=None, budget=None):
    secret = Secret.new()
    events = read_events(table, spec, secret=secret.key, purpose="train")
    found = run(recipe, events, secret, budget=budget)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert "<table" in page(found)
    return found


def exhibit(comparison, title):
    return next(one for one in comparison["exhibits"] if one["title"].startswith(title))


def rows(comparison, title):
    return {row[0]: row[1:] for row in exhibit(comparison, title)["rows"]}


def skipped(comparison):
    return {one["name"]: one["reason"] for one in comparison["skipped"]}


def test_listings_runs_every_learner_with_every_resampler_on_the_defaults_events():
    found = compared("listings", simulate("listings", 900, seed=2).events)
    board = {row["name"]: row for row in found["leaderboard"]}
    assert len(board) == 1 + 5 * 8 + 2
    assert board["Stacked generalization with SMOTENC + ENN"]["auc"]["value"] > 0.7
    later = rows(found, "Measures on later events")
    assert later.keys() == board.keys() == rows(found, "Measures on the 20% holdout").keys()
    assert later["Random forest"][4] == pytest.approx(board["Random forest"]["auc"]["value"])
    assert rows(found, "What each resampler gains")["random oversampling"][1] > 0
    assert all(None not in row[3:] for row in rows(found, "Ablation").values())
    assert "median_group_size" in rows(found, "The features in each group")["interaction"][0]
    assert "Dropped" in rows(found, "What each step did")["Reposts"][-1]
    assert exhibit(found, "SHAP")["features"]


def test_chargebacks_gives_table_two_for_each_month_with_both_cut_offs():
    random, count = np.random.default_rng(0), 1500
    fraud = random.random(count) < 0.1
    times = [datetime(2026, 1, 1) + timedelta(hours=hour) for hour in range(count)]
    cpf = random.integers(10**8, 10**9, count)
    differs = random.random(count) < np.where(fraud, 0.7, 0.03)
    table = pl.DataFrame(
        {
            "time": times,
            "amount": random.lognormal(3 + fraud).round(2),
            "buyer_cpf": cpf,
            "holder_cpf": cpf + differs,
            "chargeback": fraud,
        }
    )
    spec = Spec(columns={"buyer_cpf": "entity", "holder_cpf": "entity"}, labels=Labels(delay="1d"))
    found = compared("chargebacks", table, spec)
    published, honest = (
        exhibit(found, title)["rows"] for title in ("Table II as published", "Table II with")
    )
    assert [row[0] for row in published] == sorted(["2026-01", "2026-02", "Leaderboard"] * 5)
    gaps = [best[-1] - own[-1] for best, own in zip(published, honest, strict=True)]
    assert min(gaps) >= 0 < max(gaps)
    assert min(row[-1] for row in published) > 0.3
    january = fraud[: 31 * 24]
    assert rows(found, "Chargeback rate")["2026-01"] == [744, january.sum(), january.mean()]
    mature = table[:-24].filter("chargeback")["amount"]
    assert rows(found, "Amounts by class")["Chargeback"][:4] == pytest.approx(
        [len(mature), mature.mean(), mature.std(), mature.median()]
    )
    _, if_agreeing, _, if_differing = rows(found, "The buyer against")["buyer_cpf_holder_cpf"]
    assert if_differing > 10 * if_agreeing
    assert rows(found, "Information gain")["buyer_cpf_holder_cpf_match"][1] == 1
    assert len(exhibit(found, "Economic Efficiency against rank: 2026-02")["lines"]) == 5
    assert "first three weeks" in skipped(found)["The month 2026-03"]


FARM, OFFICE, ODD_DEVICE = "203.0.113.9", "203.0.113.200", 'a"b\\c # d'
CLICK_SPEC = Spec(
    columns={"ip": "ip", "device_id": "entity", "app": "category"}, labels=Labels(delay="5m")
)


@pytest.fixture(scope="module")
def click_log():
    """A farm that never installs, and an office as busy, whose one install is not mature yet."""
    random, count = np.random.default_rng(0), 1600
    who, app = random.choice(3, count, p=[0.7, 0.15, 0.15]), random.integers(0, 4, count)
    who[-1], others = 2, random.integers(0, 250, count)
    installed = (who == 0) & (random.random(count) < np.where(app == 0, 0.6, 0.02))
    installed[-1] = True
    return pl.DataFrame(
        {
            "click_time": [datetime(2026, 1, 1) + timedelta(seconds=3 * n) for n in range(count)],
            "ip": [(f"198.51.100.{n}", FARM, OFFICE)[w] for w, n in zip(who, others, strict=True)],
            "device_id": [ODD_DEVICE if w == 1 else f"d{n}" for n, w in enumerate(who)],
            "app": app,
            "installed": installed.astype(int),
        }
    )


@pytest.fixture(scope="module")
def click_study(click_log):
    return compared("clicks", click_log, CLICK_SPEC)


def test_clicks_finds_installs_and_draws_the_tree_in_the_features_own_units(click_study):
    measures = rows(click_study, "AUC and sensitivity")
    assert len(measures) == 11
    auc, sensitivity, specificity, *_ = measures["Logistic regression (BIC features)"]
    assert min(auc, sensitivity, specificity) > 0.7
    assert next(iter(rows(click_study, "Importance across models"))) == "app_rate"
    root = exhibit(click_study, "The classification tree")["root"]
    name, threshold = root["text"].split(" ≤ ")
    assert name == "app_rate"
    assert 0.01 < float(threshold) < 0.45
    assert root["no"]["share"] > root["share"] > root["yes"]["share"]
    marks = exhibit(click_study, "Forward selection: AIC and BIC")["marks"]
    assert [mark["name"] for mark in marks] == ["AIC", "BIC"]


def test_block_lists_name_the_farm_with_evidence_and_a_model_loads_them(
    click_study, click_log, tmp_path
):
    path = tmp_path / "lists.toml"
    assert write_lists(click_study, path) == 2
    written = {one["key"]: one["values"] for one in tomllib.loads(path.read_text())["lists"]}
    assert written == {"ip": [FARM], "device_id": [ODD_DEVICE]}
    assert f"{(click_log[:-100]['ip'] == FARM).sum()} clicks, none good" in path.read_text()
    assert FARM not in page(click_study)
    *_, waste_stopped, installs_lost = rows(click_study, "Block lists")["device_id"]
    assert (waste_stopped > 30, installs_lost) == (True, 0)

    model = tillwatch.train(click_log, CLICK_SPEC).with_rules(path)
    later = click_log.drop("installed").with_columns(pl.col("click_time") + timedelta(hours=2))
    blocked = model.score(later)["rules"].fill_null("").str.contains("block")
    assert blocked.to_list() == (later["ip"] == FARM).to_list()


def test_the_command_prints_the_recipes_tables_and_empties_a_stale_list(command, tmp_path):
    simulate("clicks", 400).events.write_csv("clicks.csv")
    lists = tmp_path / "block.toml"
    stale = '[[lists]]\nlist = "block"\nkey = "ip"\nvalues = ["203.0.113.9"]'
    words = "compare", "clicks.csv", "--recipe", "clicks", "--lists", lists
    lists.write_text(stale)
    assert "Choose a new name" in command(*words)[2]
    assert lists.read_text() == stale
    lists.write_text(f"{MARK}\n{stale}")
    code, output, _ = command(*words)
    assert code == 0
    assert "AUC and sensitivity" in output
    assert tomllib.loads(lists.read_text()) == {}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_plain_table_with_few_frauds_runs_what_it_can_and_says_why_not_the_rest(recipe):
    fraud = np.arange(150) % 15 == 0
    table = pl.DataFrame({"n": np.random.default_rng(0).normal(1.5 * fraud), "fraud": fraud})
    found = compared(recipe, table, budget=1e-9)
    assert len(found["leaderboard"]) >= 5
    said = json.dumps([found["skipped"], found["exhibits"]])
    lacking = "no column names the seller" if recipe == "listings" else "there is no time column"
    assert lacking in said
    assert ("budget of" in said) == (recipe != "chargebacks")
