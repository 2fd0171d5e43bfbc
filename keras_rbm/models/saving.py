"""Files that are never left half written, and the weights and layers that a subclass adds."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras

from keras_rbm import backend
from keras_rbm._utils import files, warnings
from keras_rbm._utils.configurable import argument_names
from keras_rbm.backend import Variable


def write(
    method: Callable[..., Any], filepath: Any, overwrite: bool, *args: Any, **kw: Any
) -> None:
    """Calls one of Keras's saving methods on a staged path."""
    if not overwrite:  # Keras has to see the target in order to ask about it.
        method(filepath, overwrite, *args, **kw)
        return
    with files.staged(filepath) as path:
        method(path, overwrite, *args, **kw)


def warn_of_lost_arguments(model: keras.Model) -> None:
    """A subclass's further arguments are saved only if it extends `get_config`."""
    ours = next(each for each in type(model).__mro__ if each.__module__.startswith("keras_rbm."))
    kept = {*argument_names(ours), *model.get_config()}
    if lost := [name for name in argument_names(type(model)) if name not in kept]:
        warnings.warn(
            f"The file will lack the arguments {lost} of {type(model).__name__}, so a loaded model "
            "will not have their values. Add them to `get_config`."
        )


@contextlib.contextmanager
def undone_on_failure(model: keras.Model) -> Iterator[None]:
    """Surrounds `load_weights`."""
    variables = [*model.weights, *(model.optimizer.variables if model.compiled else ())]
    before = [backend.to_numpy(variable) for variable in variables]
    try:
        yield
    except Exception as error:
        for variable, value in zip(variables, before, strict=True):
            variable.assign(value)
        error.add_note(
            "The model is as it was. `load_weights` needs a whole file from `save` or "
            "`save_weights` of a model with the same arguments; copy or save it again."
        )
        raise


def save_added(weights: Sequence[Variable], file: Any) -> None:
    for number, weight in enumerate(weights):
        file[str(number)] = backend.to_numpy(weight)


def load_added(weights: Sequence[Variable], file: Any) -> None:
    names = [weight.name for weight in weights]
    if weights and not len(file.keys()):  # As in every file of the first release.
        warnings.warn(f"The file lacks the subclass's weights {names}. They keep their values.")
        return
    if len(file.keys()) != len(weights):
        raise ValueError(
            f"The file has {len(file.keys())} weights of a subclass, and this model adds "
            f"{len(weights)}: {names}. Load it with the class that it was saved from."
        )
    for number, weight in enumerate(weights):
        weight.assign(file[str(number)])
