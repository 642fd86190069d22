import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from tillwatch.identity import gibberish, name_email_match
from tillwatch.identity.transformers import GibberishTransformer, NameEmailTransformer

ORDERS = {
    "address": ["12 High St", "12 sdkfjhsdf Road", None],
    "first": ["John", "John", None],
    "last": ["Smith", "Smith", "Olsen"],
    "email": ["jsmith@gmail.com", "abbey.miller@gmail.com", "olsen@gmail.com"],
}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_work_in_a_pipeline(frame):
    orders = frame(ORDERS)
    columns = make_column_transformer(
        (GibberishTransformer(), ["address"]),
        (NameEmailTransformer(), ["first", "last", "email"]),
        verbose_feature_names_out=False,
    )
    fitted = clone(make_pipeline(columns, DecisionTreeClassifier())).fit(orders, [0, 1, 0])
    fitted = pickle.loads(pickle.dumps(fitted))
    assert fitted.predict(orders).tolist() == [0, 1, 0]
    names = ["address_gibberish", "name_email_match", "name_email_distance"]
    assert fitted[0].get_feature_names_out().tolist() == names
    values = fitted[0].transform(orders)
    np.testing.assert_array_equal(values[:, 0], gibberish(ORDERS["address"]))
    full_names = ["John Smith", "John Smith", "Olsen"]
    np.testing.assert_array_equal(values[:, 1], name_email_match(full_names, ORDERS["email"]))


def test_a_list_is_one_column_and_needs_no_fitting():
    assert GibberishTransformer("email").transform(ORDERS["email"]).shape == (3, 1)


def test_other_columns_than_in_fitting_are_refused():
    fitted = GibberishTransformer().fit(pd.DataFrame(ORDERS)[["address"]])
    with pytest.raises(ValueError, match="feature names"):
        fitted.transform(pd.DataFrame(ORDERS)[["email"]])
