"""Chooses an estimator of log Z, and joins it to the rows' free energies."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core import network, normalisable
from keras_rbm.core.machine import Machine
from keras_rbm.core.network import Network
from keras_rbm.likelihood import annealing, bases, checked, exact, trajectory
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.samplers.base import SamplerState
from keras_rbm.units.base import depth

# Up to here enumeration costs no more than the default AIS, which visits 10⁶ states.
_AFFORDABLE_BITS = 20
# Past this many visits to a unit, an estimate takes seconds and shows its progress.
_LONG_ESTIMATE = 2e8
# A shorter estimate on the data's base is a rough one, which is not worth a check by other bases.
_CHECKED_STEPS = 1000
# Upward passes for each row in a DBN's bound.
_DRAWS = 16


class Request(NamedTuple):
    method: str
    steps: int
    runs: int
    key: Tensor
    verbose: int | str
    #: Whether the machine's base comes from data.
    has_base: bool
    #: It has the snapshots that the method "trajectory" needs.
    sampler_state: SamplerState


def log_partition(machine: Machine, request: Request, rows: NDArray[Any] | None = None) -> Estimate:
    """log Z. Whole visible `rows` suggest a base, and the method "raise" starts from some."""
    method, steps, runs, key, verbose, has_base, sampler_state = request
    normalisable.require(machine)
    if method == "exact" or (method == "auto" and exact.bits(machine) <= _AFFORDABLE_BITS):
        states = 2 ** min(exact.bits(machine), exact.MAX_BITS)
        return exact.log_partition(machine, _shows(verbose, machine, states))
    if method == "trajectory":
        return trajectory.log_partition(machine, sampler_state, steps, random.fold(key, 1))
    forward, choices = method in ("auto", "ais"), [machine] * has_base
    if not has_base or (forward and steps >= _CHECKED_STEPS):
        choices += bases.candidates(machine, random.fold(key, 0), rows)
    shown = _shows(verbose, machine, steps * runs)
    if forward:
        return checked.ais(choices, steps, runs, random.fold(key, 1), shown)
    machine, key = checked.best_base(choices, steps, runs, random.fold(key, 3)), random.fold(key, 1)
    if method == "reverse_ais" or rows is None:
        return annealing.reverse_ais(machine, steps, runs, key, shown)
    order = np.random.default_rng(backend.to_numpy(random.fold(key, 0))).permutation(len(rows))
    starts = rows[np.resize(order, runs)]
    return annealing.conservative_log_partition(machine, starts, steps, random.fold(key, 1), shown)


def log_likelihood(
    stages: Network,
    batches: Iterable[NDArray[Any]],
    request: Request,
    weights: NDArray[Any] | None = None,
) -> Estimate:
    """The mean of log p(x), or of its bound in a deep network or where values are missing."""
    top, rows = stages[-1].machine, None
    deep = len(stages) > 1 or depth(top.layers) > 1
    if request.method == "raise":
        if deep or top.layers[-1].is_label:
            raise ValueError(
                "RAISE needs exact draws of the hidden units given the rows alone, as in an RBM. "
                'For a deep model or one with labels, use method="reverse_ais".'
            )
        batches = list(batches)
        rows = network.on_rows(lambda _, x: x, stages, np.concatenate(batches))
        if np.isnan(rows).any():
            raise ValueError(
                'RAISE starts from whole rows. With missing values, use method="reverse_ais".'
            )
        if weights is not None:
            rng = np.random.default_rng(backend.to_numpy(random.fold(request.key, 4)))
            rows = rng.choice(rows, request.runs, p=weights / weights.sum())
    key, found, has_missing = random.fold(request.key, 2), [], False
    for index, x in enumerate(batches):
        found.append(_energies(stages, x, random.fold(key, index)))
        whole = ~np.isnan(x).any(axis=1)
        has_missing |= not whole.all()
        if rows is None and len(stages) == 1 and whole.any() and not request.has_base:
            rows = network.on_rows(lambda _, x: x, stages, x[whole])
    energies = np.hstack(found)
    log_z = log_partition(top, request, rows)
    per_row = -energies.mean(axis=0) - log_z.value
    fractions = (
        np.full(len(per_row), 1 / len(per_row)) if weights is None else weights / weights.sum()
    )
    variance = fractions**2 @ np.var(energies, axis=0, ddof=1) / _DRAWS if len(stages) > 1 else 0
    return dataclasses.replace(
        log_z,
        value=float(np.average(per_row, weights=weights)),
        stderr=float(np.sqrt(log_z.stderr**2 + variance)),
        is_bound=log_z.is_bound or deep or has_missing,
        per_row=per_row,
    )


def _energies(stages: Network, batch: NDArray[Any], key: Tensor) -> NDArray[np.float64]:
    """Free energies, of shape (draws, rows)."""
    if len(stages) == 1:
        return network.on_rows(network.compiled_free_energy, stages, batch)[None].astype("float64")

    def drawn(key: Tensor) -> NDArray[Any]:
        return network.on_rows(
            lambda stages, x: network.compiled_sampled_free_energy(stages, x, key), stages, batch
        )

    return np.array([drawn(random.fold(key, draw)) for draw in range(_DRAWS)], "float64")


def _shows(verbose: int | str, machine: Machine, states: float) -> bool:
    return states * sum(machine.sizes) > _LONG_ESTIMATE if verbose == "auto" else bool(verbose)
