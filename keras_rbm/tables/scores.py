"""What a table's values add to the scores that the machine gives to their levels."""

import numpy as np
from scipy.special import entr

from keras_rbm.tables import decoding
from keras_rbm.tables.numbers import Array
from keras_rbm.tables.schema import TableSchema


def within_levels(schema: TableSchema, values: Array) -> Array:
    """log p(values | their levels) for each row."""
    own, total = schema.with_residuals(values), np.zeros(len(values))
    for index, law in schema.modelled.items():
        if not schema.columns[index].residual:
            total += law.log_probability(own[:, index])
    for group in schema.groups:
        for place, index in enumerate(group.columns):
            if residual := schema.columns[index].residual:
                # The change in the residual for a unit, or for a step, of the column.
                step, x = schema.numbers(index).step, values[:, index]
                slope = 1 / np.where(x > 0, x, 1) if group.logged[place] else np.ones(len(x))
                stretch = np.asarray(slope * (step or 1) / group.unit[place])
                total += residual.log_probability(own[:, index], stretch)
    return total


def surprise(schema: TableSchema, values: Array, levels: Array, logs: Array) -> Array:
    """For each cell, from the log-probability of each level given the rest of its row."""
    found, own = schema.blank(len(values)), schema.with_residuals(values)
    by_level = decoding.by_column(schema, logs)
    for index, law in schema.modelled.items():
        column = schema.columns[index]
        assert column.law is not None
        far = np.maximum(law.remoteness(own[:, index]), column.law.remoteness(values[:, index]))
        found[:, index] = np.where(np.isnan(values[:, index]), np.nan, far)
    for level, index in zip(levels.T, schema.in_machine, strict=True):
        rows = ~np.isnan(level)
        each = by_level[index][rows]
        usual = entr(np.exp(each)).sum(axis=1)
        found[rows, index] -= each[np.arange(len(each)), level[rows].astype(int)] + usual
    return found
