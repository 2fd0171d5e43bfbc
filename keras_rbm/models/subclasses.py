"""Saving the arguments and the weights that a subclass adds."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_rbm import backend
from keras_rbm._utils import warnings
from keras_rbm._utils.configurable import argument_names
from keras_rbm.backend import Variable


def warn_of_lost_arguments(model: keras.Model) -> None:
    """A subclass's further arguments are saved only if it extends `get_config`."""
    ours = next(each for each in type(model).__mro__ if each.__module__.startswith("keras_rbm."))
    kept = {*argument_names(ours), *model.get_config()}
    if lost := [name for name in argument_names(type(model)) if name not in kept]:
        warnings.warn(
            f"The file will lack the arguments {lost} of {type(model).__name__}, so a loaded model "
            "will not have their values. Add them to `get_config`."
        )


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
