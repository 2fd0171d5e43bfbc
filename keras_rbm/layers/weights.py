"""The variables behind a machine."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_rbm import backend, random
from keras_rbm.backend import Tensor, Variable, probability
from keras_rbm.core import gauge, normalisable
from keras_rbm.core.machine import Machine
from keras_rbm.couplings.base import Coupling, Scaled
from keras_rbm.couplings.uncertainty import rho_for
from keras_rbm.layers import constraints, multipliers, sizes
from keras_rbm.layers.offsets import Offsets
from keras_rbm.layers.settings import Settings
from keras_rbm.layers.variables import Variables, constant
from keras_rbm.units.base import Units


class MachineWeights:
    """Adds a machine's parameters to a layer, and reads and writes them as a whole.

    Keras saves an optimiser's slots by position, so the order of the trainable ones is fixed.
    """

    def __init__(
        self,
        variables: Variables,
        settings: Settings,
        columns: int,
        seed: int,
        gains: tuple[float, float] | None,
    ) -> None:
        self._settings, self._dtype, self._gains = settings, variables.dtype, gains
        self._counts = (columns, *settings.counts)
        pairs = zip(settings.types, self._counts, strict=True)
        self.sizes = tuple(units.encoding.signals(count) for units, count in pairs)
        self._couplings = [
            c.between(*self.sizes[i : i + 2]) for i, c in enumerate(settings.couplings)
        ]
        sizes.check_layer(self.sizes, self._couplings, settings.sampler)
        self._limits = normalisable.limits(settings.types)
        #: For each coupling, what keeps its kernel to its mask or under its limit.
        self._bounds = [self._bound(index) for index in range(len(self._couplings))]
        names = ["visible", *_numbered("hidden", len(settings.counts))]
        seeds = iter(np.random.default_rng(seed).integers(2**30, size=2 * len(names)).tolist())

        self._kernels: list[Variable] = []
        self._rhos: list[Variable] = []
        for index, name in enumerate(_numbered("kernel", len(settings.counts))):
            self._add_kernel(variables, name, index, next(seeds))
        self._units = [self._add_units(variables, n, i, next(seeds)) for i, n in enumerate(names)]
        boost = multipliers.boost_for(
            settings.types, self.sizes, settings.sampler.jumps, settings.allow_missing
        )
        for weight in (*self._kernels, *(own["bias"] for own in self._units)):
            weight.boost = boost
        named = dict(zip(names, self.sizes, strict=True))
        self.offsets = Offsets(variables, named, settings.centered)

    def blank_machine(self) -> Machine:
        """A machine of these shapes, which reads no variable."""

        def zeros(shape: Sequence[int]) -> Any:
            return np.zeros(shape, self._dtype)

        pairs = zip(self._settings.types, self._units, strict=True)
        return Machine(
            tuple(u.bind(**{name: zeros(w.shape) for name, w in own.items()}) for u, own in pairs),
            tuple(c.bind(kernel=zeros(c.kernel_shape())) for c in self._couplings),
            tuple(zeros([size]) for size in self.sizes),
        )

    def kernels(self) -> list[Tensor]:
        """The stored kernels, whose form only the couplings know."""
        return list(map(backend.read, self._kernels))

    def couplings(self, kernels: Sequence[Tensor] | None = None) -> tuple[Coupling, ...]:
        """The couplings with these kernels, by default the stored ones."""
        kernels = self.kernels() if kernels is None else kernels
        bound = [c.bind(kernel=kernel) for c, kernel in zip(self._couplings, kernels, strict=True)]
        if self._gains is None:
            return tuple(bound)
        up, down = (ops.convert_to_tensor(gain, self._dtype) for gain in self._gains)
        return tuple(Scaled().bind(inner=coupling, up=up, down=down) for coupling in bound)

    def stored_units(self) -> tuple[Units, ...]:
        """Each layer's units with the stored parameters, whose biases may be centered."""
        return tuple(
            units.bind(**{name: backend.read(weight) for name, weight in weights.items()})
            for units, weights in zip(self._settings.types, self._units, strict=True)
        )

    def machine(self, draws: Sequence[Tensor] = ()) -> Machine:
        """The parameters now. Uncertain kernels are these `draws`, or else their means."""
        machine = self.offsets.apply(Machine(self.stored_units(), self.couplings(), ()))
        if not draws:
            return machine
        kernels = []
        for draw, bound, limit in zip(draws, self._bounds, self._limits, strict=True):
            # Each draw has to be normalisable too, but the gradient passes the limit by.
            kernels.append(draw + ops.stop_gradient(bound(draw) - draw) if limit else bound(draw))
        return machine.replace(couplings=self.couplings(kernels))

    def posteriors(self) -> list[probability.Normal]:
        """One for each kernel if they are uncertain; otherwise none."""
        if (uncertainty := self._settings.weight_uncertainty) is None:
            return []
        pairs = zip(self._kernels, self._rhos, strict=True)
        return [uncertainty.posterior(*map(backend.read, pair)) for pair in pairs]

    def draws(self, key: Tensor) -> list[Tensor]:
        """One draw from each of the `posteriors`."""
        return [
            probability.draw(law, random.normal(random.fold(key, i), law.loc.shape, self._dtype))
            for i, law in enumerate(self.posteriors())
        ]

    def constrained(self, kernels: Sequence[Tensor]) -> tuple[Coupling, ...]:
        """The couplings with these kernels, held as an update would hold them."""
        pairs = zip(self._kernels, kernels, strict=True)
        return self.couplings([w.constraint(k) if w.constraint else k for w, k in pairs])

    def assign(self, machine: Machine, means: Sequence[Tensor] | None) -> None:
        """Stores this machine, centered on these mean signals if they are known."""
        machine = backend.map_tree(lambda value: ops.cast(value, self._dtype), machine)
        for index, coupling in enumerate(machine.couplings):
            # A kernel past its limit stays as it is, to be refused where it matters.
            masked = self._settings.masks[index] is not None
            kernel = coupling.kernel
            self._kernels[index].assign(self._bounds[index](kernel) if masked else kernel)
        stored = self.offsets.restart(machine.replace(couplings=self.couplings()), means)
        for weights, units in zip(self._units, stored.layers, strict=True):
            for name, weight in weights.items():
                weight.assign(units.parameters[name])

    def assign_scales(self, scales: Sequence[Any]) -> None:
        """Sets the standard deviations of uncertain kernels."""
        for rho, scale in zip(self._rhos, scales, strict=True):
            rho.assign(rho_for(scale).astype(self._dtype))

    def _bound(self, index: int) -> constraints.InTurn:
        settings, coupling = self._settings, self._couplings[index]
        coupling.require_transpose()
        if (mask := settings.masks[index]) is not None:
            pair = slice(index, index + 2)
            mask = constraints.expanded(mask, settings.types[pair], self._counts[pair])
        return constraints.InTurn(coupling.constraint(self._limits[index], mask))

    def _add_kernel(self, variables: Variables, name: str, index: int, seed: int) -> None:
        settings, coupling, limit = self._settings, self._couplings[index], self._limits[index]
        (lower, upper), shape = settings.types[index : index + 2], tuple(coupling.kernel_shape())
        # Real-valued data stalls near W = 0, where its model is one Gaussian. A penalty such as L1
        # makes that point a local optimum for any data.
        smooth = isinstance(settings.kernel_regularizer, keras.regularizers.L2 | None)
        wide = (lower.tail or not smooth) and limit is None
        spread = 1 / math.sqrt(max(coupling.sizes[0], coupling.sizes[1] / 10)) if wide else 0.01
        default = keras.initializers.RandomNormal(stddev=spread)
        initializer = _seeded(settings.kernel_initializer or default, seed)

        def in_gauge(kernel: Tensor) -> Tensor:
            return coupling.bind(kernel=kernel).in_gauge(lower, upper).kernel

        first = in_gauge if lower.has_gauge or upper.has_gauge else None
        last = self._bounds[index] or None
        kernel = variables.parameter(
            name,
            shape,
            lambda shape, dtype: constraints.InTurn(first, last)(initializer(shape, dtype=dtype)),
            multipliers.of_kernel(settings.types, index, shape),
            regularizer=settings.kernel_regularizer,
            constraint=constraints.InTurn(first, settings.kernel_constraint, last) or None,
        )
        self._kernels.append(kernel)
        if settings.weight_uncertainty:
            rho = settings.weight_uncertainty.initial_rho(shape, coupling.sizes, limit)
            self._rhos.append(variables.parameter(f"{name}_rho", shape, constant(rho)))
            self._rhos[-1].gain = multipliers.POSTERIOR_GAIN if settings.prior else 1.0

    def _add_units(
        self, variables: Variables, name: str, index: int, seed: int
    ) -> dict[str, Variable]:
        settings, units, count = self._settings, self._settings.types[index], self._counts[index]
        in_gauge = constraints.InTurn(functools.partial(gauge.of_field, units))
        found = {
            "bias": variables.parameter(
                f"{name}_centered_bias" if settings.centered else f"{name}_bias",
                (units.width(count),),
                _seeded(settings.bias_initializer or keras.initializers.Zeros(), seed),
                multipliers.of_units(settings.types, index, "bias"),
                constraint=in_gauge if units.has_gauge else None,
            )
        }
        for key, (values, trainable) in units.checked_weights(count, index == 0).items():
            values, multiplier = (
                np.asarray(values),
                multipliers.of_units(settings.types, index, key),
            )
            found[key] = variables.parameter(
                f"{name}_{key}", values.shape, constant(values), multiplier, trainable=trainable
            )
        return found


def _numbered(name: str, count: int) -> list[str]:
    return [name, *(f"{name}{number}" for number in range(2, count + 1))]


def _seeded(initializer: Any, seed: int) -> Any:
    """A copy of a random initializer that follows the layer's seed, unless it has its own."""
    config = initializer.get_config() if hasattr(initializer, "get_config") else {}
    if config.get("seed", 0) is None:
        return type(initializer).from_config({**config, "seed": seed})
    return initializer
