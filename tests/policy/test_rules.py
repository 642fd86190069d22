import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tillwatch
from tillwatch.errors import InputError
from tillwatch.featurize.source import Source
from tillwatch.ingest import read_events
from tillwatch.model import Model
from tillwatch.policy.book import RuleBook
from tillwatch.policy.lists import entries_for
from tillwatch.spec import Rule, Spec

START = datetime(2026, 3, 1, tzinfo=UTC)
SPEC = Spec(
    columns={
        "id": "id",
        "time": "time",
        "Order Total": "amount",
        "email": "email",
        "ip": "ip",
        "store": "category",
        "status": "outcome",
        "notes": "ignore",
    },
    domain="listings",
)
EVENTS = pl.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "time": [START + timedelta(days=day) for day in range(4)],
        "Order Total": [9.99, 500.0, None, 0.0],
        "email": ["Ann.Lee+x@gmail.com", "bob@example.org", None, "annlee@gmail.com"],
        "ip": ["192.0.2.1", "192.0.2.1", "198.51.100.7", None],
        "store": [12, 7, 12, 7],
        "status": ["paid"] * 4,
    }
)
EMPTY = Model.from_spec(SPEC)


def having(*rules, entries=(), model=EMPTY):
    return model.with_book(model.book.with_rules(rules).with_entries(entries))


def listed(kind, key, *values, model=EMPTY, **times):
    return entries_for(model.spec, model.secret.key, kind, key, values, **times)


def declined(model, events=EVENTS):
    return model.score(events).filter(decision="decline")["id"].to_list()


@pytest.mark.parametrize(
    ("when", "ids"),
    [
        ("order_total = 9.99", [1]),
        ("\"Order Total\" > 100 or STORE = '12' -- dear", [1, 2, 3]),
        ("NOT order_total > 100", [1, 4]),
        ("email IS NULL", [3]),
        ("email_domain IN ('gmail.com')", [1, 4]),
        ("email ILIKE 'ann%' AND email !~ '[+]'", [4]),
        ("ip_count_7d >= 2", [2]),
        ("ip_count_7d > 5 OR (email_count_36h >= 9 OR all_count_3d > 2)", [3, 4]),
        ("ip_store_sum_order_total_2d > 100", [2]),
        ("ip_seconds_since_last IS NULL", [1, 3, 4]),
        ("order_total / order_total > 0.5", [1, 2]),
        ("CAST(email AS INT) > 0 OR CAST(store AS INT) < 10", [2, 4]),
        ("CASE WHEN store = '7' THEN order_total > 1 ELSE FALSE END", [2]),
        ("time >= DATE '2026-03-03' AND ip IS DISTINCT FROM '198.51.100.7'", [4]),
        ("LEFT(email, 3) = 'bob'", [2]),
        ("score >= 0", [1, 2, 3, 4]),
        ("TRUE", [1, 2, 3, 4]),
    ],
)
def test_a_condition_matches_as_sql_does(when, ids):
    assert declined(having(Rule("r", when, "decline"))) == ids


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("ordr_total > 1", 'Did you mean "order_total"'),
        ("ip_cuont_15m > 1", 'Did you mean "ip_count_15m"'),
        ('store = "twelve"', "single quotes"),
        ("order_total > AVG(order_total)", "AVG looks beyond"),
        ("count(*) > 1", "COUNT looks beyond"),
        ("lag(order_total) over (order by time) > 1", "LAG looks beyond"),
        ("store IN (SELECT store FROM read_csv('stores.csv'))", "SELECT looks beyond"),
        ("store = ANY(store)", "ANY looks beyond"),
        ("random() > 0.5", "RANDOM looks beyond"),
        ("time > now()", "NOW looks beyond"),
        ("lowr(email) = 'a'", 'Did you mean "LOWER"'),
        ("status = 'failed'", "known only after the decision"),
        ("notes = 'x'", "is ignored"),
        ("store = 12", "are text"),
        ("email ~ '('", "cannot be worked out"),
        ("order_total", "true or false"),
        ("email = NULL", "IS NULL"),
        ("order_total > 1 store", "not a valid SQL"),
        ("score > 1) OR (score < 1", "do not pair up"),
        ("store = ‘7’", "straight quotes"),
        ("score > 1; score", "has no place"),
        ("ip_count_9999d > 1", "at most 400d"),
        (" ", "no condition"),
        ("(" * 9 + "score > 1" + ")" * 9, "deeper than"),
        ("score" + " BETWEEN 1 AND 2" * 30, "too intricate"),
        ("score > 1" + " IS DISTINCT FROM TRUE" * 30, "too intricate"),
        ("score" + " IN (score, score, score)" * 30, "too intricate"),
        ("SUBSTR(" * 8 + "email" + ", score, score)" * 8 + " = 'a'", "too intricate"),
        ("email" + " LIKE email" * 30, "too intricate"),
        ("1+" * 300 + "1 > 1", "operators"),
        ("score IN (" + "1," * 3000 + "1)", "longer than"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_rule_is_refused_with_its_cause(when, message):
    with pytest.raises(InputError, match='rule "r": ') as refusal:
        having(Rule("r", when, "decline"))
    assert message in str(refusal.value)


WORDS = "score order_total ip_count_7d email 1 0 'a' ( ) , AND OR NOT > = / - * IN BETWEEN ABS LEFT"


@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=9))
def test_any_text_is_refused_or_runs(words):
    try:
        model = having(Rule("r", " ".join(words), "decline"))
    except InputError:
        return
    assert len(model.score(EVENTS)) == len(EVENTS)


