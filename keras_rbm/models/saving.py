"""Saving and loading that leave neither a file nor a model half written."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import keras

from keras_rbm import backend
from keras_rbm._utils import files


def write(
    method: Callable[..., Any], filepath: Any, overwrite: bool, *args: Any, **kw: Any
) -> None:
    """Calls one of Keras's saving methods on a staged path."""
    if not overwrite:  # Keras has to see the target in order to ask about it.
        method(filepath, overwrite, *args, **kw)
        return
    with files.staged(filepath) as path:
        method(path, overwrite, *args, **kw)


@contextlib.contextmanager
def undone_on_failure(model: keras.Model) -> Iterator[None]:
    """Surrounds `load_weights`."""
    variables = [*model.weights, *(model.optimizer.variables if model.compiled else ())]
    before = [backend.to_numpy(variable) for variable in variables]
    bottom = model.stages[0].store
    names = bottom.column_names
    try:
        yield
    except BaseException as error:  # Ctrl-C too.
        for variable, value in zip(variables, before, strict=True):
            variable.assign(value)
        bottom.column_names = names
        error.add_note(
            "The model is as it was. `load_weights` needs a whole file from `save` or "
            "`save_weights` of a model with the same arguments; copy or save it again."
        )
        raise
