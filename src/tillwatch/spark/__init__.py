"""`features`, `score` and `train` on Spark, with the same results as on one machine.

Reading: inputs, opening, spooling, periods. Windows: measuring, lanes, cells.
Results: featuring, scoring, training, results. Spark itself: flow, sizes, session.
"""

from importlib.util import find_spec

from tillwatch.errors import InputError

if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
    raise InputError(
        "Spark needs PySpark, and Java 17 or later. In a clone of tillwatch, run: "
        "pip install '.[spark]'"
    )

from tillwatch.spark.library import features, score, train

__all__ = ["features", "score", "train"]
