"""How well the ranking of culprits finds them, beside the three obvious rankings.

    python benchmarks/culprits.py DATA [ROWS]

DATA is the folder of public data that docs/figures.md describes, and ROWS the size of the
simulations. Scores are those of the events that training holds out. A key is guilty if at least
half of them are fraud: in truth where the events are simulated, and by their labels elsewhere.
"""

import sys
from pathlib import Path

import polars as pl
from sklearn.metrics import average_precision_score

from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import read_events
from tillwatch.learn.methods import COMMITTEE
from tillwatch.model.secret import Secret
from tillwatch.simulate import simulate
from tillwatch.studies.culprits import key_named, keyed, ranked
from tillwatch.studies.examples import Examples
from tillwatch.studies.fitting import Trials
from tillwatch.studies.splits import split
from tillwatch.studies.train import plan_of


def measure(name, events, truth=None):
    secret = Secret.new().key
    timeline = Timeline(read_events(events, secret=secret, purpose="train"), secret)
    examples = Examples.of(plan_of(timeline.spec, timeline.extent), timeline)
    parts = split(examples)
    scored = keyed(key_named(timeline.spec), examples.table).with_columns(
        score=Trials(examples, parts).of(COMMITTEE).scores,
        fraud=examples.fraud if truth is None else truth.to_numpy()[examples.events],
        weight=examples.weights,
        loss=1.0,
    )
    score = pl.col("score")
    keys = ranked(scored.filter(parts.judged), score.mean().alias("mean"), score.max().alias("max"))
    guilty = 2 * keys["known_frauds"] >= keys["events"]
    print(f"{name}: {guilty.sum()} guilty of {len(keys):,}")
    for ranking in ("risk", "mean", "max", "expected_frauds"):
        top = keys.sort(ranking, descending=True, maintain_order=True).head(guilty.sum() // 2)
        frauds = top["known_frauds"].sum()
        print(
            f"  {ranking:16} average precision {average_precision_score(guilty, keys[ranking]):.2f}"
            f"; the top {len(top)} have {frauds} frauds, {top['events'].sum() - frauds} good events"
        )


if __name__ == "__main__":
    data, rows = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 20_000
    for domain, size in (("listings", rows), ("clicks", 3 * rows)):
        world = simulate(domain, size, seed=4)
        measure(f"simulated {domain}", world.events, world.truth["fraud"])
    measure("Stone", data / "payments/stone_2015.parquet")
    measure("sales reports", data / "marketplace/sales_reports.parquet")
