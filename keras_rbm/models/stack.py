"""Greedy training of a stack of machines, inside one Keras `fit`."""

from collections.abc import Sequence
from typing import Any, Self

import keras

from keras_rbm._utils import arguments
from keras_rbm.backend import probability
from keras_rbm.layers import parameters
from keras_rbm.layers.base import BoltzmannLayer
from keras_rbm.models.base import BoltzmannModel
from keras_rbm.units.base import Values


@keras.saving.register_keras_serializable(package="keras_rbm")
class Stack(BoltzmannModel):
    """Layers that learn in turn, each from the features of those below. See `DBN`."""

    def __init__(
        self, stages: Sequence[BoltzmannLayer], *, propagate: str = "samples", **kwargs: Any
    ) -> None:
        arguments.choice("propagate", propagate, ("samples", "means"))
        super().__init__(stages, propagate, False, **kwargs)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        *args: Any,
        epochs_per_layer: int | Sequence[int] | None = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """Trains the layers in turn, bottom first. The other arguments are those of `RBM.fit`.

        Each layer starts with a fresh optimiser. The logs describe the layer that is learning.

        Args:
            epochs: Epochs in all, divided evenly. By default each layer has one.
            epochs_per_layer: One number or a list, instead of `epochs`. A layer with 0 is left as
                it is.
        """
        self._epochs_per_layer = tuple(_divided(epochs, epochs_per_layer, len(self.stages)))
        return super().fit(x, y, batch_size, sum(self._epochs_per_layer), *args, **kwargs)

    def train_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        raise ValueError("The layers learn in turn, so one batch cannot train them. Use `fit`.")

    def machine(self) -> Any:
        raise ValueError(
            "A directed model is not one machine. Each of its layers has one: use "
            "`model.stages[i].machine()`."
        )

    def free_energy(self, x: Any) -> Any:
        raise ValueError(
            "A directed model has no free energy. Score rows with `log_likelihood(x).per_row`."
        )

    def get_parameters(self) -> list[Values]:
        """For each coupling, bottom first, a dictionary as from `RBM.get_parameters`."""
        return [values for layer in self.stages for values in parameters.describe(layer.store)]

    def weight_distribution(self) -> list[probability.Normal]:
        """A TFP `Normal` for each uncertain kernel, bottom first."""
        return self._stages.posteriors()

    def get_config(self) -> dict[str, Any]:
        stages = [keras.saving.serialize_keras_object(layer) for layer in self.stages]
        return {**self._own_config(), "stages": stages}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        stages = {"stages": config["stages"]} if "stages" in config else {}
        return cls(**config | keras.saving.deserialize_keras_object(stages))

    def _own_config(self) -> dict[str, Any]:
        dtype = self.stages[0].get_config()["dtype"]
        own = {"name": self.name, "trainable": self.trainable, "dtype": dtype}
        return {**own, "propagate": self._trainer.propagate}


def _divided(epochs: int | None, per_layer: Any, layers: int) -> list[int]:
    if per_layer is not None:
        given = arguments.each("epochs_per_layer", per_layer, layers)
        each = [arguments.integer("epochs_per_layer", count, least=0) for count in given]
        if epochs not in (None, sum(each)):
            raise ValueError(
                f"`epochs_per_layer` adds up to {sum(each)}, and `epochs` is {epochs}. Leave "
                "`epochs` out."
            )
        return each
    epochs = layers if epochs is None else arguments.integer("epochs", epochs, least=0)
    if 0 < epochs < layers:
        raise ValueError(
            f"The epochs are divided among {layers} layers, so {epochs} would leave one untrained. "
            f"Pass at least {layers}, or `epochs_per_layer`."
        )
    return [epochs // layers + (index < epochs % layers) for index in range(layers)]
