"""Visible states in which NaN marks a value that was not observed."""

from typing import NamedTuple

from keras import ops

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core import mean_field
from keras_rbm.core.machine import EVEN, ODD, Machine, State

# Every row scores this many chains at most, which costs about as much as one sweep.
_MOST_CANDIDATES = 200


class Guess(NamedTuple):
    """A law for the missing values in `x`: they are independent, and feel this field."""

    x: Tensor
    field: Tensor

    def means(self, machine: Machine) -> Tensor:
        return filled(self.x, machine.layers[0].expected(self.field))

    def draw(self, machine: Machine, key: Tensor) -> Tensor:
        return filled(self.x, machine.layers[0].sample(self.field, key))

    def log_probability(self, machine: Machine, whole: Tensor) -> Tensor:
        """log q of the values filled in. Given their means, it stands in for its average.

        Added to the free energy of `whole`, it bounds that of the observed values from above.
        """
        units = machine.layers[0]
        each = (
            units.signal(whole) * self.field - units.potential(whole) - units.cumulant(self.field)
        )
        return ops.sum(ops.where(ops.isnan(self.x), each, 0), axis=-1)


def filled(x: Tensor, values: Tensor) -> Tensor:
    return ops.where(ops.isnan(x), values, x)


def guess(machine: Machine, x: Tensor, steps: int) -> Guess:
    """Mean field over the missing values and the hidden layers, from their means at β = 0."""
    found, means = Guess(x, machine.base[0][None]), mean_field.initial_means(machine)
    for _ in range(steps):
        drive = mean_field.bottom_up(machine, found.means(machine))
        means = mean_field.sweep(machine, drive, means).means
        found = Guess(x, machine.couplings[0].down(means[0]))
    return found


def draw(machine: Machine, x: Tensor, chains: State | None, steps: int, key: Tensor) -> Tensor:
    """`x` with its missing values drawn by Gibbs sweeps that hold the observed values.

    They start from the sampler's `chains` if there are any, and otherwise from the means. Sweeps
    from the means can fall into a mode that persistent chains have not found, and each update
    would then deepen that mode until it held every row.
    """

    def sweep(step: Tensor, state: State) -> State:
        own = random.fold(key, step + 1)
        visible, *hidden = machine.draw(EVEN, machine.draw(ODD, state, own), own)
        return filled(x, visible), *hidden

    def run() -> Tensor:
        if chains is None:
            hidden = machine.draw_base(ops.shape(x)[0], random.fold(key, 0))[1:]
            start = guess(machine, x, 0).means(machine), *hidden
        else:
            start = _resampled(machine, x, chains, random.fold(key, 0))
        return ops.fori_loop(0, steps, sweep, start)[0]

    return backend.skippable(ops.any(ops.isnan(x)), run, x)


def _resampled(machine: Machine, x: Tensor, chains: State, key: Tensor) -> State:
    """For each row, a chain chosen in proportion to p(the observed values | its hidden units).

    Given many chains from the model, that is a draw from the row's posterior.
    """
    chains = backend.map_tree(lambda each: each[:_MOST_CANDIDATES], chains)
    units, fields, seen = machine.layers[0], machine.field(0, chains), ~ops.isnan(x)
    scores = ops.matmul(ops.where(seen, units.signal(x), 0), ops.transpose(fields))
    scores -= ops.matmul(ops.cast(seen, x.dtype), ops.transpose(units.cumulant(fields)))
    gumbel = -ops.log(-ops.log(random.uniform(random.fold(key, 0), ops.shape(scores), x.dtype)))
    chosen = ops.argmax(scores + gumbel, axis=1)
    state = backend.map_tree(lambda each: ops.take(each, chosen, axis=0), chains)
    visible, *hidden = machine.draw(EVEN, state, random.fold(key, 1))
    return filled(x, visible), *hidden
