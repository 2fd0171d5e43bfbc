"""Rows that a model makes: reconstructions, imputations and samples."""

import itertools
import math
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend, random
from keras_rbm._utils import arguments, limits
from keras_rbm.backend import Tensor, padding
from keras_rbm.core import imputation, jumps, network, normalisable
from keras_rbm.data.adapter import Adapter
from keras_rbm.health import check
from keras_rbm.layers import sizes
from keras_rbm.layers.stages import Stages

_SWEEPS_PER_JUMP, _MOST_JUMPS = 5, 100


def reconstruct(stages: Stages, x: Any, probabilities: bool) -> NDArray[Any]:
    stages.require_way_down()
    adapter = stages.adapter(x)
    means = stages.map(network.compiled_reconstruct, adapter.batches())
    return adapter.in_given_order(_as_data(stages, means, adapter.row_shape, probabilities))


@backend.full_precision()
def sample(
    stages: Stages, count: int | None, steps: int, seed: int | None, start: Any, clamp: Any
) -> NDArray[Any]:
    _require_chains(stages)
    steps = check_request(count, steps, start, clamp)
    if clamp is not None:
        return fill(stages, clamp, steps, None, seed, probabilities=False)
    if start is None:
        return _new(stages, arguments.integer("count", 1 if count is None else count), steps, seed)
    adapter, sweeps = stages.adapter(start), ops.convert_to_tensor(steps)
    key = stages.bottom.call_key(seed)
    draws = stages.map(
        lambda whole, x: network.compiled_continue_from(whole, x, sweeps, key), [adapter.whole().x]
    )
    return adapter.in_given_order(_as_data(stages, draws, adapter.row_shape))


def generator(stages: Stages, seed: int | None) -> np.random.Generator:
    """For a user's call that makes several of these calls, each with a `seed_from` it."""
    return np.random.default_rng(backend.to_numpy(stages.bottom.call_key(seed)))


def seed_from(rng: np.random.Generator) -> int:
    return int(rng.integers(2**32))


def check_request(count: int | None, steps: int, start: Any, clamp: Any) -> int:
    """Checks the arguments of `sample` together, and returns the steps."""
    if isinstance(count, Sized):
        raise ValueError("`count` is a number. To run chains from rows, pass `start=x`.")
    if sum(given is not None for given in (count, start, clamp)) > 1:
        raise ValueError("Give one of `count`, `start` and `clamp`: each row is one chain.")
    return arguments.integer("steps", steps, most=limits.STEPS)


@backend.full_precision()
def fill(
    stages: Stages, x: Any, steps: int, runs: int | None, seed: int | None, probabilities: bool
) -> NDArray[Any]:
    """The rows with their missing values filled by the mean of `runs` chains, or by one draw."""
    _require_chains(stages)
    # Read in full precision, so that the observed values come back as they were.
    whole, adapter = stages.network(), stages.adapter(x, allow_missing=True, dtype="float64")
    steps, key = arguments.integer("steps", steps, most=limits.STEPS), stages.bottom.call_key(seed)
    firsts, count = itertools.count(step=runs or 1), ops.convert_to_tensor

    def filled(x: Tensor) -> tuple[Tensor, ...]:
        common = whole, network.encode(whole, x), count(steps), key, count(next(firsts))
        if runs:
            return tuple(imputation.compiled_means(*common, count(runs)))
        return (imputation.compiled_draw(*common),)

    found, variances = [], np.zeros(3)
    for batch in adapter.batches():
        states, *figures = padding.apply(filled, batch.astype(stages.bottom.dtype))
        if runs:
            variances += np.sum(figures, axis=-1)
        rows = _as_data(stages, states, adapter.row_shape, probabilities)
        found.append(_with_observed(rows, batch, adapter))
    between, within, signals = variances
    check.warn_of_stuck_runs(between, within, signals, runs or 1, steps)
    return adapter.in_given_order(np.concatenate(found))


def _new(stages: Stages, count: int, steps: int, seed: int | None) -> NDArray[Any]:
    width = max(sum(store.weights.sizes) for store in stages.stores)
    each = width * sizes.rungs(stages.top.settings.sampler)
    limits.require("samples", count, each, "Lower `count`, and call `sample` several times.")
    top, rows, key = stages.top, padding.size(count), stages.bottom.call_key(seed)
    masks, chains = (random.fold(random.fold(key, 0), index) for index in (0, 1))
    *below, (machine, _) = stages.network()
    machine = machine.for_rows(rows, masks)
    drawn = top.settings.sampler.generate(machine, top.sampler_state(), rows, steps, chains)
    if top.has_energy and (rounds := min(steps // _SWEEPS_PER_JUMP, _MOST_JUMPS)):
        rounds, known = ops.convert_to_tensor(rounds), top.chains()
        drawn = jumps.corrected(machine, tuple(drawn), known, rounds, random.fold(key, 2))
        if known and stages.label is None and backend.to_numpy(top.step):
            check.warn_of_shares(machine, backend.to_numpy(drawn[0])[:count], known[0])
    drawn = network.compiled_sample_down(tuple(below), drawn[0], random.fold(key, 1))
    return _as_data(stages, backend.to_numpy(drawn)[:count], stages.bottom.row_shape)


def _require_chains(stages: Stages) -> None:
    stages.require_way_down()
    normalisable.require(stages.top.machine())


def _as_data(
    stages: Stages, states: NDArray[Any], row_shape: Sequence[int], probabilities: bool = False
) -> NDArray[Any]:
    """Visible states, or their means, as users hold them."""
    encoding = stages.bottom.settings.types[0].encoding
    if not arguments.flag("probabilities", probabilities):
        rows = np.reshape(padding.apply(encoding.decode, states), (-1, *row_shape))
        return rows.astype(encoding.data_dtype(rows.dtype), copy=False)
    categories = encoding.signals_per_unit
    shape = (*row_shape, categories) if categories > 1 else tuple(row_shape)
    return states.reshape(-1, *shape) if math.prod(shape) == states.shape[1] else states


def _with_observed(rows: NDArray[Any], batch: NDArray[Any], adapter: Adapter) -> NDArray[Any]:
    """Puts back the digits that the model's dtype lost. Codes and their probabilities lose none."""
    if rows.dtype.kind != "f":
        return rows
    if rows.size != batch.size:
        widths = adapter.schema.units.encoding.repeats(adapter.width)
        batch = np.where(widths > 1, np.nan, batch).repeat(widths, axis=1)
    batch = batch.reshape(rows.shape)
    exact = np.where(np.isnan(batch), rows, batch)
    narrow = exact.astype(rows.dtype)
    stays_wide = adapter.given_dtype == "float64" and rows.size == len(rows) * adapter.width
    return exact if stays_wide or (narrow != exact).any() else narrow
