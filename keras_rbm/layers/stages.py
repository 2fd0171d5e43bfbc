"""A model's layers taken together: the network that they make, and what it can do."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend, random
from keras_rbm.backend import Tensor, probability
from keras_rbm.core import labels, network
from keras_rbm.core.network import Network
from keras_rbm.data.adapter import Adapter
from keras_rbm.layers.base import BoltzmannLayer
from keras_rbm.likelihood import pseudo

_pseudo_likelihood = backend.jit(pseudo.pseudo_likelihood)


class Stages:
    """A view of layers of which each models the features of the one below.

    With a `label`, its network is that given this class. With a `field`, the top machine's visible
    units feel that.
    """

    def __init__(
        self,
        layers: Sequence[BoltzmannLayer],
        label: int | None = None,
        field: NDArray[Any] | None = None,
    ) -> None:
        self.layers, self.label, self._field = layers, label, field
        self.stores = tuple(layer.store for layer in layers)
        self.bottom, self.top = self.stores[0], self.stores[-1]

    def network(self, key: Tensor | None = None) -> Network:
        """The parameters now. Uncertain kernels are drawn with `key`, or are their means."""
        *below, top = (
            store.stage(None if key is None else random.fold(key, index))
            for index, store in enumerate(self.stores)
        )
        label = None if self.label is None else ops.convert_to_tensor(self.label, "int32")
        machine = labels.clamped(top.machine, label)
        if self._field is not None:
            visible = machine.layers[0].shifted(ops.convert_to_tensor(self._field, self.top.dtype))
            machine = machine.replace(layers=(visible, *machine.layers[1:]))
        return *below, top._replace(machine=machine)

    def adapter(self, x: Any, y: Any = None, sample_weight: Any = None, **changes: Any) -> Adapter:
        """Data for layers that must have weights already."""
        self.bottom.require_built()
        return self.bottom.adapter(x, y, sample_weight, **changes)

    @backend.full_precision()
    def map(
        self, function: Callable[[Network, Tensor], Tensor], batches: Iterable[NDArray[Any]]
    ) -> NDArray[Any]:
        """A function of the network and of visible states, on every row."""
        stages = self.network()
        return np.concatenate([network.on_rows(function, stages, batch) for batch in batches])

    def posteriors(self) -> list[probability.Normal]:
        if not (found := [law for store in self.stores for law in store.weights.posteriors()]):
            raise ValueError("The weights are certain. Make a model with weight_uncertainty=True.")
        return found

    def pseudo_likelihoods(self, batches: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """Those of an RBM. A value between a unit's states scores its cross-entropy."""
        return self.map(lambda stages, x: _pseudo_likelihood(stages[0].machine, x), batches)

    def has_pseudo_likelihood(self) -> bool:
        settings = self.bottom.settings
        plain = not (settings.dropout or settings.allow_missing)
        return pseudo.suits(settings.types[0]) and len(settings.types) == 2 and plain

    def has_way_down(self) -> bool:
        return all(store.settings.types[-1].features_are_signals for store in self.stores[:-1])

    def require_way_down(self) -> None:
        if not self.has_way_down():
            raise ValueError(
                "Above spike-and-slab units this model knows the spikes alone, so it cannot "
                "generate or score data. Use `predict` or `to_classifier`."
            )

    def require_arrays(self) -> None:
        """For a model that is to run without this package."""
        if self.bottom.settings.has_table:
            raise ValueError(
                "A table's cells are encoded by pandas, which an exported model or a classifier "
                "cannot run. Use `save`; to classify, impute the label's column, or train any "
                "classifier on `predict(frame)`."
            )

    def require_likelihood(self) -> None:
        if self.bottom.no_likelihood:
            raise ValueError(self.bottom.no_likelihood)
        self.bottom.require_built()
        self.require_way_down()
        if any(store.settings.dropout for store in self.stores):
            raise ValueError(
                "A dropout model is a mixture over masks, each with its own Z, so it has no "
                "likelihood to report. Compare it by reconstruction or by a classifier's accuracy."
            )
        if self.bottom.settings.sampler.visible_transform:
            raise ValueError(
                "Chains with a `visible_transform` do not follow the model's energy, so no "
                'likelihood describes them. For a rectifier with one, use "truncated_gaussian".'
            )
