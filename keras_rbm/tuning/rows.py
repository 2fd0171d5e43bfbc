"""A search's training rows and held-out rows, in memory."""

import dataclasses
from typing import Any

import numpy as np

from keras_rbm import data
from keras_rbm.data.batch import Batch
from keras_rbm.data.schema import Schema
from keras_rbm.layers.store import Store
from keras_rbm.units.table import Encoded

# Without validation data this fraction of the rows is held out, up to a number.
_HELD_OUT, _MOST_HELD_OUT = 0.2, 5000
_FEWEST_ROWS = 10


def read(store: Store, x: Any, validation: Any, weights: Any) -> tuple[Batch, Batch, Schema]:
    """Both sets, in the rows' own shape, and a schema whose units have room for all of them."""
    adapter = store.adapter(x, None, weights, weighted=True)
    rows, schema = adapter.whole(), adapter.schema
    if validation is not None:
        units = schema.units if store.settings.has_table else store.settings.types[0]
        own = dataclasses.replace(schema, units=units, row_shape=adapter.row_shape, weighted=True)
        sets = rows, data.adapter_for(validation, own).whole()
        largest = np.fmax(*(np.fmax.reduce(each.x, initial=0) for each in sets))
        schema = dataclasses.replace(schema, units=units.sized_for(largest))
    elif len(rows.x) < _FEWEST_ROWS:
        raise ValueError(
            f"Holding rows out takes at least {_FEWEST_ROWS}; received {len(rows.x)}. Pass "
            "`validation_data`."
        )
    else:
        order = np.random.default_rng(store.settings.seed).permutation(len(rows.x))
        count = min(round(_HELD_OUT * len(order)), _MOST_HELD_OUT)
        sets = rows.rows(order[count:]), rows.rows(order[:count])
    for each in sets:
        schema.check_states(each.x)
    shape = -1, *adapter.row_shape
    training, held_out = (each._replace(x=each.x.reshape(shape).view(Encoded)) for each in sets)
    return training, held_out, schema
