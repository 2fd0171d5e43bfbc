"""The variables behind a machine."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_rbm import backend, distributions, gauge, noise, normalisable
from keras_rbm.backend import Tensor, Variable
from keras_rbm.couplings.dense import Dense
from keras_rbm.couplings.uncertainty import rho_for
from keras_rbm.layers import constraints, paces
from keras_rbm.layers.named_weights import NamedWeights
from keras_rbm.layers.offsets import Offsets
from keras_rbm.layers.settings import Settings
from keras_rbm.machine import Machine
from keras_rbm.samplers.base import Layout


class MachineWeights:
    """Adds a machine's parameters to a layer, and reads and writes them as a whole.

    Keras saves an optimiser's slots by position, so the order of the trainable ones is fixed.
    """

    def __init__(
        self,
        owner: NamedWeights,
        settings: Settings,
        width: int,
        coupling: type[Dense],
        seed: int,
    ) -> None:
        self._settings, self._coupling, self._dtype = settings, coupling, owner.dtype
        counts = (width, *settings.counts)
        self.sizes = tuple(u.signals(n) for n, u in zip(counts, settings.types, strict=True))
        self._masks = [
            None
            if mask is None
            else constraints.expanded(mask, settings.types[i:][:2], counts[i:][:2])
            for i, mask in enumerate(settings.masks)
        ]
        names = ["visible", *_numbered("hidden", len(settings.counts))]
        seeds = iter(np.random.default_rng(seed).integers(2**30, size=2 * len(names)).tolist())

        self.kernels: list[Variable] = []
        self.rhos: list[Variable] = []
        for index, name in enumerate(_numbered("kernel", len(settings.counts))):
            self._add_kernel(owner, name, index, next(seeds))

        self._units: list[dict[str, Variable]] = []
        for name, count, units in zip(names, counts, settings.types, strict=True):
            initializer = settings.bias_initializer or keras.initializers.Zeros()
            bias = owner.add_weight(
                name=f"{name}_centered_bias" if settings.centered else f"{name}_bias",
                shape=(units.width(count),),
                initializer=_seeded(initializer, next(seeds)),
                constraint=constraints.InTurn(functools.partial(gauge.of_field, units))
                if units.has_gauge
                else None,
            )
            others = {
                key: owner._add(f"{name}_{key}", weight.start, trainable=weight.trainable)
                for key, weight in units.weights(count, visible=name == "visible").items()
            }
            self._units.append({"bias": bias, **others})
            for key, weight in self._units[-1].items():
                weight._pace = paces.of_units(settings.types, len(self._units) - 1, key)
        self.offsets = Offsets(owner, dict(zip(names, self.sizes, strict=True)), settings.centered)

    @property
    def layout(self) -> Layout:
        lengths = [{name: w.shape[0] for name, w in weights.items()} for weights in self._units]
        return Layout(self.sizes, tuple(lengths))

    def couplings(self) -> tuple[Dense, ...]:
        return tuple(self._coupling(backend.read(kernel)) for kernel in self.kernels)

    def deviations(self, key: Tensor) -> tuple[Tensor, ...]:
        """The standard normal numbers behind one draw of the uncertain kernels, if any."""
        return tuple(
            noise.normal(noise.fold(key, index), rho.shape, self._dtype)
            for index, rho in enumerate(self.rhos)
        )

    def machine(self, deviations: Sequence[Tensor] = ()) -> Machine:
        """The parameters now. Uncertain kernels are their means, moved by any `deviations`."""
        layers = tuple(
            units.bind(**{name: backend.read(weight) for name, weight in weights.items()})
            for units, weights in zip(self._settings.types, self._units, strict=True)
        )
        machine = self.offsets.apply(Machine(layers, self.couplings(), ()))
        if not deviations:
            return machine
        drawn = []
        limits = normalisable.limits(self._settings.types)
        for index, (law, limit) in enumerate(zip(self.distributions(), limits, strict=True)):
            # TFP's own draw is several times slower.
            kernel = self._masked(index, law.loc + law.scale * deviations[index])
            if limit is not None:  # Each draw has to be normalisable too.
                limited = normalisable.SpectralLimit(limit)(kernel)
                kernel += ops.stop_gradient(limited - kernel)
            drawn.append(self._coupling(kernel))
        return machine._replace(couplings=tuple(drawn))

    def distributions(self) -> list[distributions.Normal]:
        """One for each kernel if they are uncertain; otherwise none."""
        if (uncertainty := self._settings.weight_uncertainty) is None:
            return []
        pairs = zip(self.kernels, self.rhos, strict=True)
        return [uncertainty.distribution(*map(backend.read, pair)) for pair in pairs]

    def assign(self, machine: Machine, means: Sequence[Tensor] | None) -> None:
        """Stores this machine, centered on these mean signals if they are known."""
        machine = backend.map_tree(lambda value: ops.cast(value, self._dtype), machine)
        for index, coupling in enumerate(machine.couplings):
            self.kernels[index].assign(self._masked(index, coupling.kernel))
        stored = self.offsets.restart(machine._replace(couplings=self.couplings()), means)
        for weights, units in zip(self._units, stored.layers, strict=True):
            for name, weight in weights.items():
                weight.assign(units.parameters[name])

    def assign_scales(self, scales: Sequence[Any]) -> None:
        """Sets the standard deviations of uncertain kernels."""
        for rho, scale in zip(self.rhos, scales, strict=True):
            rho.assign(rho_for(scale).astype(self._dtype))

    def _masked(self, index: int, kernel: Tensor) -> Tensor:
        return kernel if (mask := self._masks[index]) is None else ops.where(mask, kernel, 0)

    def _add_kernel(self, owner: NamedWeights, name: str, index: int, seed: int) -> None:
        settings, shape = self._settings, (self.sizes[index], self.sizes[index + 1])
        limit = normalisable.limits(settings.types)[index]
        # Real-valued data stalls near W = 0, where its model is one Gaussian.
        wide = settings.types[index].tail and limit is None
        spread = 1 / math.sqrt(max(shape[0], shape[1] / 10)) if wide else 0.01
        default = keras.initializers.RandomNormal(stddev=spread)
        start = _seeded(settings.kernel_initializer or default, seed)
        pair = settings.types[index : index + 2]
        in_gauge = functools.partial(gauge.of_kernel, *pair)
        first = in_gauge if any(units.has_gauge for units in pair) else None
        last: Any = None if limit is None else normalisable.SpectralLimit(limit)
        if self._masks[index] is not None:
            last = functools.partial(self._masked, index)
        held = constraints.InTurn(first, last)
        self.kernels.append(
            owner.add_weight(
                name=name,
                shape=shape,
                initializer=lambda shape, dtype: held(start(shape, dtype=dtype)),
                regularizer=settings.kernel_regularizer,
                constraint=constraints.InTurn(first, settings.kernel_constraint, last) or None,
            )
        )
        self.kernels[-1]._pace = paces.of_kernel(settings.types, index, shape)
        if settings.weight_uncertainty:
            rho = settings.weight_uncertainty.start(shape, limit)
            self.rhos.append(owner._add(f"{name}_rho", rho, trainable=True))


def _numbered(name: str, count: int) -> list[str]:
    return [name, *(f"{name}{number}" for number in range(2, count + 1))]


def _seeded(initializer: Any, seed: int) -> Any:
    """A copy of a random initializer that follows the layer's seed, unless it has its own."""
    config = initializer.get_config() if hasattr(initializer, "get_config") else {}
    if config.get("seed", 0) is None:
        return type(initializer).from_config({**config, "seed": seed})
    return initializer
