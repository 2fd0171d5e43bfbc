"""Annealed importance sampling (AIS), forward from β = 0 or in reverse from β = 1.

The chains live on the even layers, and the odd ones are summed out.
"""

import math
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from keras_rbm import backend, random
from keras_rbm._utils import warnings
from keras_rbm.backend import Tensor, padding
from keras_rbm.core.machine import EVEN, ODD, Machine, State, only
from keras_rbm.likelihood.estimate import Estimate

# Log weights return to the host this often, to be summed in float64 and to show progress.
_STEPS_PER_CALL = 100
# In nats, between the two directions.
_TOLERATED_GAP = 1.0

_base = backend.as_whole(Machine.base_log_partition)


def schedule(steps: int) -> NDArray[np.float64]:
    """`steps` + 1 values of β, crowded towards 1, where nearly all of the variance arises."""
    return 1 - np.linspace(1, 0, steps + 1) ** 3


def ais(machine: Machine, steps: int, runs: int, key: Tensor, verbose: bool = False) -> Estimate:
    """log Z. The estimate of Z is unbiased, so that of log Z is low on average."""
    progress = _progress(steps, verbose)
    log_weights, _ = _forward(machine, steps, runs, key, progress)
    log_mean, stderr = _log_mean(log_weights)
    return Estimate(_base_log_partition(machine) + log_mean, stderr, "ais")


def reverse_ais(
    machine: Machine, steps: int, runs: int, key: Tensor, verbose: bool = False
) -> Estimate:
    """log Z from chains that are annealed back to β = 0. From exact samples it is high on average.

    The starts are the ends of forward runs, resampled by weight, so they are not exact samples.
    It warns if those runs give a clearly different value.
    """
    progress = _progress(2 * steps + 1, verbose)
    log_weights, ends = _forward(machine, steps, runs, random.fold(key, 0), progress)
    rng = np.random.default_rng(ops.convert_to_numpy(random.fold(key, 1)))
    chosen = rng.choice(runs, runs, p=softmax(log_weights))
    starts = tuple(ops.take(x, padding.repeated(chosen), axis=0) for x in ends)
    reversed_weights = _reverse(machine, starts, steps, random.fold(key, 2), progress)
    log_mean, stderr = _log_mean(reversed_weights[:runs])
    forward, forward_stderr = _log_mean(log_weights)
    gap = abs(forward + log_mean)
    if gap > max(_TOLERATED_GAP, 3 * math.hypot(stderr, forward_stderr)):
        warnings.warn(
            f"AIS and reverse AIS disagree about log Z by {gap:.3g} nats, so neither can be "
            f"trusted. Raise `steps` above {steps}.",
            warnings.FitWarning,
        )
    return Estimate(_base_log_partition(machine) - log_mean, stderr, "reverse_ais")


def conservative_log_partition(
    machine: Machine, rows: NDArray[Any], steps: int, key: Tensor, verbose: bool = False
) -> Estimate:
    """The log Z that makes −F(v) − log Z the mean RAISE score of `rows`.

    RAISE (Burda, Grosse and Salakhutdinov 2015) runs one reverse chain from each row. On average
    its score is below the row's log-probability under the annealing process, which approaches the
    machine as `steps` grows.
    """
    visible = ops.convert_to_tensor(padding.repeated(rows))
    starts = (visible, *machine.draw_base(len(visible), random.fold(key, 0))[1:])
    progress = _progress(steps + 1, verbose)
    log_weights = _reverse(machine, starts, steps, random.fold(key, 1), progress)[: len(rows)]
    stderr = float(np.std(log_weights, ddof=1) / np.sqrt(len(rows)))
    value = _base_log_partition(machine) - float(np.mean(log_weights))
    return Estimate(value, stderr, "raise", is_bound=True)


def _forward(
    machine: Machine, steps: int, runs: int, key: Tensor, progress: keras.utils.Progbar
) -> tuple[NDArray[np.float64], State]:
    """The log weights of the runs, and last states of which the first `runs` are theirs."""
    start = machine.draw_base(padding.size(runs), random.fold(key, 0))
    log_weights, ends = _anneal(machine, start, schedule(steps), random.fold(key, 1), progress)
    return log_weights[:runs], ends


def _reverse(
    machine: Machine, start: State, steps: int, key: Tensor, progress: keras.utils.Progbar
) -> NDArray[np.float64]:
    # A forward run ends with a sweep at β = 1, so its reversal begins with one.
    betas = np.concatenate([[1.0], schedule(steps)[::-1]])
    return _anneal(machine, start, betas, key, progress)[0]


def _anneal(
    machine: Machine,
    state: State,
    betas: NDArray[np.float64],
    key: Tensor,
    progress: keras.utils.Progbar,
) -> tuple[NDArray[np.float64], State]:
    """Each chain's log weight and last state after moving along `betas`."""
    dtype = keras.backend.standardize_dtype(machine.base[0].dtype)
    log_weights = np.zeros(ops.shape(state[0])[0])
    for first in range(0, len(betas) - 1, _STEPS_PER_CALL):
        stretch = betas[first : first + _STEPS_PER_CALL + 1]
        count = len(stretch) - 1
        # Padded to one length, so that one compiled function serves every stretch.
        padded = ops.convert_to_tensor(np.resize(stretch, _STEPS_PER_CALL + 1).astype(dtype))
        state, gain = _anneal_stretch(
            machine, state, padded, ops.convert_to_tensor(count, "int32"), random.fold(key, first)
        )
        log_weights += ops.convert_to_numpy(gain)
        progress.add(count)
    return log_weights, state


@backend.jit
def _anneal_stretch(
    machine: Machine, state: State, betas: Tensor, count: Tensor, key: Tensor
) -> tuple[State, Tensor]:
    def step(index: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
        state, gain = carried
        before, after = machine.tempered(betas[index]), machine.tempered(betas[index + 1])
        gain += before.energy(only(EVEN, state)) - after.energy(only(EVEN, state))
        return after.sweep(state, random.fold(key, index), first=ODD), gain

    zeros = ops.zeros(ops.shape(state[0])[:1], betas.dtype)
    return backend.repeat(count, step, (state, zeros))


def _log_mean(log_weights: NDArray[np.float64]) -> tuple[float, float]:
    """The log of the mean weight, and its standard error by the delta method."""
    log_mean = float(logsumexp(log_weights) - np.log(len(log_weights)))
    spread = np.std(np.exp(log_weights - log_mean), ddof=1)
    return log_mean, float(spread / np.sqrt(len(log_weights)))


def _base_log_partition(machine: Machine) -> float:
    return float(ops.convert_to_numpy(_base(machine)))


def _progress(steps: int, verbose: bool) -> keras.utils.Progbar:
    return keras.utils.Progbar(steps, verbose=int(verbose), interval=0.5)
