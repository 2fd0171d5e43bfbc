"""A SavedModel that holds a network's parameters and runs on TensorFlow alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core import imputation, network
from keras_rbm.core.network import Network

#: The name of each endpoint's result.
RESULTS = {
    "serve": "features",
    "reconstruct": "reconstruction",
    "free_energy": "free_energies",
    "impute": "imputed",
    "sample": "samples",
}


class _Endpoints(keras.layers.Layer):
    """Holds a copy of the parameters, so that no chains or optimiser state are exported."""

    def __init__(self, stages: Network, width: int, dtype: str) -> None:
        super().__init__(name="machine", dtype=dtype)
        variables = backend.map_tree(self._copy, stages)
        # Behind a function, since Keras would track the tuples as containers of its own.
        self._stages: Callable[[], Network] = lambda: backend.map_tree(backend.read, variables)
        self._width = width
        self.built = True

    def serve(self, x: Tensor) -> Tensor:
        return network.features(self._stages(), self._flat(x))

    def reconstruct(self, x: Tensor) -> Tensor:
        return self._like(x, network.reconstruct(self._stages(), self._flat(x)))

    def free_energy(self, x: Tensor) -> Tensor:
        return network.free_energy(self._stages(), self._flat(x))

    def impute(self, x: Tensor, steps: Tensor, seed: Tensor) -> Tensor:
        steps = ops.maximum(steps, 1)  # The mean of no steps would be NaN.
        filled = imputation.means(self._stages(), self._flat(x), steps, random.key(seed))
        return self._like(x, filled.rows)

    def sample(self, start: Tensor, steps: Tensor, seed: Tensor) -> Tensor:
        draws = network.continue_from(self._stages(), self._flat(start), steps, random.key(seed))
        return self._like(start, draws)

    def _flat(self, x: Tensor) -> Tensor:
        rows = ops.reshape(ops.cast(x, self.dtype), (ops.shape(x)[0], self._width))
        return network.encode(self._stages(), rows)

    def _like(self, x: Tensor, states: Tensor) -> Tensor:
        return ops.reshape(network.decode(self._stages(), states), ops.shape(x))

    def _copy(self, value: Tensor) -> backend.Variable:
        return self.add_weight(shape=value.shape, initializer=lambda shape, dtype: value)


def write(stages: Network, names: Sequence[str], rows: Any, dtype: str, path: str) -> None:
    """Writes the named endpoints, which take rows as described by the spec `rows`.

    Keras calls an endpoint's output `output_0`, and clients count on that being the only one. So
    each endpoint has a twin, in which the signature and its output are named after the result.
    """
    import tensorflow as tf

    endpoints = _Endpoints(stages, math.prod(rows.shape[1:]), dtype)
    x, start = (tf.TensorSpec(rows.shape, rows.dtype, name) for name in (rows.name, "start"))
    counts = [tf.TensorSpec((), "int32", name) for name in ("steps", "seed")]
    inputs = {"impute": [x, *counts], "sample": [start, *counts]}
    functions = {}
    for name in names:
        function, signature = getattr(endpoints, name), inputs.get(name, [x])
        functions[name] = function, signature
        functions[RESULTS[name]] = _named(RESULTS[name], function), signature
    write_endpoints(endpoints, functions, path)


def write_endpoints(
    layer: keras.Layer, functions: Mapping[str, tuple[Callable[..., Any], Any]], path: str
) -> None:
    """Writes functions of a layer's weights, each with the specs of its inputs."""
    import tensorflow as tf

    archive = keras.export.ExportArchive()
    archive.track(layer)
    # By default a program from JAX would run only on the kind of device that exported it.
    platforms = {"jax2tf_kwargs": {"native_serialization_platforms": ("cpu", "cuda")}}
    for name, (function, signature) in functions.items():
        archive.add_endpoint(name, function, signature, **platforms if backend.IS_JAX else {})
    # JAX cannot differentiate a loop whose length is an input, and would try to.
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    archive.write_out(path, options=options, verbose=False)


def _named(result: str, function: Callable[..., Tensor]) -> Callable[..., dict[str, Tensor]]:
    return lambda *inputs: {result: function(*inputs)}
