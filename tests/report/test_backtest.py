import json
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import tillwatch
from tillwatch import InputError, Spec
from tillwatch.studies import sampling
from tillwatch.studies.backtest import periods, study
from tillwatch.studies.backtest.watchlist import DAY, daily_top, precision_of

DELAY = timedelta(days=5)
AT, FRAUD, TOTAL = pl.col("at"), pl.col("fraud"), pl.col("total")
PAID = pl.col("status") == "paid"
LOSS, GAIN = 0.75 * TOTAL + 15, 0.25 * TOTAL


def start_of(period):
    return datetime.strptime(period["period"][0], "%Y-%m-%d %H:%M UTC")


def judged_rows(market, replayed):
    return market.filter(start_of(replayed["periods"][0]) <= AT, AT.max() - DELAY >= AT)


def test_each_model_learns_only_the_labels_known_at_its_start(market, replayed):
    assert len(replayed["periods"]) == 4
    for period in replayed["periods"]:
        start = start_of(period)
        mature = market.filter(FRAUD, start >= AT + DELAY)
        known = mature.filter(pl.col("known_at") <= start)
        assert period["trained_on_frauds"] == len(known) < len(mature)


def test_labels_from_the_future_change_no_earlier_decision(market, replay):
    before = replay(market, every="40d")["periods"]
    is_later = pl.col("known_at") >= start_of(before[1])
    withheld = market.with_columns(
        FRAUD & ~(is_later & (start_of(before[1]) > AT)),
        pl.when(~(is_later & (start_of(before[1]) > AT))).then("known_at"),
    )
    after = replay(withheld, every="40d")["periods"]
    assert after[0]["frauds"] < before[0]["frauds"]
    for name in ("declined", "reviewed", "trained_on_frauds"):
        assert after[0][name] == before[0][name]
    assert after[1]["trained_on_frauds"] == before[1]["trained_on_frauds"]


def test_every_event_is_judged_though_the_models_learn_from_a_sample(market, replay, monkeypatch):
    monkeypatch.setattr(sampling, "COMMON_ROWS", 500)
    found = replay(market, every="40d")
    rows, judged = judged_rows(market, found), found["judged"]
    assert judged["events"] == len(rows.filter(PAID | FRAUD))
    assert judged["unlabelled"] == len(rows.filter(~PAID, ~FRAUD))
    dear = next(rule for rule in judged["rules"] if rule["name"].startswith("dear"))
    assert dear["goods"] == len(rows.filter(PAID, ~FRAUD, TOTAL > 400))


def test_the_money_adds_up_and_leaves_out_what_was_already_stopped(market, replayed):
    rows, judged = judged_rows(market, replayed), replayed["judged"]
    saved = judged["money_saved"]["value"]
    assert judged["already_stopped"] == len(rows.filter(FRAUD, ~PAID)) > 0
    assert judged["fraud_loss"] == pytest.approx(rows.filter(FRAUD, PAID).select(LOSS.sum()).item())
    assert saved == pytest.approx(sum(p["money_saved"]["value"] for p in replayed["periods"]))
    parts = judged["fraud_prevented"] - judged["sales_lost"] - judged["review_costs"]
    assert saved == pytest.approx(parts)
    assert judged["fraud_rate_before"]["value"] == pytest.approx(rows.filter(PAID)["fraud"].mean())


def test_what_each_rule_caught_and_cost(market, replayed):
    rows, judged = judged_rows(market, replayed), replayed["judged"]
    rules = {rule["name"]: rule for rule in judged["rules"]}
    for name, matches in {
        "dear <script>alert(2)</script>": TOTAL > 400,
        "block list: card": pl.col("card").is_in(["tok_7", "tok_8"]),
        "trial (shadow)": pl.lit(True),
    }.items():
        own = rows.filter(matches, PAID)
        assert rules[name]["caught"] == pytest.approx(own.filter(FRAUD).select(LOSS.sum()).item())
        assert rules[name]["cost"] == pytest.approx(own.filter(~FRAUD).select(GAIN.sum()).item())
        assert rules[name]["unlabelled"] == len(rows.filter(matches, ~PAID, ~FRAUD))
    assert rules["trial (shadow)"]["goods"] > 3 * judged["good_declined"]
    in_force = sum(rule["added"] for name, rule in rules.items() if "shadow" not in name)
    assert judged["saved_by_rules"] == pytest.approx(in_force, rel=0.1)


