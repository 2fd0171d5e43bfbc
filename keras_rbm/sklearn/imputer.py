from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from keras_rbm._utils import arguments
from keras_rbm.models.rbm import RBM
from keras_rbm.sklearn import base
from keras_rbm.units.table import NothingVaries, Table

_FORMS: dict[str, Any] = {"dtype": (np.float64, np.float32), "ensure_all_finite": "allow-nan"}


class RBMImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills missing values from an RBM of the table, in place of `IterativeImputer`.

    It takes an array of numbers, or a DataFrame with any columns that `units.Table` takes. Every
    column is kept. An identifier in text, or a column that was empty in `fit`, is not filled. With
    `set_output(transform="pandas")`, the columns keep their dtypes.

    Args:
        n_components: Number of hidden units.
        types: As for `units.Table`. An array's columns are named 0, 1, ….
        n_iter: Passes over the data. "auto" is the default of a table's `fit`.
        sample_posterior: Whether to fill by a draw, and not by the best guess. For multiple
            imputation, vary `random_state`.
        verbose: Whether to print the columns' types, and the logs as training goes.
        random_state: An integer or a `RandomState`. Once fitted, equal calls give equal results.

    Attributes:
        model_: The `keras_rbm.RBM`, or None if no column varied.

    Examples:
        >>> pipeline = make_pipeline(RBMImputer(), Ridge())
        >>> filled = RBMImputer().set_output(transform="pandas").fit_transform(frame)
    """

    def __init__(
        self,
        n_components: int = 128,
        *,
        types: dict[Any, Any] | None = None,
        n_iter: int | str = "auto",
        sample_posterior: bool = False,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.types = types
        self.n_iter = n_iter
        self.sample_posterior = sample_posterior
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains a new model on the rows of `X`. `y` is ignored."""
        frame, rng = self._frame(X, reset=True), check_random_state(self.random_state)
        epochs = None if self.n_iter == "auto" else arguments.integer("n_iter", self.n_iter, 0)
        # The next step of a pipeline needs every number filled, even among serial numbers.
        types = {str(name): "number" for name, own in frame.items() if own.dtype.kind in "iuf"}
        types |= {str(name): kind for name, kind in (self.types or {}).items()}
        units = arguments.integer("n_components", self.n_components)
        model = RBM(units, visible=Table(types), seed=base.seed(rng))
        self.model_: RBM | None = model
        try:
            model.fit(frame, epochs=epochs, verbose=2 if self.verbose else 0)
        except NothingVaries:
            self.model_ = None
        self._columns, self._seed = frame.columns, base.seed(rng)
        self._firsts = frame.bfill().iloc[0].dropna().to_dict() if self.model_ is None else {}
        return self

    def transform(self, X: Any) -> Any:
        """`X` with its missing values filled."""
        check_is_fitted(self, "model_")
        frame = self._frame(X, reset=False).set_axis(self._columns, axis=1)
        if self.model_ is None:
            filled = frame.fillna(self._firsts)
        elif self.sample_posterior:
            (filled,) = self.model_.impute(frame, draws=1, seed=self._seed)
        else:
            filled = self.model_.impute(frame, seed=self._seed)
        if self._output() != "default":
            return filled
        numeric = all(dtype.kind in "iufb" for dtype in filled.dtypes)
        if numeric and set(map(str, filled.dtypes)) != {"float32"}:
            return filled.to_numpy(float, copy=True, na_value=np.nan)
        return filled.to_numpy(copy=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _output(self) -> str:
        """What `set_output` has asked for. scikit-learn's own wrapping would lose the dtypes."""
        own = getattr(self, "_sklearn_output_config", {})
        return str(own.get("transform", get_config()["transform_output"]))

    def _frame(self, X: Any, reset: bool) -> Any:
        import pandas as pd  # The other estimators work without it.

        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        return pd.DataFrame(validate_data(self, X, reset=reset, **_FORMS))
