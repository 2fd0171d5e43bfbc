"""Long Gibbs runs, for drawing from a trained machine."""

from keras import ops

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core.machine import EVEN, ODD, Machine, State, joined


def beta(step: Tensor, warmup: Tensor, dtype: str) -> Tensor:
    """Slow at both ends: narrow real-valued clusters part near 0, and binary modes near 1."""
    done = ops.minimum(ops.cast(step + 1, dtype) / ops.cast(warmup + 1, dtype), 1)
    return done**3 * (10 + done * (6 * done - 15))


def run_chains(machine: Machine, start: State, steps: Tensor, warmup: Tensor, key: Tensor) -> State:
    """Runs `steps` sweeps from the even layers of `start`; β rises to 1 over the first `warmup`."""

    def sweep(step: Tensor, state: State) -> State:
        tempered = machine.tempered(beta(step, warmup, machine.base[0].dtype))
        return tempered.sweep(state, random.fold(key, step), first=ODD)

    return backend.repeat(steps, sweep, start)


def continue_from(machine: Machine, visible: Tensor, steps: Tensor, key: Tensor) -> Tensor:
    """The visible states after `steps` sweeps from the given ones."""
    hidden = machine.draw_base(ops.shape(visible)[0], random.fold(key, 0))[1:]
    return run_chains(machine, (visible, *hidden), steps, 0, random.fold(key, 1))[0]


def generate(machine: Machine, rows: int, steps: int, key: Tensor) -> State:
    """States annealed from independent units for half of `steps`, then run at β = 1."""
    start = machine.draw_base(rows, random.fold(key, 0))
    return advance(machine, start, steps, random.fold(key, 1), warmup=steps // 2)


def random_states(machine: Machine, count: int, key: Tensor) -> State:
    """An even number of states, of which half are random in each parity."""
    drawn = machine.based_on(neutral_means(machine)).draw_base(count // 2, random.fold(key, 0))
    return joined(drawn, machine.draw(EVEN, drawn, random.fold(key, 1)))


def neutral_means(machine: Machine) -> list[Tensor]:
    """The mean signals of units that feel no bias or field."""
    layers = zip(machine.layers, machine.base, strict=True)
    return [units.bind(bias=0 * units.bias).mean(0 * field[None])[0] for units, field in layers]


def advance(machine: Machine, start: State, steps: int, key: Tensor, warmup: int = 0) -> State:
    """`run_chains`, compiled once for any numbers of sweeps."""
    sweeps, rising = (ops.convert_to_tensor(count, "int32") for count in (steps, warmup))
    return _compiled_chains(machine, start, sweeps, rising, key)


_compiled_chains = backend.jit(run_chains)