def test_a_change_of_tactics_shows_as_staleness(replayed):
    stale = replayed["staleness"]
    assert stale["gain_from_retraining"]["low"] > 0
    assert stale["retrained"][0] == stale["never_retrained"][0]
    assert [age["days"] for age in stale["ages"]] == [18, 36, 54]
    assert stale["ages"][-1]["lost"]["low"] > 0


def test_precision_among_the_top_keys_on_a_worked_example():
    events = pl.DataFrame(
        [
            (0, "a", 0.1, True),
            (1, "a", 0.9, False),
            (2, "b", 0.8, False),
            (3, "c", 0.2, True),
            (4, None, 1.0, True),
            (DAY, "a", 0.9, True),  # caught yesterday
            (DAY + 1, "c", 0.5, True),
        ],
        ["time", "key", "score", "fraud"],
        orient="row",
    )
    _, days = daily_top(events, 2)
    assert days.select("listed", "hits").rows() == [(2, 1), (1, 1)]
    assert precision_of(days) == {"precision": 2 / 3, "at_best": 1, "at_random": 3 / 4}


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"every": "1m"}, "Choose a longer period"),
        ({"every": "weekly"}, "is not a duration"),
        ({"every": "0d"}, "longer than zero"),
        ({"top": 0}, "at least one key"),
        ({"by": "seler"}, "seller"),
        ({"rules": "absent.toml"}, "cannot read the rules"),
    ],
)
def test_bad_choices_are_named(market, replay, choices, message):
    with pytest.raises(InputError, match=message):
        replay(market, **choices)


def test_a_short_history_says_how_much_more_to_export(market, replay):
    with pytest.raises(InputError, match="Export at least 8 days more"):
        replay(market.head(400))


def test_the_command_prints_the_periods_and_writes_the_report(command, market, market_spec):
    market.write_csv("orders.csv")
    Path("spec.toml").write_text(market_spec)
    words = ("backtest", "orders.csv", "--spec", "spec.toml")
    code, out, _ = command(*words, "--every", "40d", "--top", 3, "--learner", "logistic")
    assert code == 0
    assert "Top 3 a day" in out
    assert "Period by period" in Path("backtest.html").read_text("utf-8")
    code, out, _ = command(*words, "--every", "365d", "--json", "--out", "one.html")
    found = json.loads(out, parse_constant=pytest.fail)
    assert (len(found["periods"]), found["staleness"]) == (1, None)


def test_a_plain_table_cannot_be_replayed(command, market):
    market.select("early", "late", "fraud").write_csv("plain.csv")
    code, _, errors = command("backtest", "plain.csv")
    assert code == 2
    assert '"time"' in errors


def test_a_long_file_read_in_parts_gives_the_same_backtest(
    market, market_spec, tmp_path, monkeypatch
):
    market.sample(fraction=1, shuffle=True, seed=0).write_csv(path := tmp_path / "orders.csv")

    def run():
        spec = Spec.from_toml(market_spec)
        return tillwatch.backtest(path, spec, every="40d", learner="logistic")

    whole = run()
    monkeypatch.setattr("tillwatch.ingest.long_files.LONG_BYTES", 0)
    monkeypatch.setattr("tillwatch.ingest.spool.PART_ROWS", 700)
    monkeypatch.setattr("tillwatch.featurize.source.BATCH_ROWS", 300)
    in_parts = run()
    for name in ("judged", "periods", "top_keys", "staleness"):
        assert in_parts[name] == whole[name]


def test_a_group_of_one_buyer_is_not_named(past_orders):
    buyer = past_orders.filter(pl.col("chargeback") == 1)["card"].drop_nulls()[-8]
    code = pl.when(pl.col("card") == buyer).then(pl.lit("REF-ONE-BUYER")).otherwise(pl.lit("SALE"))
    events = past_orders.select("created_at", "total", "card", "chargeback", coupon=code)
    spec = tillwatch.Spec(columns={"coupon": "category"})
    found = tillwatch.backtest(events, spec, by="coupon", every="120d", learner="logistic")
    assert {row["name"] for row in found["judged"]["culprits"]["worst"]} == {"SALE", None}
    assert "one-buyer" not in str(found).lower()


def test_the_models_learn_nothing_from_what_only_starter_rules_read(market, replay, monkeypatch):
    """Those features count our own declines, so `train` leaves them out too."""
    offered = []

    def fitted(examples, *rest):
        offered.extend(examples.plan.names)
        return periods.fitted(examples, *rest)

    monkeypatch.setattr(study, "fitted", fitted)
    found = replay(market.tail(1500), every="40d")
    assert any("failures per card" in rule["name"] for rule in found["judged"]["rules"])
    assert offered
    assert not [name for name in offered if "stopped_count" in name]
