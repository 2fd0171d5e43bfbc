"""What layers of any depth share."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor
from keras_rbm.core import network
from keras_rbm.core.machine import Machine
from keras_rbm.core.mean_field import MeanField
from keras_rbm.layers import initialisation, learning, saving, settings
from keras_rbm.layers.store import Store
from keras_rbm.samplers.base import Sampler


class BoltzmannLayer(keras.layers.Layer):
    """Holds one machine in its `store`, and outputs the features of the machine's top layer."""

    _load_error: ValueError | None = None

    def __init__(
        self,
        counts: Sequence[int],
        inference: MeanField,
        generative_weight: float,
        options: dict[str, Any],
    ) -> None:
        ours, for_keras = settings.split(options)
        # Energies need the precision of the weights, whatever the policy computes in.
        super().__init__(**{**for_keras, "autocast": False})
        if self.dtype not in ("float32", "float64"):
            raise ValueError(f"The weights must be float32 or float64; received {self.dtype}.")
        self.store = Store(settings.Settings(counts, **ours), inference, self.dtype_policy)
        self._generative_weight = arguments.number("generative_weight", generative_weight)
        self.input_spec = keras.InputSpec(min_ndim=2)

    @property
    def sampler(self) -> Sampler:
        return self.store.settings.sampler

    def build(self, input_shape: Sequence[Any]) -> None:
        self.store.build(self, input_shape)

    def adapt(self, x: Any) -> None:
        """Initialises the layer from data, as a model's first `fit` does, building it if need be.

        That sets the biases, unless there is a `bias_initializer`, the location and scale of
        Gaussian units, and the centering offsets. In a trained layer only the offsets move, and
        its output stays the same.

        Args:
            x: Inputs to this layer, in any form that `RBM.fit` takes.
        """
        initialisation.meet(self, self.store.adapter(x, weighted=True), restarts=True)

    def machine(self) -> Machine:
        """The layer's parameters now, as a `Machine` that is differentiable in its weights."""
        return self.store.machine()

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = self.store.encode(inputs)
        if training and self.trainable:
            features, losses = learning.within_a_model(self.store, x, self._generative_weight)
            self.add_loss(losses)
        else:
            features = network.compiled_features((self.store.stage(),), x)
        if training:  # The output ignores some weights, and Keras warns of a missing gradient.
            features += 0 * sum(ops.sum(w.value) for w in self.trainable_weights if w.ndim == 1)
        return ops.cast(features, self.compute_dtype)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, int]:
        return input_shape[0], self.store.settings.features

    def count_params(self) -> int:
        """The values that define the layer, without the chains and the other training state."""
        total: int = super().count_params()
        return total - sum(math.prod(state.shape) for state in self.store.variables.states)

    def get_config(self) -> dict[str, Any]:
        own = {"generative_weight": self._generative_weight}
        return {**super().get_config(), **self.store.settings.config(), **own}

    def save_own_variables(self, store: Any) -> None:
        saving.save(self, self.store, store)

    def load_own_variables(self, store: Any) -> None:
        # After a failure Keras tries again with an empty store, and reports only the last error.
        if self._load_error and not len(store.keys()):
            raise self._load_error
        try:
            self._load_error = None
            saving.load(self, self.store, store)
        except ValueError as error:
            self._load_error = error
            raise
