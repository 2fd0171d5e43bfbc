from typing import Any

import keras

from keras_rbm._utils import arguments
from keras_rbm.core.mean_field import MeanField
from keras_rbm.layers import parameters
from keras_rbm.layers.base import BoltzmannLayer
from keras_rbm.units.base import Values


@keras.saving.register_keras_serializable(package="keras_rbm")
class RBMLayer(BoltzmannLayer):
    """A restricted Boltzmann machine as a layer, whose output is the hidden means.

    With Bernoulli units that is sigmoid(Wᵀv + b). Inputs of shape (rows, ...) are flattened, and
    the output has shape (rows, units).

    In an ordinary model the layer learns by backpropagation, under its weight noise and dropout if
    it has any. With `generative_weight` it also learns the distribution of its inputs, which must
    then suit the visible units.

    Args:
        units: Number of hidden units.
        generative_weight: Weight of the contrastive objective, added as a loss while training.
            It sends no gradient to earlier layers.
        **options: Any other argument of `keras_rbm.RBM`.

    Examples:
        >>> model = keras.Sequential([
        ...     keras.Input((28, 28)),
        ...     RBMLayer(500, generative_weight=0.1),
        ...     keras.layers.Dense(10, activation="softmax"),
        ... ])
    """

    def __init__(self, units: int, *, generative_weight: float = 0.0, **options: Any) -> None:
        counts = [arguments.integer("units", units)]
        super().__init__(counts, MeanField(), generative_weight, options)

    @property
    def units(self) -> int:
        return self.store.settings.counts[0]

    def get_parameters(self) -> Values:
        """As `RBM.get_parameters`."""
        return parameters.describe(self.store)[0]

    def get_config(self) -> dict[str, Any]:
        return {"units": self.units, **super().get_config()}
