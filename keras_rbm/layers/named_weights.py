"""The layout of a layer's weights in saved files."""

from typing import Any

import keras
from keras import ops
from numpy.typing import NDArray

from keras_rbm.backend import Variable

FORMAT_VERSION = 1


class NamedWeights(keras.layers.Layer):
    """A layer whose weights are saved under their names, beside a format version.

    Keras numbers weights in their order of creation, so adding one would break older files.
    """

    _load_problem: str | None = None

    def add_weight(self, *args: Any, **kwargs: Any) -> Variable:
        """Keras would read it in half precision inside `call`, even with `autocast=False`."""
        return super().add_weight(*args, **{"autocast": False, **kwargs})

    def save_own_variables(self, store: Any) -> None:
        store["format_version"] = FORMAT_VERSION
        for weight in self.weights:
            store[weight.name] = ops.convert_to_numpy(weight)

    def load_own_variables(self, store: Any) -> None:
        # After a failure Keras tries again with an empty store, and reports only the last error.
        if len(store.keys()) or not self._load_problem:
            self._load_problem = self._problem_with(store)
        if self._load_problem:
            raise ValueError(self._load_problem)
        for weight in self.weights:
            weight.assign(store[weight.name])

    def _add(
        self, name: str, value: NDArray[Any], dtype: str | None = None, trainable: bool = False
    ) -> Variable:
        return self.add_weight(
            name=name,
            shape=value.shape,
            dtype=dtype,
            initializer=lambda shape, dtype: ops.convert_to_tensor(value.astype(dtype)),
            trainable=trainable,
        )

    def _problem_with(self, store: Any) -> str | None:
        saved = set(store.keys())
        if "format_version" in saved and (version := store["format_version"][()]) > FORMAT_VERSION:
            return (
                f"The file has keras_rbm format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade keras_rbm."
            )
        expected = {weight.name: tuple(weight.shape) for weight in self.weights}
        found = {name: tuple(store[name].shape) for name in saved - {"format_version"}}
        if found == expected:
            return None
        return (
            f"Layer {self.name!r} expected {dict(expected.items() - found.items())}, and the "
            f"file has {dict(found.items() - expected.items())}. Build the model with the "
            "arguments that it was saved with."
        )
