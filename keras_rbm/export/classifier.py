"""A network's features under a softmax, in stock Keras."""

import itertools
from collections.abc import Sequence

import keras

from keras_rbm.backend import Tensor
from keras_rbm.export import tracing
from keras_rbm.network import Network


def to_classifier(
    stages: Network, row_shape: Sequence[int], classes: int, dropout: float, dtype: str, seed: int
) -> keras.Model:
    """The features under a new softmax layer, with copied weights."""
    seeds = itertools.count(seed)
    head = keras.layers.Dense(
        classes,
        "softmax",
        kernel_initializer=keras.initializers.GlorotUniform(seed=next(seeds)),
        dtype=dtype,
        name="probabilities",
    )

    def drop(x: Tensor) -> Tensor:
        return keras.layers.Dropout(dropout, seed=next(seeds), dtype=dtype)(x) if dropout else x

    inputs = keras.Input(row_shape, dtype=dtype, name="x")
    features = tracing.features(stages, inputs, dtype, drop)
    return tracing.model(inputs, head(drop(features)), "classifier")
