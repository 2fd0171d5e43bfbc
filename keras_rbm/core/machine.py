"""The layered machine that samplers and estimators are written against."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from keras import ops

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core import mean_field
from keras_rbm.couplings.base import Coupling
from keras_rbm.units.base import Units

#: One (rows, units) tensor for each layer, the visible one first. None marks a layer whose value
#: is not given.
State: TypeAlias = tuple[Tensor, ...]

#: Layers of one parity are independent given the others. The visible layer is even.
EVEN, ODD = 0, 1


class Machine(NamedTuple):
    """An immutable snapshot of one set of parameters.

    p(x) = exp(−E(x)) / Z, with E = Σₗ Uₗ(xₗ) − Σₗ s(xₗ)ᵀ Wₗ s(xₗ₊₁).

    Get one from `model.machine()`. Its methods are pure, differentiable functions of tensors, and
    a machine can be an argument of a compiled function. A *state* is a tuple with a tensor of shape
    (rows, signals) for each layer, the visible one first; None marks a layer that is not given.

    Attributes:
        layers: The bound `Units` of each layer.
        couplings: The bound `Coupling` between each layer and the next.
    """

    layers: tuple[Units, ...]
    couplings: tuple[Coupling, ...]
    #: For each layer, the field that stands in for its neighbours at β = 0; see `tempered`.
    base: tuple[Tensor, ...]

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of signals in each layer."""
        return tuple(field.shape[-1] for field in self.base)

    def encode(self, rows: Any) -> Tensor:
        """The visible states for rows of data: flat, in the machine's dtype, categories one-hot."""
        rows = ops.cast(ops.convert_to_tensor(rows), self.base[0].dtype)
        return self.layers[0].encoding.encode(ops.reshape(rows, (-1, math.prod(rows.shape[1:]))))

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
        """F(v) = −log p(v) − log Z for each row. In a DBM it is the mean-field upper bound."""
        visible = self._visible(visible)
        if len(self.couplings) == 1:
            return self.energy((visible, None))
        return mean_field.free_energy(self, visible, mean_field.USUAL.infer(self, visible))

    def draw(self, parity: int, state: State, key: Tensor) -> State:
        """Redraws the layers of one parity given the others."""
        return tuple(
            units.sample(self.field(index, state), random.fold(key, index))
            if index % 2 == parity
            else state[index]
            for index, units in enumerate(self.layers)
        )

    def sweep(self, state: State, key: Tensor, first: int = EVEN) -> State:
        """One block Gibbs sweep: redraws the layers of the parity `first`, then the others."""
        return self.draw(1 - first, self.draw(first, state, key), key)

    def gibbs(self, state: State | Tensor, key: Tensor, steps: int = 1) -> State:
        """The state after `steps` sweeps, each of which draws the even layers and then the odd.

        The start may be the visible states alone. Hidden layers that are not given are drawn first.
        """
        if not isinstance(state, tuple):
            state = self._visible(state), *[None] * len(self.couplings)
        if any(x is None for x in state):
            state = self._completed(state, random.fold(key, -1))

        def sweep(step: int | Tensor, state: State) -> State:
            return self.sweep(state, random.fold(key, step))

        if steps > 1:
            state = ops.fori_loop(1, steps, sweep, state)
        # Kept out of the loop so that the compiler can reuse its upward product for the gradient.
        return sweep(0, state)

    def replace(self, **fields: Any) -> "Machine":
        """A copy with other `layers`, `couplings` or `base`."""
        return self._replace(**fields)

    def tempered(self, beta: Tensor) -> "Machine":
        """The machine at inverse temperature `beta`, a scalar or (rows, 1).

        The couplings fade with β while the base fields fade in. At β = 0 the units are
        independent; at β = 1 this is the machine itself.
        """
        layers = tuple(u.tempered(beta, f) for u, f in zip(self.layers, self.base, strict=True))
        return self.replace(layers=layers, couplings=tuple(c.scaled(beta) for c in self.couplings))

    def shifted(self, fields: Sequence[Tensor]) -> "Machine":
        """The machine with a constant field added to each layer."""
        layers = tuple(units.shifted(f) for units, f in zip(self.layers, fields, strict=True))
        return self.replace(layers=layers)

    def based_on(self, means: Sequence[Tensor]) -> "Machine":
        """The same machine, with the base fields that give its uncoupled layers these mean signals.

        Those are the means at β = 0, except in truncated Gaussian visible units, whose mean rises
        as they widen. Units that no field sets to a given mean feel their neighbours' means.
        """
        base = [units.field_for(mean) for units, mean in zip(self.layers, means, strict=True)]
        if any(field is None for field in base):
            pairs = zip(base, input_fields(self.couplings, means), strict=True)
            base = [felt if field is None else field for field, felt in pairs]
        return self.replace(base=tuple(base))

    def for_rows(self, rows: int | Tensor, key: Tensor) -> "Machine":
        """The machine with each row's dropout masks drawn, if it has any."""
        layers = (units.for_rows(rows, random.fold(key, i)) for i, units in enumerate(self.layers))
        return self.replace(layers=tuple(layers))

    def draw_base(self, rows: int | Tensor, key: Tensor) -> State:
        """Exact draws at β = 0."""
        return _draw_base(self, ops.zeros((rows, 1), self.base[0].dtype), key)

    def base_log_partition(self) -> Tensor:
        """log Z at β = 0."""
        layers = zip(self.tempered(0.0).layers, self.base, strict=True)
        return sum(ops.sum(units.cumulant(ops.zeros_like(field))) for units, field in layers)

    def _signal(self, index: int, state: State) -> Tensor:
        return self.layers[index].signal(state[index])

    def _visible(self, x: Any) -> Tensor:
        x = ops.convert_to_tensor(x)
        if x.shape[-1] != self.sizes[0]:
            raise ValueError(
                f"Expected visible states of shape (rows, {self.sizes[0]}); received {x.shape}. "
                "`machine.encode(rows)` makes them from rows of data."
            )
        return ops.cast(x, self.base[0].dtype)

    def _completed(self, state: State, key: Tensor) -> State:
        """Even layers that are not given come from the base, and odd ones given the even."""
        rows = ops.shape(next(x for x in state if x is not None))[0]
        drawn = self.draw_base(rows, random.fold(key, 0))
        even = tuple(draw if x is None else x for x, draw in zip(state, drawn, strict=True))
        whole = self.draw(ODD, even, random.fold(key, 1))
        return tuple(draw if x is None else x for x, draw in zip(state, whole, strict=True))


@backend.as_whole
def _draw_base(machine: Machine, zeros: Tensor, key: Tensor) -> State:
    layers = zip(machine.tempered(0.0).layers, machine.base, strict=True)
    return tuple(
        units.sample(zeros + ops.zeros_like(field), random.fold(key, index))
        for index, (units, field) in enumerate(layers)
    )


def input_fields(couplings: Sequence[Coupling], signals: Sequence[Tensor]) -> list[Tensor]:
    """The field on each layer when the layers have these vectors of signals."""
    fields: list[Tensor] = [0.0] * len(signals)
    for index, coupling in enumerate(couplings):
        lower, fields[index + 1] = coupling.fields(signals[index], signals[index + 1])
        fields[index] += lower
    return fields


def only(parity: int, state: State) -> State:
    """The state with the layers of the other parity left out."""
    return tuple(x if index % 2 == parity else None for index, x in enumerate(state))


def joined(*states: State) -> State:
    """The rows of several states, one after another."""
    return tuple(ops.concatenate(parts) for parts in zip(*states, strict=True))


def rows_of(state: State, chosen: slice) -> State:
    return tuple(x[chosen] for x in state)
