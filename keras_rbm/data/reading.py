"""Chooses the source for data as a user holds it."""

import sys
from collections.abc import Iterator
from typing import Any

import keras

from keras_rbm.data import streams
from keras_rbm.data.arrays import ArraySource
from keras_rbm.data.checks import Batch
from keras_rbm.data.schema import Schema
from keras_rbm.data.sources import Source


def read(data: Any, schema: Schema, sample_weight: Any = None) -> Source:
    """Checks an array in full, or a stream's first batch, against the schema."""
    x, weights = Batch.of(data)
    if sample_weight is not None:
        if weights is not None:
            raise ValueError("The data has weights already. Leave `sample_weight` out.")
        weights = sample_weight
    # Whoever holds a tf.data.Dataset has imported TensorFlow; JAX users may not have it.
    datasets = tf.data.Dataset if (tf := sys.modules.get("tensorflow")) else ()
    kinds: list[tuple[Any, type[Source]]] = [
        (datasets, streams.DatasetSource),
        (keras.utils.PyDataset, streams.PyDatasetSource),
        (Iterator, streams.GeneratorSource),
    ]
    for kind, source in kinds:
        if isinstance(x, kind):
            if weights is not None:
                raise ValueError(
                    "`sample_weight` needs an array. Have a stream yield (x, label, weights), with "
                    "any label."
                )
            return source(x, schema)
    return ArraySource(Batch(x, weights), schema)
