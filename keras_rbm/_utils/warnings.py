"""Warnings that name the user's own line, however deep they arise."""

import inspect
import warnings

# The packages whose frames lie between a user's call and a warning.
_BETWEEN = ("keras_rbm", "keras", "tensorflow_datasets", "contextlib")


class FitWarning(UserWarning):
    """A fit or an estimate is not to be trusted. The message says why, and what to do."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _BETWEEN:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
