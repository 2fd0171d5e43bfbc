from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras

from keras_rbm._utils import arguments
from keras_rbm.backend import probability
from keras_rbm.layers import parameters
from keras_rbm.layers.dbm import DBMLayer
from keras_rbm.models import pretraining
from keras_rbm.models.base import in_scope
from keras_rbm.models.undirected import UndirectedModel
from keras_rbm.units.base import Values


@keras.saving.register_keras_serializable(package="keras_rbm")
class DBM(UndirectedModel):
    """A deep Boltzmann machine: layers of hidden units, each coupled to its neighbours.

    `fit` trains all layers together. It infers the hidden layers by mean field, and takes the
    negative phase from persistent or tempered chains, by default of five sweeps. The default
    optimiser also brings in a term that keeps the upper layers at work.

    Args:
        units: Size of each hidden layer, bottom first.
        mean_field_steps: The most sweeps of mean field.
        mean_field_tolerance: A row has converged once no mean of it moves by more than this.
        **options: Any other argument of `RBM` but `dropout`. `hidden` and `coupling` may also be
            lists, with one for each layer.

    Attributes:
        layer: The `DBMLayer` that owns the weights.

    Examples:
        >>> dbm = DBM([500, 1000], seed=0)
        >>> dbm.compile()
        >>> dbm.fit(x, epochs=20)

    Salakhutdinov and Hinton (2009), Deep Boltzmann machines.
    """

    def __init__(
        self,
        units: Sequence[int],
        *,
        mean_field_steps: int = 10,
        mean_field_tolerance: float = 1e-3,
        **options: Any,
    ) -> None:
        inference = {
            "mean_field_steps": mean_field_steps,
            "mean_field_tolerance": mean_field_tolerance,
        }
        super().__init__(DBMLayer, {"units": units, **inference, **options})

    @classmethod
    def from_parameters(
        cls,
        values: Sequence[Mapping[str, Any]],
        *,
        row_shape: Sequence[int] | None = None,
        **options: Any,
    ) -> Self:
        """A built model from a list as `get_parameters` returns; see `RBM.from_parameters`."""
        width, counts = parameters.counts(values, options)
        return cls._from_values(counts, values, row_shape or [width], options)

    @in_scope
    def pretrain(
        self, x: Any, epochs: int | Sequence[int] = 1, *, optimizer: Any = None, **fit_options: Any
    ) -> keras.callbacks.History:
        """Replaces the parameters with those of RBMs that are trained in turn, by CD-1.

        The end RBMs double their kernel towards the inside, and the others are halved afterwards.

        Args:
            x: Training data, as for `fit`.
            epochs: Epochs for each layer, as one number or a list.
            optimizer: A new Keras optimiser for the RBMs, or None for the default.
            **fit_options: Further arguments of `RBM.fit`. Callbacks see the RBMs, not this model.
        """
        stack = pretraining.stack_for(self.layer.store)
        if self.built:
            stack.build((None, *self.layer.store.row_shape))
        stack.compile(optimizer)
        each = [
            arguments.integer("epochs", n)
            for n in arguments.each("epochs", epochs, len(stack.stages))
        ]
        history = stack.fit(x, epochs_per_layer=each, **fit_options)
        stores = [stage.store for stage in stack.stages]
        if not stores[-1].has_seen_data():
            raise ValueError("A callback stopped pretraining below the top layer. Leave it out.")
        if not self.built:
            self.layer.store.settings.size_visible(stores[0].settings.types[0])
            self.build((None, *stores[0].row_shape))
        pretraining.transfer(stores, self.layer.store)
        return history

    def get_parameters(self) -> list[Values]:
        """For each coupling, bottom first, a dictionary as from `RBM.get_parameters`.

        A layer's values stand once, so only the first dictionary has the `visible_` ones.
        """
        values: list[Values] = self.layer.get_parameters()
        return values

    def weight_distribution(self) -> list[probability.Normal]:
        """A TFP `Normal` for each uncertain kernel, bottom first."""
        return self._stages.posteriors()
