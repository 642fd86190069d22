"""The identity detectors beside the published methods, on text that none of them trained on.

    python benchmarks/identity_accuracy.py DATA

DATA holds addresses/{open,evaluation}.parquet and mash/{open,evaluation}.csv. The names and e-mail
addresses are those of Debian's maintainers, read from `apt-cache` where it exists, and never shown.
"""

import argparse
import re
import shutil
import subprocess
from email.utils import parseaddr
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from tillwatch.identity import gibberish, name_email_distance, name_email_match
from tillwatch.identity.bands import BANDS
from tillwatch.studies.address_paper.methods import BEST_METHOD, METHODS
from tillwatch.studies.address_paper.preprocessing import preprocessed, spelling_clusters

DISGUISES = ("7 {} Street", "Apt 2, {}, Leeds", "Calle {} 31", "{}, 14")
NOT_A_PERSON = re.compile(
    "team|maint|group|debian |ubuntu |devel|project|packag|force|list|alioth|tracker", re.IGNORECASE
)


def mashing(path):
    return pl.read_csv(path, infer_schema=False)["text"].drop_nulls().to_list()


def published(method, real, mashed):
    clusters = spelling_clusters(real + mashed)

    def prepared(texts):
        return [preprocessed(text, clusters) for text in texts]

    judge = METHODS[method](*([*dict.fromkeys(prepared(texts))] for texts in (real, mashed)))
    return lambda texts: judge(prepared(texts))


def detectors(data):
    mashed = mashing(data / "mash/open.csv")
    real = (
        pl.read_parquet(data / "addresses/open.parquet")["text"]
        .sample(15_000, seed=0, shuffle=True)
        .to_list()
    )
    for method in METHODS:
        yield method, published(method, real[: len(mashed)], mashed)
    yield f"{BEST_METHOD}, 15,000 real", published(BEST_METHOD, real, mashed)
    yield "tillwatch.gibberish", lambda texts: gibberish(texts) >= 0.5


def compare_addresses(data):
    real = pl.read_parquet(data / "addresses/evaluation.parquet")
    mashed = mashing(data / "mash/evaluation.csv")
    long = [text for text in mashed if len(text) >= 6]
    dressed = [DISGUISES[at % len(DISGUISES)].format(text) for at, text in enumerate(long)]
    print("| Method | Real flagged | Worst source | Mashing caught | Dressed mashing caught |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, flags in detectors(data):
        wrong = real.with_columns(wrong=flags(real["text"].to_list()))
        worst = wrong.group_by("source").agg(pl.mean("wrong"))["wrong"].max()
        print(
            f"| {name} | {wrong['wrong'].mean():.2%} | {worst:.2%} "
            f"| {flags(mashed).mean():.1%} | {flags(dressed).mean():.1%} |"
        )


def compare_names():
    packages = subprocess.check_output(["apt-cache", "dumpavail"], text=True, errors="replace")
    lines = sorted(set(re.findall("^Maintainer: (.*)", packages, re.MULTILINE)))
    found = (parseaddr(line) for line in lines if not NOT_A_PERSON.search(line))
    people = {name: email for name, email in found if name and "@" in email}
    if not people:
        raise SystemExit("apt-cache lists no packages. Run `apt-get update` first.")
    names, own = list(people), list(people.values())
    order = np.random.default_rng(0).permutation(len(own))
    names, own = [names[at] for at in order], [own[at] for at in order]
    others = [email for shift in range(1, 21) for email in own[shift:] + own[:shift]]
    print(f"\n{len(names):,} people\n")
    print("| Method | AUC | Own address suspected | Another's address suspected |")
    print("| --- | ---: | ---: | ---: |")
    for method, suspicion, bar in (
        ("Levenshtein formula, above 0.4", name_email_distance, 0.4),
        (
            "tillwatch.name_email_match, below 0.4",
            lambda *pair: -name_email_match(*pair),
            -BANDS["no evidence"],
        ),
    ):
        mine, theirs = suspicion(names, own), suspicion(names * 20, others)
        auc = roc_auc_score([0] * len(mine) + [1] * len(theirs), np.r_[mine, theirs])
        print(f"| {method} | {auc:.3f} | {(mine > bar).mean():.1%} | {(theirs > bar).mean():.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare identity detectors.")
    parser.add_argument("data", type=Path, help="the folder of public data")
    compare_addresses(parser.parse_args().data)
    if shutil.which("apt-cache"):
        compare_names()
