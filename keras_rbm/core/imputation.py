"""Chains that hold the observed visible values and draw the others."""

from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core import generation, jumps, missing, network
from keras_rbm.core.machine import EVEN, ODD, Machine, State
from keras_rbm.core.network import Network
from keras_rbm.units.dropout import Dropout
from keras_rbm.units.transformed import Transformed

RUNS = 4
_SWEEPS_PER_JUMP = 3


def draw(stages: Network, x: Tensor, steps: Tensor, key: Tensor, first: Tensor = 0) -> Tensor:
    """`x` with one joint draw of each row's missing values, from run number `first`."""
    return missing.filled(
        x, _run(stages, x, steps, _modes(stages, key), random.fold(key, first))[0]
    )


class Means(NamedTuple):
    """The filled rows, and for each the variances of its missing signals, summed."""

    rows: Tensor
    between: Tensor  # Of the runs' means.
    within: Tensor  # Of a run's draws about its mean.
    missing: Tensor  # The number of those signals.


def means(
    stages: Network, x: Tensor, steps: Tensor, key: Tensor, first: Tensor = 0, runs: Tensor = RUNS
) -> Means:
    """`x` with the mean of each missing value over `runs` runs, which are numbered from `first`."""
    modes, count = _modes(stages, key), ops.cast(runs, x.dtype)
    signal = stages[0].machine.layers[0].signal

    def add(index: Tensor, totals: Any) -> tuple[Tensor, ...]:
        last, mean = _run(stages, x, steps, modes, random.fold(key, first + index))
        terms = mean, signal(mean) ** 2, (signal(last) - signal(mean)) ** 2
        return tuple(total + term for total, term in zip(totals, terms, strict=True))

    mean, square, within = (t / count for t in backend.repeat(runs, add, (ops.zeros_like(x),) * 3))
    between = (square - signal(mean) ** 2) * count / ops.maximum(count - 1, 1)
    figures = (ops.where(ops.isnan(x), each, 0) for each in (between, within, ops.ones_like(x)))
    return Means(missing.filled(x, mean), *(ops.sum(each, axis=-1) for each in figures))


compiled_draw, compiled_means = backend.jit(draw), backend.jit(means)


def _modes(stages: Network, key: Tensor) -> jumps.Anchors | None:
    """Where the bottom machine's chains may jump to, if they follow its energy."""
    machine = stages[0].machine
    if any(isinstance(units, Dropout | Transformed) for units in machine.layers):
        return None
    return jumps.of_modes(machine, jumps.quenched(machine, random.fold(key, -1)))


def _run(
    stages: Network, x: Tensor, steps: Tensor, modes: jumps.Anchors | None, key: Tensor
) -> tuple[Tensor, Tensor]:
    """Each chain's last visible state, and the mean of its conditional means.

    The bottom machine runs first, while β rises to 1 over a quarter of the steps. After that its
    chains also jump among the `modes`. A DBN goes on from there for as many steps. Only the second
    half of a run is averaged.
    """
    bottom = stages[0].machine.for_rows(ops.shape(x)[0], random.fold(key, 0))
    origin = missing.guess(bottom, x, 0).means(bottom)

    def sweep(step: Tensor, state: State) -> tuple[State, Tensor]:
        machine = bottom.tempered(generation.beta(step, steps // 4, x.dtype))
        own = random.fold(random.fold(key, 1), step)
        state = machine.draw(ODD, state, own)
        if modes is not None:
            due = (step >= steps // 4) & (step % _SWEEPS_PER_JUMP == 0)
            state = _jumped(bottom, x, state, modes, due, random.fold(own, -1))
        visible, *hidden = machine.draw(EVEN, state, own)
        return (missing.filled(x, visible), *hidden), machine.field(0, (None, *hidden))

    start = origin, *bottom.draw_base(ops.shape(x)[0], random.fold(key, 2))[1:]
    state, mean = _averaged(sweep, start, steps, bottom, origin)
    # Under dropout there is no joint law for a DBN's chains to follow.
    if len(stages) > 1 and not isinstance(bottom.layers[1], Dropout):
        directed = network.whole(stages)

        def advance(step: Tensor, path: State) -> tuple[State, Tensor]:
            return _metropolis(directed, x, path, random.fold(random.fold(key, 3), step))

        start = network.upward_path(directed, state[0], random.fold(key, 4))
        state, mean = _averaged(advance, start, steps, bottom, origin)
    return state[0], mean


def _jumped(
    machine: Machine, x: Tensor, state: State, modes: jumps.Anchors, due: Tensor, key: Tensor
) -> State:
    def jump() -> State:
        return jumps.offer(machine, state, modes, key, x).applied(state, due)

    return tuple(backend.skippable(due, jump, state))


def _metropolis(stages: Network, x: Tensor, path: State, key: Tensor) -> tuple[State, Tensor]:
    """Proposes the hidden layers by an upward pass, then draws the missing values."""
    proposed = network.upward_path(stages, path[0], random.fold(key, 0))
    gain = network.path_energy(stages, path) - network.path_energy(stages, proposed)
    taken = ops.log(random.uniform(random.fold(key, 1), ops.shape(gain), x.dtype)) < gain
    hidden = [ops.where(taken[:, None], *pair) for pair in zip(proposed[1:], path[1:], strict=True)]
    field = stages[0].machine.field(0, (None, hidden[0]))
    return (missing.Guess(x, field).draw(stages[0].machine, random.fold(key, 2)), *hidden), field


def _averaged(
    advance: Callable[[Tensor, State], tuple[State, Tensor]],
    start: State,
    steps: Tensor,
    bottom: Machine,
    origin: Tensor,
) -> tuple[State, Tensor]:
    """Runs steps that also give the visible field. Sums start at `origin`, to spare digits."""

    def step(index: Tensor, carried: Any) -> tuple[State, Tensor]:
        state, field = advance(index, carried[0])
        offset = bottom.layers[0].expected(field) - origin
        return state, carried[1] + ops.where(index >= steps // 2, offset, 0)

    state, total = backend.repeat(steps, step, (start, ops.zeros_like(origin)))
    return state, origin + total / ops.cast(steps - steps // 2, origin.dtype)
