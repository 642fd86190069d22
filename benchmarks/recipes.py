"""Each recipe on public data of its kind, beside the default.

    python benchmarks/recipes.py DATA [listings|chargebacks|clicks ...]

DATA is the folder of public data that docs/figures.md describes. It prints every table of each
comparison, of which docs/figures.md shows the main ones. All three take about two minutes.
"""

import sys
from pathlib import Path

import polars as pl

from tillwatch.ingest import read_events
from tillwatch.model.secret import Secret
from tillwatch.spec import Economics, Labels, Spec
from tillwatch.studies.recipes import run

ECONOMICS = Economics(margin=0.1, chargeback_fee=0, review_share=0)
FORMATS = {"text": "{}", "count": "{:,}", "share": "{:.1%}", "number": "{:.3f}", "money": "{:,.2f}"}


def listings(data):
    table = pl.read_parquet(data / "marketplace/sales_reports.parquet")
    roles = {"ID": "entity", "Prod": "category", "Quant": "quantity", "Val": "amount"}
    labels = Labels(fraud=("fraud",), unknown=("unkn",), unreported="unknown")
    return table, Spec(columns=roles | {"Insp": "label"}, labels=labels, economics=ECONOMICS)


def chargebacks(data):
    roles = {"timestamp": "time", "card": "card", "amount": "amount", "cbk": "label"}
    return data / "payments/stone_2015.parquet", Spec(columns=roles, economics=ECONOMICS)


def clicks(data):
    roles = {"ip": "entity"} | dict.fromkeys(("app", "device", "os", "channel"), "category")
    return data / "clicks/talkingdata_sample.csv", Spec(columns=roles, labels=Labels(delay="12h"))


def markdown(names, rows):
    lines = [names, ["---"] * len(names), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def leaderboard(comparison):
    def cells(row):
        gap = row["against_default"]
        figures = [f"{row[n]['value']:.3f}" if row[n] else "" for n in ("average_precision", "auc")]
        return [row["name"], *figures, "{value:,.0f} ({low:,.0f} to {high:,.0f})".format(**gap)]

    names = ["Method", "Average precision", "AUC", "Money beside the default"]
    return markdown(names, map(cells, comparison["leaderboard"]))


def exhibit(table):
    shown = [FORMATS[column["format"]] for column in table["columns"]]
    rows = [
        ["" if cell is None else form.format(cell) for form, cell in zip(shown, row, strict=True)]
        for row in table["rows"]
    ]
    names = [column["name"] for column in table["columns"]]
    return f"{table['title']}. {table['note']}\n\n{markdown(names, rows)}"


STUDIES = {study.__name__: study for study in (listings, chargebacks, clicks)}

if __name__ == "__main__":
    for name in sys.argv[2:] or STUDIES:
        secret = Secret.new()
        events = read_events(*STUDIES[name](Path(sys.argv[1])), secret=secret.key, purpose="train")
        found = run(name, events, secret)
        judged = "{events:,} events judged, {frauds:,} of them fraud.".format(**found["judged"])
        tables = [exhibit(one) for one in found["exhibits"] if one["kind"] == "table"]
        skipped = ["Skipped {name}: {reason}.".format(**one) for one in found["skipped"]]
        verdict = " ".join([judged, found["judged"]["optimistic"] or "", *found["verdict"]])
        print(f"## {name}", verdict, leaderboard(found), *tables, *skipped, "", sep="\n\n")
