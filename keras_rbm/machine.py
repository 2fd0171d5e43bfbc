"""The layered machine that samplers and estimators are written against."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from keras import ops

from keras_rbm import backend, noise
from keras_rbm.backend import Tensor
from keras_rbm.couplings.dense import Dense
from keras_rbm.units.base import Units

#: One (rows, units) tensor for each layer, the visible one first. None marks a layer whose value
#: is not given.
State: TypeAlias = tuple[Tensor, ...]

#: Layers of one parity are independent given the others. The visible layer is even.
EVEN, ODD = 0, 1


class Machine(NamedTuple):
    """An immutable snapshot of one set of parameters.

    p(x) = exp(−E(x)) / Z, with E = Σₗ Uₗ(xₗ) − Σₗ s(xₗ)ᵀ Wₗ s(xₗ₊₁).
    """

    layers: tuple[Units, ...]
    couplings: tuple[Dense, ...]
    #: For each layer, the field that stands in for its neighbours at β = 0; see `tempered`.
    base: tuple[Tensor, ...]

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(field.shape[-1] for field in self.base)

    def field(self, index: int, state: State) -> Tensor:
        """The field that layer `index` feels from its neighbours."""
        fields = []
        if index > 0:
            fields.append(self.couplings[index - 1].up(self._signal(index - 1, state)))
        if index < len(self.couplings):
            fields.append(self.couplings[index].down(self._signal(index + 1, state)))
        return sum(fields[1:], fields[0])

    def mean(self, index: int, state: State) -> Tensor:
        """The mean signal of layer `index` given its neighbours."""
        return self.layers[index].mean(self.field(index, state))

    def energy(self, state: State) -> Tensor:
        """E for each row, with the layers that are None summed out: the free energy.

        No two neighbouring layers may both be None.
        """
        terms = []
        for index, (units, x) in enumerate(zip(self.layers, state, strict=True)):
            if x is None:
                terms.append(-ops.sum(units.cumulant(self.field(index, state)), axis=-1))
                continue
            terms.append(units.row_potential(x))
            if index > 0 and state[index - 1] is not None:
                from_below = self.couplings[index - 1].up(self._signal(index - 1, state))
                terms.append(-ops.sum(from_below * units.signal(x), axis=-1))
        return sum(terms)

    def free_energy(self, visible: Tensor) -> Tensor:
        """F(v) = −log p(v) − log Z of a two-layer machine."""
        return self.energy((visible, None))

    def draw(self, parity: int, state: State, key: Tensor) -> State:
        """Redraws the layers of one parity given the others."""
        return tuple(
            units.sample(self.field(index, state), noise.fold(key, index))
            if index % 2 == parity
            else state[index]
            for index, units in enumerate(self.layers)
        )

    def sweep(self, state: State, key: Tensor, first: int = EVEN) -> State:
        """One block Gibbs sweep: redraws the layers of the parity `first`, then the others."""
        return self.draw(1 - first, self.draw(first, state, key), key)

    def gibbs(self, state: State, key: Tensor, steps: int = 1) -> State:
        """Several sweeps."""

        def sweep(step: int | Tensor, state: State) -> State:
            return self.sweep(state, noise.fold(key, step))

        if steps > 1:
            state = ops.fori_loop(1, steps, sweep, state)
        # Kept out of the loop so that the compiler can reuse its upward product for the gradient.
        return sweep(0, state)

    def tempered(self, beta: Tensor) -> "Machine":
        """The machine at inverse temperature `beta`, a scalar or (rows, 1).

        The couplings fade with β while the base fields fade in. At β = 0 the units are
        independent; at β = 1 this is the machine itself.
        """
        layers = tuple(u.tempered(beta, f) for u, f in zip(self.layers, self.base, strict=True))
        return self._replace(layers=layers, couplings=tuple(c.scaled(beta) for c in self.couplings))

    def shifted(self, fields: Sequence[Tensor]) -> "Machine":
        """The machine with a constant field added to each layer."""
        layers = tuple(units.shifted(f) for units, f in zip(self.layers, fields, strict=True))
        return self._replace(layers=layers)

    def based_on(self, means: Sequence[Tensor]) -> "Machine":
        """The same machine, with the base fields that give its uncoupled layers these mean signals.

        Those are the means at β = 0, except in truncated Gaussian visible units, whose mean rises
        as they widen. Units that no field sets to a given mean feel their neighbours' means.
        """
        base = [units.field_for(mean) for units, mean in zip(self.layers, means, strict=True)]
        if any(field is None for field in base):
            pairs = zip(base, pull(self.couplings, means), strict=True)
            base = [pulled if field is None else field for field, pulled in pairs]
        return self._replace(base=tuple(base))

    def for_rows(self, rows: int | Tensor, key: Tensor) -> "Machine":
        """The machine with each row's dropout masks drawn, if it has any."""
        layers = (units.for_rows(rows, noise.fold(key, i)) for i, units in enumerate(self.layers))
        return self._replace(layers=tuple(layers))

    def draw_base(self, rows: int | Tensor, key: Tensor) -> State:
        """Exact draws at β = 0."""
        return _draw_base(self, ops.zeros((rows, 1), self.base[0].dtype), key)

    def base_log_partition(self) -> Tensor:
        """log Z at β = 0."""
        layers = zip(self.tempered(0.0).layers, self.base, strict=True)
        return sum(ops.sum(units.cumulant(ops.zeros_like(field))) for units, field in layers)

    def _signal(self, index: int, state: State) -> Tensor:
        return self.layers[index].signal(state[index])


@backend.as_whole
def _draw_base(machine: Machine, zeros: Tensor, key: Tensor) -> State:
    layers = zip(machine.tempered(0.0).layers, machine.base, strict=True)
    return tuple(
        units.sample(zeros + ops.zeros_like(field), noise.fold(key, index))
        for index, (units, field) in enumerate(layers)
    )


def pull(couplings: Sequence[Dense], signals: Sequence[Tensor]) -> list[Tensor]:
    """The field on each layer when the layers have these vectors of signals."""
    fields: list[Tensor] = [0.0] * len(signals)
    for index, coupling in enumerate(couplings):
        lower, fields[index + 1] = coupling.pull(signals[index], signals[index + 1])
        fields[index] += lower
    return fields


def only(parity: int, state: State) -> State:
    """The state with the layers of the other parity left out."""
    return tuple(x if index % 2 == parity else None for index, x in enumerate(state))
