"""What the estimators share: reading rows, choosing the visible units, and counting updates."""

import math
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from keras_rbm._utils import arguments
from keras_rbm.models.base import BoltzmannModel
from keras_rbm.units import Bernoulli

FORMS: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}
_EPOCHS = 10


class Estimator(BaseEstimator):
    """It takes dense or sparse rows, and has the attribute `visible_` once it is fitted."""

    visible: str
    batch_size: int
    visible_: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _rows(self, X: Any) -> Any:
        """Rows for a fitted estimator."""
        check_is_fitted(self, "model_")
        return validate_data(self, X, reset=False, **FORMS)

    def _name_columns(self, model: BoltzmannModel) -> None:
        """scikit-learn has taken the names off the rows that the model saw."""
        names = tuple(getattr(self, "feature_names_in_", ()))
        model.stages[0].store.column_names = names or None

    def _visible_for(self, X: Any) -> str:
        arguments.choice("visible", self.visible, ("auto", "bernoulli", "gaussian"))
        if self.visible != "auto":
            return self.visible
        return "bernoulli" if self._suits_binary_units(X) else "gaussian"

    def _suits_binary_units(self, X: Any) -> bool:
        return _is_in_unit_range(X)

    def _length(self, name: str, X: Any, least: int) -> dict[str, Any]:
        """`fit`'s arguments for the epochs in `name`. "auto" is ten, or `least` updates if more."""
        steps = math.ceil(X.shape[0] / arguments.integer("batch_size", self.batch_size))
        if (epochs := getattr(self, name)) == "auto":
            return {"epochs": _EPOCHS, "steps_per_epoch": max(steps, least // _EPOCHS)}
        return {"epochs": arguments.integer(name, epochs, least=0), "steps_per_epoch": steps}


def seed(random_state: np.random.RandomState) -> int:
    return int(random_state.randint(2**30))


def tidied(X: Any) -> Any:
    """Rows without a scaler's rounding errors at 0 and 1."""
    return clipped(X) if _is_in_unit_range(X) else X


def clipped(X: Any) -> Any:
    """Rows held to [0, 1], and copied only if they leave it."""
    if X.min() >= 0 and X.max() <= 1:
        return X
    return X.maximum(0).minimum(1) if scipy.sparse.issparse(X) else X.clip(0, 1)


def _is_in_unit_range(X: Any) -> bool:
    return bool(Bernoulli().encoding.accepts(np.array([X.min(), X.max()])).all())
