"""A classifier's training rows, checked."""

from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm.data import checks, held_rows, labels


def labelled(classifier: keras.Model, x: Any, y: Any) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The rows that have a label, in the classifier's shape and dtype, and their classes."""
    if hasattr(classifier, "to_classifier"):
        raise ValueError("Expected a classifier. Pass the model's `to_classifier(classes)`.")
    given, shape = held_rows(x), classifier.input_shape[1:]
    checks.row_shape(given.shape[1:], shape)
    codes = labels.codes(y, given.shape[0], classifier.output_shape[-1])
    if not (known := codes != labels.NONE).any():
        raise ValueError("No row has a label: all are -1. Pass some classes in `y`.")
    rows = checks.dense(given if known.all() else given[known])
    rows = rows.astype(classifier.inputs[0].dtype, copy=False).reshape(-1, *shape)
    # A classifier from a model with `allow_missing` fills in NaN.
    gaps = np.isnan(rows).reshape(len(rows), -1).any(axis=1)
    outputs = backend.to_numpy(classifier(rows[np.argsort(~gaps)[:10]]))
    if np.isinf(rows).any() or (gaps.any() and np.isnan(outputs).any()):
        raise ValueError(
            "The data contains NaN or infinity. Fill those values or drop their rows. For NaN, the "
            "classifier may instead come from a model with `allow_missing=True`."
        )
    if outputs.min() < 0 or abs(outputs.sum(axis=-1) - 1).max() > 0.01:
        raise ValueError("The classifier must output probabilities. End it with a softmax.")
    return rows, codes[known]
