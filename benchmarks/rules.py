"""What the starter rules catch and cost, on simulated orders and with no trained model.

python benchmarks/rules.py
"""

import time
from statistics import median

import polars as pl

from tillwatch.featurize.source import Source
from tillwatch.ingest import read_events
from tillwatch.model import Model
from tillwatch.simulate import DOMAINS, simulate
from tillwatch.spec import Rule, Spec


def microseconds_an_event(model: Model, events: pl.DataFrame) -> float:
    """The median time that rules take on a batch of one, features aside."""
    found = read_events(events, model.spec, secret=model.secret.key, purpose="score")
    chunk, engine = Source(found, model.secret.key).chunk(model.plan), model.engine(None)
    times = []
    for n in range(len(chunk)):
        one, table = chunk[n : n + 1], found.table[n : n + 1]
        decided = engine.step(one, table)
        started = time.perf_counter()
        engine.rules.apply(one, None, table, decided.features, decided.scores, decided.actions)
        times.append(time.perf_counter() - started)
    return 1e6 * median(times)


def main() -> None:
    shop, model = simulate("orders"), Model.from_spec(Spec(columns=DOMAINS["orders"].roles))
    declined, honest = model.score(shop.events)["decision"] == "decline", ~shop.truth["fraud"]
    alone = model.score(shop.events.filter(honest))
    shares = {
        "card testing declined": declined.filter(shop.truth["scenario"] == "card_testing"),
        "honest orders declined, amid the attacks": declined.filter(honest),
        "honest orders matched, alone": alone["rules"].is_not_null(),
    }
    for name, flags in shares.items():
        print(f"{name}: {flags.sum() / len(flags):.2%} of {len(flags):,}")
    own = Rule("abroad", "billing_country <> shipping_country AND total > 900")
    wider = model.with_book(model.book.with_rules([own]))
    for name, each in {"starter rules": model, "with a rule on columns": wider}.items():
        print(f"{name}: {microseconds_an_event(each, shop.events.head(500)):.0f} µs an event")


if __name__ == "__main__":
    main()
