"""What `tillwatch check` prints. Users' text goes through `quoted`, and never through markup."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table as Grid

from tillwatch.identity.bands import BandRow
from tillwatch.identity.mashing import GibberishModel, mashed_parts
from tillwatch.ingest.log import listing, quoted
from tillwatch.studies.identity_checks import Table

if TYPE_CHECKING:
    from tillwatch.studies.address_paper.experiments import Findings

EXAMPLES = 10
_FLAGS = {"malformed": "malformed", "disposable": "throwaway service", "free": "free provider"}


def _grid(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    grid = Grid(*header, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in grid.columns[1:]:
        column.justify = "right"
    for row in rows:
        grid.add_row(*row)
    print(f"\n{title}")
    Console(markup=False, emoji=False, highlight=False).print(grid)


def _verdict(row: dict[str, Any]) -> str:
    if row["gibberish"] is None and not row.get("malformed"):
        return "empty"
    verdicts = [sentence for flag, sentence in _FLAGS.items() if row.get(flag)]
    if row["gibberish"] is not None:
        part = row["mashed_part"]
        mashing = f"keyboard mashing in {quoted(part)}" if part else "not mashed"
        verdicts.append(f"{mashing} ({row['gibberish']:.3f})")
    if row.get("name_match") is not None:
        verdicts.append(f"name: {row['match_band']} ({row['name_match']:.3f})")
    return "; ".join(verdicts)


def show_values(values: pl.DataFrame, findings: pl.DataFrame, as_json: bool) -> None:
    if as_json:
        print(json.dumps(values.hstack(findings).to_dicts()))
        return
    for value, row in zip(values.to_series(), findings.iter_rows(named=True), strict=True):
        print(f"{quoted(value)}: {_verdict(row)}")


def _summary(texts: list[str], findings: pl.DataFrame) -> dict[str, Any]:
    counts = {"mashed": findings["mashed_part"].count()}
    counts |= {flag: int(findings[flag].sum()) for flag in _FLAGS if flag in findings}
    if "match_band" in findings:
        counts["someone else's name"] = int((findings["match_band"] == "someone else's name").sum())
    mashed = findings.with_columns(value=pl.Series(texts, dtype=pl.String)).drop_nulls(
        "mashed_part"
    )
    worst = mashed.unique("value", maintain_order=True).sort(
        "gibberish", descending=True, maintain_order=True
    )
    examples = worst.select("value", "gibberish", "mashed_part").head(EXAMPLES).to_dicts()
    return {"values": sum(map(bool, texts)), "counts": counts, "most_mashed": examples}


def show_file(
    table: Table,
    found: dict[str, pl.DataFrame],
    bands: list[BandRow],
    out: Path | None,
    as_json: bool,
    person: Sequence[str] = (),
) -> None:
    summaries = {name: _summary(table.texts(name), findings) for name, findings in found.items()}
    if as_json:
        print(
            json.dumps(
                {"rows": len(table.cells), "columns": summaries, "bands": [*map(asdict, bands)]}
            )
        )
        return
    for name, summary in summaries.items():
        against = f", against the name in {listing(person)}" if person else ""
        print(f"Column {quoted(name)}{against}: {summary['values']:,} filled")
        for finding, number in summary["counts"].items():
            share = number / max(summary["values"], 1)
            print(f"  {_FLAGS.get(finding, finding)}: {number:,} ({share:.1%})")
        for row in summary["most_mashed"]:
            print(f"    {quoted(row['value'])}: {_verdict(row)}")
    if bands:
        show_bands(bands)
    print(f"\nWrote {out}." if out else "\nFor every row's findings, add --out checked.csv.")


def show_bands(bands: list[BandRow]) -> None:
    header = ["Band", "Orders", "Frauds", "Rate"]
    rows = [[b.band, f"{b.orders:,}", f"{b.frauds:,}", f"{b.fraud_rate:.2%}"] for b in bands]
    if bands[0].amount is not None:
        header += ["Amount", "In fraud", "Rate"]
        for row, band in zip(rows, bands, strict=True):
            rate = "" if band.fraud_rate_by_amount is None else f"{band.fraud_rate_by_amount:.2%}"
            row += [f"{band.amount:,.0f}", f"{band.fraud_amount:,.0f}", rate]
    _grid("Fraud by how well the e-mail address matches the name", header, rows)


def show_learning(
    real: list[str], mashed: list[str], model: GibberishModel, out: Path, as_json: bool
) -> None:
    summary: dict[str, Any] = {}
    accepted: list[str] = []
    for group, texts in (("real", real), ("mashed", mashed)):
        before, after = mashed_parts(texts), mashed_parts(texts, model=model)
        flagged = {"flagged_before": sum(map(bool, before)), "flagged_after": sum(map(bool, after))}
        summary[group] = {"addresses": len(texts)} | flagged
        if group == "real":
            accepted = [old for old, new in zip(before, after, strict=True) if old and not new]
    if as_json:
        print(json.dumps(summary | {"now_accepted": sorted(set(accepted))}))
        return
    for group, counts in summary.items():
        if counts["addresses"]:
            print(
                "Learnt from {:,} {} addresses: {:,} were flagged, and now {:,} are.".format(
                    counts["addresses"], group, counts["flagged_before"], counts["flagged_after"]
                )
            )
    if accepted:
        print(f"Now accepted: {listing(dict.fromkeys(accepted), 20)}.")
        print("If any of these is mashing, mark its rows in a column and name that with --label.")
    print(f"Wrote {out}. Use it with --model {out}.")


def show_paper(findings: "Findings", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(findings)))
        return
    print(
        f"{findings.per_class:,} addresses of each class, after dropping {findings.duplicates:,} "
        "duplicates.\nCases 1 to 3 train on two thirds, and cases 4 and 5 on half."
    )
    rows = []
    for method, cases in groupby(findings.cases, key=lambda result: result.method):
        for place, case in enumerate(cases):
            figures = (f"{share:.2%}" for share in (case.precision, case.recall, case.f_score))
            rows.append(["" if place else method, str(case.case), *figures])
    _grid(
        "Tables 8 and 9: finding mashing",
        ["Method", "Case", "Precision", "Recall", "F-score"],
        rows,
    )
    _grid(
        "Table 10: 4-character chunks and a linear SVM, by the share of mashing in training",
        ["Share", "Real flagged", "Mashing missed"],
        (
            [
                f"{row.mashed_share:.0%}",
                f"{row.false_positive_rate:.2%}",
                f"{row.false_negative_rate:.2%}",
            ]
            for row in findings.shares
        ),
    )
    chunks = ", ".join(f"{chunk} {number:,}" for chunk, number in findings.commonest_chunks)
    print(f"\nCommonest mashed chunks: {chunks}")
