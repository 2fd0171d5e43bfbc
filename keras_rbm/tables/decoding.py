"""From the machine's levels back to values, and from those to a DataFrame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from keras_rbm.tables.categories import Categories
from keras_rbm.tables.numbers import Array, Numbers, draw_within
from keras_rbm.tables.relations import Group
from keras_rbm.tables.schema import Column, TableSchema

# A number leaves the training range only if a relation puts it this many deviations outside.
_BEYOND, _REPAIRS = 4, 3
# Scores that differ by less than this differ by rounding.
_SLACK = 1e-9


def by_column(schema: TableSchema, signals: Array) -> dict[int, Array]:
    """The probabilities of each modelled column's levels, from the visible means."""
    ends = np.cumsum([len(law.level_counts) for law in schema.laws])
    found = dict(zip(schema.in_machine, np.split(signals, ends[:-1], axis=1), strict=True))
    return {index: found.get(index, np.ones((len(signals), 1))) for index in schema.modelled}


def best(schema: TableSchema, values: Array, levels: Array, signals: Array) -> Array:
    """The values with a best guess for each missing one, given the rows' `levels` and means."""
    shares, found = by_column(schema, signals.astype(float)), values.copy("F")
    for index, rows in _implied(schema, values, levels).items():
        shares[index][rows] = schema.numbers(index).shares
    for index, law in schema.modelled.items():
        missing = np.isnan(values[:, index])
        found[missing, index] = law.best(shares[index][missing])
    for group in schema.groups:
        moments = [schema.moments(group, i, shares[j]) for i, j in enumerate(group.columns)]
        _relate(schema, group, values, found, *np.transpose(moments, (1, 2, 0)))
    return found


def drawn(
    schema: TableSchema,
    values: Array,
    levels: Array,
    draws: Array,
    rng: np.random.Generator,
    narrowed: Mapping[int, Numbers | Categories] | None = None,
) -> Array:
    """The values with a draw for each missing one, given the rows' `levels` and a draw of them all.

    A column in `narrowed` is drawn by that law.
    """
    chosen = dict.fromkeys(schema.modelled, np.zeros(len(values)))
    chosen |= zip(schema.in_machine, draws.T.astype(int), strict=True)
    laws, own = schema.modelled | dict(narrowed or {}), schema.blank(len(values))
    for index, rows in _implied(schema, values, levels).items():
        law = laws[index]
        items = draw_within(0 * law.level, law.counts, np.zeros(rows.sum()), rng)
        chosen[index][rows] = law.level[items]
    for index, law in laws.items():
        own[:, index] = law.draw(chosen[index], rng)
    found = np.where(np.isnan(values), own, values)
    # What has been asked for is held, as an observed value is.
    held = np.where(np.isin(np.arange(own.shape[1]), list(narrowed or ())), found, values)
    for group in schema.groups:
        means = np.where(group.dependent, own[:, group.columns], group.scores(own))
        _relate(schema, group, held, found, means, schema.overall_moments(group)[1])
    return found


def filled(schema: TableSchema, frame: pd.DataFrame, values: Array, every: bool = False) -> Any:
    """A copy of the frame whose missing cells, or `every` cell, come from the values."""
    result = frame.copy()
    for index, place in schema.places(frame).items():
        series = frame.iloc[:, place]
        if (where := series.isna().to_numpy() | every).any():
            cells = schema.columns[index].cells
            result.isetitem(place, cells.filled(series, where, values[where, index]))
    return result


def new(schema: TableSchema, values: Array) -> pd.DataFrame:
    """A frame with the training table's columns and dtypes."""
    series = [
        column.cells.written(x) if column.law else _left_out(column, x)
        for column, x in zip(schema.columns, values.T, strict=True)
    ]
    names = pd.Index([column.name for column in schema.columns])
    frame: pd.DataFrame = pd.concat(series, axis=1).set_axis(names, axis=1)
    return frame


def probabilities(schema: TableSchema, frame: pd.DataFrame, values: Array, signals: Array) -> Any:
    """A column for each category of each column of categories. An observed one is certain."""
    parts = {}
    for index, shares in by_column(schema, signals).items():
        column, x = schema.columns[index], values[:, index, None]
        if isinstance(column.law, Categories):
            numbers = np.arange(len(column.law.counts))
            found = np.where(np.isnan(x), column.law.probabilities(shares), x == numbers)
            parts[column.name] = pd.DataFrame(found, frame.index, column.cells.written(numbers))
    if not parts:
        raise ValueError("The table has no categories. For the law of a number, take `draws`.")
    return pd.concat(parts, axis=1)


