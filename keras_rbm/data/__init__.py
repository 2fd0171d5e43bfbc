"""Data adapters: from data as users hold it to checked batches."""

import dataclasses
import sys
from collections.abc import Iterator, Sized
from typing import Any

import keras

from keras_rbm.data import checks, streams
from keras_rbm.data.adapter import Adapter
from keras_rbm.data.arrays import ArrayAdapter
from keras_rbm.data.batch import Batch
from keras_rbm.data.schema import Schema
from keras_rbm.units.table import Table


def adapter_for(data: Any, schema: Schema, y: Any = None, sample_weight: Any = None) -> Adapter:
    """Checks an array in full, or a stream's first batch, against the schema."""
    x, labels, weights = Batch.of(data)
    if sample_weight is not None:
        if weights is not None:
            raise ValueError("The data has weights already. Leave `sample_weight` out.")
        weights = sample_weight
    if isinstance(schema.units, Table):
        counted = weights is not None and schema.weighted and isinstance(x, Sized)
        units, x = schema.units.read(x, checks.sample_weights(weights, len(x)) if counted else None)
        schema = dataclasses.replace(schema, units=units)
    if adapter := _stream_adapter(x):
        if weights is not None:
            raise ValueError(
                "`sample_weight` needs an array. Have a stream yield (x, label, weights), with "
                "any label."
            )
        return adapter(x, schema)
    return ArrayAdapter(Batch(x, labels if y is None else y, weights), schema)


def held_rows(x: Any) -> Any:
    """`checks.as_array`, for a call that takes no stream."""
    if _stream_adapter(x):
        raise ValueError(
            f"Expected rows in memory; received a {type(x).__name__}. Pass an array, a list, a "
            "sparse matrix or a DataFrame."
        )
    return checks.as_array(x)


def _stream_adapter(x: Any) -> type[Adapter] | None:
    # Whoever holds a tf.data.Dataset has imported TensorFlow; JAX users may not have it.
    datasets = tf.data.Dataset if (tf := sys.modules.get("tensorflow")) else ()
    kinds: list[tuple[Any, type[Adapter]]] = [
        (datasets, streams.DatasetAdapter),
        (keras.utils.PyDataset, streams.PyDatasetAdapter),
        (Iterator, streams.GeneratorAdapter),
    ]
    return next((adapter for kind, adapter in kinds if isinstance(x, kind)), None)
