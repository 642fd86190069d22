"""Detection on six public data sets, with one set of defaults.

    python benchmarks/detection.py DATA [NAME ...]

DATA is the folder of public data that docs/figures.md describes. A model is trained once, and then
scores one period after another, each as long as the label delay. It never receives a label that
it is judged on.
"""

import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

import tillwatch
from tillwatch.spec import Economics, Labels, Spec
from tillwatch.studies.figures import economic_efficiency

MARGIN = 0.1
ECONOMICS = Economics(margin=MARGIN, chargeback_fee=0, review_share=0)
WEEK = timedelta(days=7)


def by_period(events, roles, start, periods, delay=WEEK):
    """Each period's events with their scores."""
    events, at = events.sort("time", maintain_order=True).with_row_index("id"), pl.col("time")
    labels = Labels(delay=f"{delay // timedelta(hours=1)}h")
    roles = {"id": "id", "time": "time", "label": "label"} | roles

    def export(first, end):
        known = pl.when(at < end - delay).then("label")
        return events.filter(at >= first, at < end).with_columns(known)

    spec = Spec(columns=roles, labels=labels, economics=ECONOMICS)
    model = tillwatch.train(export(events["time"][0], start), spec)
    for end in (start + (period + 1) * delay for period in range(periods)):
        judged = events.filter(at >= end - delay, at < end)
        yield judged.hstack(model.score(export(start - delay, end)).tail(len(judged)).drop("id"))


def plain(train, test, roles):
    model = tillwatch.train(train, Spec(columns={"label": "label"} | roles, economics=ECONOMICS))
    yield test.hstack(model.score(test.drop("label"))).drop_nulls("label")


def handbook(data):
    """As in the book, a card is not judged once it is known to be compromised."""
    names = ["time", "card", "terminal", "amount", "label"]
    events = pl.read_parquet(data / "payments/handbook.parquet").drop("TRANSACTION_ID")
    events.columns = names
    roles, start = (
        {"card": "entity", "terminal": "entity", "amount": "amount"},
        datetime(2018, 8, 8),
    )
    for week, scored in enumerate(by_period(events, roles, start, 4)):
        frauds = events.filter(pl.col("time") >= start + (week - 2) * WEEK, label=1)
        known = frauds.group_by("card").agg(known=pl.min("time").dt.date() + WEEK)
        is_known = (pl.col("known") < pl.col("time").dt.date()).fill_null(False)
        yield scored.join(known, on="card", how="left").filter(~is_known)


def ucsd(data):
    """The file gives only hours, so a new day begins wherever the hour drops."""
    table, monday = pl.read_parquet(data / "payments/ucsd_2009.parquet"), datetime(2009, 1, 5)
    hours = table["hour1"] + 24 * (table["hour1"].diff().fill_null(0) < 0).cum_sum()
    events = table.drop("hour1", "total").with_columns(time=monday + pl.duration(hours=hours))
    roles = {"custAttr1": "entity", "custAttr2": "email", "amount": "amount"}
    roles |= {"state1": "category", "zip1": "category"}
    return by_period(events, roles, monday + timedelta(days=57), 3)


def stone(data):
    table = pl.read_parquet(data / "payments/stone_2015.parquet")
    events = table.rename({"timestamp": "time", "cbk": "label"})
    return by_period(events, {"card": "card", "amount": "amount"}, datetime(2015, 5, 24), 1)


def talkingdata(data):
    """The class to find is the rare one, an install."""
    table = pl.read_csv(data / "clicks/talkingdata_sample.csv", try_parse_dates=True)
    events = table.drop("attributed_time").rename({"click_time": "time", "is_attributed": "label"})
    roles = {"ip": "entity"} | dict.fromkeys(("app", "device", "os", "channel"), "category")
    return by_period(events, roles, datetime(2017, 11, 8, 16), 2, timedelta(hours=12))


def buzzcity(data):
    files = [data / f"clicks/buzzcity_{part}.csv" for part in ("train", "validation")]
    tables = [pl.read_csv(file, infer_schema_length=None) for file in files]
    return plain(*(table.rename({"status": "label"}) for table in tables), {})


def sales(data):
    table = pl.read_parquet(data / "marketplace/sales_reports.parquet").rename({"Val": "amount"})
    label = pl.when(pl.col("Insp") != "unkn").then(pl.col("Insp") == "fraud")
    table = table.with_columns(label=label).drop("Insp").sample(fraction=1, shuffle=True, seed=0)
    roles = {"ID": "entity", "Prod": "category", "Quant": "quantity", "amount": "amount"}
    cut = len(table) * 3 // 4
    return plain(table[:cut], table[cut:], roles)


def figures(scored):
    fraud, scores = scored["label"].to_numpy() == 1, scored["score"]
    efficiency = np.nan
    if "amount" in scored:
        declined, amounts = scored["decision"] == "decline", scored["amount"].fill_null(0)
        efficiency = economic_efficiency(declined.to_numpy(), fraud, amounts.to_numpy(), MARGIN)
    return average_precision_score(fraud, scores), roc_auc_score(fraud, scores), efficiency


DATA_SETS = {
    study.__name__: study for study in (handbook, ucsd, stone, talkingdata, buzzcity, sales)
}

if __name__ == "__main__":
    for name in sys.argv[2:] or DATA_SETS:
        started = time.perf_counter()
        periods = [figures(scored) for scored in DATA_SETS[name](Path(sys.argv[1]))]
        precision, auc, efficiency = np.mean(periods, axis=0)
        print(
            f"{name:12} average precision {precision:.3f}  AUC {auc:.3f}  "
            f"Economic Efficiency {efficiency:.3f}  {time.perf_counter() - started:.0f} s",
            flush=True,
        )
