"""What an expert would write in place of tillwatch: 13 window features in Polars, then XGBoost.

As a program, `python polars_peer.py EVENTS OUT [BOOSTER]` writes the features, or the decisions.
"""

import sys

import polars as pl

SECONDS = (1, 10, 60, 3600)
NAMES = [f"ip_{what}_{w}s" for w in SECONDS for what in ("count", "sum_cost", "distinct_app")]
NAMES += ["ip_seconds_since_last"]
MARGIN = 0.25


def features(events):
    """Sorted by key, with running totals and binary search. `rolling` is slower, and sees ties."""
    rows, col = len(events), pl.col
    key = col("ip")
    if events["ip"].dtype == pl.String:
        key = key.cast(pl.Categorical).to_physical()
    sorted_ = (
        events.select("app", "cost", key=key, second=col("time").dt.epoch("s"))
        .with_row_index("source")
        .sort("key" if events["time"].is_sorted() else ["key", "second"], maintain_order=True)
        .with_row_index("row")
        .with_columns(key=col("key").rle_id().cast(pl.Int64), total=col("cost").cum_sum())
        .with_columns(
            clock=col("key") * 2**32 + col("second"), pair=col("key") * 2**16 + col("app")
        )
    )
    twins = sorted_.select("pair", "row").sort("pair", maintain_order=True)
    same = col("pair") == col("pair").shift(-1)
    following = twins.select(pl.when(same).then(col("row").shift(-1)).otherwise(rows)).to_series()
    sorted_ = sorted_.with_columns(twin=sorted_["row"].clone().scatter(twins["row"], following))
    found = []
    for w in SECONDS:
        start = col("clock").search_sorted(col("clock") - w, "right")
        # A row stops counting as distinct at its next twin, or when it leaves the window.
        stops = pl.min_horizontal("twin", col("clock").search_sorted(col("clock") + w, "left"))
        found += [
            col("row") + 1 - start,
            col("total") - (col("total") - col("cost")).gather(start),
            col("row") + 1 - stops.sort().search_sorted(col("row"), "right"),
        ]
    found.append(pl.when(col("key").diff() == 0).then(col("second").diff()))
    table = sorted_.select(**dict(zip(NAMES, found, strict=True)))
    return table[sorted_["row"].clone().scatter(sorted_["source"], sorted_["row"])]


def read(path):
    if str(path).endswith(".csv"):
        return pl.read_csv(path, try_parse_dates=True)
    return pl.read_parquet(path)


def decisions(events, booster):
    import xgboost

    rows = features(events).cast(pl.Float32).to_numpy(order="c")
    scores = pl.Series(xgboost.Booster(model_file=booster).inplace_predict(rows))
    decision = pl.when(scores > MARGIN).then(pl.lit("decline")).otherwise(pl.lit("approve"))
    return events.select("id", score=scores, decision=decision)


def fit(events):
    """Untuned, on every row: what such an expert tries first."""
    import xgboost

    table = xgboost.QuantileDMatrix(features(events).to_numpy(), events["fraud"].to_numpy())
    settings = {"objective": "binary:logistic", "eta": 0.03, "max_depth": 5, "subsample": 0.8}
    return xgboost.train(settings | {"colsample_bytree": 0.5}, table, 400)


if __name__ == "__main__":
    source, out, *booster = sys.argv[1:]
    if out.endswith(".json"):
        fit(read(source)).save_model(out)
    else:
        result = decisions(read(source), *booster) if booster else features(read(source))
        result.write_csv(out) if out.endswith(".csv") else result.write_parquet(out)
