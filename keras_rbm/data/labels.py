"""Class labels as users hold them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_rbm.data import checks

#: The code of a row that has no label.
NONE = -1


def codes(y: Any, rows: int, classes: int) -> NDArray[np.int32]:
    """Each row's class, from integers or one-hot rows. A row may have none."""
    wanted = (
        f"Expected one label for each of {rows} rows, as an integer from 0 to {classes - 1} or "
        "one-hot, with -1 for a row that has none"
    )
    if y is None:
        raise ValueError(f"{wanted}; received no labels. Pass `y`, or batches of (x, y).")
    try:
        flat = not hasattr(y, "toarray") and np.ndim(y) == 1
        column = (
            y.to_frame() if hasattr(y, "to_frame") else np.ma.asanyarray(y)[:, None] if flat else y
        )
        given = checks.dense(checks.as_array(column))
    except ValueError as error:
        raise ValueError(
            f"{wanted}; received values that are not such numbers. Encode the classes that way, "
            "as scikit-learn's `LabelEncoder` does."
        ) from error
    found = given.astype("float64")
    if found.shape == (rows, classes) and np.isin(found, (0, 1)).all() and found.sum(1).max() <= 1:
        found = np.where(found.any(axis=1), found.argmax(axis=1), NONE)
    found = np.where(np.isnan(found), NONE, found).ravel()
    if found.size != rows or not np.isin(found, np.arange(NONE, classes)).all():
        raise ValueError(
            f"{wanted}; received shape {np.shape(y)} with the values "
            f"{np.unique(given)[:12].tolist()}. Encode the classes that way."
        )
    return found.astype("int32")
