"""Warnings that name the user's own line, however deep they arise."""

import inspect
import warnings

# The packages whose frames lie between a user's call and a warning.
_BETWEEN = ("keras_rbm", "keras", "tensorflow_datasets", "contextlib")


def warn(message: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _BETWEEN:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
