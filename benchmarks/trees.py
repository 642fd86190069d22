"""Tree scoring and exact SHAP beside XGBoost, ONNX Runtime and tl2cgen, with the same trees.

The trees have the default committee's shapes, and are fitted to the features of simulated orders.
tl2cgen needs gcc. Install the peers with: pip install '.[bench]'
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import xgboost
from measuring import Table, time_of

import tillwatch
from tillwatch.featurize.words import counted
from tillwatch.jit import CORES
from tillwatch.learn.booster import trees_of
from tillwatch.learn.boosting import BINS, MEMBERS, MOST_FEATURES, SHARED
from tillwatch.simulate import simulate


def fitted(rows):
    events = simulate("orders", rows, seed=7).events
    features = tillwatch.features(events).drop("order_id")
    matrix = features.to_numpy(order="c")[:, :: features.width // MOST_FEATURES][:, :MOST_FEATURES]
    matrix = np.ascontiguousarray(matrix)
    table = xgboost.QuantileDMatrix(
        matrix, events["chargeback"].fill_null(0).to_numpy(), max_bin=BINS
    )
    booster = xgboost.Booster(SHARED | {"base_score": 0.5}, [table])
    for member in MEMBERS:
        booster.set_param({"max_depth": member.depth, "eta": member.rate / len(MEMBERS)})
        booster.set_param({"colsample_bytree": member.share_per_tree})
        for round_ in range(member.rounds):
            booster.update(table, round_)
    return booster, matrix


def peers(booster, width, threads, folder):
    """Each gives the probability of fraud for rows of features."""
    import onnxmltools
    import onnxruntime
    import tl2cgen
    import treelite
    from onnxmltools.convert.common.data_types import FloatTensorType

    booster = booster.copy()
    booster.set_param({"nthread": threads})
    graph = onnxmltools.convert_xgboost(
        booster, initial_types=[("x", FloatTensorType([None, width]))]
    )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph.SerializeToString(), settings)
    library = folder / "trees.so"
    if not library.exists():
        model = treelite.frontend.from_xgboost(booster)
        tl2cgen.export_lib(model, "gcc", library, {"parallel_comp": 8})
    predictor = tl2cgen.Predictor(library, nthread=threads)
    return {
        "XGBoost": lambda rows: booster.inplace_predict(rows, validate_features=False),
        "ONNX Runtime": lambda rows: session.run(["probabilities"], {"x": rows})[0][:, 1],
        "tl2cgen": lambda rows: predictor.predict(tl2cgen.DMatrix(rows)).ravel(),
    }


def measure(table, rows):
    booster, matrix = fitted(rows)
    ours = trees_of(booster)
    with tempfile.TemporaryDirectory() as folder:
        for size, threads, calls in ((1, 1, 2000), (rows, CORES, 1)):
            given, turned = matrix[-size:], np.ascontiguousarray(matrix[-size:].T)
            scores, times = 1 / (1 + np.exp(-ours.log_odds(turned))), {}
            for name, peer in peers(booster, matrix.shape[1], threads, Path(folder)).items():
                np.testing.assert_allclose(peer(given), scores, atol=1e-5, err_msg=name)
                times[name] = time_of(peer, given, calls=calls)
            table.add(
                "trees",
                "Python",
                counted(size, "row"),
                time_of(ours.log_odds, turned, calls=calls),
                times,
            )

    def theirs(given):
        return booster.predict(xgboost.DMatrix(given), pred_contribs=True)[:, :-1]

    for size, threads, calls in ((1, 1, 50), (2000, CORES, 1)):
        booster.set_param({"nthread": threads})
        given, turned = matrix[-size:], np.ascontiguousarray(matrix[-size:].T)
        np.testing.assert_allclose(ours.contributions(turned).T, theirs(given), atol=1e-4)
        seconds = time_of(ours.contributions, turned, calls=calls)
        table.add(
            "exact SHAP",
            "Python",
            counted(size, "row"),
            seconds,
            {"XGBoost": time_of(theirs, given, calls=calls)},
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    measure(Table(), parser.parse_args().rows)
