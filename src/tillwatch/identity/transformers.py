"""The detectors as scikit-learn transformers. They learn nothing, so they need no fitting."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import validate_data

from tillwatch.errors import InputError
from tillwatch.identity.columns import as_texts
from tillwatch.identity.mashing import GibberishModel, Kind, gibberish
from tillwatch.identity.names import name_email_distance, name_email_match


class _TextTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any = None) -> Self:  # noqa: N803
        self._columns(X, reset=True)
        return self

    def _columns(self, table: Any, reset: bool = False) -> NDArray[np.object_]:
        """One row of the result for each column. A list or a series is one column."""
        cells = np.asarray(table, dtype=object)
        cells = cells[:, None] if cells.ndim == 1 else cells
        named = table if hasattr(table, "columns") else cells
        validate_data(self, named, reset=reset, skip_check_array=True)
        return cells.T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags


class GibberishTransformer(_TextTransformer):
    """The `gibberish` score of each column of text."""

    def __init__(self, kind: Kind = "address", model: GibberishModel | None = None) -> None:
        self.kind = kind
        self.model = model

    def transform(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        return np.column_stack(
            [gibberish(texts, self.kind, self.model) for texts in self._columns(X)]
        )

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        if input_features is None:
            unnamed = [f"x{place}" for place in range(getattr(self, "n_features_in_", 1))]
            input_features = getattr(self, "feature_names_in_", unnamed)
        return np.array([f"{name}_gibberish" for name in input_features], object)


class NameEmailTransformer(_TextTransformer):
    """The match and the edit distance of a name, in one column or several, and an e-mail."""

    def transform(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        *parts, emails = self._columns(X)
        if not parts:
            raise InputError("Give the name's columns first, and the e-mail address last.")
        names = [" ".join(filter(None, row)) for row in zip(*map(as_texts, parts), strict=True)]
        return np.column_stack(
            [name_email_match(names, emails), name_email_distance(names, emails)]
        )

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.array(["name_email_match", "name_email_distance"], object)
