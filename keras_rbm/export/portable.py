"""A network's features as an ONNX or a LiteRT file."""

import os
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm import backend
from keras_rbm.core.network import Network
from keras_rbm.export import tracing

FORMATS = ("onnx", "litert")


def check(format: str, endpoints: Sequence[str], dtype: str, filepath: Any) -> None:
    """Raises if the file could not be written, or would not run."""
    if others := [name for name in endpoints if name != "serve"]:
        raise ValueError(
            f"The format {format!r} holds the features alone; received the endpoints {others}. "
            'Pass format="tf_saved_model" for those. A sampler would convert and then fail to run.'
        )
    if backend.IS_JAX:
        raise ValueError(
            f"The format {format!r} is converted from TensorFlow, and the backend is JAX. Save the "
            "model, and export it from a program that has KERAS_BACKEND=tensorflow."
        )
    if format == "litert" and dtype != "float32":
        raise ValueError(
            f"LiteRT computes in float32, and the model in {dtype}. Make a float32 copy with "
            "`from_parameters`, or export to another format."
        )
    if format == "litert" and not os.fspath(filepath).endswith(".tflite"):
        raise ValueError(f"A LiteRT file's name must end in `.tflite`; received {filepath}.")


def write(stages: Network, format: str, rows: Any, dtype: str, path: str) -> None:
    """Writes a file whose input is described by the spec `rows`, and whose output is "features"."""
    import tensorflow as tf

    x = keras.Input(batch_shape=rows.shape, dtype=rows.dtype, name=rows.name)
    outputs = {"features": tracing.features(stages, ops.cast(x, dtype), dtype)}
    model = tracing.model(x, outputs, "machine")
    # Keras would also allow TensorFlow's own operations, which LiteRT's interpreter lacks.
    builtins = {"target_spec": {"supported_ops": [tf.lite.OpsSet.TFLITE_BUILTINS]}}
    options = builtins if format == "litert" else {}
    model.export(path, format, verbose=False, input_signature=[rows], **options)
