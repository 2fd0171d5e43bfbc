"""The health check of a model's layers, on a few hundred rows."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend, random
from keras_rbm._utils import warnings
from keras_rbm.backend import Tensor, padding
from keras_rbm.core import missing, network
from keras_rbm.core.machine import Machine, State
from keras_rbm.health import findings, probe
from keras_rbm.layers.stages import Stages
from keras_rbm.layers.store import Store
from keras_rbm.units.encoding import Encoding

#: The rows of data that a check reads at most, and the samples that it draws.
ROWS = 500
#: Sweeps of annealing at the end of a fit.
SWEEPS = 120
# With more weights than this, a machine gets fewer rows and sweeps.
_LARGE, _FEWER_ROWS = 100_000, 200
# Fewer say nothing about shares.
_FEWEST_DRAWS = 50
# Imputation's runs are stuck if the variance between them is above both this fraction of all the
# variance and this much for each signal.
_STUCK, _LEAST_VARIANCE = 0.2, 0.01


@backend.full_precision()
def problems(
    stages: Stages,
    layers: Sequence[int],
    key: Tensor,
    *,
    training: NDArray[Any] | None = None,
    held_out: NDArray[Any] | None = None,
    rows: int | None = None,
    judges_weights: bool = True,
    sweeps: int = SWEEPS,
) -> list[str]:
    """What is wrong with these layers of a stack, each as a model of the features below it.

    Args:
        stages: The stack, which does not change.
        layers: The numbers of those to check.
        key: For all the draws.
        training: Flat training rows, in a random order and each counting alike.
        held_out: Other rows, likewise. At least one of the two is given.
        rows: The size of the training set, if that is known.
        judges_weights: Whether to estimate from that size if the weights are too large or small.
        sweeps: Of annealing.
    """
    return [
        (f"RBM {index + 1} of the stack. " if stages.stores[1:] else "") + problem
        for index in layers
        for problem in _of_layer(
            stages, index, training, held_out, rows, judges_weights, sweeps, random.fold(key, index)
        )
    ]


def warn_of_shares(machine: Machine, draws: NDArray[Any], chains: Tensor) -> None:
    """Warns if fresh visible `draws` and the training chains clearly give clusters other shares."""
    sets = [x[:ROWS] for x in (draws, backend.to_numpy(chains))]
    if min(map(len, sets)) < _FEWEST_DRAWS:
        return
    signals = (backend.to_numpy(machine.layers[0].signal(ops.convert_to_tensor(x))) for x in sets)
    if findings.shares_differ(*signals):
        warnings.warn(
            "The samples and the training chains give the model's clusters different shares, so "
            "one of them is stuck. Raise `steps`, check the model with `diagnose`, or train with "
            'sampler="trajectory".',
            warnings.FitWarning,
        )


def warn_of_stuck_runs(
    between: float, within: float, signals: float, runs: int, steps: int
) -> None:
    """Warns if much of the variance of imputed signals lies between runs, and not within each."""
    chance = 4 / math.sqrt(max(signals * (runs - 1), 1))
    if between > max(_STUCK * (1 + chance) * (between + within), _LEAST_VARIANCE * signals):
        warnings.warn(
            "The runs disagree: each stays near one way of filling its row, so the result may give "
            f"those ways the wrong shares. Raise `steps` above {steps}.",
            warnings.FitWarning,
        )


def _of_layer(
    stages: Stages,
    index: int,
    training: NDArray[Any] | None,
    held_out: NDArray[Any] | None,
    rows: int | None,
    judges_weights: bool,
    sweeps: int,
    key: Tensor,
) -> Iterator[str]:
    store, below = stages.stores[index], stages.network()[: index + 1]
    stage = network.whole(below)[-1]
    weights = math.prod(stage.machine.couplings[0].kernel_shape())
    count, sweeps = (ROWS, sweeps) if weights <= _LARGE else (_FEWER_ROWS, sweeps // 2)

    def states(x: NDArray[Any]) -> Tensor:
        x = _as_states(padding.repeated(x, count), stages.bottom.settings.types[0].encoding, key)
        x = network.encode(below, ops.convert_to_tensor(x))
        if index or stages.bottom.settings.allow_missing:
            return _inputs(below, x, stages.bottom.chains(), random.fold(key, 0))
        return x

    def measured(x: Tensor) -> probe.Rows:
        found = probe.measure(stage, ops.convert_to_tensor(padding.repeated(np.asarray(x), count)))
        return backend.map_tree(lambda each: backend.to_numpy(each)[: len(x)], found)

    x, *others = (states(each) for each in (training, held_out) if each is not None)
    data = measured(x)
    if not store.has_energy:
        yield from findings.of_units(data)
        return
    if not store.has_seen_data():
        means = [each.mean(axis=0) for each in (data.signals, *data.means)]
        stage = stage._replace(machine=_based_on(stage.machine, means))
        data = measured(x)
    start, chains = (x, *map(ops.convert_to_tensor, data.means)), store.chains()
    steps = ops.convert_to_tensor(sweeps, "int32")
    draws = probe.draw(stage.machine, start, chains, steps, random.fold(key, 1))
    evidence = findings.Evidence(
        data,
        measured(draws.of_model),
        measured(draws.of_base),
        float(backend.to_numpy(draws.log_z)),
        chains=measured(chains[0]) if chains else None,
        is_training=training is not None,
        held_out=measured(others[0]) if others else None,
        rows=rows,
        judges_weights=judges_weights,
        inputs=max(weights // stage.machine.sizes[1], 1),
        penalty_slope=_penalty_slope(store),
    )
    yield from findings.of_machine(evidence, store.settings)


def _penalty_slope(store: Store) -> float:
    if (penalty := store.settings.kernel_regularizer) is None:
        return 0.0
    changes = (penalty(1.01 * each) - penalty(0.99 * each) for each in store.weights.kernels())
    return sum(float(backend.to_numpy(change)) for change in changes) / 0.02


_based_on = backend.as_whole(Machine.based_on)


@backend.jit
def _inputs(stages: network.Network, x: Tensor, chains: State | None, key: Tensor) -> Tensor:
    """Draws of the last stage's visible states, for rows that may have missing values."""
    bottom, inference = stages[0]
    if inference.missing_steps:
        bottom = bottom.for_rows(x.shape[0], random.fold(key, 0))
        x = missing.draw(bottom, x, chains, inference.missing_steps, random.fold(key, 1))
    return network.sample_features(network.whole(stages[:-1]), x, random.fold(key, 2))


def _as_states(x: NDArray[Any], encoding: Encoding, key: Tensor) -> NDArray[Any]:
    """A value between two states, such as a grey level, becomes one of them at random."""
    x, rng = x.copy(), np.random.default_rng(backend.to_numpy(key))
    for column in np.flatnonzero(~(encoding.is_state(x) | np.isnan(x)).all(axis=0)).tolist():
        states, seen = np.array(encoding.of_column(column).states), ~np.isnan(x[:, column])
        places = np.interp(x[seen, column], states, np.arange(len(states)))
        x[seen, column] = states[(places + rng.random(len(places))).astype(int)]
    return x
