"""A network's features under a softmax, in stock Keras."""

import dataclasses
import itertools
from typing import Any

import keras
import numpy as np

from keras_rbm import backend
from keras_rbm._utils import arguments, limits
from keras_rbm.backend import Tensor
from keras_rbm.core.network import Stage
from keras_rbm.export import tracing
from keras_rbm.export.uncertain import UncertainClassifier
from keras_rbm.layers.stages import Stages

# The standard deviation that an uncertain softmax's weights start with.
_HEAD_SCALE = 0.03


@backend.full_precision()
def to_classifier(stages: Stages, classes: int, dropout: float, top_down: bool) -> keras.Model:
    """The features under a new softmax layer, with copied weights."""
    whole, bottom, dtype = stages.network(), stages.bottom, stages.bottom.dtype
    classes = arguments.integer("classes", classes, least=2)
    limits.require("classes", classes, stages.top.settings.features, "Lower `classes`.")
    dropout = arguments.fraction("dropout", dropout)
    if not arguments.flag("top_down", top_down):  # The first sweep reads constants from above.
        whole = tuple(Stage(own, dataclasses.replace(how, steps=1)) for own, how in whole)
    seeds = itertools.count(int(backend.to_numpy(bottom.key("classifier"))[0]) % 2**30)
    head = keras.layers.Dense(
        classes,
        "softmax",
        kernel_initializer=keras.initializers.GlorotUniform(seed=next(seeds)),
        dtype=dtype,
        name="probabilities",
    )

    def drop(x: Tensor) -> Tensor:
        return keras.layers.Dropout(dropout, seed=next(seeds), dtype=dtype)(x) if dropout else x

    inputs = keras.Input(bottom.row_shape, dtype=dtype, name="x")
    features = tracing.features(whole, inputs, dtype, drop)
    return tracing.model(inputs, head(drop(features)), "classifier")


@backend.full_precision()
def uncertain(stages: Stages, classes: int, dropout: float, top_down: bool) -> UncertainClassifier:
    """The same, with the distribution of each uncertain kernel."""
    stages.posteriors()
    network, numbers = to_classifier(stages, classes, dropout, top_down), itertools.count(1)
    scales: dict[str, Any] = {}
    names = {layer.name for layer in network.layers}
    for weights in (store.weights for store in stages.stores):
        spreads = [law.stddev() for law in weights.posteriors()]
        for coupling in weights.couplings(spreads or None):
            name, matrix = f"hidden{next(numbers)}", backend.to_numpy(coupling.matrix())
            both = {name: matrix, f"{name}_down": matrix.T} if spreads else {}
            # A coupling of the user's may leave entries at 0.
            scales |= {key: np.maximum(abs(both[key]), 1e-6) for key in both if key in names}
    seed = int(backend.to_numpy(stages.bottom.key("classifier"))[1])
    model = UncertainClassifier(network, [*scales, "probabilities"], seed, name=network.name)
    model.start_from([*scales.values(), _HEAD_SCALE])
    return model


@backend.full_precision()
def of_labelled(stages: Stages) -> keras.Model:
    """A network whose features are class probabilities already, with copied weights."""
    whole, bottom = stages.network(), stages.bottom
    inputs = keras.Input(bottom.row_shape, dtype=bottom.dtype, name="x")
    return tracing.model(inputs, tracing.features(whole, inputs, bottom.dtype), "classifier")