def description(schema: TableSchema) -> pd.DataFrame:
    """For each column its type, its number of levels and a remark."""
    inputs = {
        index: [schema.columns[each].name for each in group.columns[weights != 0]]
        for group in schema.groups
        for index, weights in zip(group.columns, group.weights, strict=True)
    }
    rows = []
    for index, column in enumerate(schema.columns):
        law = schema.modelled.get(index)
        remark = _remark(column)
        if own := column.residual:
            left = np.sqrt(own.moments(own.shares)[1])
            remark += f"; follows from {inputs[index]} to {left:.1%} of its spread"
        rows.append((column.kind, len(law.level_counts) if law else 0, remark))
    names = pd.Index([column.name for column in schema.columns])
    return pd.DataFrame(rows, names, ["type", "levels", "remark"])


def _remark(column: Column) -> str:
    if column.law is None:
        return "not modelled"
    if isinstance(column.law, Numbers):
        ends = column.cells.written(column.law.rounded(np.array(column.law.bounds)))
        return " to ".join(f"{x:.6g}" if isinstance(x, float) else str(x) for x in ends)
    names, pooled = column.cells.categories, len(column.law.counts) - column.law.level[-1]
    listed = (" < " if column.law.ordered else ", ").join(f"{name!s:.20}" for name in names[:4])
    return listed + ", ..." * (len(names) > 4) + f"; {pooled} rare ones pooled" * int(pooled > 1)


def _implied(schema: TableSchema, values: Array, levels: Array) -> dict[int, Array]:
    """The missing numbers that the machine was told. It must not be asked about them in turn."""
    free = {j for group in schema.groups for j in group.columns[~group.dependent].tolist()}
    return {
        index: np.isnan(values[:, index]) & ~np.isnan(levels[:, unit])
        for unit, index in enumerate(schema.in_machine)
        if index in free
    }


def _relate(
    schema: TableSchema, group: Group, given: Array, found: Array, means: Array, variances: Array
) -> None:
    """Sets a group's missing values in `found`, from the moments of their residuals."""
    known, laws = group.scores(given), list(map(schema.numbers, group.columns))
    ends = np.array([group.score(i, np.array(law.bounds)) for i, law in enumerate(laws)]).T
    ends[np.isnan(ends)] = -np.inf
    scores, left = group.solve(known, means, variances)
    spread = left
    # A value that has left its range is held at the end of that, and the others make up for it.
    for _ in range(_REPAIRS):
        inside = _pulled_in(scores, ends, spread)
        if not len(rows := np.flatnonzero((abs(inside - scores) > _SLACK).any(axis=1))):
            break
        worst = abs(inside - scores)[rows].argmax(axis=1)
        known[rows, worst] = inside[rows, worst]
        scores, spread = group.solve(known, means, variances)
    residuals, left = (
        scores - scores @ group.weights.T,
        np.minimum(np.where(spread > 0, spread, left), variances),
    )
    for place, (index, law) in enumerate(zip(group.columns, laws, strict=True)):
        rows = np.isnan(given[:, index])
        # Inputs are rounded first, so that a total is the sum of its parts as they are written.
        score = residuals[rows, place] + scores[rows] @ group.weights[place]
        score = _pulled_in(score, ends[:, place], left[rows, place])
        x = group.value(place, score)
        valid = np.clip(x, *law.bounds) if group.dependent[place] else law.valid(x)
        x = np.where(abs(score - np.clip(score, *ends[:, place])) < _SLACK, valid, x)
        if not group.dependent[place]:  # An atom that no relation has moved keeps its last digits.
            before = found[rows, index]
            x = np.where(abs(group.score(place, before) - score) < _SLACK, before, x)
        found[rows, index] = x = law.rounded(np.maximum(x, 0) if law.bounds[0] >= 0 else x)
        scores[rows, place] = np.nan_to_num(group.score(place, x))


def _pulled_in(scores: Array, ends: Array, variances: Array) -> Array:
    """Scores moved towards their training range, as far as their variances allow."""
    margin = _BEYOND * np.sqrt(variances)
    return np.asarray(np.clip(np.clip(scores, *ends), scores - margin, scores + margin))


def _left_out(column: Column, blank: Array) -> pd.Series:
    """New identifiers, none of which is a real one, or empty cells."""
    dtype: Any = pd.api.types.pandas_dtype(column.cells.dtype)
    if column.kind == "empty":
        return pd.Series(index=range(len(blank)), dtype=dtype)
    numbers = pd.Series(np.arange(1, len(blank) + 1))
    if column.last is None:
        texts = "synthetic-" + numbers.astype(str)
        return texts.astype(dtype) if pd.api.types.is_string_dtype(dtype) else texts
    numbers += column.last
    narrow = (
        dtype.kind in "iu" and numbers.max() > np.iinfo(getattr(dtype, "numpy_dtype", dtype)).max
    )
    return numbers if narrow else numbers.astype(dtype)