ATOMS = st.sampled_from(
    ["all_count_3d > 2", "ip_count_7d >= 2", "order_total BETWEEN 1 AND 20", "score > 0.5"]
)


@given(
    st.recursive(
        ATOMS,
        lambda inner: st.builds(
            str.format, st.sampled_from(["{} AND {}", "{} OR {}", "({})", "NOT {}"]), inner, inner
        ),
        max_leaves=4,
    )
)
def test_screening_events_never_hides_a_match(when):
    unscreened = f"COALESCE({when}, FALSE)"
    assert declined(having(Rule("r", when, "decline"))) == declined(
        having(Rule("r", unscreened, "decline"))
    )


def test_an_event_that_breaks_a_rule_spares_its_neighbours():
    model = having(Rule("r", "SUBSTR(email, 1, order_total - 1) ILIKE 'ann%'", "decline"))
    alone = [declined(model, EVENTS[n : n + 1]) for n in range(len(EVENTS))]
    assert declined(model) == [id for ids in alone for id in ids] == [1]


def test_precedence_does_not_depend_on_order():
    rules = [
        Rule("look", "TRUE", "review"),
        Rule("trust", "id <> '4'", "approve"),
        Rule("stop", "id IN ('1', '2')", "decline"),
        Rule("trial", "TRUE", "decline", shadow=True),
    ]
    entries = listed("allow", "ip", "192.0.2.1") + listed("block", "email", "bob@example.org")
    scored = having(*rules, entries=entries).score(EVENTS)
    assert scored.select("decision", "reasons").rows() == [
        ("approve", "this IP is on the allow list"),
        ("decline", "this e-mail is on the block list"),
        ("approve", 'rule "trust"'),
        ("review", 'rule "look"'),
    ]
    assert (
        scored["rules"][1] == "block list: email; allow list: ip; stop; trust; look; trial (shadow)"
    )


def test_there_is_no_rules_column_without_rules():
    assert EMPTY.score(EVENTS).columns == ["id", "score", "decision", "reasons"]


@pytest.mark.parametrize(
    ("key", "value", "ids"),
    [
        ("email", " ANN.lee@gmail.com", [1, 4]),
        ("email_domain", "Example.org", [2]),
        ("ip_network", "192.0.2.0/24", [1, 2]),
        ("store", "12", [1, 3]),
    ],
)
def test_a_list_matches_every_spelling_of_a_key(key, value, ids):
    assert declined(having(entries=listed("block", key, value))) == ids


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [("emial", "a@b.c", "Did you mean"), ("ip", "192.0.2.0/24", "a range"), ("ip", "", "is no IP")],
)
def test_a_bad_list_entry_is_refused(key, value, message):
    with pytest.raises(InputError, match=message):
        listed("block", key, value)


def test_entries_hold_by_the_event_clock_and_keep_no_value():
    second = int((START + timedelta(days=1)).timestamp()) * 10**6
    model = having(entries=listed("block", "ip", "192.0.2.1", until=second))
    assert declined(model) == [1]
    assert declined(having(entries=listed("block", "ip", "192.0.2.1", since=second))) == [2]
    saved = json.dumps(model.book.as_dict())
    assert "192.0" not in saved
    assert RuleBook.from_dict(json.loads(saved)) == model.book


