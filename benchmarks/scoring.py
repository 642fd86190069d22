"""`train` and `score` beside a Polars and XGBoost pipeline, with the same 13 features.

In scoring, both have the same trees, and their scores are checked against each other.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import inputs
import numpy as np
import polars as pl
import polars_peer
import xgboost
from measuring import Table, apart, run_command, run_process

import tillwatch
from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import read_events
from tillwatch.model import Model
from tillwatch.model.day_one import no_history
from tillwatch.model.secret import Secret
from tillwatch.studies.examples import Examples
from tillwatch.studies.train import fit, plan_of

SPEC = inputs.SPEC.replace("[columns]", '[columns]\nid = "id"\nfraud = "label"')


def narrow_model(events):
    """The default learner on the peer's features alone. Like the peer, it has no history."""
    secret, spec = Secret.new(), tillwatch.Spec.from_toml(SPEC)
    timeline = Timeline(read_events(events, spec, secret=secret.key, purpose="train"), secret.key)
    plan = plan_of(timeline.spec, timeline.extent).only(polars_peer.NAMES)
    fitted = fit(Examples.of(plan, timeline))
    trees = fitted.scorer.reading([plan.names.index(name) for name in fitted.plan.names])
    return Model(plan, trees, replace(fitted.policy, review_share=0), no_history(), secret)


def booster_of(trees, features):
    """The same trees in XGBoost's documented JSON model."""
    rows = xgboost.DMatrix(np.zeros((2, features)), [0, 1])
    settings = {"objective": "binary:logistic", "base_score": 0.5}
    model = json.loads(xgboost.train(settings, rows, len(trees.roots)).save_raw("json"))
    ends = [*trees.roots[1:].tolist(), len(trees.child)]
    shells = model["learner"]["gradient_booster"]["model"]["trees"]
    for tree, root, end in zip(shells, trees.roots.tolist(), ends, strict=True):
        own, size = slice(root, end), end - root
        is_leaf, left = trees.is_leaf[own], trees.child[own].astype(int) - root
        parents = np.full(size, 2**31 - 1)
        parents[left[~is_leaf]] = parents[left[~is_leaf] + 1] = np.flatnonzero(~is_leaf)
        columns = {
            "left_children": np.where(is_leaf, -1, left),
            "right_children": np.where(is_leaf, -1, left + 1),
            "parents": parents,
            "split_indices": trees.feature[own],
            "split_conditions": np.where(is_leaf, trees.value[own], trees.threshold[own]),
            "default_left": (~trees.missing_right[own]).astype(int),
            "split_type": np.zeros(size, int),
            "sum_hessian": trees.cover[own],
            "base_weights": np.zeros(size),
            "loss_changes": np.zeros(size),
        }
        tree |= {name: column.tolist() for name, column in columns.items()}
        tree["tree_param"]["num_nodes"] = str(size)
    return xgboost.Booster(model_file=bytearray(json.dumps(model).encode()))


def score(model, events):
    return tillwatch.load(model).score(events, reasons=False)


def peer_score(booster, events):
    return polars_peer.decisions(events, booster)


def measure(table, rows):
    peer, beside = (sys.executable, polars_peer.__file__), "Polars, XGBoost"
    with tempfile.TemporaryDirectory() as folder:
        names = "in.csv out.csv theirs.csv model booster.json spec.toml trained trained.json"
        file, out, theirs, model, booster, spec, *trained = (Path(folder, n) for n in names.split())
        narrow = narrow_model(inputs.labelled(inputs.clicks(500_000, seed=3)))
        narrow.save(model)
        booster_of(narrow.scorer, len(polars_peer.NAMES)).save_model(booster)
        for size, shape in ((10, "integer keys"), (rows, "string keys"), (rows, "unsorted")):
            inputs.labelled(inputs.clicks(size, shape)).drop("fraud").write_csv(file)
            ours = run_command("score", model, file, "--out", out, "--no-reasons", runs=3)
            other = run_process(*peer, file, theirs, booster, runs=3)
            table.add("score", "command", f"{size:,}, {shape}", ours, {beside: other})
            apart_by = (pl.read_csv(out)["score"] - pl.read_csv(theirs)["score"]).abs()
            # The peer's running totals round, so a few sums fall on the other side of a split.
            assert apart_by.quantile(0.9) < 1e-5, apart_by.describe()
        scorers = partial(score, model), partial(peer_score, booster)
        ours, other = (apart(scorer, polars_peer.read, file, runs=1) for scorer in scorers)
        table.add("score", "Python", f"{rows:,}, unsorted", ours, {beside: other})

        spec.write_text(SPEC)
        for size in (20_000, rows // 2):
            inputs.labelled(inputs.clicks(size)).write_csv(file)
            ours = run_command("train", file, "--spec", spec, "--out", trained[0])
            other = run_process(*peer, file, trained[1])
            table.add("train", "command", f"{size:,} clicks", ours, {beside: other})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    measure(Table(), parser.parse_args().rows)
