"""Greedy training of a stack of machines, inside one Keras `fit`."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
from keras import ops

from keras_rbm import arguments, backend, cautions, distributions, network, noise
from keras_rbm.backend import Tensor
from keras_rbm.data import sources
from keras_rbm.data.checks import Batch
from keras_rbm.layers.base import BoltzmannLayer
from keras_rbm.models.generative import GenerativeModel
from keras_rbm.training import supervisor
from keras_rbm.units.base import Values


@keras.saving.register_keras_serializable(package="keras_rbm")
class Stack(GenerativeModel):
    """Layers that learn in turn, each from the features of those below. See `DBN`."""

    def __init__(
        self, stages: Sequence[BoltzmannLayer], *, propagate: str = "samples", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        arguments.choice("propagate", propagate, ("samples", "means"))
        self._propagate = propagate
        self.stages = list(stages)
        self._current = len(stages) - 1
        self._shares: list[int] | None = None
        self._add_monitors(with_pseudo_likelihood=False)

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
            epochs: Epochs in all, shared evenly. By default each layer has one.
            epochs_per_layer: One number or a list, instead of `epochs`. A layer with 0 is left as
                it is.
        """
        self._shares = _share(epochs, epochs_per_layer, len(self.stages))
        self._require_ready("fit")
        # Taken now, before a callback can lower the rate.
        kind, config = type(self.optimizer), self.optimizer.get_config()
        self._fresh_optimizer: Callable[[], Any] = lambda: kind.from_config(dict(config))
        try:
            return super().fit(x, y, batch_size, sum(self._shares), *args, **kwargs)
        finally:
            self._current = len(self.stages) - 1

    def train_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        raise ValueError("The layers learn in turn, so one batch cannot train them. Use `fit`.")

    def free_energy(self, x: Any) -> Any:
        raise ValueError(
            "A directed model has no free energy. Score rows with `log_likelihood(x).per_row`."
        )

    def get_parameters(self) -> list[Values]:
        """For each coupling, bottom first, a dictionary as from `RBM.get_parameters`."""
        return [values for layer in self.stages for values in layer._parameters()]

    def weight_distribution(self) -> list[distributions.Normal]:
        """A TFP `Normal` for each uncertain kernel, bottom first."""
        return self._distributions()

    def get_config(self) -> dict[str, Any]:
        stages = [keras.saving.serialize_keras_object(layer) for layer in self.stages]
        return {**self._own_config(), "stages": stages}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        stages = {"stages": config["stages"]} if "stages" in config else {}
        return cls(**config | keras.saving.deserialize_keras_object(stages))

    def _own_config(self) -> dict[str, Any]:
        dtype = self._bottom().get_config()["dtype"]
        own = {"name": self.name, "trainable": self.trainable, "dtype": dtype}
        return {**own, "propagate": self._propagate}

    def _stack(self) -> Sequence[BoltzmannLayer]:
        return self.stages

    def _learner(self) -> BoltzmannLayer:
        return self.stages[self._current]

    def _input_to_learner(self, x: Tensor, training: bool) -> Tensor:
        if training and self._propagate == "samples":
            return self._drawn_input(x, self._learner()._step_key("inputs"))
        return network.features(self._below(), x)

    def _below(self) -> network.Network:
        return tuple(layer._stage() for layer in self.stages[: self._current])

    def _drawn_input(self, x: Tensor, key: Tensor) -> Tensor:
        if below := self._below():
            bottom = below[0].machine.for_rows(ops.shape(x)[0], noise.fold(key, len(below)))
            x = self._bottom()._completed(bottom, x, noise.fold(key, len(below) + 1))
        return network.sample_features(network.whole(below), x, key)

    def _check_callbacks(self, callbacks: Sequence[Any]) -> None:
        super()._check_callbacks(callbacks)
        judges = [type(callback).__name__ for callback in supervisor.judges(callbacks)]
        if judges and sum(map(bool, self._shares or ())) > 1:
            cautions.warn(
                f"{judges} would compare logs from different layers, and can leave the upper ones "
                "untrained. Train one layer in each `fit`, as in `epochs_per_layer=[0, 20]`."
            )

    def _epochs_per_stage(self, epochs: int) -> Sequence[int]:
        assert self._shares is not None
        return self._shares

    def _enter_stage(self, source: sources.Source, index: int, first_epoch: bool) -> None:
        self._current = index
        if not (layer := self._learner())._has_seen_data():
            below, key = self._below(), layer._key("inputs")

            def inputs(count: int, batch: Batch) -> Batch:
                x = network.encode(below, ops.convert_to_tensor(batch.x))
                drawn = network.sample_features(below, x, noise.fold(key, count))
                return batch._replace(x=backend.to_numpy(drawn))

            layer._adapt(itertools.starmap(inputs, enumerate(source.survey())), source)
        if first_epoch:
            fresh = self._fresh_optimizer()
            fresh.build(self.trainable_variables)
            for variable, start in zip(self.optimizer.variables, fresh.variables, strict=True):
                variable.assign(start)


def _share(epochs: int | None, per_layer: Any, layers: int) -> list[int]:
    if per_layer is not None:
        given = arguments.each("epochs_per_layer", per_layer, layers)
        shares = [arguments.integer("epochs_per_layer", count, least=0) for count in given]
        if epochs not in (None, sum(shares)):
            raise ValueError(
                f"`epochs_per_layer` adds up to {sum(shares)}, and `epochs` is {epochs}. Leave "
                "`epochs` out."
            )
        return shares
    epochs = layers if epochs is None else arguments.integer("epochs", epochs, least=0)
    if 0 < epochs < layers:
        raise ValueError(
            f"The epochs are shared among {layers} layers, so {epochs} would leave one untrained. "
            f"Pass at least {layers}, or `epochs_per_layer`."
        )
    return [epochs // layers + (index < epochs % layers) for index in range(layers)]
