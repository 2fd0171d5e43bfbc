from collections.abc import Sequence
from typing import Any

import keras

from keras_rbm._utils import arguments
from keras_rbm.core.mean_field import MeanField
from keras_rbm.layers import parameters
from keras_rbm.layers.base import BoltzmannLayer
from keras_rbm.units.base import Values


@keras.saving.register_keras_serializable(package="keras_rbm")
class DBMLayer(BoltzmannLayer):
    """A deep Boltzmann machine as a layer, whose output is the top layer's mean-field means.

    It learns as `RBMLayer` does. Backpropagation runs through every sweep of mean field.

    Args:
        units: Size of each hidden layer, bottom first.
        mean_field_steps: As for `keras_rbm.DBM`; so is `mean_field_tolerance`.
        generative_weight: As for `RBMLayer`.
        **options: Any other argument of `keras_rbm.DBM`.
    """

    def __init__(
        self,
        units: Sequence[int],
        *,
        mean_field_steps: int = 10,
        mean_field_tolerance: float = 1e-3,
        generative_weight: float = 0.0,
        **options: Any,
    ) -> None:
        inference = MeanField(
            arguments.integer("mean_field_steps", mean_field_steps),
            arguments.number("mean_field_tolerance", mean_field_tolerance),
        )
        super().__init__(arguments.sizes("units", units), inference, generative_weight, options)

    @property
    def units(self) -> list[int]:
        return list(self.store.settings.counts)

    def get_parameters(self) -> list[Values]:
        """As `DBM.get_parameters`."""
        return parameters.describe(self.store)

    def get_config(self) -> dict[str, Any]:
        return {
            "units": self.units,
            "mean_field_steps": self.store.inference.steps,
            "mean_field_tolerance": self.store.inference.tolerance,
            **super().get_config(),
        }
