"""Numbers that a model gives: likelihoods, and the distributions of its features and slabs."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend, random
from keras_rbm._utils import arguments, limits
from keras_rbm.backend import probability
from keras_rbm.core import network
from keras_rbm.data import checks
from keras_rbm.data.batch import Batch
from keras_rbm.data.moments import Moments
from keras_rbm.layers.stages import Stages
from keras_rbm.likelihood import scores
from keras_rbm.likelihood.estimate import METHODS, Estimate
from keras_rbm.units import SpikeSlab


@backend.full_precision()
def log_partition(stages: Stages, method: str, **options: Any) -> Estimate:
    arguments.choice("method", method, tuple(name for name in METHODS if name != "raise"))
    request = _request(stages, method, **options)
    return scores.log_partition(stages.top.machine(), request)


@backend.full_precision()
def log_likelihood(
    stages: Stages, x: Any, method: str, sample_weight: Any, **options: Any
) -> Estimate:
    arguments.choice("method", method, METHODS)
    request = _request(stages, method, **options)
    adapter = stages.adapter(x, None, sample_weight, weighted=sample_weight is not None)
    if sample_weight is None:
        kept = adapter.width if method == "raise" else 1
        return scores.log_likelihood(stages.network(), adapter.states(kept), request)
    weights = checks.sample_weights(sample_weight, np.size(sample_weight))
    found = scores.log_likelihood(stages.network(), adapter.states(), request, weights[weights > 0])
    per_row = np.full(len(weights), np.nan)
    per_row[weights > 0] = found.per_row
    return dataclasses.replace(found, per_row=per_row)


@backend.full_precision()
def predict_spread(
    stages: Stages, x: Any, draws: int, seed: int | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    stages.posteriors()
    draws, key = arguments.integer("draws", draws, least=2), stages.bottom.call_key(seed)

    def outputs(rows: NDArray[Any]) -> Iterator[Batch]:
        for draw in range(draws):
            drawn = stages.network(random.fold(key, draw))
            yield Batch(network.on_rows(network.compiled_features, drawn, rows).reshape(1, -1))

    batches = stages.adapter(x).batches(kept=2 * stages.top.settings.features)
    found = np.hstack([Moments.of(outputs(batch)) for batch in batches])
    mean, spread = found.astype(stages.bottom.dtype).reshape(2, -1, stages.top.settings.features)
    return mean, spread


@backend.full_precision()
def slab_distribution(stages: Stages, x: Any) -> probability.Normal:
    whole = stages.network()
    rows = network.encode(whole, ops.convert_to_tensor(stages.adapter(x).whole().x))
    for index, store in enumerate(stages.stores):
        fields = whole[index].infer(network.features(whole[:index], rows)).fields
        for units, field in zip(store.weights.machine().layers[1:], fields, strict=True):
            if isinstance(units, SpikeSlab):
                return units.slab(field)
    raise ValueError('The model has no slabs. Make one with hidden="spike_slab".')


def _request(
    stages: Stages, method: str, steps: int, runs: int, seed: int | None, verbose: int | str
) -> scores.Request:
    steps = arguments.integer("steps", steps, most=limits.COUNT)
    runs = arguments.integer("runs", runs, least=2)
    stages.require_likelihood()
    limits.require("runs", runs, sum(stages.top.weights.sizes), "Lower `runs`.")
    top, key = stages.top, stages.bottom.call_key(seed)
    return scores.Request(
        method, steps, runs, key, verbose, top.has_seen_data(), top.sampler_state()
    )
