"""IP and device block lists: those with many clicks, not one of them good, beyond chance."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tomlkit
from scipy.stats import binom, false_discovery_control

from tillwatch.errors import InputError
from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.source import Source
from tillwatch.featurize.table import feature_table
from tillwatch.featurize.words import unique_names
from tillwatch.output import AnyPath, check_target, replace_file
from tillwatch.spec import Spec
from tillwatch.windows import FRAUD, GOOD, UNKNOWN
from tillwatch.windows.terms import Marks

IP, DEVICE = re.compile(r"(^|_)ip(_|$)"), re.compile(r"device|idfa|gaid|imei|advertising|android")
FALSE_DISCOVERIES, FEWEST_CLICKS, MOST_ENTRIES = 0.05, 5, 100_000
LASTS = timedelta(days=30)  # addresses change hands
MARK = "# Block lists by tillwatch compare, which replaces this file when it runs again."


def listable(spec: Spec) -> dict[str, str]:
    """Each column of addresses or devices, by its key. A device model is no one's, so is not."""
    names = unique_names(spec.columns)
    return {
        names[column]: column
        for column in spec.having("ip", "entity")
        if spec.columns[column] == "ip" or IP.search(names[column]) or DEVICE.search(names[column])
    }


def clicks_of(source: Source, key: str) -> pl.DataFrame:
    """In order of time: each click's key, its time, and its key's clicks in the last minute."""
    spec, table = source.events.spec, source.table(slice(None))
    own = keys_of(spec)[key]
    clicks = pl.DataFrame({"value": own.derive(table[own.column])})
    if not (time := spec.column("time")):
        return clicks
    burst = feature_table(source, [f"{key}_count_60s"]).to_series()
    burst = burst if source.order is None else burst.gather(source.order)
    return clicks.with_columns(time=table[time], burst=burst)


def evidence(clicks: pl.DataFrame, truth: Marks, vouched: Marks) -> pl.DataFrame:
    """The values to block, surest first. `vouched` may hold good labels that are not mature yet.

    `chance` is that of so many wasted clicks, were the value's like all others. Benjamini and
    Hochberg's rule allows for having looked at every value with enough clicks to stand out.
    """
    rate = float(np.mean(truth[truth != UNKNOWN] == FRAUD))
    known = clicks.with_columns(truth=pl.Series(truth)).drop_nulls("value")
    facts = {"clicks": pl.len(), "wasted": (pl.col("truth") == FRAUD).sum()}
    if "time" in clicks:
        facts |= {
            "most_in_a_minute": pl.max("burst").cast(pl.Int64),
            "first": pl.min("time"),
            "last": pl.max("time"),
        }
    values = known.filter(pl.col("truth") != UNKNOWN).group_by("value").agg(**facts)
    counts = values["clicks"].to_numpy().astype(np.int64)
    values = values.filter((counts >= FEWEST_CLICKS) & (rate**counts <= FALSE_DISCOVERIES))
    counts, wasted = (values[name].to_numpy().astype(np.int64) for name in ("clicks", "wasted"))
    chances = binom.sf(wasted - 1, counts, rate)
    stands_out = false_discovery_control(chances) <= FALSE_DISCOVERIES
    values = values.with_columns(good_expected=counts * (1 - rate), chance=chances)
    once_good = clicks["value"].filter(vouched == GOOD).implode()
    listed = values.filter(stands_out & (wasted == counts), ~pl.col("value").is_in(once_good))
    return listed.sort("chance", -pl.col("clicks").cast(pl.Int64), "value").head(MOST_ENTRIES)


def as_list(key: str, entries: pl.DataFrame, source: Source) -> dict[str, Any]:
    """As plain data."""
    until = datetime.fromtimestamp(source.time[-1] // 10**6, UTC) + LASTS
    plain = entries.drop("wasted").with_columns(
        pl.col("value").cast(pl.String), pl.selectors.datetime().dt.to_string("%F %T%:z")
    )
    return {
        "key": key,
        "until": until.isoformat() if source.is_timed else None,
        "entries": plain.to_dicts(),
    }


def check_lists_file(path: AnyPath) -> None:
    """A spec, or rules that someone wrote, must not be replaced."""
    check_target(path, extensions=[".toml"])
    if Path(path).exists() and not Path(path).read_bytes().startswith(MARK.encode()):
        raise InputError(f"{path} holds something other than these block lists. Choose a new name.")


def write_lists(comparison: Mapping[str, Any], path: AnyPath) -> int:
    """As `--rules` reads them, with the evidence beside each entry. Gives how many there are.

    With none, the file says so: an earlier list under its name would otherwise seem new.
    """
    if not isinstance(comparison, Mapping) or comparison.get("recipe") != "clicks":
        raise InputError("block lists come from a comparison by the clicks recipe.")
    check_lists_file(path)
    lists = [one for one in comparison.get("block_lists", ()) if one["entries"]]
    lines = [MARK] + ["# No IP address or device wasted clicks beyond chance."] * (not lists)
    for one in lists:
        lines += ["[[lists]]", 'list = "block"', f"key = {_quoted(one['key'])}"]
        lines += [f"until = {one['until']}"] if one["until"] else []
        entries = [f"    {_quoted(entry['value'])},  # {_why(entry)}" for entry in one["entries"]]
        lines += ["values = [", *entries, "]", ""]
    replace_file(path, lambda draft: draft.write_text("\n".join(lines), "utf-8"))
    return sum(len(one["entries"]) for one in lists)


def _quoted(text: str) -> str:
    return tomlkit.string(text).as_string()


def _why(entry: Mapping[str, Any]) -> str:
    why = "{clicks:,} clicks, none good, {good_expected:,.1f} expected (chance {chance:.0e})"
    when = "; up to {most_in_a_minute:,} a minute; {first:.16} to {last:.16}"
    return (why + when * ("first" in entry)).format(**entry)
