"""A summary that tells a model's own size from that of its training state."""

import logging
import math
from collections.abc import Sequence

import keras

from keras_rbm.backend import Variable


def size(variables: Sequence[Variable]) -> int:
    return sum(math.prod(variable.shape) for variable in variables)


def show(text: str) -> None:
    """Prints, or logs where Keras does."""
    if keras.config.is_interactive_logging_enabled():
        print(text, end="")
    else:
        logging.getLogger("absl").info(text)


def with_own_totals(model: keras.Model, text: str) -> str:
    """Keras's summary, with totals that leave out the chains and the optimiser."""
    if not model.built:
        return text
    own, trainable = model.count_params(), size(model.trainable_weights)
    state = size([*model.weights, *(model.optimizer.variables if model.compiled else ())]) - own
    return (
        f"{text.partition(' Total params: ')[0]}"
        f" Total params: {own:,} (the model's own size)\n"
        f" Trainable params: {trainable:,} (changed by the optimiser)\n"
        f" Non-trainable params: {own - trainable:,} (frozen, or set from the data)\n"
        f" Training state: {state:,} (chains, running means and the optimiser's values)\n"
    )
