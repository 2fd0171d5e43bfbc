"""The methods of a model whose visible units are a `Table`: DataFrames in, and DataFrames out."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_rbm._utils import arguments, limits
from keras_rbm.layers.stages import Stages
from keras_rbm.likelihood import conditionals
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.models import sampling, scoring
from keras_rbm.models.sampling import seed_from
from keras_rbm.tables import decoding, scores
from keras_rbm.tables.conditions import Conditions
from keras_rbm.tables.numbers import Array
from keras_rbm.tables.schema import TableSchema, checked
from keras_rbm.units.table import Encoded, Table

# The signals of the rows that are in memory at once, and of the chains of one call.
_SIGNALS_PER_PART, _SIGNALS_PER_DRAW = 2**24, 2**20
# Rejection gives up if it keeps fewer than one row in this many, once it should have kept a few.
_TRIES_PER_ROW, _FEW = 500, 5


def column_types(stages: Stages) -> Any:
    return decoding.description(_schema(stages))


def reconstruct(stages: Stages, x: Any, probabilities: bool) -> Any:
    schema, frame, values = _read(stages, x)
    levels, blank = schema.levels(values), schema.blank(len(values))
    means = sampling.reconstruct(stages, levels.view(Encoded), probabilities=True)
    if arguments.flag("probabilities", probabilities):
        return decoding.probabilities(schema, frame, blank, means)
    found = decoding.best(schema, blank, np.nan * levels, means)
    return decoding.filled(schema, frame, found, every=True)


def impute(
    stages: Stages, x: Any, steps: int, runs: int, seed: int | None, probabilities: bool
) -> Any:
    (schema, frame, values), rng = _read(stages, x), sampling.generator(stages, seed)
    arguments.integer("steps", steps, most=limits.STEPS)
    if arguments.flag("probabilities", probabilities):
        levels = schema.levels(values)
        means = sampling.fill(stages, levels.view(Encoded), steps, runs, seed_from(rng), True)
        return decoding.probabilities(schema, frame, values, means)
    for rows in _parts(stages, _incomplete(schema, values), _SIGNALS_PER_PART):
        levels = schema.levels(values[rows])
        means = sampling.fill(stages, levels.view(Encoded), steps, runs, seed_from(rng), True)
        values[rows] = decoding.best(schema, values[rows], levels, means)
    return decoding.filled(schema, frame, values)


def sample(
    stages: Stages,
    count: int | None,
    steps: int,
    seed: int | None,
    start: Any,
    clamp: Any,
    given: Any,
) -> Any:
    schema, rng = _schema(stages), sampling.generator(stages, seed)
    sampling.check_request(count, steps, start, clamp)
    if given is not None and (start is not None or clamp is not None):
        raise ValueError("`given` goes with `count`. With `clamp`, put the values into its rows.")
    if clamp is not None:
        _, frame, values = _read(stages, clamp)
        for rows in _parts(stages, _incomplete(schema, values), _SIGNALS_PER_PART):
            levels = schema.levels(values[rows])
            draws = sampling.fill(stages, levels.view(Encoded), steps, None, seed_from(rng), False)
            values[rows] = decoding.drawn(schema, values[rows], levels, draws, rng)
        return decoding.filled(schema, frame, values)
    if start is not None:
        draws = sampling.sample(stages, None, steps, seed_from(rng), start, None)
        values = decoding.drawn(schema, schema.blank(len(draws)), np.nan * draws, draws, rng)
        return decoding.filled(schema, start, values, every=True)
    count = arguments.integer("count", 1 if count is None else count)
    limits.require("samples", count, len(schema.columns), "Lower `count`.")
    size = len(next(_parts(stages, np.arange(count), _SIGNALS_PER_DRAW)))
    parts: list[Array] = []
    tried = 0
    while (found := sum(map(len, parts))) < count:
        if tried > _TRIES_PER_ROW * max(found, _FEW):
            raise ValueError(
                f"Only {found} of {tried} rows met the conditions on related columns. "
                "Widen them, or give only one."
            )
        parts.append(_new(stages, size, steps, given, rng))
        tried += size
        if len(parts[-1]) < size:
            size = max(size, _TRIES_PER_ROW)
    return decoding.new(schema, np.vstack(parts)[:count])


def log_likelihood(stages: Stages, x: Any, method: str, weights: Any, **options: Any) -> Estimate:
    schema, _, values = _read(stages, x)
    levels = schema.levels(values, implied=False).view(Encoded)
    found = scoring.log_likelihood(stages, levels, method, weights, **options)
    per_row = found.per_row + scores.within_levels(schema, values)
    weights = None if weights is None else np.ravel(weights)
    value = float(np.average(np.nan_to_num(per_row), weights=weights))
    return dataclasses.replace(found, value=value, per_row=per_row)


def surprise(stages: Stages, x: Any) -> Any:
    schema, frame, values = _read(stages, x)
    stages.require_likelihood()
    footprint = stages.bottom.weights.sizes[1]
    for rows in _parts(stages, np.arange(len(values)), _SIGNALS_PER_PART):
        levels = schema.levels(values[rows])
        blocks = _parts(stages, levels, 4 * _SIGNALS_PER_DRAW // footprint)
        logs = stages.map(conditionals.log_probabilities, blocks)
        values[rows] = scores.surprise(schema, values[rows], levels, logs)
    places = schema.places(frame)
    found = np.full(frame.shape, np.nan)
    found[:, list(places.values())] = values[:, list(places)]
    return type(frame)(found, frame.index, frame.columns).iloc[:, sorted(places.values())]


def _new(stages: Stages, count: int, steps: int, given: Any, rng: np.random.Generator) -> Array:
    schema = _schema(stages)
    conditions = Conditions.of(schema, {} if given is None else given, count, rng)
    levels, field = conditions.for_machine(schema)
    if field.any() and stages.stores[1:]:
        raise ValueError("A DBN can hold single values, but no list or range. Use an RBM or a DBM.")
    if field.any() or not np.isnan(levels).all():
        held = Stages(stages.layers, stages.label, field if field.any() else None)
        draws = sampling.fill(held, levels.view(Encoded), steps, None, seed_from(rng), False)
    else:
        draws = sampling.sample(stages, count, steps, seed_from(rng), None, None)
    values = decoding.drawn(schema, conditions.values, levels, draws, rng, conditions.narrowed)
    return conditions.accepted(values)


def _schema(stages: Stages) -> TableSchema:
    units = stages.bottom.settings.types[0]
    if not isinstance(units, Table):
        raise ValueError('This needs a model of a table. Make one with visible="table".')
    if not stages.bottom.built:
        raise ValueError("The model has not seen its table yet. Call `fit(frame)` first.")
    return units.table


def _read(stages: Stages, x: Any) -> tuple[TableSchema, Any, Array]:
    schema, frame = _schema(stages), checked(x)
    return schema, frame, schema.values(frame)


def _incomplete(schema: TableSchema, values: Array) -> Array:
    return np.flatnonzero(np.isnan(values)[:, list(schema.modelled)].any(axis=1))


def _parts(stages: Stages, rows: Array, signals: int) -> Iterator[Array]:
    """Parts of nearly one length, so that one compiled program serves them."""
    count = -(-len(rows) * stages.bottom.weights.sizes[0] // max(signals, 1))
    return iter(np.array_split(rows, min(count, len(rows))) if len(rows) else ())