def test_a_review_rule_never_softens_the_models_decline(shop_model, new_orders):
    before = shop_model.score(new_orders)["decision"]
    after = having(Rule("look", "TRUE", "review"), model=shop_model).score(new_orders)["decision"]
    assert "decline" in before
    assert after.to_list() == before.replace("approve", "review").to_list()


@pytest.mark.parametrize(
    "feature", ["billing_country_count_3d", "email_domain_sum_total_20d", "product_failed_count_9d"]
)
def test_a_feature_named_after_training_is_warmed_from_the_history(
    shop_model, past_orders, new_orders, feature, tmp_path
):
    whole = pl.concat([past_orders, new_orders], how="diagonal_relaxed")
    values = tillwatch.features(whole, shop_model.spec, [feature])[feature][len(past_orders) :]
    bound = values.head(30).median()
    having(Rule("new", f"{feature} >= {bound}", "decline", shadow=True), model=shop_model).save(
        tmp_path / "model"
    )
    scored = tillwatch.load(tmp_path / "model").score(new_orders)
    matched = scored["rules"].str.contains("new").fill_null(False)
    assert matched.to_list() == (values >= bound).fill_null(False).to_list()
    assert_frame_equal(scored.drop("rules"), shop_model.score(new_orders).drop("rules"))


def test_rules_are_swapped_on_a_running_engine():
    model = having(Rule("r", "all_count_7d >= 9", "decline"))
    found = read_events(EVENTS, model.spec, secret=model.secret.key, purpose="score")
    chunk, engine = Source(found, model.secret.key).chunk(model.plan), model.engine(None)
    assert engine.step(chunk[:2], found.table[:2]).rules == {}
    stricter = having(Rule("r", "all_count_7d >= 4", "decline"), model=model)
    assert stricter.plan is model.plan
    assert stricter.engine_from(engine).step(chunk[2:], found.table[2:]).rules == {1: ["r"]}


def test_added_features_survive_a_snapshot(shop_model, new_orders):
    model = having(Rule("r", "product_count_9d > 5"), model=shop_model)
    found = read_events(new_orders, model.spec, secret=model.secret.key, purpose="score")
    chunk = Source(found, model.secret.key).chunk(model.plan)
    engine = model.engine(model.past.before)
    engine.builder.advance(model.past.events)
    restarted = model.engine(engine.builder.windows.snapshot())
    after, again = (each.step(chunk, found.table).features for each in (engine, restarted))
    assert model.plan.added == 1
    np.testing.assert_array_equal(after, again)


def test_a_feature_that_the_history_cannot_warm_is_refused(shop_model):
    with pytest.raises(InputError, match="train again"):
        having(Rule("r", "ip_count_300d > 1", "decline"), model=shop_model)


def test_the_specs_rules_are_checked_before_training_and_kept(past_orders, new_orders):
    with pytest.raises(InputError, match='Did you mean "total"'):
        tillwatch.train(past_orders.head(300), Spec(rules=(Rule("r", "totl > 1"),)))
    rule = Rule("old friend", "customer_id_count_300d >= 4", "approve")
    scored = tillwatch.train(past_orders, Spec(rules=(rule,))).score(new_orders)
    reasons = scored.filter(rules="old friend")["reasons"]
    assert len(reasons)
    assert reasons.str.contains('^rule "old friend": .* orders from this customer').all()


def test_score_takes_rules_and_lists_from_a_file(command, tmp_path):
    EMPTY.save(tmp_path / "model")
    EVENTS.write_csv(tmp_path / "events.csv")
    (tmp_path / "rules.toml").write_text(
        '[[rules]]\nname = "dear"\nwhen = "order_total > 100"\naction = "review"\n'
        '[[lists]]\nlist = "block"\nkey = "store"\nvalues = [12]\nuntil = 2026-03-02\n'
    )
    arguments = ["score", "model", "events.csv", "--out", "out.csv"]
    code, out, _ = command(*arguments, "--rules", "rules.toml", "--json")
    assert (code, json.loads(out)["rules"]) == (0, {"block list: store": 1, "dear": 1})
    assert pl.read_csv(tmp_path / "out.csv")["decision"][:3].to_list() == [
        "decline",
        "review",
        "approve",
    ]
    code, _, errors = command(*arguments, "--rejects", "./out.csv")
    assert code == 2
    assert "both name" in errors
